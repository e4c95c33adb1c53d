"""An assignment to an environment takes effect or is refused, and an info keeps its keys."""

import copy

import gymnasium
import numpy as np
import pytest

from chupate.agents import load_agent
from chupate.envs import Game, InputError, Rules, Tables, env
from chupate.train import SingleSeatVecEnv

ID = "chupate/ChupateDos-v0"
ONE_SEAT = {"reward": "drinks", "scaled": True, "history": True, "on_illegal": "raise"}
VECTOR = ONE_SEAT | {"num_envs": 9, "autoreset_mode": "NextStep", "max_episode_steps": 3}


@pytest.mark.parametrize(
    ("make", "keywords"),
    [
        (env, {"reward": "drinks", "scaled": True, "history": True, "max_cycles": 3, "possible_agents": []}),
        (lambda: gymnasium.make(ID).unwrapped, ONE_SEAT),
        (lambda: gymnasium.make_vec(ID, 2).unwrapped, VECTOR),
        (lambda: SingleSeatVecEnv(2), VECTOR),
        (Tables, {"reward": "drinks", "scaled": True, "count": 2, "seed": 1}),
        (Game, {"seed": 1, "mano": 1, "order": None}),
        (lambda: Game.position(["2o", "1c"], "6o").copy(), {"seed": 1}),
    ],
    ids=["aec", "one-seat", "vector", "sb3", "tables", "game", "position"],
)
def test_what_is_fixed_cannot_be_assigned(make, keywords):
    made = make()
    for name, value in (keywords | {"rules": Rules(3), "players": 3, "speech": True}).items():
        with pytest.raises((InputError, AttributeError), match=f"{name} is fixed|'{name}'.*no setter"):
            setattr(made, name, value)
    made.note = "an attribute of one's own"


def test_gymnasiums_way_to_assign_reaches_the_environment():
    table, agent = gymnasium.make(ID), load_agent("heuristic")
    table.set_wrapper_attr("opponents", agent)
    assert table.unwrapped.opponents == (agent,)
    with pytest.raises(InputError, match="reward is fixed"):
        table.set_wrapper_attr("reward", "drinks")


def test_the_agent_to_act_cannot_be_assigned():
    table = env()
    table.reset(seed=0, options={"mano": 0})
    table.agent_selection = "player_1"
    with pytest.raises(InputError, match="player_0 is to act"):
        table.step(table.game.legal_actions()[0])


def counting(calls, name):
    def bot(observation, action_mask):
        calls.append(name)
        return action_mask.argmax()

    return load_agent(bot)


@pytest.mark.parametrize("way", ["one-seat", "vector", "sb3", "set_attr"])
def test_assigned_opponents_take_over_at_once(way):
    calls = []
    options = {"players": 4, "opponents": [counting(calls, "old")] * 3}
    if way == "one-seat":
        tables = gymnasium.make(ID, **options).unwrapped
    else:
        tables = gymnasium.make_vec(ID, 4, **options).unwrapped if way == "vector" else SingleSeatVecEnv(4, **options)
    tables.reset(seed=0) if way in ("one-seat", "vector") else (tables.seed(0), tables.reset())
    calls.clear()
    assign = tables.set_attr if way == "set_attr" else tables.__setattr__
    with pytest.raises(InputError, match="load_agent"):
        assign("opponents", ["heuristic"])
    assign("opponents", [counting(calls, "new")])
    for _ in range(4):
        tables.step(tables.action_masks().argmax(-1))
    assert set(calls) == {"new"}
    assert len(tables.opponents) == 1


def test_sb3s_tables_tell_their_opponents_before_any_are_assigned():
    agent = load_agent("heuristic")
    assert SingleSeatVecEnv(2, opponents=agent).opponents == (agent,)
    assert SingleSeatVecEnv(2).opponents == (None,)


def test_an_assigned_render_mode_is_used_or_refused():
    tables, table = SingleSeatVecEnv(1), env()
    tables.reset(), table.reset()
    tables.render_mode, table.render_mode = "ansi", "ascii"
    assert isinstance(tables.env_method("render")[0], str)
    with pytest.raises(InputError, match="render_mode"):
        table.render()


def keys(info):
    return frozenset((key, keys(value) if isinstance(value, dict) else None) for key, value in info.items())


@pytest.mark.filterwarnings("ignore:An illegal action")
@pytest.mark.parametrize("mode", [None, "SameStep", "NextStep"])
def test_gymnasiums_infos_keep_their_keys(mode):
    tables = gymnasium.make_vec(ID, 1, autoreset_mode=mode) if mode else gymnasium.make(ID)
    infos, ends = [tables.reset(seed=0)[1]], 0
    while ends < 2:  # a whole game, and then a forfeit
        action = infos[-1]["action_mask"].argmax(-1)
        *_, terminated, _, info = tables.step(action * 0 + 56 if ends else action)
        infos.append(info)
        ends += np.sum(terminated)
        if terminated and not mode:
            infos.append(tables.reset()[1])
    assert len(set(map(keys, infos))) == 1


def test_sb3s_infos_gain_only_its_own_marks_of_an_ending():
    tables = SingleSeatVecEnv(4)
    tables.seed(0), tables.reset()
    seen = {frozenset(info) for _ in range(40) for info in tables.step(tables.action_masks().argmax(1))[3]}
    always = frozenset({"illegal_action", "is_success", "TimeLimit.truncated"})
    assert seen == {always, always | {"episode", "terminal_observation"}}


def test_pettingzoos_infos_always_hold_the_glasses_so_far():
    table = env(players=3)
    table.reset(seed=0)
    table = copy.deepcopy(table)
    while not table.game.over:
        assert list(table.infos.values()) == [{"half_glasses": halves} for halves in table.game.half_glasses]
        table.step(table.game.legal_actions()[0])
    assert [info["half_glasses"] for info in table.infos.values()] == table.game.half_glasses != [0] * 3
