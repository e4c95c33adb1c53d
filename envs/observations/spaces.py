"""The observation spaces that the environments share."""

import inspect
import warnings

import numpy as np
from gymnasium import spaces

from ..core.cards import CARDS
from ..core.observation import DECK_BYTE, HIGHEST
from ..core.replay import HISTORY_HIGHEST
from ..rules import SMALL_DECKS, Rules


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


def one_seat_space(rules: Rules, scaled: bool, history: bool) -> spaces.Box | spaces.Dict:
    flat = observation_box(rules, scaled)
    return spaces.Dict(observation=flat, history=history_box()) if history else flat


def warn_if_normalised(scaled: bool, history: bool) -> None:
    """Called by an environment's reset: warns if SB3's VecNormalize is normalising something that is uint8.

    That wrapper keeps our space, and tells the environment nothing, so the call stack is the only sign of it.
    """
    frame = None if scaled and not history else inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_qualname == "VecNormalize.reset" and frame.f_locals["self"].norm_obs:
            if scaled and "history" not in frame.f_locals["self"].norm_obs_keys:
                return
            advice = "norm_obs_keys=['observation']" if history else "norm_obs=False"
            warnings.warn(
                "VecNormalize makes floats of these uint8 observations, and SB3 then stores them as uint8, which "
                f"spoils learning. Make the environment with scaled=True, {'and' if history else 'or'} pass {advice}.",
                stacklevel=2,
            )
            return
