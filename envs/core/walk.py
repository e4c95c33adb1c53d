"""Playing every game of a small deck on the engine, to list its information states and its payoffs.

A *sequence* is a seat's last choice: an information state and an action there. Sequence 0 stands for no choice yet.
A *path* holds the choices of a game as one number: three bits for each, oldest lowest, and then a 1.
"""

import numpy as np

from ...support.compiled.jit import jit_entry, jit_inline, jit_internal, record
from ...support.compiled.ops import add_at, as_record, copy_record, integer, nth, size
from . import engine
from .cards import ACTIONS
from .log import DEALT, PADDING, WRITTEN, Log
from .observation import LAYOUT, observe
from .replay import ARRAY_COLUMNS, ARRAY_ROWS, note_opening, write_rows
from .state import NOBODY, Table, mix

MAX_CHOICES = 20  # in one game. Nine cards, two suits named and two debts come to fewer.
_BITS = 3

INFORMATION_STATE = record(
    [
        ("key", "u8"),  # see `key_of`
        ("path", "i8"),  # with `deal`, a game that leads here
        ("deal", "i4"),
        ("parent", "i4"),  # the sequence before it
        ("first", "i4"),  # the sequence of its lowest action. The others follow in order.
        ("depth", "i4"),  # the seat's choices so far
    ]
)
ENDING = record([("sequences", "i4", 2), ("payoff", "i4")])  # the payoff is seat 0's
NODE = record([("path", "i8"), ("written", "i8"), ("tried", "i8"), ("sequences", "i4", 2), ("depths", "i4", 2)])
STATES, SEQUENCES = range(2)


@jit_internal
def key_of(rows: np.ndarray) -> np.uint64:
    """A hash of a history's array. It is the same whichever seat is the mano, so the order of the deal is left out."""
    key = np.uint64(0)
    for row in range(len(rows)):
        if rows[row, 0] != PADDING:
            event = 0
            for column in range(ARRAY_COLUMNS):
                event = event << 8 | integer(rows[row, column])
            word = mix(np.uint64(event))
            key = key + word if rows[row, 0] == DEALT else mix(key ^ word)
    return key


@jit_entry
def keys_of(arrays: np.ndarray) -> np.ndarray:
    """(count,) uint64, from (count, 128, 4) uint8."""
    keys = np.empty(len(arrays), np.uint64)
    for row in range(len(arrays)):
        keys[row] = key_of(arrays[row])
    return keys


@jit_internal
def _step_to_choice(table: Table, action: int, log: Log) -> None:
    engine.step(table, action, log)
    engine.play_forced(table, log)


@jit_internal
def _deal(table: Table, order: np.ndarray, log: Log) -> None:
    log.counts[WRITTEN] = 0
    table.stock_size = len(order)
    engine.stack(table, order)
    engine.deal(table, integer(0))
    note_opening(table, log)
    engine.play_forced(table, log)


@jit_inline
def _slot_of(key: np.uint64, states: np.ndarray, slots: np.ndarray) -> int:
    """In an open-addressed table of the states' numbers plus 1: where this key is, or is to go."""
    slot = integer(key >> np.uint64(32)) & len(slots) - 1
    while slots[slot] and states[slots[slot] - 1].key != key:
        slot = slot + 1 & len(slots) - 1
    return slot


@jit_entry
def walk(
    tables: np.ndarray,
    nodes: np.ndarray,
    orders: np.ndarray,
    deals: np.ndarray,
    states: np.ndarray,
    slots: np.ndarray,
    counts: np.ndarray,
    endings: np.ndarray,
) -> int:
    """Play some `deals`, which are rows of `orders`, in every way. Returns the number of `endings`, or -1 if too many.

    `tables` and `nodes` are the stack. `states`, `slots` and `counts` have a row for each seat, and grow from call to
    call. A state always comes after the one that leads to it.
    """
    log = Log(np.empty((ARRAY_ROWS, 3), np.uint8), orders[0, :0], np.zeros(2, np.int64))
    rows = np.empty((ARRAY_ROWS, ARRAY_COLUMNS), np.uint8)
    firsts, ended = np.zeros(len(nodes), np.int64), 0
    for deal in deals:
        _deal(tables[0], orders[deal], log)
        depth, nodes[0].path, nodes[0].tried = 0, 1, 0
        while depth >= 0:
            table, node = tables[depth], nodes[depth]
            legal, seat = engine.legal(table), table.seat
            if ended == len(endings) or counts[seat, STATES] == states.shape[1]:
                return -1
            if not legal and table.winner != NOBODY:
                ending, ended = endings[ended], ended + 1
                ending.sequences[0], ending.sequences[1] = node.sequences[0], node.sequences[1]
                ending.payoff = 1 - 2 * table.winner
            if node.tried == size(legal):
                depth -= 1
                continue
            if not node.tried:
                node.written = log.counts[WRITTEN]
                key = key_of(rows[write_rows(log.events[: node.written], seat, integer(2), rows) :])
                slot = _slot_of(key, states[seat], slots[seat])
                if not slots[seat, slot]:
                    state = states[seat, counts[seat, STATES]]
                    state.key, state.deal, state.path, state.first = key, deal, node.path, counts[seat, SEQUENCES]
                    state.parent, state.depth = node.sequences[seat], node.depths[seat]
                    counts[seat, STATES] += 1
                    counts[seat, SEQUENCES] += size(legal)
                    slots[seat, slot] = counts[seat, STATES]
                firsts[depth] = states[seat, slots[seat, slot] - 1].first

            child = nodes[depth + 1]
            copy_record(child, node)
            copy_record(tables[depth + 1], table)
            log.counts[WRITTEN] = node.written
            child.path += (node.tried + (1 << _BITS) - 1) << _BITS * depth  # the choice, and the 1 moved up
            child.sequences[seat], child.tried = firsts[depth] + node.tried, 0
            child.depths[seat] += 1
            _step_to_choice(tables[depth + 1], nth(legal, node.tried), log)
            node.tried += 1
            depth += 1
    return ended


@jit_entry
def revisit(
    tables: np.ndarray, orders: np.ndarray, paths: np.ndarray, seen: np.ndarray, masks: np.ndarray, logs: np.ndarray
) -> np.ndarray:
    """Play each deal along its path, and write its log and what the seat to act sees. Returns the logs' lengths."""
    table, counts, lengths = tables[0], np.zeros(2, np.int64), np.empty(len(paths), np.int64)
    for row in range(len(paths)):
        log = Log(logs[row], orders[0, :0], counts)
        _deal(table, orders[row], log)
        path = paths[row]
        while path > 1:
            _step_to_choice(table, nth(engine.legal(table), path & (1 << _BITS) - 1), log)
            path >>= _BITS
        observe(table, table.seat, as_record(seen[row], LAYOUT))
        add_at(masks[row], engine.legal(table), 1, ACTIONS)
        lengths[row] = counts[WRITTEN]
    return lengths
