"""A network as the policy that SB3 and its callbacks expect."""

import functools
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from sb3_contrib.common.maskable.distributions import MaskableCategoricalDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor, nn
from torch.optim.optimizer import StateDict

from ...agents.networks.agent import NetworkAgent
from ...agents.networks.running import run_network
from ...envs.core.cards import ACTIONS
from ...support.checks import InputError
from ..soap import Soap

Masks = np.ndarray | Tensor | None


def _split_observation(observations: Any) -> tuple[Any, Any]:
    if isinstance(observations, dict):
        return observations["observation"], observations.get("history")
    return observations, None


def _fitting_state(optimizer: torch.optim.Optimizer, saved: StateDict) -> StateDict:
    """A zip holds the network alone, so it loads without the groups of weights that a subclass gave the optimiser."""
    fresh = optimizer.state_dict()
    groups = saved["param_groups"][: len(fresh["param_groups"])]
    layouts = [[(group["params"], "amsgrad" in group) for group in some] for some in (groups, fresh["param_groups"])]
    if layouts[0] != layouts[1]:  # the subclass had replaced the optimiser
        return fresh
    kept = {index for group in groups for index in group["params"]}
    return {"state": {index: state for index, state in saved["state"].items() if index in kept}, "param_groups": groups}


class NetworkPolicy(MaskableActorCriticPolicy):
    """Its methods are SB3's. Where SB3 passes no masks, the network is told that every action is legal."""

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        lr_schedule: Schedule,
        network: nn.Module,
        optimizer: str,
        momentum: float = 0.9,
    ) -> None:
        BasePolicy.__init__(self, observation_space, action_space)  # the parent would build an MLP that nothing uses
        self.network, self._arguments = network, {"optimizer": optimizer, "momentum": momentum}
        weights, rate = list(network.parameters()), lr_schedule(1)
        adam = functools.partial(torch.optim.Adam, betas=(momentum, 0.999), eps=1e-5, fused=True)
        self.optimizer = Soap(weights, rate, momentum) if optimizer == "soap" else adam(weights, rate)
        self.optimizer.register_load_state_dict_pre_hook(_fitting_state)
        self._agent = NetworkAgent("learner", network, seed=0)  # so that `predict` leaves torch's generator alone

    def _outputs(self, obs: PyTorchObs, action_masks: Masks) -> tuple[MaskableCategoricalDistribution, Tensor]:
        rows, histories = _split_observation(obs)
        rows = torch.as_tensor(rows).to(self.device, torch.uint8)
        histories = None if histories is None else torch.as_tensor(histories).to(self.device, torch.uint8)
        masks = torch.ones(len(rows), ACTIONS) if action_masks is None else torch.as_tensor(action_masks)
        masks = masks.to(self.device, torch.bool).reshape(len(rows), ACTIONS)
        logits, values = run_network(self.network, rows, masks, histories)
        distribution = MaskableCategoricalDistribution(ACTIONS).proba_distribution(logits.masked_fill(~masks, -1e8))
        distribution.apply_masking(masks)
        return distribution, values[:, None]

    def forward(
        self, obs: PyTorchObs, deterministic: bool = False, action_masks: Masks = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        distribution, values = self._outputs(obs, action_masks)
        actions = distribution.get_actions(deterministic)
        return actions, values, distribution.log_prob(actions)

    def evaluate_actions(
        self, obs: PyTorchObs, actions: Tensor, action_masks: Masks = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        distribution, values = self._outputs(obs, action_masks)
        return values, distribution.log_prob(actions), distribution.entropy()

    def get_distribution(self, obs: PyTorchObs, action_masks: Masks = None) -> MaskableCategoricalDistribution:
        return self._outputs(obs, action_masks)[0]

    def predict_values(self, obs: PyTorchObs) -> Tensor:
        return self._outputs(obs, None)[1]

    def extract_features(self, obs: PyTorchObs, features_extractor: nn.Module | None = None) -> Tensor:
        raise InputError("This policy has no features extractor. Its network is policy.network.")

    def predict(  # type: ignore[override]
        self,
        observation: np.ndarray,
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: np.ndarray | None = None,
    ) -> tuple[np.ndarray, None]:
        if action_masks is None:
            raise InputError("predict needs action_masks. Use sb3-contrib's MaskableEvalCallback, not SB3's plain one.")
        self.set_training_mode(False)
        self._agent.greedy = deterministic
        observation, histories = _split_observation(observation)
        histories = None if histories is None else np.reshape(histories, (-1, *np.shape(histories)[-2:]))
        actions = self._agent.act_batch(np.atleast_2d(observation), np.atleast_2d(action_masks), histories)
        return actions.reshape(np.shape(observation)[:-1]), None

    def _get_constructor_parameters(self) -> dict[str, object]:
        spaces = {"observation_space": self.observation_space, "action_space": self.action_space}
        return spaces | {"lr_schedule": self._dummy_schedule, "network": self.network} | self._arguments
