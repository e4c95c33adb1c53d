"""The architecture "memory-1": the layers of "shared-suits-1", on chances that are read from the seat's history."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...envs.core.cards import CARDS
from ...envs.observations import as_history_arrays, as_observations
from ...envs.rules import MAX_PLAYERS
from ...support.checks import InputError
from .memory_filter import TABLE_SHAPE, chances_and_gradient, fill
from .shared_suits import Network, SharedSuits, outside_torch
from .shared_suits_features import Features, empty_features

# A log-likelihood is its weight times _SCALE, so that it learns faster than the layers, and is clamped to ±_LIMIT.
_SCALE, _LIMIT = 16.0, 6.0
_SUBSAMPLING = 4  # the filter learns from one row in so many, since it needs far less data than the policy


class MemoryNetwork(Network):
    """The network of `ppo-memory`. It learns what each kind of choice tells of a hand: see memory_filter.py.

    Args:
        width: The size of the widest layers, from 8 to 2,048.
    """

    def __init__(self, width: int = 128) -> None:
        super().__init__(width)
        self.evidence = nn.Parameter(torch.zeros(TABLE_SHAPE).flatten())  # flat, so that SOAP gives it Adam's step

    @outside_torch
    def compute_features(self, observations: Tensor, action_masks: Tensor, histories: Tensor) -> Features[Tensor]:  # type: ignore[override]
        """As `Network.compute_features`, with the uint8 `histories` (rows, 128, 4) as well."""
        rows, masks = self._checked(observations, action_masks)
        return self._as_tensors(fill(empty_features(masks), rows, _checked(histories, len(rows)), self._likelihoods()))

    def fill_features(self, batch: Features[np.ndarray], observations: np.ndarray, histories: np.ndarray) -> None:
        """As `Network.fill_features`, which does not read the `histories`."""
        fill(batch, observations, histories, self._likelihoods())

    def forward(self, observations: Tensor, action_masks: Tensor, histories: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        """As `Network.forward`, with the uint8 `histories` (rows, 128, 4) as well. No gradient reaches the filter."""
        return SharedSuits.forward(self, *self.compute_features(observations, action_masks, histories))

    def hand_chances(self, observations: Tensor | np.ndarray, histories: Tensor | np.ndarray) -> Tensor:
        """(rows, 8, 48): each card's chance of being in each other hand, given `observations` and `histories`.

        Seats are in the observation's order, so row 0 is the observer's, and all zeros.
        """
        no_hands = np.zeros((len(observations), MAX_PLAYERS, CARDS))
        chances, _ = self._filter(torch.as_tensor(observations), torch.as_tensor(histories), no_hands)
        return torch.from_numpy(chances).to(self.evidence.device)

    def auxiliary_loss_terms(self, batch: Any) -> dict[str, Tensor]:
        """What the trainer adds to its loss on a `batch`, by name."""
        return {"belief_loss": self.belief_loss(batch.observations, batch.histories, batch.hands)}

    def belief_loss(self, observations: Tensor, histories: Tensor, hands: Tensor) -> Tensor:
        """The log loss of `hand_chances` for each hidden card, given the true `hands`, with the filter's semi-gradient.

        It takes a sample of the `observations` and `histories`.
        """
        sample = slice(None, None, _SUBSAMPLING)
        held = hands[sample].cpu().numpy()
        chances, gradient = self._filter(observations[sample], histories[sample], held)
        sizes, is_held = held[:, 1:].sum(2, keepdims=True), held[:, 1:] > 0
        shares = (chances[:, 1:] / np.maximum(sizes, 1))[is_held]
        count = max(len(shares), 1)
        surrogate = self.evidence @ torch.from_numpy(gradient.ravel() / count).to(self.evidence)
        return surrogate - surrogate.detach() - float(np.log(shares + 1e-9).sum()) / count

    @outside_torch
    def _filter(self, observations: Tensor, histories: Tensor, hands: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = as_observations(observations.cpu().numpy())
        if hands.shape != (len(rows), MAX_PLAYERS, CARDS):
            raise InputError(f"hands must be of shape {(len(rows), MAX_PLAYERS, CARDS)}, not {hands.shape}.")
        return chances_and_gradient(rows, _checked(histories, len(rows)), self._likelihoods(), hands)

    def _likelihoods(self) -> np.ndarray:
        logs = self.evidence.detach().float().cpu() * _SCALE
        return logs.clamp_(-_LIMIT, _LIMIT).exp_().view(TABLE_SHAPE).numpy()


def _checked(histories: Tensor, count: int) -> np.ndarray:
    arrays = as_history_arrays(histories.cpu().numpy())
    if len(arrays) != count:
        raise InputError(f"There are {count} observations and {len(arrays)} histories. Give one of each for each row.")
    return arrays
