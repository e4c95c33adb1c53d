"""A match: one game with each seat as the mano."""

import numpy as np


def match_winners(wins: np.ndarray, half_glasses: np.ndarray) -> np.ndarray:
    """Flags along the last axis for the seats that take a match: most wins, then fewest glasses, else shared."""
    wins, half_glasses = np.asarray(wins), np.asarray(half_glasses)
    drunk = np.where(wins == wins.max(-1, keepdims=True), half_glasses, np.inf)
    return drunk == drunk.min(-1, keepdims=True)
