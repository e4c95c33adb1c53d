"""What `render()` gives in each render mode."""

from collections.abc import Callable

import numpy as np
from gymnasium import logger

from ...support.checks import one_of
from .scene import Scene

RENDER_MODES = ["ansi", "human", "rgb_array"]
RENDER_FPS = 2

Frame = str | np.ndarray | None


def checked_render_mode(mode: str | None) -> str | None:
    return None if mode is None else one_of("render_mode", mode, RENDER_MODES)


def show(scene: Callable[[], Scene], mode: str | None) -> Frame:
    """A table: returned as text for "ansi", printed for "human", and drawn as (560, 800, 3) uint8 for "rgb_array".

    `scene` is not called without a mode, so that case only warns, even before the first deal.
    """
    if mode == "ansi":
        return str(scene())
    if mode == "rgb_array":
        from .picture import draw_table  # slow to import, and few programs draw

        return np.array(draw_table(scene()))
    if mode == "human":
        print(scene(), end="\n\n")
    elif checked_render_mode(mode) is None:  # it may have been assigned
        logger.warn(f"render() shows nothing without a render_mode. Pass one of {', '.join(RENDER_MODES)}.")
    return None
