"""Any SB3 model over our spaces plays its best legal action."""

import importlib
import pickle
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import ARS, QRDQN, TRPO, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecNormalize

from chupate.agents import load_agent
from chupate.agents.loading import read_agent
from chupate.arena import evaluate
from chupate.envs import InputError, Tables
from chupate.train import SingleSeatVecEnv

ID = "chupate/ChupateDos-v0"


@pytest.mark.parametrize("algorithm", [PPO, A2C, TRPO, DQN, QRDQN, ARS])
def test_a_model_without_masks_plays_its_best_legal_action(algorithm):
    options = {"zero_policy": False} if algorithm is ARS else {"buffer_size": 8} if algorithm in (DQN, QRDQN) else {}
    model = algorithm("MlpPolicy", gymnasium.make(ID), policy_kwargs={"net_arch": [8]}, seed=0, **options)
    model.save("model.zip")
    agent, (observations, masks) = load_agent("sb3:model.zip"), Tables(count=200, seed=0).reset()[:2]
    best = model.predict(observations, deterministic=True)[0]
    assert masks[np.arange(200), agent.act_batch(observations, masks)].all()
    masks[np.arange(200), best] = True
    assert agent.act_batch(observations, masks).tolist() == best.tolist()
    if algorithm in (DQN, QRDQN, ARS):
        for given in ("sample:sb3:model.zip", "sb3:model.zip", model, agent, load_agent(model), agent.loaded_from):
            with pytest.raises(InputError, match=f"a {algorithm.__name__} takes its best action, and has no policy"):
                load_agent(given, greedy=None if given == "sample:sb3:model.zip" else False)
    else:
        assert not load_agent(agent, greedy=False).greedy


@pytest.mark.filterwarnings("ignore:An illegal action")
@pytest.mark.parametrize(("algorithm", "policy"), [(PPO, "MlpPolicy"), (RecurrentPPO, "MlpLstmPolicy")])
def test_a_model_in_memory_plays_as_its_zip_does_whose_suffix_may_be_left_out(algorithm, policy):
    tables = VecNormalize(SingleSeatVecEnv(2, scaled=True))
    small = {"net_arch": [8]} | ({"lstm_hidden_size": 4} if algorithm is RecurrentPPO else {})
    model = algorithm(policy, tables, n_steps=4, batch_size=8, n_epochs=1, policy_kwargs=small, seed=0).learn(8)
    model.save("model")
    tables.save("model_vecnormalize.pkl")
    given, loaded, saved = (
        evaluate(agent, "random", games=4, keep=4).kept for agent in (model, load_agent(model), "sb3:model")
    )
    assert [game.history for game, _ in given] == [game.history for game, _ in saved]
    assert [game.history for game, _ in loaded] == [game.history for game, _ in saved]


class Shifted(FlattenExtractor):
    def __init__(self, observation_space, shift):
        super().__init__(observation_space)
        self.shift = shift

    def forward(self, observations):
        return observations + self.shift


def test_a_zip_that_was_saved_on_a_gpu_loads_without_one(monkeypatch):
    extractor = {"features_extractor_class": Shifted, "features_extractor_kwargs": {"shift": torch.ones(829)}}
    model = MaskablePPO("MlpPolicy", gymnasium.make(ID), policy_kwargs=extractor, seed=0, device="cpu")
    with monkeypatch.context() as patch:  # torch writes each tensor's device as this function names it
        patch.setattr("torch.serialization.location_tag", lambda storage: "cuda:7")
        model.save("model.zip")
    observations, masks = Tables(count=50, seed=0).reset()[:2]
    expected = model.predict(observations, action_masks=masks, deterministic=True)[0]
    assert load_agent("sb3:model.zip").act_batch(observations, masks).tolist() == expected.tolist()


OWN_PARTS = """
from stable_baselines3.common.torch_layers import FlattenExtractor
from torch import nn

class Halved(FlattenExtractor):
    def forward(self, observations):
        return observations / 2

class Wave(nn.Module):
    def forward(self, inputs):
        return inputs.cos()
"""


def model_with_own_parts(monkeypatch, **names):
    """Its module is in the working folder, which is not on the path of a console script."""
    Path("own_parts.py").write_text(OWN_PARTS)
    with monkeypatch.context() as patch:
        patch.syspath_prepend(Path.cwd())
        parts = {argument: getattr(importlib.import_module("own_parts"), name) for argument, name in names.items()}
        model = MaskablePPO("MlpPolicy", gymnasium.make(ID), policy_kwargs=parts, seed=0)
        model.save("model.zip")
    del sys.modules["own_parts"]
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    return model


def test_a_zip_finds_its_modules_in_the_working_folder_and_takes_them_along(monkeypatch):
    model = model_with_own_parts(monkeypatch, features_extractor_class="Halved")
    observations, masks = Tables(count=50, seed=0).reset()[:2]
    expected = model.predict(observations, action_masks=masks, deterministic=True)[0].tolist()
    assert load_agent("sb3:model.zip").act_batch(observations, masks).tolist() == expected
    sent = pickle.dumps(read_agent("sb3:model.zip"))
    Path("own_parts.py").unlink()
    assert pickle.loads(sent).load().act_batch(observations, masks).tolist() == expected


@pytest.mark.filterwarnings("ignore:Could not deserialize")
def test_a_zip_whose_activation_has_gone_does_not_play_with_the_default(monkeypatch):
    model_with_own_parts(monkeypatch, activation_fn="Wave")
    Path("own_parts.py").write_text(OWN_PARTS.replace("Wave", "Ripple"))
    monkeypatch.syspath_prepend(Path.cwd())
    with pytest.raises(InputError, match="no longer has"):
        load_agent("sb3:model.zip")
