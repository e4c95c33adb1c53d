"""The observation spaces that the environments share."""

import inspect
import warnings

import numpy as np
from gymnasium import spaces

from .core.observation import HIGHEST


def observation_box(highest: np.ndarray = HIGHEST, scaled: bool = False) -> spaces.Box:
    """uint8 counts from 0 to `highest`, or with `scaled` as many float32 values from 0 to 1."""
    if scaled:
        return spaces.Box(0, 1, highest.shape, np.float32)
    return spaces.Box(np.zeros_like(highest), highest, dtype=np.uint8)


def warn_if_normalised() -> None:
    """Called by the reset of a uint8 environment: warns if SB3's VecNormalize is normalising its observations.

    That wrapper keeps our space, and tells the environment nothing, so the call stack is the only sign of it.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_qualname == "VecNormalize.reset" and frame.f_locals["self"].norm_obs:
            warnings.warn(
                "VecNormalize makes floats of these uint8 observations, and SB3 then stores them as uint8, which "
                "spoils learning. Make the environment with scaled=True, or pass norm_obs=False.",
                stacklevel=2,
            )
            return
