"""Who is better, and how sure that is. Each file holds one question and its result. Start at `evaluation.py`."""

from .comparison import compare
from .evaluation import evaluate
from .exact import exploitability
from .rating import rate
from .reviewing import review
from .round_robin import tournament

__all__ = ["compare", "evaluate", "exploitability", "rate", "review", "tournament"]
