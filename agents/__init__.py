"""Observation in, action out: scripted bots, search, trained networks and anybody's own."""

from typing import TYPE_CHECKING

from ..envs.answers import AgentError
from ..support.lazy import lazy_exports
from . import compat  # noqa: F401 (keeps the former module names)
from .base import Agent
from .loading import load_agent

if TYPE_CHECKING:
    from .composing import with_search
    from .networks import Network

__all__ = ["Agent", "AgentError", "Network", "load_agent", "with_search"]

__getattr__ = lazy_exports(__name__, Network=".networks", with_search=".composing")
