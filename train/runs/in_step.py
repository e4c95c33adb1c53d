"""What every rank does between rollouts. Rank 0 also does all of callback.py."""

from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from torch import Tensor, nn

from ..ppo import SelfPlayPPO
from .saving import Saver


def keep_in_step(model: SelfPlayPPO) -> None:
    """Take rank 0's clock, and its network's buffers, such as BatchNorm's statistics. Then compare the weights."""
    ranks, buffers = model.workers.ranks, list(model.network.buffers())
    if ranks.count == 1:
        return
    model.seconds, firsts = ranks.from_first("the clock", lambda: (model.seconds, [each.cpu() for each in buffers]))
    for buffer, first in zip(buffers, firsts, strict=True):
        buffer.data.copy_(first)
    owners = {f"self.{name}": value for name, value in model.added_attributes().items()}
    owners = {"the network": model.network, "the optimiser's weights": model.policy.optimizer.param_groups} | owners
    ranks.require_same({name: weights for name, owner in owners.items() if (weights := _weights_in(owner))})


def _weights_in(value: Any, depth: int = 3) -> list[Tensor]:
    if isinstance(value, nn.Module):
        return list(value.parameters())
    if isinstance(value, dict | list | tuple) and depth:
        parts = value.values() if isinstance(value, dict) else value
        return [weight for part in parts for weight in _weights_in(part, depth - 1)]
    return [value] if isinstance(value, Tensor) and value.requires_grad and value.is_leaf else []


class FollowingCallback(BaseCallback):
    """The other ranks' side of the exchanges in `CheckpointAndEvalCallback`."""

    model: SelfPlayPPO

    def __init__(self, saver: Saver) -> None:
        super().__init__()
        self._saver = saver

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        keep_in_step(self.model)
        if self.model.workers.ranks.from_first("saving", bool):
            self._saver.collect()

    def _on_training_end(self) -> None:
        keep_in_step(self.model)
        self._saver.collect()
