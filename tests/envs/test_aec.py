import copy
import pickle

import numpy as np
import pettingzoo
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.test import api_test, render_test, seed_test
from pettingzoo.utils.conversions import turn_based_aec_to_parallel
from table import EVERY_SIZE, any_rules, seeds

from chupate.envs import InputError, env

rewards = st.sampled_from(["win", "drinks"])


def play_out(table, seed=0):
    """Everything that last() gives, to the end of the game."""
    random, given_out = np.random.default_rng(seed), []
    for agent in table.agent_iter():
        seen, reward, terminated, truncated, _ = table.last()
        assert table.observation_space(agent).contains(seen)
        assert type(terminated) is type(truncated) is bool
        given_out.append((agent, seen["observation"].tobytes(), reward, terminated, truncated))
        table.step(None if terminated or truncated else random.choice(np.flatnonzero(seen["action_mask"])))
    return given_out


@pytest.mark.filterwarnings("ignore::UserWarning")  # PettingZoo's advice against dictionary observations
@pytest.mark.parametrize("rules", EVERY_SIZE, ids=lambda rules: str(rules.players))
def test_pettingzoos_own_tests_pass(rules):
    options = {"players": rules.players, "deck": rules.deck}
    api_test(env(**options), num_cycles=200)
    api_test(env(**options, speech=True, reward="drinks"), num_cycles=200)
    seed_test(lambda: env(**options), num_cycles=100)
    render_test(lambda render_mode: env(**options, render_mode=render_mode))


def test_it_is_registered_and_converts_to_parallel():
    table = turn_based_aec_to_parallel(pettingzoo.make("aec", "chupate/ChupateDos-v0", players=3))
    observations, _ = table.reset(seed=1)
    assert list(observations) == ["player_0", "player_1", "player_2"]


@given(any_rules(), rewards, seeds)
def test_what_last_gives_each_seat_adds_up_to_its_total(rules, reward, seed):
    table = env(**vars(rules), reward=reward)
    table.reset(seed=seed)
    given_out, game, players = play_out(table, seed), table.unwrapped.game, rules.players
    totals = [sum(each[2] for each in given_out if each[0] == agent) for agent in table.possible_agents]
    if reward == "win":
        expected = [game.winner is not None and (seat == game.winner or -1 / (players - 1)) for seat in range(players)]
    else:
        expected = [((sum(game.half_glasses) - own) / (players - 1) - own) / 2 for own in game.half_glasses]
    assert totals == pytest.approx([float(each) for each in expected], abs=1e-9)
    assert sum(totals) == pytest.approx(0, abs=1e-9)
    assert given_out[-1][3:] == (game.winner is not None, game.winner is None)


def test_an_illegal_action_raises_and_the_game_goes_on_untouched():
    table, untouched = env(players=3), env(players=3)
    table.reset(seed=4), untouched.reset(seed=4)
    with pytest.raises(InputError, match="legal actions are"):
        table.step(56)
    with pytest.raises(InputError, match="mano=3"):
        table.reset(options={"mano": 3})
    assert play_out(table) == play_out(untouched)
    table.reset(), untouched.reset()
    assert play_out(table) == play_out(untouched)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda table: pickle.loads(pickle.dumps(table))])
def test_a_copy_in_mid_game_continues_identically(clone):
    table = env(players=6, reward="drinks")
    table.reset(seed=2)
    for _ in range(10):
        table.step(table.unwrapped.game.legal_actions()[0])
    twin = clone(table)
    assert play_out(twin) == play_out(table)


def test_a_seed_gives_the_same_game_in_another_process(python):
    table = env(players=3, render_mode="ansi")
    table.reset(seed=9)
    script = "from chupate.envs import env; t = env(players=3, render_mode='ansi'); t.reset(seed=9); print(t.render())"
    assert python("-c", script).strip() == table.render()


def test_the_seed_picks_the_mano_unless_it_is_given():
    table, manos = env(players=3), set()
    for seed in range(20):
        table.reset(seed=seed)
        manos.add(table.agent_selection)
        table.reset(seed=seed, options={"mano": 2})
        assert table.agent_selection == "player_2"
    assert len(manos) == 3


def test_the_state_shows_every_hand():
    table = env(players=3)
    table.reset(seed=1, options={"mano": 1})
    hands = table.state()[829:].reshape(8, 48)
    assert [np.flatnonzero(hand).tolist() for hand in hands[:3]] == [table.game.hand(seat) for seat in (1, 2, 0)]
    assert table.state_space.contains(table.state())


@pytest.mark.parametrize(
    ("options", "message"),
    [({"player": 3}, "Did you mean 'players'"), ({"reward": "drink"}, "'drinks'"), ({"render_mode": "rgb"}, "ansi")],
)
def test_an_unknown_option_is_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        env(**options)


def test_using_it_before_reset_says_so():
    with pytest.raises(InputError, match="reset"):
        env().step(0)


@pytest.mark.parametrize(("options", "steps"), [({}, 6), ({"max_steps": 4}, 4), ({"max_steps": 50}, 6)])
def test_max_cycles_cuts_a_game_off(options, steps):
    table = pettingzoo.make("aec", "chupate/ChupateDos-v0", max_cycles=2, players=3, **options)
    table.reset(seed=0)
    assert [truncated for *_, truncated in play_out(table)] == [False] * steps + [True] * 3


def test_an_unknown_reset_option_is_refused():
    with pytest.raises(InputError, match=r"'manno'.*Did you mean 'mano'"):
        env().reset(options={"manno": 1})
