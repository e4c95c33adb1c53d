"""Who is better, and how sure that is."""

from .evaluation import evaluate
from .exact import exploitability
from .reviewing import review

__all__ = ["evaluate", "exploitability", "review"]
