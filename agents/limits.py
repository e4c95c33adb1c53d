"""Limits on networks and their files, which are checked before torch is imported."""

ARCHITECTURE_NAMES = ("shared-suits-1", "memory-1")
MIN_WIDTH, MAX_WIDTH = 8, 2048
MAX_WEIGHTS_BYTES = 2 * 10**9
