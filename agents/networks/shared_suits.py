"""The architecture "shared-suits-1": the four suits share one layer, and only legal actions are scored."""

import copy
import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ...envs.core.cards import ACTIONS
from ...envs.observations import as_masks, as_observations
from ...support.checks import InputError, whole
from ..base import MAX_WIDTH, MIN_WIDTH
from .shared_suits_features import COLUMNS, MOVE_FEATURES, SUIT_FEATURES, TABLE_FEATURES, Features, empty_features, fill

Method = TypeVar("Method", bound=Callable[..., object])


def outside_torch(method: Method) -> Method:
    """Keep `torch.compile` out of a method. As a decorator, `torch.compiler.disable` would cost a slow import."""

    @functools.wraps(method)
    def call(*arguments: object, **named: object) -> object:
        return (torch.compiler.disable(method) if torch.compiler.is_dynamo_compiling() else method)(*arguments, **named)

    return call  # type: ignore[return-value]


class SharedSuits(nn.Module):
    """All that follows the features: plain, differentiable torch."""

    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.width = whole("width", width, MIN_WIDTH, MAX_WIDTH)
        half, quarter = width // 2, width // 4
        self.suit = nn.Linear(SUIT_FEATURES, half)
        self.pool = nn.Linear(half + TABLE_FEATURES, width)
        self.position = nn.Linear(width, width)
        self.value = nn.Linear(width, 1)
        self.context = nn.Linear(width, half, bias=False)
        self.move = nn.Linear(MOVE_FEATURES, half)
        self.judge = nn.Linear(half, quarter)
        self.score = nn.Linear(quarter, 1, bias=False)
        for layer in self.children():
            gain = 0.01 if layer is self.score else 0.3 if layer is self.value else 1.0
            nn.init.normal_(layer.get_parameter("weight"), std=gain / math.sqrt(layer.get_parameter("weight").shape[1]))

    def embed_position(self, tables: Tensor, suits: Tensor) -> tuple[Tensor, Tensor]:
        """From the features `tables` and `suits` to two hidden vectors.

        They are of each suit, (rows, 4, width // 2), and of the whole position, (rows, width).
        """
        hidden = self.suit(suits.flatten(0, 1)).relu_().unflatten(0, (-1, 4))
        return hidden, self.position(self.pool(torch.cat([hidden.sum(1), tables], 1)).relu_()).relu_()

    def forward(
        self, tables: Tensor, suits: Tensor, moves: Tensor, rows: Tensor, cells: Tensor
    ) -> tuple[Tensor, Tensor]:
        """From the five `Features` to logits (rows, 57) and values (rows,)."""
        _, position = self.embed_position(tables, suits)
        moves = self.move(moves).add_(self.context(position).index_select(0, rows)).relu_()
        scores = self.score(self.judge(moves).relu_()).view(-1)
        logits = scores.new_zeros(tables.shape[0] * ACTIONS).scatter_(0, cells, scores)
        return logits.view(-1, ACTIONS), self.value(position).view(-1)


class Network(SharedSuits):
    """The network of `ppo`, and the default for training. Any module with its `forward` can stand in for it.

    Args:
        width: The size of the widest layers, from 8 to 2,048.
    """

    feature_columns = COLUMNS
    """The names of the columns of `tables`, `suits` and `moves`."""

    @outside_torch
    def compute_features(self, observations: Tensor, action_masks: Tensor) -> Features[Tensor]:
        """From uint8 observations (rows, 829) and boolean masks (rows, 57) to the named inputs of the layers."""
        rows, masks = self._checked(observations, action_masks)
        return self._as_tensors(fill(empty_features(masks), rows))

    def forward(self, observations: Tensor, action_masks: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        """From uint8 observations (rows, 829) and boolean masks (rows, 57) to logits (rows, 57) and values (rows,).

        The logits of illegal actions mean nothing, and the caller masks them.
        """
        return super().forward(*self.compute_features(observations, action_masks))

    def after_features(self) -> SharedSuits:
        """The layers as a module that takes `*compute_features(...)`. It shares this network's weights."""
        layers: SharedSuits = copy.copy(self)
        layers.__class__ = SharedSuits
        return layers

    def fill_features(self, batch: Features[np.ndarray], observations: np.ndarray, histories: Any) -> None:
        """Write into `batch` the features of `observations` and `histories` that `Tables` gave. Nothing is checked."""
        fill(batch, observations)

    def _checked(self, observations: Tensor, action_masks: Tensor) -> tuple[np.ndarray, np.ndarray]:
        if torch.jit.is_tracing() or torch.compiler.is_exporting():
            raise InputError(
                "A Network cannot be traced or exported whole: its features are computed outside torch, and would be "
                "recorded as constants. Export network.after_features(), and feed it network.compute_features(...)."
            )
        rows = as_observations(observations.cpu().numpy())
        return rows, as_masks(action_masks.cpu().numpy(), len(rows))

    def _as_tensors(self, arrays: Features[np.ndarray]) -> Features[Tensor]:
        return Features(*(torch.from_numpy(array).to(self.value.weight.device) for array in arrays))
