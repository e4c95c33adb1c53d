"""How a search asks a model what a seat would do."""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from ...envs.core import engine
from ...envs.core.cards import ACTIONS
from ...envs.core.observation import LAYOUT, OBSERVATION_SIZE, observe
from ...envs.core.replay import write_rows
from ...envs.history import HISTORY_SHAPE, history_in
from ...envs.rules import Rules
from ...envs.seating.contract import Histories, HistoryForm, Result
from ...support.compiled.bits import integer, lowest
from ...support.compiled.jit import jit_entry, jit_inline
from ...support.compiled.rows import add_at, as_record

HASH_FACTOR = 0x2545F4914F6CDD1D


class Query(NamedTuple):
    """Some distinct decisions, for one model."""

    model: int
    """NETWORK or OPPONENT."""
    observations: np.ndarray
    """(rows, 829) uint8."""
    masks: np.ndarray
    """(rows, 57) bool."""
    histories: Histories
    """One for each row, in the form that the model takes."""


Answer = tuple[np.ndarray, np.ndarray]
"""Logits (rows, 57), and values (rows,): the `win` reward that the network expects. Both are float32."""
Routine = Generator[Query, Answer, Result]
"""A computation that yields queries, is sent their answers, and returns a result."""


def query(model: int, tables: np.ndarray, rows: np.ndarray, hands: np.ndarray, histories: Histories) -> Query:
    """What the seat to act sees at each of `tables[rows]`, when it holds the matching one of `hands`."""
    observations, masks = np.zeros((len(rows), OBSERVATION_SIZE), np.uint8), np.zeros((len(rows), ACTIONS), bool)
    _observe_rows(tables, rows, hands, observations, masks)
    return Query(model, observations, masks, histories)


def histories_in(
    logs: np.ndarray, rows: np.ndarray, lengths: np.ndarray, seats: np.ndarray, rules: Rules, form: HistoryForm
) -> Histories:
    """For some rows of guessed games' whole `logs`: one seat's part of the first so many events."""
    if form == "arrays":
        arrays = np.zeros((len(rows), *HISTORY_SHAPE), np.uint8)
        _write_arrays(logs, rows, lengths, seats, rules.players, arrays)
        return arrays
    parts = zip(rows.tolist(), lengths.tolist(), seats.tolist(), strict=True)
    return [history_in(logs[row, :length], rules, seat) for row, length, seat in parts]


@jit_entry
def _write_arrays(
    logs: np.ndarray, rows: np.ndarray, lengths: np.ndarray, seats: np.ndarray, players: int, arrays: np.ndarray
) -> None:
    for index in range(len(rows)):
        write_rows(logs[rows[index], : lengths[index]], seats[index], players, arrays[index])


@jit_entry
def _observe_rows(
    tables: np.ndarray, rows: np.ndarray, hands: np.ndarray, observations: np.ndarray, masks: np.ndarray
) -> None:
    for row in range(len(rows)):
        table = tables[rows[row]]
        table.hands[table.seat] = hands[row]
        observe(table, table.seat, as_record(observations[row], LAYOUT))
        add_at(masks[row], engine.legal(table), 1, ACTIONS)


@jit_entry
def distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique` with its index and its inverse, by hashing."""
    capacity = 64
    while capacity < 2 * len(keys):
        capacity *= 2
    cells, count = np.full(capacity, -1), 0
    first, inverse = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    for row in range(len(keys)):
        cell = (keys[row] ^ keys[row] >> 24) * HASH_FACTOR >> 40 & capacity - 1
        while cells[cell] >= 0 and keys[first[cells[cell]]] != keys[row]:
            cell = cell + 1 & capacity - 1
        if cells[cell] < 0:
            cells[cell], first[count] = count, row
            count += 1
        inverse[row] = cells[cell]
    return first[:count], inverse


@jit_inline
def likeliest(logits: np.ndarray, legal: int) -> int:
    """The legal action with the highest logit."""
    best = lowest(legal)
    while legal:
        if logits[lowest(legal)] > logits[best]:
            best = lowest(legal)
        legal &= legal - 1
    return integer(best)


@jit_inline
def probability(logits: np.ndarray, legal: int, action: int, sharpness: float) -> float:
    """An action's share of the softmax of `sharpness * logits` over the legal actions."""
    highest, total = logits[likeliest(logits, legal)], 0.0
    while legal:
        total += math.exp(sharpness * (logits[lowest(legal)] - highest))
        legal &= legal - 1
    return math.exp(sharpness * (logits[action] - highest)) / total
