"""Self-play PPO, sweeps, and the game as a VecEnv for unmodified SB3."""

from typing import TYPE_CHECKING

from ..support.lazy import lazy_exports
from . import compat  # noqa: F401 (keeps the former module names)
from .settings import Settings

if TYPE_CHECKING:
    from .ppo import SelfPlayPPO
    from .run import train
    from .sb3.vec_env import SingleSeatVecEnv
    from .sweeps.running import sweep

__all__ = ["SelfPlayPPO", "Settings", "SingleSeatVecEnv", "sweep", "train"]

__getattr__ = lazy_exports(
    __name__, SelfPlayPPO=".ppo", SingleSeatVecEnv=".sb3.vec_env", sweep=".sweeps.running", train=".run"
)
