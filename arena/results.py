"""Where `play` and `train` still import these from."""

from .evaluation import Result
from .rating import Rating
from .reviewing import Decision

__all__ = ["Decision", "Rating", "Result"]
