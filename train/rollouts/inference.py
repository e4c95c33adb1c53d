"""`SharedSuits.forward` for rollouts on a CPU, where no gradient is needed.

A rollout's batches are so small that torch's calls cost as much as their arithmetic. So torch does only the matrix
products here, and one compiled pass does all that lies between two of them.
"""

import numpy as np
import torch

from ...agents.networks.shared_suits import SharedSuits
from ...agents.networks.shared_suits_features import Features
from ...envs.core.cards import ACTIONS
from ...support.compiled.jit import jit_entry


class Inference:
    """From features to logits and values, with the weights that the `network` has when this is made."""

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
