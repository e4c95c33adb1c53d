"""Who is better, and how sure that is."""

from . import display  # noqa: F401 (tells each result how to show itself)
from .comparison import compare
from .evaluation import evaluate
from .exact import exploitability
from .rating import rate
from .reviewing import review
from .round_robin import tournament

__all__ = ["compare", "evaluate", "exploitability", "rate", "review", "tournament"]
