"""One of our networks, dressed as the policy that SB3 and its callbacks expect."""

from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from ..agents.network import NetworkAgent
from ..support.checks import InputError
from .soap import Soap


class NetworkPolicy(MaskableActorCriticPolicy):
    def __init__(
        self, observation_space: Any, action_space: Any, lr_schedule: Schedule, network: nn.Module, optimizer: str
    ) -> None:
        BasePolicy.__init__(self, observation_space, action_space)  # the parent would build an MLP that nothing uses
        self.network = network
        weights, rate = network.parameters(), lr_schedule(1)
        self.optimizer = (
            Soap(weights, rate) if optimizer == "soap" else torch.optim.Adam(weights, rate, eps=1e-5, fused=True)
        )
        self._agent = NetworkAgent("learner", network, seed=0)

    @property
    def runs_side_by_side(self) -> bool:
        """Whether two threads may call the network at once."""
        return self._agent.forks

    def predict(  # type: ignore[override]
        self,
        observation: np.ndarray,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: np.ndarray | None = None,
    ) -> tuple[np.ndarray, None]:
        if action_masks is None:
            raise InputError("predict needs action_masks. Use sb3-contrib's MaskableEvalCallback, not SB3's plain one.")
        self._agent.greedy = deterministic
        actions = self._agent.act_batch(np.atleast_2d(observation), np.atleast_2d(action_masks))
        return actions.reshape(np.shape(observation)[:-1]), None
