"""Who is better, and how sure that is."""

from .evaluation import evaluate

__all__ = ["evaluate"]
