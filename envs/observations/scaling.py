"""Observations as float32 from 0 to 1, and the exact way back to their bytes."""

import numpy as np

from ...support.checks import InputError
from ..core.cards import CARDS
from ..core.observation import DECK_BYTE, LAYOUT, MAX_BYTE, STATE_HIGHEST

_DIVISORS = STATE_HIGHEST.astype(np.float32)  # a state starts with an observation, so these serve both
_PLAYERS = LAYOUT.fields["players"][1]  # type: ignore[index]
_TOLERANCE = 1e-3  # in counts: far above float32's rounding, far below any real difference


def scale(observations: np.ndarray) -> np.ndarray:
    """Observations or states, (..., size) uint8, as float32: each number over its highest possible value."""
    scaled = observations / _DIVISORS[: observations.shape[-1]]
    deck = scaled[..., DECK_BYTE]
    if deck.max(initial=0) > 1:  # a small deck, whose space allows CARDS here
        np.divide(deck, CARDS, out=deck, where=deck > 1)
    return scaled


def is_scaled(observations: np.ndarray) -> np.ndarray:
    """For each row of (count, size), whether it is scaled. Unscaled, its number of players is at least 2."""
    return observations[:, _PLAYERS] <= 1


def as_bytes(observations: np.ndarray) -> np.ndarray:
    """Observations, (count, size), scaled or not and of any dtype, as exact uint8. Anything else is refused."""
    if observations.dtype == np.uint8:
        if observations[:, _PLAYERS].min(initial=2) < 2:
            raise InputError("These uint8 observations show no players. Were scaled ones cast? Keep those as floats.")
        return observations
    if observations.dtype.kind not in "iuf":
        raise InputError(f"An observation holds numbers, not {observations.dtype}.")
    scaled_back = observations * _DIVISORS[: observations.shape[1]]
    deck = scaled_back[:, DECK_BYTE]
    deck[(deck > _TOLERANCE) & (deck < 0.5)] *= CARDS
    counts = np.where(is_scaled(observations)[:, None], scaled_back, observations)
    nearest = np.rint(np.nan_to_num(counts).clip(0, MAX_BYTE))
    if not (np.abs(counts - nearest) <= _TOLERANCE).all():
        raise InputError(
            "These observations are neither an environment's counts nor those of scaled=True. "
            "Pass them as the environment gave them, before any normalisation or loss of precision."
        )
    return nearest.astype(np.uint8)
