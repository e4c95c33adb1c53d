"""What `render()` gives in each render mode."""

import textwrap
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import logger

from ..support.checks import one_of
from .decoding import decode
from .text import render

RENDER_MODES = ["ansi", "human", "rgb_array"]
RENDER_FPS = 2


def checked_render_mode(mode: str | None) -> str | None:
    """The mode, if it is None or one of `RENDER_MODES`."""
    return None if mode is None else one_of("render_mode", mode, RENDER_MODES)


def show(text: str, mode: str | None) -> Any:
    """A table's text: returned for "ansi", printed for "human", and drawn as (320, 800, 3) uint8 for "rgb_array"."""
    if mode == "ansi":
        return text
    if mode == "rgb_array":
        return _picture(text)
    if mode == "human":
        print(text, end="\n\n")
    else:
        logger.warn(f"render() shows nothing without a render_mode. Pass one of {', '.join(RENDER_MODES)}.")
    return None


def learners_text(observation: np.ndarray, action_mask: np.ndarray, cut_off: bool) -> str:
    """The text of a table of which only seat 0's observation and mask are at hand."""
    seen = decode(observation)
    rows = [seat * seen.direction % seen.players for seat in range(seen.players)]
    sizes = [seen.hand_sizes[row] for row in rows]
    game: Any = SimpleNamespace(
        **{name: getattr(seen, name) for name in ("top", "suit", "direction", "debt", "stock_size")},
        **{name: [getattr(seen, name)[row] for row in rows] for name in ("half_glasses", "missed_turns")},
        hand=lambda seat: [None] * sizes[seat] if seat else seen.hand,
        legal_actions=lambda: np.flatnonzero(action_mask).tolist(),
        seat=0,
        over=seen.question is None,
        winner=sizes.index(0) if 0 in sizes and not cut_off else None,
    )
    return render(game, 0)


def _picture(text: str) -> np.ndarray:
    # Imported here, since it is slow and few programs draw.
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure((8, 3.2), dpi=100, facecolor="white")
    lines = "\n".join(textwrap.fill(line, 110, subsequent_indent="    ") for line in text.splitlines())
    figure.text(0.01, 0.97, lines, family="DejaVu Sans Mono", size=8, color="black", va="top", usetex=False)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()
