"""Stored SB3 zips name their network's class by this module."""

from .networks import Network  # noqa: F401
