"""What an algorithm is handed: a rollout, and a minibatch of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from ...envs.core.cards import ACTIONS, CARDS
from ...envs.core.observation import OBSERVATION_SIZE
from ...envs.core.replay import ARRAY_COLUMNS
from ...envs.rules import MAX_PLAYERS
from ...support.checks import InputError, brief

Array = TypeVar("Array", np.ndarray, Tensor)


@dataclass
class Rollout(Generic[Array]):
    """Some decisions at every table. Each field is (steps, tables), followed by any shape that is stated."""

    observations: Array
    """829 uint8: what the seat to act saw."""
    action_masks: Array
    """57 bool."""
    hands: Array
    """(8, 48) uint8 flags: every hand, from the seat that acted onwards in the direction of play."""
    histories: Array | None
    """(length, 4) uint8: the history of the seat to act. Kept for a network that reads it."""
    seats: Array
    """The seat that acted."""
    actions: Array
    is_learner: Array
    """The learner acted, and not an opponent or a snapshot."""
    log_probs: Array
    """Of the learner's action. Zero for other agents."""
    values: Array
    """The learner's estimate for the seat that acted. Zero for other agents."""
    rewards: Array
    """players: what the game paid every seat after the action. Smaller tables are padded with zeros."""
    dones: Array
    """The game ended, and the next step belongs to a new one."""
    winners: Array
    """The seat that won at this step, or -1."""
    trainable: Array
    """The learner acted, and the rollout holds that seat's next decision or the end of the game."""
    advantages: Array
    """Filled in by `SelfPlayPPO.advantages`, as are the returns."""
    returns: Array
    finished: Any = None
    """With `whole_games`: the learner's `Decisions` in all the games that ended in this rollout, as tensors."""

    @property
    def states(self) -> Array:
        """1,213 uint8: the observation, then every hand."""
        join: Any = torch.cat if isinstance(self.hands, Tensor) else np.concatenate
        return join([self.observations, self.hands.reshape(*self.seats.shape, -1)], 2)

    @property
    def buffer_size(self) -> int:
        """SB3's name for the steps."""
        return len(self.seats)

    @property
    def n_envs(self) -> int:
        """SB3's name for the tables."""
        return self.seats.shape[1]

    def as_tensors(self) -> "Rollout[Tensor]":
        """The same memory, on the CPU. A field that is assigned in either changes in both."""
        arrays = [name for name in self.__dataclass_fields__ if isinstance(getattr(self, name), np.ndarray)]
        tensors: Any = {name: torch.from_numpy(getattr(self, name)) for name in arrays}
        twin: Any = replace(self, **tensors)
        vars(self)["_twin"], vars(twin)["_twin"] = twin, self
        return twin

    def __setattr__(self, name: str, value: Any) -> None:
        old = vars(self).get(name, value)
        if value is old or name not in self.__dataclass_fields__:
            return super().__setattr__(name, value)
        if name != "finished":
            if old is None or getattr(value, "shape", None) != old.shape:
                wanted = "stay None, as the network reads none" if old is None else f"keep the shape {tuple(old.shape)}"
                raise InputError(f"rollout.{name} must {wanted}.")
            # A copy, since the next rollout is written into it.
            value = torch.empty_like(torch.as_tensor(old)).copy_(torch.as_tensor(value).detach())
        for rollout in (self, vars(self).get("_twin", self)):
            vars(rollout)[name] = value.numpy() if isinstance(vars(rollout)[name], np.ndarray) else value


def checked_targets(targets: tuple[Tensor, Tensor], rollout: Rollout[Tensor]) -> tuple[Tensor, Tensor]:
    shape = tuple(rollout.values.shape)
    if not isinstance(targets, tuple) or [isinstance(part, Tensor) and part.shape for part in targets] != [shape] * 2:
        raise InputError(f"advantages(...) must return two tensors of shape {shape}: (steps, tables).")
    return targets


def checked_rewards(rewards: Tensor, rollout: Rollout[Tensor]) -> Tensor:
    if not isinstance(rewards, Tensor) or rewards.shape != rollout.rewards.shape:
        shape = tuple(rollout.rewards.shape)
        raise InputError(f"rewards(...) must return a tensor of shape {shape}: (steps, tables, players).")
    return rewards.detach().cpu()


def checked_loss(loss: Tensor, subject: str) -> Tensor:
    if not isinstance(loss, Tensor) or loss.numel() != 1 or not loss.requires_grad:
        got = f"a tensor of shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else brief(loss)
        raise InputError(f"{subject} one number with a gradient, and not {got}.")
    return loss


def empty_rollout(steps: int, tables: int, players: int, history_length: int | None) -> Rollout[np.ndarray]:
    def zeros(kind: type, *shape: int) -> np.ndarray:
        return np.zeros((steps, tables, *shape), kind)

    return Rollout(
        observations=zeros(np.uint8, OBSERVATION_SIZE),
        action_masks=zeros(bool, ACTIONS),
        hands=zeros(np.uint8, MAX_PLAYERS, CARDS),
        histories=zeros(np.uint8, history_length, ARRAY_COLUMNS) if history_length else None,
        rewards=zeros(np.float32, players),
        **{name: zeros(np.int64) for name in ("seats", "actions", "winners")},
        **{name: zeros(bool) for name in ("is_learner", "dones", "trainable")},
        **{name: zeros(np.float32) for name in ("log_probs", "values", "advantages", "returns")},
    )


@dataclass(frozen=True)
class Minibatch:
    """Some of the learner's decisions, on the network's device. Each field is (rows,), followed by any shape stated."""

    action_masks: Tensor
    """57 bool."""
    actions: Tensor
    steps: Tensor
    """With `tables`, and on the CPU: each row's indices in the rollout."""
    tables: Tensor
    old_log_probs: Tensor
    """Of the action, when it was taken."""
    old_values: Tensor
    advantages: Tensor
    """Normalised over the minibatch, unless `normalize_advantage` is off."""
    returns: Tensor
    """The value's targets."""
    histories: Tensor | None
    """(length, 4) uint8. Kept for a network that reads them."""
    _take: Callable[[str], Tensor]
    """These rows of a field of the rollout. The large ones are gathered only if they are read."""

    # What the network gives now. These carry gradients.
    logits: Tensor
    """57, not yet masked."""
    values: Tensor
    log_probs: Tensor
    """Of the action."""
    entropy: Tensor
    """Over the legal actions."""

    @cached_property
    def observations(self) -> Tensor:
        """829 uint8."""
        return self._take("observations")

    @cached_property
    def hands(self) -> Tensor:
        """(8, 48) uint8 flags: every hand. Row 0 is that of the seat to act, and row 1 the next seat's."""
        return self._take("hands")

    @property
    def states(self) -> Tensor:
        """1,213 uint8: the observation, then every hand."""
        return torch.cat([self.observations, self.hands.flatten(1)], 1)
