"""Seeds. Generated ones have 53 bits, so that any JSON reader holds them exactly. Secret ones have 128."""

import hmac
import secrets

import numpy as np

from .checks import whole

MAX_SEED = 2**63 - 1
MAX_SECRET = 2**128 - 1  # the seeds above MAX_SEED are the secret ones


def seed_from(random: np.random.Generator) -> int:
    return int(random.integers(2**53))


def seed_or_fresh(seed: int | None) -> int:
    """The seed, checked, or a fresh one."""
    return seed_from(np.random.default_rng()) if seed is None else whole("seed", seed, 0, MAX_SEED)


def seed_or_secret(seed: int | None) -> int:
    """The seed, checked, or a fresh one that is too large to be guessed."""
    return MAX_SECRET - secrets.randbelow(MAX_SECRET - MAX_SEED) if seed is None else whole("seed", seed, 0, MAX_SECRET)


def keyed_seeds(seed: int, count: int, *spawn_key: int) -> np.ndarray:
    """As `child_seeds`, by a keyed hash: a child reveals neither a secret `seed` nor another child."""
    digests = (hmac.digest(b"%d" % seed, repr((*spawn_key, index)).encode(), "sha256") for index in range(count))
    return np.array([int.from_bytes(digest) % 2**53 for digest in digests])


def child_seeds(seed: int, count: int, *spawn_key: int) -> np.ndarray:
    """`count` independent seeds from one, different for each spawn key. They are not secret: one reveals the rest."""
    words = np.random.SeedSequence(seed, spawn_key=spawn_key).generate_state(count, np.uint64)
    return (words >> np.uint64(11)).astype(np.int64)


def uniforms_of(seeds: np.ndarray, branches: np.ndarray) -> np.ndarray:
    """Hash each pair of a seed and a branch to a uniform number in [0, 1), with the finaliser of SplitMix64."""
    mixed = seeds.astype(np.uint64) ^ (branches.astype(np.uint64) + np.uint64(1)) * np.uint64(0xD1B54A32D192ED03)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return (mixed >> np.uint64(11)) / 2**53
