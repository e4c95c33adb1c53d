"""The observation spaces: uint8 counts, or float32 from 0 to 1, with the exact way from each to the other."""

import inspect

import numpy as np
from gymnasium import spaces

from ...support.checks import InputError
from ..core.cards import CARDS
from ..core.observation import DECK_BYTE, HIGHEST, LAYOUT, MAX_BYTE, STATE_HIGHEST
from ..core.replay import HISTORY_HIGHEST
from ..rules import SMALL_DECKS, Rules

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


def observation_box(rules: Rules, scaled: bool, highest: np.ndarray = HIGHEST) -> spaces.Box:
    """uint8 counts from 0 to `highest`, or with `scaled` as many float32 values from 0 to 1."""
    if scaled:
        return spaces.Box(0, 1, highest.shape, np.float32)
    if rules.deck in SMALL_DECKS:
        highest = highest.copy()
        highest[DECK_BYTE] = CARDS
    return spaces.Box(np.zeros_like(highest), highest, dtype=np.uint8)


def history_box() -> spaces.Box:
    return spaces.Box(np.zeros_like(HISTORY_HIGHEST), HISTORY_HIGHEST, dtype=np.uint8)


def refuse_normalised(info: dict[str, object] | None = None) -> dict[str, object] | None:
    """Called by an environment's reset: refuses SB3's VecNormalize on anything that is uint8. Returns the `info`.

    That wrapper keeps our space, and tells the environment nothing, so the call stack is the only sign of it.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_qualname == "VecNormalize.reset" and (wrapper := frame.f_locals["self"]).norm_obs:
            space, keys = wrapper.observation_space, wrapper.norm_obs_keys
            if any(part.dtype == np.uint8 for part in ([space[key] for key in keys] if keys else [space])):
                advice = "and pass norm_obs_keys=['observation']" if keys else "or pass norm_obs=False"
                raise InputError(
                    "VecNormalize makes floats of these uint8 observations, and SB3 then stores them as uint8, so that "
                    f"-1 becomes 255. Make the environment with scaled=True, {advice}."
                )
    return info


class CheckedOnArrival(dict[str, object]):
    """A reset's info in a worker of SubprocVecEnv. Unpickling it runs the check in the process of VecNormalize."""

    def __reduce__(self) -> tuple[object, ...]:
        return refuse_normalised, (dict(self),)
