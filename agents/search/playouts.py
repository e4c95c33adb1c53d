"""Playing actions out on guessed deals, with a model in every seat."""

import numpy as np

from ...envs.core import engine
from ...envs.core.cards import DRAW
from ...envs.core.log import WRITTEN, Log
from ...envs.core.replay import replayed
from ...envs.core.state import NOBODY, OVER, Table, any_of, below
from ...envs.history import History, log_of
from ...envs.rules import MAX_PLAYERS
from ...envs.seating.contract import histories_in
from ...support.compiled.jit import jit_entry, jit_inline, jit_internal, record
from ...support.compiled.ops import integer, lowest, size
from ..builtin.scripted import heuristic_choices
from . import queries
from .posterior import Posterior
from .queries import HEURISTIC, MODELS, NETWORK, OPPONENT, RANDOM, Plan, Routine, likeliest, probability

_STARTING, _DONE = MODELS, MODELS + 1
_NEARLY_WON = 0.9  # such a playout goes on past the horizon, so that a sure win is seen to be one
_MAX_EVENTS = 1024  # events of a playout, for models that read histories. A longer one counts as cut off
_UNIFORM_STEPS = 2**24  # of a uniform random number
_NO_LOGITS, _NO_VALUES, _NO_ROWS = np.zeros((0, 0), np.float32), np.zeros(0, np.float32), np.zeros(0, np.int64)

_PLAYOUT = record(
    [
        ("path", "i8"),  # a hash of the actions and draws so far. With a seat's hand, they determine what it observes
        ("first", "i8"),  # the action that is being valued
        ("waits_for", "i8"),  # a model, _STARTING or _DONE
        ("decisions", "i8"),  # the searcher's, after the first
        ("logged", "i8"),
        ("chance", "f8"),  # of winning, once it is done
        ("cut_off", "?"),  # it came to its end, and nobody won
        ("models", "u1", MAX_PLAYERS),
    ],
    align=True,
)


def play_out(
    history: History,
    posterior: Posterior,
    picks: np.ndarray,
    actions: np.ndarray,
    plan: Plan,
    random: np.random.Generator,
    cut_off_value: float,
) -> Routine[np.ndarray]:
    """Play each of `actions` on each guess in `picks`. All the actions get the same stock and the same models.

    Returns the searcher's chance of winning, (picks, actions). A playout that is cut off is worth `cut_off_value`.
    """
    rules, seat = history.rules, history.seat
    events = log_of(history)
    room = len(events) + _MAX_EVENTS if any(plan.history_forms.values()) else 0
    deals, logs = replayed(rules, events, posterior.cards[picks], random.integers(2**63, size=len(picks)), room)
    playouts = np.zeros(len(picks), _PLAYOUT)
    _draw_models(deals, posterior.beliefs[picks], playouts)
    tables, playouts, logs = (array.repeat(len(actions), 0) for array in (deals, playouts, logs))
    playouts["first"] = np.tile(actions, len(picks))
    playouts["logged"] = len(events)

    horizon = plan.horizon_at(rules, int(deals["steps"][0]))
    model, rows, inverse, logits, values = _STARTING, np.arange(len(tables)), _NO_ROWS, _NO_LOGITS, _NO_VALUES
    while True:
        _advance(tables, playouts, logs, seat, horizon, model, rows, inverse, logits, values)
        model, rows, keys, hands = _waiting(tables, playouts)
        if not len(rows):
            return np.where(playouts["cut_off"], cut_off_value, playouts["chance"]).reshape(len(picks), -1)
        form, histories = plan.history_forms.get(model), None
        first, inverse = queries.distinct(rows if form else keys)
        if form:
            histories = histories_in(logs, rows, playouts["logged"][rows], tables["seat"][rows], rules, form)
        logits, values = yield queries.Query(model, *queries.observe_rows(tables, rows[first], hands[first]), histories)


@jit_inline
def _uniform(table: Table) -> float:
    return below(table, integer(_UNIFORM_STEPS)) / _UNIFORM_STEPS


@jit_entry
def _draw_models(deals: np.ndarray, beliefs: np.ndarray, playouts: np.ndarray) -> None:
    for deal in range(len(deals)):
        table = deals[deal]
        for seat in range(table.players):
            model, left = integer(NETWORK), _uniform(table)
            for other in range(MODELS):
                if left >= 0 and beliefs[deal, seat, other] > 0:
                    model, left = other, left - beliefs[deal, seat, other]
            playouts[deal].models[seat] = model


@jit_inline
def _turn_stock_over(table: Table) -> None:
    for index in range(table.stock_size // 2):
        other = table.stock_size - 1 - index
        table.stock[index], table.stock[other] = table.stock[other], table.stock[index]


@jit_internal
def _play(table: Table, playout: np.record, log: Log, seat: int, action: int) -> None:
    """Take an action, and go on until the game ends or a model must be asked."""
    log.counts[WRITTEN] = playout.logged
    while True:
        # The searcher draws from the other end of the shuffled stock. Each side then gets the same cards whichever
        # action came first, and that takes much of the luck out of the difference between two actions.
        from_below = action == DRAW and table.seat == seat
        if from_below:
            _turn_stock_over(table)
        engine.shared_step(table, action, log)
        if from_below:
            _turn_stock_over(table)
        step = size(table.discards) << 24 | table.stock_size << 16 | action << 8 | table.question << 4 | table.seat
        playout.path = (playout.path ^ playout.path >> 29 ^ step) * queries.HASH_FACTOR
        if table.question == OVER or 0 < len(log.events) < log.counts[WRITTEN]:
            playout.waits_for, playout.cut_off = _DONE, table.winner == NOBODY
            playout.chance = 1.0 * (table.winner == seat)
            return
        legal, model = engine.legal(table), playout.models[table.seat]
        if size(legal) == 1:
            action = lowest(legal)
        elif model in (HEURISTIC, RANDOM):
            action = any_of(table, heuristic_choices(table, legal) if model == HEURISTIC else legal)
        else:
            playout.waits_for, playout.logged = model, log.counts[WRITTEN]
            return


@jit_inline
def _sample(table: Table, logits: np.ndarray) -> int:
    legal = untried = engine.legal(table)
    action, left = likeliest(logits, legal), _uniform(table)
    while untried and left >= 0:
        action = lowest(untried)
        left -= probability(logits, legal, action, 1.0)
        untried &= untried - 1
    return action


@jit_entry
def _advance(
    tables: np.ndarray,
    playouts: np.ndarray,
    logs: np.ndarray,
    seat: int,
    horizon: int,
    model: int,
    rows: np.ndarray,
    inverse: np.ndarray,
    logits: np.ndarray,
    values: np.ndarray,
) -> None:
    """Carry on the playouts that waited for a model. `inverse` gives each one's row of its answer."""
    no_cards, counts = np.zeros(0, np.uint8), np.zeros(2, np.int64)
    for index in range(len(rows)):
        table, playout = tables[rows[index]], playouts[rows[index]]
        action = playout.first
        if model == OPPONENT:
            action = _sample(table, logits[inverse[index]])
        elif model == NETWORK:
            action = likeliest(logits[inverse[index]], engine.legal(table))
        if model == NETWORK and table.seat == seat and horizon:
            chance = min(max((values[inverse[index]] * (table.players - 1) + 1) / table.players, 0.0), 1.0)
            playout.decisions += 1
            if playout.decisions >= horizon and chance < _NEARLY_WON:
                playout.chance, playout.waits_for = chance, _DONE
                continue
        _play(table, playout, Log(logs[rows[index]], no_cards, counts), seat, action)


@jit_entry
def _waiting(tables: np.ndarray, playouts: np.ndarray) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """The model that more playouts wait for, those playouts, a key to what each one observes, and its hand."""
    lead, count, columns = 0, 0, np.empty((3, len(tables)), np.int64)
    for row in range(len(tables)):
        lead += integer(playouts[row].waits_for == OPPONENT) - integer(playouts[row].waits_for == NETWORK)
    model = OPPONENT if lead > 0 else NETWORK
    for row in range(len(tables)):
        if playouts[row].waits_for == model:
            hand = tables[row].hands[tables[row].seat]
            columns[0, count], columns[1, count], columns[2, count] = row, playouts[row].path ^ hand, hand
            count += 1
    return model, columns[0, :count], columns[1, :count], columns[2, :count]
