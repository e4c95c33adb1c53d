"""The vector environments, against what Gymnasium and SB3 document."""

import copy

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env

from chupate.agents import load_agent
from chupate.envs import Game, InputError, Tables, action_number, decode
from chupate.train import SingleSeatVecEnv

ID = "chupate/ChupateDos-v0"
# Both hands hold several oros, and the top is one: whoever is the mano has a choice.
FIRST = [action_number(card) for card in ["1o", "3o", "4o", "5o", "6o", "11o", "1c", "3c", "4c", "5c", "7o"]]
ORDER = FIRST + [card for card in range(48) if card % 12 not in (7, 8) and card not in FIRST]


def test_some_tables_are_dealt_again_as_asked():
    tables = Tables(count=4, seed=0)
    tables.reset()
    before = tables.state()
    batch = tables.abandon([1, 3], order=ORDER, mano=1)
    assert batch.seats.tolist() == [1, 1]
    assert [decode(row).hand for row in batch.observations] == [Game(order=ORDER, mano=1).hand(1)] * 2
    first, second, third = tables.abandon([1, 2, 3], seeds=[5, 6, 5]).observations
    assert np.array_equal(first, third) and not np.array_equal(first, second)
    for bad in ({"order": ORDER[1:]}, {"order": [99] * 40}, {"order": []}, {"mano": 2}, {"seeds": [-1]}):
        with pytest.raises(InputError, match=next(iter(bad))):
            tables.abandon([0], **bad)
    assert np.array_equal(tables.state()[0], before[0])


def hands(observations):
    return [decode(row).hand for row in observations]


def play(tables, steps):
    """What each step returns, when the lowest legal action is always taken."""
    return [tables.step(tables.unwrapped.action_masks().argmax(1)) for _ in range(steps)]


def test_order_and_mano_fix_the_deals_of_one_reset():
    tables, hand = gymnasium.make_vec(ID, 8, render_mode=None), Game(order=ORDER).hand(0)
    assert hands(tables.reset(options={"order": ORDER, "mano": 0})[0]) == [hand] * 8
    assert hands(tables.reset(options={"order": ORDER, "mano": 1})[0]) == [Game(order=ORDER, mano=1).hand(0)] * 8
    assert hand not in hands(tables.reset(seed=0)[0])


def test_reset_mask_deals_only_those_tables():
    tables, mask = gymnasium.make_vec(ID, 4), np.array([False, True, False, True])
    with pytest.raises(InputError, match="for all the tables first"):
        tables.reset(options={"reset_mask": mask})
    tables.reset(seed=0)
    before = play(tables, 2)[-1][0]
    after, _ = tables.reset(seed=10, options={"reset_mask": mask})
    assert (before != after).any(1).tolist() == mask.tolist()
    assert np.array_equal(after[mask], gymnasium.make_vec(ID, 2).reset(seed=[11, 13])[0])


def test_a_seed_in_a_list_fixes_its_tables_games_wherever_it_stands():
    def games(seeds):
        tables = gymnasium.make_vec(ID, len(seeds), players=3)
        return np.stack([tables.reset(seed=seeds)[0], *(step[0] for step in play(tables, 40))], 1)

    first, second = games([5, 6, 5, None]), games([None, 5])
    assert np.array_equal(first[0], first[2])
    assert np.array_equal(first[0], second[1])
    assert not np.array_equal(first[0], first[1])
    assert not np.array_equal(first[3], games([5, 6, 5, None])[3])


@pytest.mark.parametrize(
    ("name", "asked"),
    [
        ("seed", {"seed": [1, 2, 3]}),
        ("seed", {"seed": [1, -2]}),
        ("seed", {"seed": 1.5}),
        ("reset_mask", {"options": {"reset_mask": [0, 1]}}),
        ("reset_mask", {"options": {"reset_mask": np.zeros(2, bool)}}),
        ("mano", {"seed": 3, "options": {"mano": 2}}),
        ("order", {"options": {"order": ORDER[1:]}}),
    ],
)
def test_a_bad_reset_is_named_and_changes_nothing(name, asked):
    tables = gymnasium.make_vec(ID, 2)
    tables.reset(seed=0)
    twin = copy.deepcopy(tables)
    with pytest.raises(InputError, match=name):
        tables.reset(**asked)
    assert np.array_equal(play(tables, 20)[-1][0], play(twin, 20)[-1][0])


def episodes(mode, **options):
    """The first table's episodes, each as the observations and rewards of its steps."""
    tables = gymnasium.make_vec(ID, 3, players=3, reward="drinks", scaled=True, autoreset_mode=mode, **options)
    assert tables.metadata["autoreset_mode"] == mode
    tables.reset(seed=[0, 1, 2])
    found, waiting = [[]], False
    for observations, rewards, terminated, truncated, info in play(tables, 150):
        done, same_step = terminated[0] or truncated[0], mode == AutoresetMode.SAME_STEP
        if waiting:
            assert (rewards[0], done, info["action_mask"][0].any()) == (0, False, True)
        else:
            seen = info["final_obs"][0] if done and same_step else observations[0]
            found[-1].append((seen.tobytes(), rewards[0], terminated[0], truncated[0]))
        if done:
            assert info.get("final_info", info)["_won"][0]
            assert info["action_mask"][0].any() == same_step
            found.append([])
        waiting = done and not same_step
    return found[:-1]


@pytest.mark.parametrize("limit", [None, 4])
def test_next_step_autoreset_gives_the_same_episodes_a_step_apart(limit):
    later = episodes(AutoresetMode.NEXT_STEP, max_episode_steps=limit)
    assert len(later) > 5
    assert later == episodes(AutoresetMode.SAME_STEP, max_episode_steps=limit)[: len(later)]
    assert (max(map(len, later)) == 4) == any(episode[-1][3] for episode in later) == bool(limit)


def test_without_autoreset_a_finished_table_waits_for_its_reset():
    tables = wrappers.RecordEpisodeStatistics(gymnasium.make_vec(ID, 4, autoreset_mode="Disabled"))
    tables.reset(seed=0)
    while not (done := play(tables, 1)[0][2]).any():
        pass
    with pytest.raises(InputError, match="reset_mask"):
        play(tables, 1)
    assert tables.reset(options={"reset_mask": done})[1]["action_mask"].any(1).all()
    assert (tables.episode_lengths == 0).tolist() == done.tolist()
    play(tables, 1)


def test_gymnasiums_vector_wrappers_work():
    tables = gymnasium.make_vec(ID, 4, autoreset_mode="NextStep", scaled=True)
    for wrapper in ("RecordEpisodeStatistics", "FlattenObservation", "NormalizeObservation", "NormalizeReward"):
        tables = getattr(wrappers, wrapper)(tables)
    tables = wrappers.DictInfoToList(tables)
    tables.reset(seed=0)
    ends = [info for step in play(tables, 60) for info in step[4] if "episode" in info]
    assert {(info["won"], info["episode"]["r"]) for info in ends} == {(True, 1), (False, -1)}


def test_a_vector_renders_a_table_as_the_single_environment_does():
    options, texts = {"players": 3, "render_mode": "ansi", "opponents": load_agent("ppo")}, []
    one, many = gymnasium.make(ID, **options).unwrapped, gymnasium.make_vec(ID, **options)
    for seed in range(30):
        deal = {"order": np.random.default_rng(seed).permutation(ORDER), "mano": 0}
        one.reset(options=deal), many.reset(options=deal)
        for _ in range(4):  # too few moves for a reshuffle
            mask = one.action_masks()
            if mask.sum() > 1:
                texts.append(one.render())
                assert many.render() == (texts[-1],)
                many.step([mask.argmax()])
            one.step(mask.argmax())
    assert any("direction: -1" in text for text in texts)


def test_a_vector_renders_the_end_of_a_game():
    many = gymnasium.make_vec(ID, 8, players=4, render_mode="ansi", autoreset_mode="NextStep")
    many.reset(seed=0)
    for _ in range(40):
        _, rewards, terminated, _, _ = play(many, 1)[0]
        for text, reward, over in zip(many.render(), rewards, terminated, strict=True):
            assert ("has won" in text, "Seat 0 has won" in text) == (over, reward == 1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", [lambda: ID, lambda: make_vec_env(ID, 2)], ids=["by id", "make_vec_env"])
def test_sb3_makes_the_environment_from_its_id(make):
    model = MaskablePPO("MlpPolicy", make(), n_steps=32, batch_size=32, n_epochs=1, device="cpu").learn(64)
    assert model.num_timesteps == 64
    assert model.get_env().render().shape[2] == 3


def test_sb3s_options_reach_their_tables_once():
    tables, deal, hand = SingleSeatVecEnv(3), {"order": ORDER, "mano": 0}, Game(order=ORDER).hand(0)
    tables.seed(0)
    for options, expected in ((deal, [1, 1, 1]), ([{}, deal, {"mano": 1}], [0, 1, 0])):
        tables.set_options(options)
        assert [each == hand for each in hands(tables.reset())] == expected
        assert np.array_equal([info["action_mask"] for info in tables.reset_infos], tables.action_masks())
        assert hand not in hands(tables.reset())
    with pytest.raises(InputError, match="a list of 3"):
        tables.set_options([deal])


def test_sb3s_indices_are_honoured():
    tables = SingleSeatVecEnv(3, render_mode="rgb_array")
    tables.reset()
    assert tables.get_attr("observation_space", 1) == [tables.observation_space]
    tables.set_attr("level", 0)
    tables.set_attr("level", 7, [1])
    assert tables.get_attr("level") == [0, 7, 0]

    masks = tables.action_masks()
    [(observation, info)] = tables.env_method("reset", options={"order": ORDER, "mano": 0}, indices=2)
    masks[2] = info["action_mask"]
    assert decode(observation).hand == Game(order=ORDER).hand(0)
    assert np.array_equal(tables.env_method("action_masks"), masks)
    assert np.array_equal(tables.env_method("render", indices=[2]), tables.get_images()[2:])
    assert tables.render().shape == (1120, 1600, 3)

    for name, call in {
        "opponents": lambda: tables.set_attr("opponents", None, indices=0),
        "reward": lambda: tables.set_attr("reward", "drinks"),
        "close": lambda: tables.env_method("close", indices=0),
        "index": lambda: tables.get_attr("rules", 3),
        "autoreset_mode": lambda: SingleSeatVecEnv(2, autoreset_mode="NextStep"),
    }.items():
        with pytest.raises(InputError, match=name):
            call()
