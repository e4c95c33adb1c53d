"""Self-play PPO, and the game as a VecEnv for stock SB3."""

import importlib
from typing import TYPE_CHECKING, Any

from .settings import Settings

if TYPE_CHECKING:
    from .ppo import train
    from .vec_env import SingleSeatVecEnv

__all__ = ["Settings", "SingleSeatVecEnv", "train"]

# These need torch, which takes seconds to import: a mistake in the settings is reported without that wait.
_HOMES = {"train": ".ppo", "SingleSeatVecEnv": ".vec_env"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)
