"""Self-play PPO, sweeps, and the game as a VecEnv for unmodified SB3."""

from typing import TYPE_CHECKING

from ..support.lazy import lazy_exports
from .settings import Settings
from .training import train

if TYPE_CHECKING:
    from .ppo import SelfPlayPPO
    from .sb3.vec_env import SingleSeatVecEnv
    from .sweeps.running import sweep

__all__ = ["SelfPlayPPO", "Settings", "SingleSeatVecEnv", "sweep", "train"]

__getattr__ = lazy_exports(__name__, SelfPlayPPO=".ppo", SingleSeatVecEnv=".sb3.vec_env", sweep=".sweeps.running")
