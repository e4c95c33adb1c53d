"""Observations from 0 to 1, and the agents and models that read them."""

import pickle
import shutil
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.wrappers import DtypeObservation, TransformObservation
from paths import STORED
from pettingzoo.test import api_test
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecNormalize

from chupate.agents import load_agent
from chupate.arena import evaluate
from chupate.envs import InputError, Rules, Tables, decode, env
from chupate.train import Settings, SingleSeatVecEnv, train

ID = "chupate/ChupateDos-v0"
POSITIONS = np.load(STORED / "positions-v0.npz")
COUNTS, MASKS = POSITIONS["observations"], POSITIONS["action_masks"]
HIGHEST = gymnasium.make(ID).observation_space.high.astype(np.float32)
SCALED = COUNTS / HIGHEST


def test_scaled_tables_show_each_number_over_its_bound():
    plain, scaled = (Tables(Rules(players=3), 8, seed=0, scaled=flag) for flag in (False, True))
    high, batch, twin = env().state_space.high.astype(np.float32), plain.reset(), scaled.reset()
    size = batch.observations.shape[1]
    for _ in range(40):
        batch, twin = (tables.step(batch.action_masks.argmax(1)) for tables in (plain, scaled))
        np.testing.assert_array_equal(twin.observations, batch.observations / high[:size], strict=True)
    np.testing.assert_array_equal(scaled.state(), plain.state() / high, strict=True)
    np.testing.assert_array_equal(scaled.final_observations([0] * 8), plain.final_observations([0] * 8) / high[:size])


@pytest.mark.filterwarnings("ignore::UserWarning")  # PettingZoo's advice against dictionary observations
def test_the_scaled_aec_environment():
    plain, scaled = env(), env(scaled=True)
    api_test(scaled, num_cycles=50)
    plain.reset(seed=0), scaled.reset(seed=0)
    np.testing.assert_array_equal(
        scaled.last()[0]["observation"], plain.last()[0]["observation"] / HIGHEST, strict=True
    )
    assert scaled.state_space.contains(scaled.state())
    assert np.allclose(scaled.state() * plain.state_space.high, plain.state())


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_the_scaled_one_seat_environments_play_the_same_games(make):
    plain, scaled = (make(ID, opponents=load_agent("heuristic"), scaled=flag) for flag in (False, True))
    (counts, info), (seen, _) = plain.reset(seed=0), scaled.reset(seed=0)
    while info["action_mask"].any() and "final_obs" not in info:
        (counts, *_, info), (seen, *_) = (table.step(info["action_mask"].argmax(-1)) for table in (plain, scaled))
        np.testing.assert_array_equal(seen, counts / HIGHEST, strict=True)
        assert scaled.observation_space.contains(seen)


@pytest.mark.parametrize("name", ["heuristic", "ppo"])
def test_an_agent_reads_scaled_observations_exactly(name):
    expected = load_agent(name, 0).act_batch(COUNTS, MASKS)
    for form in (SCALED, SCALED.astype(float), COUNTS.astype(np.float32), COUNTS.tolist()):
        assert np.array_equal(load_agent(name, 0).act_batch(form, MASKS), expected)


def test_decode_reads_scaled_observations_exactly_and_refuses_other_floats():
    for counts, scaled in zip(COUNTS, SCALED, strict=True):
        np.testing.assert_equal(vars(decode(scaled)), vars(decode(counts)))
    for changed in (COUNTS[0] / 255, COUNTS[0] - 0.5, SCALED[0] * np.nan, COUNTS[0] + np.int64(256)):
        with pytest.raises(InputError, match="normalisation"):
            decode(changed)


@pytest.mark.parametrize(
    "make", [lambda **options: make_vec_env(ID, env_kwargs=options), lambda **options: SingleSeatVecEnv(2, **options)]
)
def test_vec_normalize_on_uint8_is_refused(make):
    for options in ({}, {"scaled": True, "history": True}):
        with pytest.raises(InputError, match="scaled=True"):
            VecNormalize(make(**options)).reset()
    VecNormalize(make(scaled=True)).reset()
    VecNormalize(make(scaled=True, history=True), norm_obs_keys=["observation"]).reset()
    VecNormalize(make(), norm_obs=False).reset()


def test_vec_normalize_takes_counts_that_a_wrapper_has_made_floats():
    assert VecNormalize(make_vec_env(lambda: DtypeObservation(gymnasium.make(ID), np.float32))).reset().any()


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_vec_normalize_on_uint8_is_refused_across_processes_too():
    tables = SubprocVecEnv([lambda: gymnasium.make(ID)], "fork" if sys.platform == "linux" else None)
    try:
        VecNormalize(tables, norm_obs=False).reset()
        assert type(tables.reset_infos[0]) is dict
        with pytest.raises(InputError, match="scaled=True"):
            VecNormalize(tables).reset()
    finally:
        tables.close()


def test_scaled_observations_that_were_cast_to_uint8_are_refused():
    with pytest.raises(InputError, match="cast"):
        load_agent("ppo").act_batch(SCALED.astype(np.uint8), MASKS)


def trained(tables, callback=None):
    model = MaskablePPO("MlpPolicy", tables, n_steps=16, batch_size=16, n_epochs=1, seed=0, device="cpu")
    model.learn(16, callback).save("model.zip")
    return model


def plays_as(model, observations, name="sb3:model.zip"):
    expected, _ = model.predict(observations, action_masks=MASKS, deterministic=True)
    return np.array_equal(load_agent(name).act_batch(COUNTS, MASKS), expected)


def test_sb3_plays_a_model_on_the_form_that_it_was_trained_on():
    model = trained(SingleSeatVecEnv(4, scaled=True))
    assert plays_as(model, SCALED)
    assert not plays_as(model, COUNTS)
    assert plays_as(trained(DtypeObservation(gymnasium.make(ID), np.float32)), COUNTS)
    assert plays_as(trained(VecNormalize(SingleSeatVecEnv(4, scaled=True), norm_obs=False)), SCALED)


def test_sb3_refuses_a_model_behind_a_wrapper_of_ones_own():
    trained(
        TransformObservation(
            gymnasium.make(ID), lambda seen: seen / np.float32(255), gymnasium.spaces.Box(0, 1, (829,))
        )
    )
    with pytest.raises(InputError, match=r"model\.zip.*wrapper"):
        load_agent("sb3:model.zip")


def test_sb3_finds_a_models_statistics_or_refuses_it():
    tables = VecNormalize(SingleSeatVecEnv(4, scaled=True))
    model = trained(tables, CheckpointCallback(16, "saved", save_vecnormalize=True))
    with pytest.raises(InputError, match=r"save\('model_vecnormalize\.pkl'\)"):
        load_agent("sb3:model.zip")
    Path("model").mkdir()
    for name in ("model_vecnormalize.pkl", "vec_normalize.pkl", "vecnormalize.pkl", "model/vecnormalize.pkl"):
        tables.save(name)
        assert plays_as(model, tables.normalize_obs(SCALED))
        assert not plays_as(model, SCALED)
        Path(name).unlink()
    checkpoint = "saved/rl_model_64_steps.zip"
    assert plays_as(MaskablePPO.load(checkpoint), tables.normalize_obs(SCALED), f"sb3:{checkpoint}")

    tables.save("model.pkl")
    value = model.policy.predict_values(torch.from_numpy(tables.normalize_obs(SCALED[:1]))).item()
    assert load_agent("sb3:model.zip").assess(COUNTS[0], MASKS[0])[1] == pytest.approx(tables.unnormalize_reward(value))
    for wrong in (b"junk", pickle.dumps([]), pickle.dumps(VecNormalize(SingleSeatVecEnv(1)))):
        Path("model.pkl").write_bytes(wrong)
        with pytest.raises(InputError, match=r"model\.pkl"):
            load_agent("sb3:model.zip")


def test_the_statistics_are_read_once_and_travel_with_the_model():
    from chupate.agents.loading import read_agent

    trained(tables := VecNormalize(SingleSeatVecEnv(4, scaled=True)))
    tables.save("vecnormalize.pkl")
    expected, source = evaluate("sb3:model.zip", "random", games=200, seed=0).win_rate, read_agent("sb3:model.zip")
    Path("vecnormalize.pkl").unlink(), Path("model.zip").unlink()
    assert evaluate(pickle.loads(pickle.dumps(source)).load(), "random", games=200, seed=0).win_rate == expected
    assert list(evaluate(source, "random", games=2).sha256) == ["sb3:model.zip", "sb3:model.zip (VecNormalize)"]


def test_a_released_callbacks_zip_plays():
    path = shutil.copy(STORED / "sb3-v1-callback.zip", "model.zip")
    assert plays_as(MaskablePPO.load(path), COUNTS)


def test_a_callbacks_zip_gives_its_values_in_glasses():
    train(
        Settings(steps=1000, eval_games=20, tables=32, width=8, reward="drinks", out="run"),
        callbacks=CheckpointCallback(1, "saved"),
    )
    agent = load_agent(f"sb3:{next(Path('saved').iterdir())}")
    raw = agent.network(torch.from_numpy(COUNTS[:1]), torch.from_numpy(MASKS[:1]))[1].item()
    assert agent.assess(COUNTS[0], MASKS[0])[1] == pytest.approx(8 * raw)
