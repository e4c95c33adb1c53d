"""An SB3 model as an agent. Loading one runs its pickles, so the user must ask with "sb3:"."""

import copy
import io
import json
import math
import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self
from unittest import mock

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import ARS, QRDQN, MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import json_to_data
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.common.utils import obs_as_tensor
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor, nn

from ...envs.core.cards import ACTIONS
from ...envs.core.observation import OBSERVATION_SIZE
from ...envs.core.replay import ARRAY_ROWS
from ...envs.observations import as_observations, is_scaled, scale
from ...support.checks import InputError, errors_at
from ...support.files import FileCopy
from ..base import Agent
from ..networks.agent import NetworkAgent
from ..networks.running import forked_generators, pick

_ALGORITHMS: tuple[type[BaseAlgorithm], ...] = (RecurrentPPO, MaskablePPO, DQN, QRDQN, ARS)


class SB3Network(nn.Module):
    """SB3's policy behind our networks' interface. It gets its observations in the form that it was trained on.

    Args:
        model: The model whose policy plays.
        statistics: The VecNormalize that it was trained under. A model in training has its own.
    """

    def __init__(self, model: BaseAlgorithm, statistics: VecNormalize | None = None) -> None:
        super().__init__()
        self.policy: Any = model.policy
        self.history_length = ARRAY_ROWS if isinstance(model.observation_space, spaces.Dict) else None
        self.statistics = statistics or model.get_vec_normalize_env()
        # The space cannot tell scaled=True from a user's own division, but the observations kept in the model can.
        seen = model._last_original_obs if self.statistics else model._last_obs
        if seen is None:
            self.scaled = bool(np.max(getattr(_flat(model.observation_space), "high", np.inf)) <= 1)
        elif _is_unchanged(seen):
            self.scaled = bool(is_scaled(_flat(seen)).all())
        else:
            raise InputError(
                "The model was trained on observations that a wrapper had changed, and sb3: cannot repeat that. Train "
                "with scaled=True, or write a bot that changes them and calls model.predict, and load file.py:bot."
            )

    def inputs(self, observations: np.ndarray, histories: np.ndarray | None = None) -> PyTorchObs:
        """What the policy takes, from uint8 observations (rows, 829) and any history arrays."""
        inputs: Any = scale(as_observations(observations)) if self.scaled else observations
        inputs = inputs if histories is None else {"observation": inputs, "history": histories}
        return obs_as_tensor(self.statistics.normalize_obs(inputs) if self.statistics else inputs, self.policy.device)

    def forward(
        self, observations: Tensor, action_masks: Tensor, histories: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Logits (rows, 57), which the caller masks, and values. A policy with no distribution gives its scores."""
        policy = self.policy
        inputs = self.inputs(observations.cpu().numpy(), None if histories is None else histories.cpu().numpy())
        if hasattr(policy, "get_distribution"):
            return policy.get_distribution(inputs).distribution.logits, policy.predict_values(inputs)
        if hasattr(policy, "action_net"):  # ARS, which learns no values
            scores = policy.action_net(policy.extract_features(inputs, policy.features_extractor))
            return scores, scores.new_full((len(scores),), math.nan)
        scores = policy.q_net(inputs) if hasattr(policy, "q_net") else policy.quantile_net(inputs).mean(1)
        return scores, scores.masked_fill(~action_masks, -math.inf).amax(1)


class RecurrentAgent(Agent, built_in=True):
    """A RecurrentPPO model, choosing among the legal actions. It holds the LSTM's state for one seat of one game."""

    forks = False

    def __init__(self, name: str, network: SB3Network, seed: int | None, sees_forced: bool) -> None:
        super().__init__(name, seed)
        self._network, self.greedy, self._sees_forced = network, True, sees_forced
        self._history_form = network.history_length
        self.reset()

    def reset(self) -> None:
        policy = self._network.policy
        self._state = (torch.zeros(policy.lstm_hidden_state_shape, device=policy.device),) * 2

    def for_one_seat(self, copy_of: object) -> Self:
        return copy.copy(self)

    def _choose(self, observations: np.ndarray, masks: np.ndarray, histories: np.ndarray | None = None) -> np.ndarray:
        if len(masks) > 1:
            raise InputError(f"The agent {self.name} remembers one game, so it takes one observation at a time.")
        if masks.sum() == 1 and not self._sees_forced:
            return masks.argmax(1)
        with torch.no_grad():
            inputs = self._network.inputs(observations, histories)
            starts = self._state[0].new_zeros(1)
            policy, self._state = self._network.policy.get_distribution(inputs, self._state, starts)
        return pick(policy.distribution.logits.cpu().numpy(), masks, self.greedy, self._random)


def load_sb3(name: str, file: FileCopy, statistics: FileCopy | None, seed: int | None) -> Agent:
    """The agent in the zip of any SB3 model. `statistics` is what `VecNormalize.save` wrote for it."""
    try:
        model = _load_model(file.content)
    except Exception as error:
        raise InputError(f"{file.path} cannot be loaded as an SB3 model over discrete actions: {error}") from error
    agent = sb3_agent(name, model, seed, file.path, statistics)
    return agent.with_facts({"value_unit": agent.value_unit}) if isinstance(agent, NetworkAgent) else agent


def sb3_agent(
    name: str, model: Any, seed: int | None, path: Path | None = None, statistics: FileCopy | None = None
) -> Agent:
    """A model as an agent, which shares its weights. One that came from a zip has its `path` and any `statistics`."""
    space = model.observation_space
    with_history = isinstance(space, spaces.Dict) and space.keys() == {"observation", "history"}
    shape = (_flat(space) if with_history else space).shape
    if shape != (OBSERVATION_SIZE,) or getattr(model.action_space, "n", 0) != ACTIONS:
        raise InputError(f"{path or name} was trained on another environment than chupate/ChupateDos-v0.")

    # A callback of our own trainer saves one of our networks, which needs no adapter.
    if any(base.__module__.startswith("chupate.") for base in type(model.policy).__mro__):
        unit = getattr(vars(model).get("settings", model), "value_unit", 1.0)  # zips up to 1.2 hold the settings
        return NetworkAgent(name, model.policy.get_submodule("network").eval(), seed, value_unit=unit)

    wrapper = _load_statistics(statistics, model) if statistics else model.get_vec_normalize_env()
    if path and wrapper is None and model._last_original_obs is not None and not _is_unchanged(model._last_obs):
        raise InputError(
            f"{path} was trained under VecNormalize, and cannot play without its statistics. Save them beside it: "
            f"model.get_vec_normalize_env().save({str(path.with_name(f'{path.stem}_vecnormalize.pkl'))!r}), "
            "or CheckpointCallback(save_vecnormalize=True)."
        )
    unit = math.sqrt(wrapper.ret_rms.var + wrapper.epsilon) if wrapper and wrapper.norm_reward else 1.0
    with errors_at(path or name):
        network = SB3Network(model, wrapper).eval()
    if isinstance(model, RecurrentPPO):
        # Only SingleSeatVecEnv reports successes, and there the model was never shown a forced move.
        return RecurrentAgent(name, network, seed, sees_forced=not model.ep_success_buffer)
    agent = NetworkAgent(name, network, seed, value_unit=unit)
    agent.greedy_algorithm = None if hasattr(model.policy, "get_distribution") else type(model).__name__
    return agent


def _load_model(content: bytes) -> BaseAlgorithm:
    """A zip does not name its algorithm, so it is loaded by one that has its kind of policy. PPO stands for A2C too."""

    def on_the_cpu(storage: bytes) -> object:
        return torch.load(io.BytesIO(storage), map_location="cpu", weights_only=False)

    # SB3 pickles `policy_kwargs` with its tensors on their device, and torch has no public way to move those.
    with forked_generators(), mock.patch("torch.storage._load_from_bytes", on_the_cpu):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            data = json.loads(archive.read("data"))
        # SB3 only warns of what it cannot unpickle, and would build the policy with its default arguments.
        needed = json_to_data(json.dumps({key: data[key] for key in ("policy_class", "policy_kwargs")}))
        if len(needed) < 2:
            raise InputError("its policy names a class or function that its module no longer has.")
        fitting = (kind for kind in _ALGORITHMS if issubclass(needed["policy_class"], (*kind.policy_aliases.values(),)))
        algorithm = next(fitting, PPO)
        # Left alone, SB3 would seed every global stream with the saved seed, and make room for a replay buffer.
        return algorithm.load(io.BytesIO(content), device="cpu", custom_objects={"seed": None, "buffer_size": 1})


def _load_statistics(file: FileCopy, model: BaseAlgorithm) -> VecNormalize:
    try:
        wrapper = pickle.loads(file.content)
    except Exception as error:
        raise InputError(f"{file.path} cannot be loaded as VecNormalize's statistics: {error}") from error
    if not isinstance(wrapper, VecNormalize):
        raise InputError(f"{file.path} is not a file that VecNormalize.save wrote. Save the statistics there.")
    agrees = model._last_obs is None or wrapper.norm_obs != _is_unchanged(model._last_obs)
    if not agrees or wrapper.observation_space != model.observation_space:
        raise InputError(f"{file.path} holds the statistics of another model. Put this model's own in its place.")
    return wrapper


def _flat(seen: Any) -> Any:
    """The observations or their space, without any history."""
    return seen["observation"] if isinstance(seen, Mapping) else seen


def _is_unchanged(observations: object) -> bool:
    """Whether these are observations as one of our environments gave them, scaled or not."""
    try:
        return as_observations(_flat(observations)) is not None
    except InputError:
        return False
