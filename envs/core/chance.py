"""Random choices in compiled code. A table's own stream is SplitMix64, whose whole state is one of its fields."""

import numpy as np

from ...support.compiled.bits import integer, nth, size
from ...support.compiled.jit import jit_entry, jit_inline
from .cards import actions_in
from .state import Table


@jit_inline
def mix(word: np.uint64) -> np.uint64:
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return word ^ word >> np.uint64(31)


@jit_inline
def seed_stream(table: Table, seed: int) -> None:
    table.stream = mix(np.uint64(seed))  # mixed, so that neighbouring seeds start far apart


@jit_inline
def below(table: Table, bound: int) -> int:
    """A random whole number under `bound`."""
    table.stream += np.uint64(0x9E3779B97F4A7C15)
    return integer(mix(table.stream) >> np.uint64(32)) * bound >> 32


@jit_inline
def any_of(table: Table, members: int) -> int:
    """A random member of a set that is not empty."""
    return nth(members, below(table, size(members)))


@jit_entry
def uniform_actions(masks: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """A legal action for each mask, picked by a number in [0, 1)."""
    actions = np.empty(len(masks), np.int64)
    for row in range(len(masks)):
        legal = actions_in(masks[row])
        actions[row] = nth(legal, int(uniforms[row] * size(legal)))
    return actions
