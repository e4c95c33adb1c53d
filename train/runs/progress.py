"""A run's progress, shown in a notebook."""

import html
import sys
import time
from collections.abc import Callable

from ..settings import Settings

REFRESH_SECONDS = 0.25

Progress = Callable[[float, dict[str, float]], None]
"""Called with the share of the budget that is spent, and a row of metrics."""


def notebook_progress(settings: Settings) -> Progress | None:
    """A bar that is redrawn in place, if this process is a notebook's kernel. It needs no widgets."""
    ipython = sys.modules.get("IPython")  # a kernel has imported it, and we do not depend on it
    if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
        return None
    handle = None
    shown_at = -float("inf")

    def show(share: float, row: dict[str, float]) -> None:
        nonlocal handle, shown_at
        if share < 1 and time.monotonic() - shown_at < REFRESH_SECONDS:
            return
        text = (
            f"{share:.0%}: {row['steps']:,.0f} decisions in {row['time/seconds']:,.0f} s. "
            f"Last won {row['eval/win_rate']:.1%} ({row['eval/ci95_low']:.1%} to {row['eval/ci95_high']:.1%}) "
            f"of {settings.eval_games:,} games against {settings.eval_opponent}."
        )
        forms = {"text/plain": text, "text/html": f'<progress value="{share:.3f}"></progress> {html.escape(text)}'}
        if handle is None:
            handle = ipython.display.display(forms, raw=True, display_id=True)
        else:
            handle.update(forms, raw=True)
        shown_at = time.monotonic()

    return show
