"""Observation in, action out: scripted bots, search, trained networks and anybody's own."""

from typing import TYPE_CHECKING

import lazy_loader

from ..envs.seating.contract import AgentError
from .base import Agent
from .loading import load_agent, with_search
from .mixtures import mixture

if TYPE_CHECKING:
    from .networks import Network
    from .saving import save_agent

__all__ = ["Agent", "AgentError", "Network", "load_agent", "mixture", "save_agent", "with_search"]

# These need torch, which takes seconds to import.
__getattr__, _, _ = lazy_loader.attach(__name__, submod_attrs={"networks": ["Network"], "saving": ["save_agent"]})
