"""Observation in, action out: scripted bots, search, trained networks and anybody's own."""

from .base import Agent
from .foreign import AgentError
from .loading import load_agent

__all__ = ["Agent", "AgentError", "load_agent"]
