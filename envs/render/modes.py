"""What `render()` gives in each render mode."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import logger

from ...support.checks import one_of
from .scene import Scene
from .text import scene_text

RENDER_MODES = ["ansi", "human", "rgb_array"]
RENDER_FPS = 2


def checked_render_mode(mode: str | None) -> str | None:
    """The mode, if it is None or one of `RENDER_MODES`."""
    return None if mode is None else one_of("render_mode", mode, RENDER_MODES)


def show(scene: Callable[[], Scene], mode: str | None) -> Any:
    """A table: returned as text for "ansi", printed for "human", and drawn as (560, 800, 3) uint8 for "rgb_array".

    `scene` is not called without a mode, so that case only warns, even before the first deal.
    """
    if mode == "ansi":
        return scene_text(scene())
    if mode == "rgb_array":
        from .picture import draw_table  # slow to import, and few programs draw

        return np.array(draw_table(scene()))
    if mode == "human":
        print(scene_text(scene()), end="\n\n")
    else:
        logger.warn(f"render() shows nothing without a render_mode. Pass one of {', '.join(RENDER_MODES)}.")
    return None
