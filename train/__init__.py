"""Self-play by PPO or any other algorithm, sweeps, and the game as a VecEnv for unmodified SB3."""

import lazy_loader

# The names are in __init__.pyi. Each is imported on first use, since torch takes seconds.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
