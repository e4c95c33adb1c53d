"""Stored SB3 zips name their policy's class by this module."""

from .sb3.policy import NetworkPolicy  # noqa: F401
