"""A search baseline: guess the hidden cards many times, and play each legal action out."""

from concurrent.futures import Executor

import numpy as np

from ...envs.core import engine
from ...envs.core.cards import ACTIONS, actions_in
from ...envs.core.observation import LAYOUT
from ...envs.core.sampler import SLOTS, deal_slots, read_view
from ...envs.core.state import NOBODY, OVER, TABLE, Table, any_of, empty_tables, seed_stream
from ...envs.history import History
from ...envs.rules import Rules
from ...support.checks import InputError, whole
from ...support.compiled.jit import jit_entry, jit_inline
from ...support.compiled.ops import as_record, copy_record, lowest, nth, size
from ..base import Agent
from .scripted import heuristic_choices

DEFAULT_DEALS, MAX_DEALS = 500, 100_000
_DEALS_PER_CALL = 8000  # compiled code cannot be interrupted or shared out, so each call is kept short


class MonteCarloAgent(Agent, built_in=True):
    """Takes the action that wins most often when the heuristic plays every seat from there on.

    It reads the house rules from the history, and without one assumes the standard rules.
    """

    threads: Executor | None = None
    """Threads among which to divide the rows of a call. That changes no move, as each row has its own seed."""

    def __init__(self, name: str, seed: int | None = None, deals: int = DEFAULT_DEALS) -> None:
        super().__init__(name, seed)
        self.deals = whole("montecarlo's deals", deals, 1, MAX_DEALS)

    def _choose(
        self, observations: np.ndarray, masks: np.ndarray, histories: list[History] | None = None
    ) -> np.ndarray:
        seeds = self._random.integers(2**63, size=len(masks))
        actions = np.empty(len(masks), np.int64)
        rows = max(1, _DEALS_PER_CALL // self.deals)
        rules = [Rules()] if histories is None else [history.rules for history in histories]
        tables = empty_tables(rules, len(masks))

        def search(start: int) -> None:
            part = slice(start, start + rows)
            actions[part] = _search(tables[part], observations[part], masks[part], seeds[part], self.deals)

        list((self.threads.map if self.threads else map)(search, range(0, len(masks), rows)))
        if (actions < 0).any():
            raise InputError("No deal fits this observation and mask. Under house rules, pass the history too.")
        return actions


@jit_inline
def _play_out(table: Table, action: int) -> int:
    """Seat 0's `win` reward, times players - 1 so that it is whole."""
    while True:
        engine.step(table, action, None)
        if table.question == OVER:
            return 0 if table.winner == NOBODY else table.players - 1 if table.winner == 0 else -1
        legal = engine.legal(table)
        liked = legal if size(legal) == 1 else heuristic_choices(table, legal)
        action = lowest(liked) if size(liked) == 1 else any_of(table, liked)


@jit_entry
def _search(
    tables: np.ndarray, observations: np.ndarray, masks: np.ndarray, seeds: np.ndarray, deals: int
) -> np.ndarray:
    """An action for each row, or -1 if no deal fits it. Its table has the rules that its observation does not show."""
    trial = np.zeros(1, TABLE)
    slots = np.zeros(1, SLOTS)
    totals = np.zeros(ACTIONS, np.int64)
    actions = np.zeros(len(masks), np.int64)
    for row in range(len(masks)):
        guess = tables[row]
        legal = actions_in(masks[row])
        actions[row] = lowest(legal)
        if size(legal) == 1:
            continue
        fits = read_view(as_record(observations[row], LAYOUT), guess, slots[0]) and legal == engine.legal(guess)
        seed_stream(guess, seeds[row])
        totals.fill(0)
        for _ in range(deals):
            fits = fits and deal_slots(guess, slots[0])
            for choice in range(size(legal) if fits else 0):
                copy_record(trial[0], guess)  # the same deal and stream, so that only the action differs
                totals[choice] += _play_out(trial[0], nth(legal, choice))

        best, highest = 0, totals[: size(legal)].max()
        for choice in range(size(legal)):
            if totals[choice] == highest:
                best |= 1 << nth(legal, choice)
        actions[row] = any_of(guess, best & heuristic_choices(guess, legal) or best) if fits else -1
    return actions
