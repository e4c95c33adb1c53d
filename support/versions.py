"""The versions that a result or a run was made with."""

import platform
from importlib import metadata

_LIBRARIES = ("chupate-dos", "numpy", "numba", "torch", "stable-baselines3", "sb3-contrib", "gymnasium", "pettingzoo")


def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: metadata.version(name) for name in _LIBRARIES}}
