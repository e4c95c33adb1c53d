"""Bounds on networks and their files, which are checked before torch is imported."""

MIN_WIDTH, MAX_WIDTH = 8, 2048
MAX_WEIGHTS_BYTES = 2 * 10**9
