"""The architectures that a checkpoint can name. A released one never changes: a new one stands beside it."""

from ..base import ARCHITECTURE_NAMES
from .memory import MemoryNetwork
from .shared_suits import Network

ARCHITECTURES = dict(zip(ARCHITECTURE_NAMES, (Network, MemoryNetwork), strict=True))
