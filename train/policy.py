"""SB3 zips from versions 1.0 and 1.1 name their policy's class by this module."""

from .sb3.policy import NetworkPolicy  # noqa: F401
