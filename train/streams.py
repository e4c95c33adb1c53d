"""Each use of a run's seed has a branch of its own, and each rollout a twig, so no stream has state to save."""

import enum

import numpy as np


class Branch(enum.IntEnum):
    SEATING = 0
    DEALS = 1
    CHOICES = 2
    SHUFFLES = 3
    SNAPSHOTS = 4
    PROBES = 5
    EXAM = 6  # no part of training sees these deals


def stream(seed: int, branch: Branch, *twig: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(branch.value, *twig)))
