"""Where `play` still imports this from."""

from .reviewing import COSTLIEST

__all__ = ["COSTLIEST"]
