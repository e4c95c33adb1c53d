"""One table as a record, which compiled code reads and writes by field name, and that table's random stream.

The stream is SplitMix64, whose whole state is one of the fields.
"""

import functools
from collections.abc import Sequence

import numpy as np

from ...support.compiled.jit import jit_entry, jit_inline, record
from ...support.compiled.ops import integer, nth, size
from ..rules import DRAWS, MAX_PLAYERS, SWITCHES, Rules, checked_rules, hand_size
from .cards import CARDS, DECKS, actions_in

Table = np.record  # one element of an array of TABLE

# What the seat to act is being asked.
TURN, AFTER_REY, DRAWN_CARD, WHICH_SUIT, ASK_DOS, ASK_ULTIMA, HEARD_DOS, HEARD_SILENCE, OVER = range(9)
QUESTIONS = ("turn", "after_rey", "drawn_card", "suit", "dos", "ultima", "call_out_dos", "call_out_ultima")

# A seat's recent past is one row of counters:  | suit played 4 | rank played 12 | suit named 4 | suit left 4 |
PLAYED_SUIT, PLAYED_RANK, NAMED_SUIT, LEFT_SUIT, LATELY = 0, 4, 16, 20, 24
NOBODY = -1
DRAW_TWO, DRAW_ONE, DRAW_UNTIL = range(len(DRAWS))

TABLE = record(
    [
        ("players", "i8"),
        ("deck", "i8"),  # the set of cards in use
        ("max_steps", "i4"),
        ("stuck_at", "i4"),  # on a small deck: `steps` after the last turn with nothing to play and nothing to draw
        ("cards_dealt", "u1"),
        ("draw", "u1"),  # DRAW_TWO, DRAW_ONE or DRAW_UNTIL
        *((name, "?") for name in SWITCHES),
        ("stream", "u8"),  # this table's own random stream
        ("steps", "i8"),
        ("question", "i8"),
        ("turn", "i8"),  # whose turn it is
        ("seat", "i8"),  # who acts: another seat, while an offence may be pointed out
        ("top", "i8"),
        ("suit", "i8"),
        ("direction", "i8"),
        ("debt", "i8"),
        ("drawn", "i8"),  # the card that must be played, when the question is DRAWN_CARD
        ("winner", "i8"),
        ("stock_size", "i8"),
        ("discards", "i8"),  # the set of cards under the top
        ("recycled", "i8"),  # the set that went into the last new stock, and has not been played since
        ("hands", "i8", MAX_PLAYERS),
        ("missed", "i4", MAX_PLAYERS),
        ("half_glasses", "i4", MAX_PLAYERS),
        ("rewarded", "i4", MAX_PLAYERS),  # the half-glasses that rewards have covered so far
        ("stock", "u1", CARDS),  # drawn from the end
        ("pile", "u1", CARDS),  # the discards in order, oldest first
        ("could_hold", "u1", (MAX_PLAYERS, CARDS)),  # see deductions.py
        ("lately", "u1", (MAX_PLAYERS, LATELY)),
    ],
    align=True,
)


def empty_tables(rules: Sequence[Rules], count: int) -> np.ndarray:
    """Undealt tables, with the rules shared out over them in turn."""
    kinds = np.zeros(len(rules), TABLE)
    for table, kind in zip(kinds, map(checked_rules, rules), strict=True):
        encoded = {"deck": DECKS[kind.deck], "cards_dealt": hand_size(kind), "draw": DRAWS.index(kind.draw)}
        for name, value in (vars(kind) | encoded).items():
            table[name] = value
    return kinds if count == len(rules) else kinds[np.arange(count) % len(rules)]


def from_bytes(content: bytes, dtype: np.dtype) -> np.ndarray:
    """A writable array of tables or events. This is many times quicker than NumPy's copying and joining of records."""
    return np.frombuffer(bytearray(content), dtype)


@functools.lru_cache(maxsize=256)
def _undealt(rules: Rules) -> bytes:
    return empty_tables([rules], 1).tobytes()


def undealt(rules: Rules, count: int = 1) -> np.ndarray:
    return from_bytes(_undealt(rules) * count, TABLE)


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
