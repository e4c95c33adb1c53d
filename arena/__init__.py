"""Who is better, and how sure that is. Each file holds one question and its result. Start at `evaluation.py`.

A *deal* is one shuffle, and the *mano* is the seat that starts. *Par* is 1 / players, and a *point* is a percentage
point of win rate. A game that is *cut off* has no winner. Players drink *glasses* as penalties.
"""

from .comparison import compare
from .datasets import dataset
from .evaluation import evaluate
from .exact import exploitability
from .rating import rate
from .reviewing import review
from .round_robin import tournament

__all__ = ["compare", "dataset", "evaluate", "exploitability", "rate", "review", "tournament"]
