"""The observation spaces that the environments share."""

import inspect

import numpy as np
from gymnasium import spaces

from ...support.checks import InputError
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
