"""Each use of a run's seed, and each rollout, has its own child seed, so no random generator has state to save."""

import enum

import numpy as np


class Stream(enum.IntEnum):
    SEATING = 0
    DEALS = 1
    CHOICES = 2
    SHUFFLES = 3
    SNAPSHOTS = 4
    EVALUATIONS = 5
    FINAL_EVALUATION = 6  # no part of training sees these deals
    RANKS = 7  # torch's generators in every process but the first


def stream(seed: int, use: Stream, *spawn_key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(use.value, *spawn_key)))
