"""Agents with memory, wherever an agent plays: each sees its own seat of its own game, and all of it."""

import dataclasses
import io
import pickle
import threading
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from paths import EXAMPLES
from pettingzoo.test import api_test
from sb3_contrib import MaskablePPO, RecurrentPPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common.callbacks import ConvertCallback
from training import weights

from chupate.agents import Agent, AgentError, Network, load_agent
from chupate.arena import evaluate
from chupate.envs import Game, History, InputError, Rules, Tables, env
from chupate.train import Settings, SingleSeatVecEnv, train

ID = "chupate/ChupateDos-v0"

# Each instance checks that what it is shown is one seat's whole game so far, and leaves a mark in a file.
WITNESS = """
import numpy as np

class Witness:
    def __init__(self):
        self.was_reset = False

    def reset(self):
        assert not self.was_reset
        self.was_reset, self.shown, self.events = True, [], ()

    def act(self, observation, action_mask, history):
        assert history.events[: len(self.events)] == self.events
        self.shown.append(observation)
        self.events = history.events
        assert np.array_equal(self.shown, history.decisions()[0])
        with open({marks!r}, "a") as file:
            file.write("f" if action_mask.sum() == 1 else "c")
        return action_mask.argmax()

def stateless(observation, action_mask, history):
    assert np.array_equal(observation, history.observe()["observation"])
    with open({marks!r}, "a") as file:
        file.write("fc")
    return action_mask.argmax()
"""


@pytest.fixture(params=["Witness", "stateless"])
def witness(request, tmp_path):
    Path("witness.py").write_text(WITNESS.format(marks=str(tmp_path / "marks")))
    yield f"witness.py:{request.param}"
    assert set((tmp_path / "marks").read_text()) == {"f", "c"}


@pytest.mark.parametrize(
    "command",
    [
        "eval random BOT --players 3 --speech --games 30",
        "tournament BOT BOT --games 10 --workers 1",
        "train --opponents BOT --players 2 3 --tables 8 --rollout-steps 4 --steps 200 --width 8",
        "exploit BOT --steps 1 --games 10",
        "play --opponents BOT --no-speech --seed 1",
    ],
)
def test_under_each_command_an_agent_sees_one_seat_of_one_game(chupate, monkeypatch, witness, command):
    monkeypatch.setattr("sys.stdin", io.StringIO("\n1\n2\n3\n4\n5\n6\n" * 40))
    outcome = chupate(*command.replace("BOT", witness).split())
    assert outcome.status == 0, outcome.err


def test_and_in_the_one_seat_environments(witness):
    one, many = (
        gymnasium.make(ID, players=3, opponents=load_agent(witness)),
        gymnasium.make_vec(ID, 4, players=3, opponents=[load_agent(witness), None], max_episode_steps=8),
    )
    for seed in (0, 0, 1):  # the same deal twice, and a game left in the middle
        info, infos, done = one.reset(seed=seed)[1], many.reset(seed=seed)[1], False
        while not done:
            _, _, done, _, info = one.step(info["action_mask"].argmax())
            infos = many.step(infos["action_mask"].argmax(1))[-1]


class Recorder:
    made = None

    def reset(self):
        self.shown = []
        Recorder.made.append(self.shown)

    def act(self, observation, action_mask):
        self.shown.append(observation.tobytes())
        return action_mask.argmax()


class RecordingAgent(Recorder, Agent):
    act = Agent.act

    def _choose(self, observations, masks):
        return [Recorder.act(self, observations[0], masks[0])]


@pytest.mark.parametrize("agent", [Recorder, Recorder(), RecordingAgent("own")], ids=["class", "object", "subclass"])
def test_each_instance_is_shown_what_the_aec_loop_shows_on_the_usual_deals(agent, monkeypatch):
    monkeypatch.setattr(Recorder, "made", [])
    result, expected = evaluate(agent, "heuristic", Rules(3), 60, keep=60), []
    for game, names in result.kept:
        again, seat = Game(game.rules, game.seed), names.index(result.standings[0].name)
        expected.append([])
        for move in game.history:
            expected[-1] += [again.observe(seat)["observation"].tobytes()] * (move.seat == seat)
            again.step(move.action)
    assert sorted(Recorder.made) == sorted(expected)
    plain = evaluate(lambda _, mask: mask.argmax(), "heuristic", Rules(3), 60, keep=60)
    assert [game.history for game, _ in result.kept] == [game.history for game, _ in plain.kept]


class Gru:
    def __init__(self, learns=False):
        self.cell, self.learns = torch.nn.GRUCell(829, 57), learns

    def reset(self):
        self.state = torch.zeros(57)

    def reseed(self, seed):
        self.random = np.random.default_rng(seed)

    @torch.no_grad()
    def act(self, observation, action_mask):
        self.state = self.cell(torch.from_numpy(observation).float(), self.state)
        if self.learns:
            self.cell.bias_hh.data += 1
        return np.where(action_mask, self.state.numpy() + self.random.random(57), -np.inf).argmax()


def test_an_object_with_weights_repeats_with_its_seed_and_cannot_pass_notes_through_them():
    agent = Gru()
    assert evaluate(agent, "random", games=40) == evaluate(agent, "random", games=40)
    with pytest.raises(InputError, match="changed its torch weights"):
        evaluate(Gru(learns=True), "random", games=4)
    agent.lock = threading.Lock()
    with pytest.raises(InputError, match="Give its class"):
        evaluate(agent, "random", games=4)


def test_an_instance_that_fails_is_reported_with_its_game():
    class Careless(Recorder):
        def reset(self):
            pass

        def act(self, observation, action_mask):
            return action_mask.argmax() if action_mask.sum() > 1 else 56

    with pytest.raises(AgentError, match=r"(?s)Careless broke the rules.*Top: "):
        evaluate(Careless, "random", games=4)


def test_a_batched_agent_and_a_subclass_get_histories_and_say_so_without():
    def first(observations, masks, histories):
        assert [each.observe()["observation"].tolist() for each in histories] == observations.tolist()
        return masks.argmax(1)

    subclass = type("Own", (Agent,), {"_choose": staticmethod(first)})("own")
    batched = load_agent(type("Batched", (), {"act": print, "act_batch": staticmethod(first)}))
    assert evaluate(subclass, batched, games=20).win_rate == 0.5
    game = Game(seed=0)
    for agent in (subclass, batched, load_agent("random", 0)):
        assert agent.act(*game.observe(0).values(), game.seen_by(0)) in game.legal_actions()
    for agent in (subclass, batched):
        with pytest.raises(InputError, match="reads the history"):
            agent.act(*game.observe(0).values())


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_environments_offer_the_history():
    table = env(players=3, history=True)
    api_test(table, 100)
    table.reset(seed=0)
    for player in table.agent_iter():
        seen, _, over, _, info = table.last()
        assert info["history"] == table.game.seen_by(int(player[-1]))
        assert (seen["history"] == info["history"].array()).all()
        table.step(None if over else seen["action_mask"].argmax())
    check_env(gymnasium.make(ID, history=True, scaled=True).unwrapped)


@pytest.mark.parametrize("mode", ["SameStep", "NextStep"])
def test_a_vector_gives_the_history_of_the_game_that_it_shows(mode):
    tables, ends = gymnasium.make_vec(ID, 8, history=True, autoreset_mode=mode), 0
    seen, info = tables.reset(seed=0)
    for _ in range(40):
        seen, _, done, _, info = tables.step(info["action_mask"].argmax(1))
        assert seen in tables.observation_space
        won = seen["history"][:, -1, 0] == 12
        if mode == "SameStep":
            assert not won.any()
            won = np.array([bool(each) and each["history"][-1, 0] == 12 for each in info.get("final_obs", [None] * 8)])
        assert won.tolist() == done.tolist()
        ends += done.sum()
    assert ends > 10


class Checking(Network):
    """The history that comes with an observation must end in that observation's top card."""

    def forward(self, observations, action_masks, histories):
        is_top = (histories[..., 0] == 2) | (histories[..., 0] == 11)
        last = (is_top * torch.arange(128)).argmax(1)
        assert (histories[torch.arange(len(last)), last, 2] - 1 == observations[:, 48:96].argmax(1)).all()
        return super().forward(observations, action_masks)


def test_a_network_gets_its_rows_histories_in_rollouts_updates_evaluations_and_callbacks():
    settings = Settings(
        steps=6000, eval_games=20, tables=64, width=16, players=3, snapshot_share=0.4, snapshot_every=1000
    )
    callback = MaskableEvalCallback(
        SingleSeatVecEnv(2, history=True), eval_freq=100, best_model_save_path="zips", warn=False
    )
    agent = train(settings.changed({"out": "alone"}), network=Checking, callbacks=callback)
    stop = ConvertCallback(lambda found, _: found["self"].num_timesteps < 3000)
    train(settings.changed({"out": "run"}), network=Checking, callbacks=stop), train(resume="run", network=Checking)
    assert weights("run") == weights("alone")
    assert evaluate("sb3:zips/best_model.zip", agent, games=20).games == 20
    game = Game(seed=0)
    seen, history = game.observe(0).values(), game.seen_by(0)
    assert agent.act(*seen, history) == agent.act(*seen, history.array()) == agent.assess(*seen, history)[0].argmax()


@pytest.mark.filterwarnings("ignore:An illegal action")
@pytest.mark.parametrize("vectorised", [False, True])
def test_sb3s_recurrent_model_plays_legally_with_the_moves_that_it_was_trained_on(vectorised):
    tables = SingleSeatVecEnv(2, scaled=True) if vectorised else gymnasium.make(ID, scaled=True)
    shape = {"lstm_hidden_size": 8, "net_arch": [8]}
    model = RecurrentPPO("MlpLstmPolicy", tables, n_steps=8, batch_size=8, n_epochs=1, policy_kwargs=shape, seed=0)
    model.learn(8).save("lstm.zip")
    scale, checked = env().observation_space("player_0")["observation"].high, 0
    for game, names in evaluate("sb3:lstm.zip", "random", games=10, keep=10).kept:
        seat, state = names.index("sb3:lstm.zip"), (torch.zeros(1, 1, 8),) * 2
        actions = [move.action for move in game.history if move.seat == seat]
        for observation, mask, action in zip(*game.seen_by(seat).decisions(), actions, strict=True):
            if mask.sum() > 1 or not vectorised:
                policy, state = model.policy.get_distribution(
                    torch.tensor(observation / scale).float()[None], state, torch.zeros(1)
                )
                assert action == np.where(mask, policy.distribution.logits[0].detach(), -np.inf).argmax()
                checked += mask.sum() > 1
    assert checked > 20


def test_an_sb3_model_that_was_trained_on_histories_gets_them():
    model = MaskablePPO("MultiInputPolicy", SingleSeatVecEnv(4, history=True), n_steps=8, batch_size=32, n_epochs=1)
    model.learn(32).save("model.zip")
    tables = Tables(count=50, seed=0)
    observations, masks = tables.reset()[:2]
    seen = {"observation": observations, "history": tables.history_arrays()}
    expected = model.predict(seen, action_masks=masks, deterministic=True)[0]
    assert (load_agent("sb3:model.zip").act_batch(observations, masks, tables.histories()) == expected).all()


def test_an_environment_is_copied_with_its_opponents_memories(monkeypatch):
    monkeypatch.setattr(Recorder, "made", [])
    table = gymnasium.make(ID, opponents=load_agent(Recorder)).unwrapped
    action = table.reset(seed=3, options={"mano": 1})[1]["action_mask"].argmax()
    assert np.array_equal(pickle.loads(pickle.dumps(table)).step(action)[0], table.step(action)[0])
    assert len(Recorder.made) == 1


@pytest.mark.parametrize(
    ("agent", "games"),
    [("remembering_bot.py:from_history", 600), ("remembering_bot.py:Remembering", 600), ("search_bot.py:search", 80)],
)
@pytest.mark.slow
def test_an_example_beats_random(chupate, agent, games):
    assert "points above par" in chupate("eval", EXAMPLES / agent, "random", "--games", games).out


def test_the_example_network_trains_and_reads_its_history(chupate):
    network = f"{EXAMPLES / 'history_network.py'}:Listener"
    agent = train(Settings(steps=8000, eval_games=20, tables=128, width=16, out="run"), network=network)
    assert "Games won" in chupate("eval", "run", "random", "--games", 100, "--network", network).out
    game = Game(seed=0)
    seen, array = game.observe(0).values(), game.seen_by(0).array()
    assert agent.assess(*seen, array)[1] != agent.assess(*seen, Game(seed=1).seen_by(0).array())[1]


def test_a_reset_or_a_history_of_the_agents_own_is_left_alone():
    class Counting:
        calls = 0

        def reset(self, seed):
            raise NotImplementedError

        def act(self, observation, action_mask, history=[]):  # noqa: B006
            self.calls, _ = self.calls + 1, history.append(0)
            return action_mask.argmax()

    evaluate(bot := Counting(), "random", games=4)
    assert bot.calls > 4
    with pytest.raises(InputError, match="in that order"):
        load_agent(lambda history: 0)


def test_copies_share_weights_and_neither_chance_nor_state_even_through_a_method():
    draws, networks = [], set()

    class Sampling:
        def __init__(self):
            self.ppo, self.random = load_agent("ppo"), np.random.default_rng(0)

        def reset(self):
            draws.append(self.random.random()), networks.add(id(self.ppo.network.value.weight))

        def choose(self, observation, action_mask):
            return self.ppo.act(observation, action_mask)

    evaluate(Sampling().choose, "random", games=20)
    assert (len(set(draws)), len(networks)) == (20, 1)


def test_a_history_cannot_be_given_another_seat_or_other_rules():
    with pytest.raises(ValueError, match="_log"):
        dataclasses.replace(Game(seed=0).seen_by(0), seat=1)


def test_a_history_by_hand_takes_a_sota_with_its_suit_and_blames_the_first_bad_line():
    opening = "hand: 2o 5c 10b 4e 12o\ntop: 6o\n"
    short, long = ("I play 10b oros\n1: 3o\nme: 2o\nseat 1 takes 2", "me: 10b\nme: oros\n1: 3o\nme: 2o\n1: draws")
    assert History.parse(opening + short) == History.parse(opening + long)
    with pytest.raises(InputError, match="line 3"):
        History.parse(opening + "I play 5c\nseat 1 plays 99x")
