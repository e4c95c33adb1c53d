"""What is known of networks and their files before torch is imported."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..support.user_code.references import UserCode

if TYPE_CHECKING:
    from torch import nn

ARCHITECTURE_NAMES = ("shared-suits-1", "memory-1")
MIN_WIDTH, MAX_WIDTH = 8, 2048
MAX_WEIGHTS_BYTES = 2 * 10**9

NetworkClass = Callable[..., "nn.Module"]
OwnNetwork = NetworkClass | UserCode
"""A user's class of network, or the code that holds it."""
