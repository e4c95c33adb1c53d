"""Self-play by PPO or any other algorithm, sweeps, and the game as a VecEnv for unmodified SB3."""

from typing import TYPE_CHECKING

import lazy_loader

from .settings import Settings
from .training import train

if TYPE_CHECKING:
    from .dmc import DMC
    from .nfsp import NFSP
    from .ppo import SelfPlayPPO
    from .rollouts.batches import Rollout
    from .rollouts.whole_games import Decisions
    from .sb3.vec_env import SingleSeatVecEnv
    from .self_play import SelfPlay
    from .sweeps.running import sweep

__all__ = [
    "DMC",
    "NFSP",
    "Decisions",
    "Rollout",
    "SelfPlay",
    "SelfPlayPPO",
    "Settings",
    "SingleSeatVecEnv",
    "sweep",
    "train",
]

# These need torch, which takes seconds to import.
_LAZY = {"dmc": ["DMC"], "nfsp": ["NFSP"], "ppo": ["SelfPlayPPO"], "self_play": ["SelfPlay"]}
_LAZY |= {"rollouts.batches": ["Rollout"], "rollouts.whole_games": ["Decisions"]}
_LAZY |= {"sb3.vec_env": ["SingleSeatVecEnv"], "sweeps.running": ["sweep"]}
__getattr__, _, _ = lazy_loader.attach(__name__, submod_attrs=_LAZY)
