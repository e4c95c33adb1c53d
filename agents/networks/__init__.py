"""The architectures that a checkpoint can name. A released one never changes: a new one stands beside it."""

from .shared_suits import Network

__all__ = ["ARCHITECTURES", "Network"]

ARCHITECTURES = {"shared-suits-1": Network}
