"""Self-play PPO, sweeps, and the game as a VecEnv for unmodified SB3."""

from typing import TYPE_CHECKING

import lazy_loader

from .settings import Settings
from .training import train

if TYPE_CHECKING:
    from .ppo import SelfPlayPPO
    from .sb3.vec_env import SingleSeatVecEnv
    from .sweeps.running import sweep

__all__ = ["SelfPlayPPO", "Settings", "SingleSeatVecEnv", "sweep", "train"]

# These need torch, which takes seconds to import.
__getattr__, _, _ = lazy_loader.attach(
    __name__, submod_attrs={"ppo": ["SelfPlayPPO"], "sb3.vec_env": ["SingleSeatVecEnv"], "sweeps.running": ["sweep"]}
)
