"""What `render()` gives in each render mode."""

from collections.abc import Callable

import numpy as np
from gymnasium import logger

from ...support.checks import one_of
from ..observations.decoding import decode
from .scene import TABLE_FIELDS, Scene

RENDER_MODES = ["ansi", "human", "rgb_array"]
RENDER_FPS = 2

Frame = str | np.ndarray | None


def checked_render_mode(mode: str | None) -> str | None:
    return None if mode is None else one_of("render_mode", mode, RENDER_MODES)


def scene_of_seat_0(observation: np.ndarray, action_mask: np.ndarray, cut_off: bool) -> Scene:
    """For tables that keep no `Game`: from that seat's observation and mask, which do not tell the last move."""
    seen = decode(observation)
    # Rows follow the direction of play. This turns a seat into its row, and a row into its seat.
    order = [seat * seen.direction % seen.players for seat in range(seen.players)]
    sizes = [seen.hand_sizes[row] for row in order]
    return Scene(
        **{name: getattr(seen, name) for name in TABLE_FIELDS},
        hand_sizes=sizes,
        half_glasses=[seen.half_glasses[row] for row in order],
        missed_turns=[seen.missed_turns[row] for row in order],
        hands={0: seen.hand},
        turn=order[seen.turn],
        to_act=None if seen.to_act is None else order[seen.to_act],
        legal_actions=np.flatnonzero(action_mask).tolist(),
        winner=sizes.index(0) if seen.to_act is None and 0 in sizes and not cut_off else None,
    )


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
