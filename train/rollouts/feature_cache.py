"""A built-in network's features, kept from the rollout so that the update need not compute them again.

A built-in network first turns an observation into features, with no gradient, and then runs its layers on them. Doing
the first step once saves a twentieth to an eighth of the training time. In memory-1 the features depend on a filter
that is trained too, so the update sees them as they were in the rollout.
"""

import numpy as np
import torch
import xxhash
from torch import Tensor

from ...agents.networks.shared_suits import Network, SharedSuits
from ...agents.networks.shared_suits_features import MOVE_FEATURES, SUIT_FEATURES, TABLE_FEATURES, Features
from ...envs.core.cards import ACTIONS
from ...support.compiled.jit import jit_entry
from .batches import Rollout

MAX_CACHED = 300_000  # decisions in a rollout, at about 1.6 kB each. A larger one computes its features twice


class FeatureCache:
    """The features of up to `capacity` decisions, numbered in the order in which they came."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.count = capacity, 0
        self._tables = np.empty((capacity, TABLE_FEATURES), np.float32)
        self._suits = np.empty((capacity, 4, SUIT_FEATURES), np.float32)
        self._moves = np.empty((3 * capacity, MOVE_FEATURES), np.float32)  # it grows if that is too few
        self._first_moves = np.zeros(capacity + 1, np.int64)

    def start(self, network: Network) -> None:
        weight = network.value.weight
        self.count, self._network, self._device = 0, network, weight.device
        self._inference = Inference(network) if weight.is_cpu and weight.dtype == torch.float32 else None

    def forward_and_keep(
        self, observations: np.ndarray, masks: np.ndarray, histories: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The network's logits and values for the next decisions."""
        cells = np.flatnonzero(masks)
        start, end, first = self.count, self.count + len(masks), self._first_moves[self.count]
        if first + len(cells) > len(self._moves):
            self._moves = np.resize(self._moves, (5 * (first + len(cells)) // 4, MOVE_FEATURES))
        moves, rows = self._moves[first : first + len(cells)], cells // ACTIONS
        features: Features[np.ndarray] = Features(self._tables[start:end], self._suits[start:end], moves, rows, cells)
        self._network.fill_features(features, observations, histories)
        self._first_moves[start + 1 : end + 1], self.count = first + np.bincount(rows).cumsum(), end
        if self._inference:
            return self._inference(features)
        with torch.no_grad():
            logits, values = self._forward(features)
        return logits.cpu().numpy(), values.cpu().numpy()

    def forward_with_grad(self, numbers: np.ndarray, cells: np.ndarray) -> tuple[Tensor, Tensor]:
        """Its logits and values now, for the decisions with these numbers. `cells` are as in `Features`."""
        counts = np.bincount(rows := cells // ACTIONS)
        offsets = self._first_moves[numbers] - (counts.cumsum() - counts)  # from a row's moves here to the cached
        moves = self._moves.take(offsets[rows] + np.arange(len(rows)), 0)
        return self._forward(Features(self._tables.take(numbers, 0), self._suits.take(numbers, 0), moves, rows, cells))

    def _forward(self, features: Features[np.ndarray]) -> tuple[Tensor, Tensor]:
        tensors = (torch.from_numpy(part).to(self._device) for part in features)
        logits, values = SharedSuits.forward(self._network, *tensors)
        return logits.float(), values.float()


class Inference:
    """`SharedSuits.forward` on a CPU, without gradients, and with the weights that the `network` has now.

    A rollout's batches are so small that torch's calls cost as much as their arithmetic. So torch does only the matrix
    products here, and one compiled pass does what lies between two of them.
    """

    def __init__(self, network: SharedSuits) -> None:
        weights = network.state_dict()
        self._matrices = {name: weights[f"{name}.weight"].T.contiguous() for name, _ in network.named_children()}
        self._biases = {name: weights[f"{name}.bias"].numpy() for name in self._matrices if f"{name}.bias" in weights}

    def __call__(self, features: Features[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        tables, suits, moves, rows, cells = features
        hidden = self._layer("suit", suits.reshape(-1, suits.shape[2]))
        pooled = np.hstack([hidden[0::4] + hidden[1::4] + hidden[2::4] + hidden[3::4], tables])
        position = self._layer("position", self._layer("pool", pooled))
        context = self._product("context", position) + self._biases["move"]
        moves = _add_and_relu(self._product("move", moves), context, rows)
        logits = np.zeros((len(tables), ACTIONS), np.float32)
        logits.ravel()[cells] = self._product("score", self._layer("judge", moves))[:, 0]
        return logits, self._product("value", position)[:, 0] + self._biases["value"]

    def _product(self, name: str, inputs: np.ndarray) -> np.ndarray:
        return torch.mm(torch.from_numpy(inputs), self._matrices[name]).numpy()

    def _layer(self, name: str, inputs: np.ndarray) -> np.ndarray:
        return _add_and_relu(self._product(name, inputs), self._biases[name][None], np.zeros(len(inputs), np.int64))


@jit_entry
def _add_and_relu(hidden: np.ndarray, offsets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """relu(hidden + offsets[rows]), in place."""
    for row in range(len(hidden)):
        out, offset = hidden[row], offsets[rows[row]]
        for column in range(len(out)):
            out[column] = max(out[column] + offset[column], np.float32(0))
    return hidden


def checksum(*arrays: np.ndarray | None) -> list[int]:
    """Fast enough to take twice for every rollout, to see whether a user's code has edited it."""
    return [xxhash.xxh3_64_intdigest(array.data) for array in arrays if array is not None]


def inputs_checksum(rollout: Rollout[np.ndarray]) -> list[int]:
    """Of all that the features are computed from."""
    return checksum(rollout.observations, rollout.action_masks, rollout.histories)
