"""Who is better, and how sure that is."""

from .evaluation import evaluate
from .reviewing import review

__all__ = ["evaluate", "review"]
