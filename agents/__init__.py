"""Observation in, action out: scripted bots, search, trained networks and anybody's own."""

from typing import TYPE_CHECKING

from ..envs.seating.answers import AgentError
from ..support.lazy import lazy_exports
from .base import Agent
from .composing import mixture, with_search
from .loading import load_agent

if TYPE_CHECKING:
    from .networks import Network
    from .saving import save_agent

__all__ = ["Agent", "AgentError", "Network", "load_agent", "mixture", "save_agent", "with_search"]

__getattr__ = lazy_exports(__name__, Network=".networks", save_agent=".saving")
