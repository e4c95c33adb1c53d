"""The Gymnasium environment, its vector form and its form for SB3."""

import hashlib

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.env_checker import check_env as check_env_for_sb3

from chupate.agents import Agent, AgentError, load_agent
from chupate.envs import InputError, decode
from chupate.train import SingleSeatVecEnv

ID = "chupate/ChupateDos-v0"


@pytest.mark.filterwarnings("ignore:An illegal action")
@pytest.mark.parametrize("players", [2, 5])
def test_gymnasiums_and_sb3s_checks_pass(players):
    check_env(gymnasium.make(ID, players=players, opponents=load_agent("heuristic")).unwrapped)
    check_env_for_sb3(gymnasium.make(ID, players=players).unwrapped)


def test_an_illegal_action_forfeits_and_warns_once():
    table = gymnasium.make(ID)
    with pytest.warns(UserWarning, match="forfeited") as warned:
        for seed in (0, 1):
            table.reset(seed=seed)
            _, reward, terminated, _, info = table.step(56)
            assert (reward, terminated, info["illegal_action"]) == (-1, True, True)
    assert len(warned) == 1


def test_an_illegal_action_raises_on_request():
    table, tables = gymnasium.make(ID, on_illegal="raise"), gymnasium.make_vec(ID, 2, on_illegal="raise")
    for each, action in ((table, 56), (tables, np.array([56, 56]))):
        each.reset(seed=0)
        with pytest.raises(InputError, match="legal actions"):
            each.step(action)


def test_an_episodes_drinks_reward_counts_every_glass():
    table, bot = gymnasium.make(ID, players=3, reward="drinks"), load_agent("random", 0)
    for seed in range(40):
        (observation, info), total, done = table.reset(seed=seed), 0, False
        while not done:
            assert (table.unwrapped.action_masks() == info["action_mask"]).all()
            observation, reward, done, _, info = table.step(bot.act(observation, info["action_mask"]))
            total += reward
        own, *others = decode(observation).half_glasses
        assert total == pytest.approx((np.mean(others) - own) / 2)


def win_rate(opponents, seed=0):
    tables, bot, won = gymnasium.make_vec(ID, 256, opponents=opponents), load_agent("heuristic", 0), []
    assert tables.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP
    observations, info = tables.reset(seed=seed)
    for _ in range(200):
        observations, rewards, terminated, _, info = tables.step(bot.act_batch(observations, info["action_mask"]))
        won += (rewards[terminated] == 1).tolist()
    return np.mean(won)


def test_the_vector_environment_plays_the_opponents_that_it_is_given():
    heuristic = load_agent("heuristic")
    assert win_rate(None) == pytest.approx(0.668, abs=0.025)
    assert win_rate(heuristic) == pytest.approx(0.5, abs=0.025)
    assert win_rate([heuristic, load_agent("random")]) == pytest.approx(0.585, abs=0.025)
    assert win_rate(heuristic) == win_rate(heuristic) != win_rate(heuristic, seed=1)


def test_sb3_gets_each_games_last_observation_and_its_whole_reward():
    tables, bot, ends = SingleSeatVecEnv(32, players=3, reward="drinks", max_steps=60), load_agent("random", 0), []
    tables.seed(0)
    observations = tables.reset()
    for _ in range(60):
        observations, _, done, infos = tables.step(bot.act_batch(observations, tables.env_method("action_masks")))
        ends += [infos[place] for place in np.flatnonzero(done)]
    assert {info["TimeLimit.truncated"] for info in ends} == {False, True}
    for info in ends:
        seen = decode(info["terminal_observation"])
        own, *others = seen.half_glasses
        assert seen.question is None
        assert info["episode"]["r"] == pytest.approx((np.mean(others) - own) / 2, abs=1e-4)


def test_a_forfeit_in_a_vector_ends_that_game_alone():
    tables = gymnasium.make_vec(ID, 4)
    actions = tables.reset(seed=0)[1]["action_mask"].argmax(1)
    actions[2] = 56
    with pytest.warns(UserWarning, match="forfeited"):
        _, rewards, terminated, _, info = tables.step(actions)
    assert (rewards[2], terminated[2]) == (-1, True)
    assert info["final_info"]["illegal_action"].tolist() == [False, False, True, False]
    assert info["action_mask"].any(1).all()


def test_opponents_must_be_loaded():
    with pytest.raises(InputError, match="load_agent"):
        gymnasium.make(ID, opponents="heuristic")


def test_a_mano_that_never_lets_the_learner_play_is_refused():
    for table in (gymnasium.make(ID, max_steps=1), gymnasium.make_vec(ID, 2, max_steps=1)):
        with pytest.raises(InputError, match="With this mano"):
            table.reset(seed=0, options={"mano": 1})


@pytest.mark.parametrize(
    ("name", "played"), [("one", "7b6180d4a90a"), ("many", "9bd6fde89387"), ("sb3", "9bd6fde89387")]
)
def test_a_seed_gives_the_games_that_it_did_when_released(name, played):
    options = {"players": 3, "reward": "drinks", "opponents": [None, load_agent("heuristic")]}
    if name == "sb3":
        table = SingleSeatVecEnv(3, **options)
        table.seed(1)
        table.reset()
    else:
        table = (gymnasium.make(ID, **options) if name == "one" else gymnasium.make_vec(ID, 3, **options)).unwrapped
        table.reset(seed=1)
    digest = hashlib.sha256()
    for _ in range(100):
        if not table.action_masks().any():
            table.reset()
        observation, reward, *_ = table.step(table.action_masks().argmax(-1))
        digest.update(observation.tobytes() + np.float32(reward).tobytes())
    assert digest.hexdigest()[:12] == played


def test_an_action_may_come_in_an_array_of_one_and_what_is_no_action_is_no_forfeit():
    table = gymnasium.make(ID)
    action = table.reset(seed=0)[1]["action_mask"].argmax()
    expected = table.step(action)[0]
    for form in (np.array([action]), np.array([[action]]), [int(action)]):
        table.reset(seed=0)
        assert np.array_equal(table.step(form)[0], expected)
    table.reset(seed=0)
    for slip in (float(action), None, (action, None), np.array([action, action])):
        with pytest.raises(InputError, match="one whole number"):
            table.step(slip)


@pytest.mark.parametrize("opponent", [None, "random"])
@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_assigning_np_random_fixes_the_opponents_too(make, opponent):
    def played():
        table, seen = make(ID, players=4, opponents=opponent and load_agent(opponent)).unwrapped, []
        table.np_random = np.random.default_rng(1)
        for _ in range(10):
            mask = table.reset()[1]["action_mask"]
            seen.append(table.step(mask.argmax(-1))[0].tobytes())
        return seen

    assert played() == played()


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_an_opponents_answer_is_checked_and_blamed_on_it(make):
    class Careless(Agent):
        def _choose(self, observations, masks):
            return masks.argmax(1) + 0.5

    with pytest.raises(AgentError, match=r"Careless returned \d+\.5"):
        for seed in range(20):
            make(ID, players=4, opponents=Careless("Careless")).reset(seed=seed)
