"""The posterior over hidden cards: weighting guessed deals by how well they explain the other seats' choices.

Each guess first gets the likelihood that it would have if every seat chose at random, which needs no network. The
choices are then read newest first, and each replaces its factor by that of a mixture of models. Light guesses are
dropped at random on the way, and the reading stops when few guesses carry the weight, so there is always an answer.
"""

from typing import NamedTuple

import numpy as np

from ...envs.core import engine
from ...envs.core import log as kinds
from ...envs.core.guessing import count_slots, guess
from ...envs.core.log import KIND, SEAT, VALUE, WRITTEN, Log
from ...envs.core.replay import is_private, redo, replayed, set_up
from ...envs.core.state import DRAWN_CARD, undealt
from ...envs.history import History, log_of
from ...envs.seating.contract import Histories, HistoryForm, histories_in
from ...support.compiled.jit import jit_entry
from ...support.compiled.ops import copy_record, integer, size
from ...support.seeds import seed_from
from ..builtin.scripted import heuristic_choices
from . import queries
from .queries import HEURISTIC, MODELS, NETWORK, OPPONENT, RANDOM, Plan, Query, Routine, distinct, probability

_PRIOR = np.array([0.75, 0.0, 0.17, 0.08], np.float32)  # that a seat which is not known plays by each model
_MAX_ACTIONS = 48  # of the other seats. Older ones only rule cards out
_MAX_CARDS = 400_000  # in all the guesses. A very long history gets fewer, so that it takes no longer
_FEWEST_GUESSES = 32
_MIN_SAMPLE_SIZE = 10.0  # the effective sample size below which no more choices are read
_INVERSE_TEMPERATURE = 3.5  # of the network as a model of past choices. In playouts it is greedy


class Posterior(NamedTuple):
    """Weighted guesses at a history's hidden cards, in the order of the next seat's hand."""

    cards: np.ndarray
    """(guesses, n) uint8: the cards that were dealt and drawn."""
    weights: np.ndarray
    """(guesses,): they add up to 1."""
    beliefs: np.ndarray
    """(guesses, players, MODELS): given the guess, the probability that each seat plays by each model."""


def infer_posterior(history: History, plan: Plan, random: np.random.Generator) -> Routine[Posterior]:
    rules = history.rules
    events = log_of(history)
    guesses = min(5 * plan.deals + 64, max(_MAX_CARDS // count_slots(events), _FEWEST_GUESSES))
    most_queries = plan.deals + 16  # the hands with which a model is asked about one past choice
    cards = guess(undealt(rules), events, np.array([seed_from(random)]), count=guesses)
    assert cards is not None
    is_action = (events[:, KIND] >= kinds.PLAY) & (events[:, KIND] <= kinds.SPEAK)
    moments = np.flatnonzero(is_action & (events[:, SEAT] != history.seat))[-_MAX_ACTIONS:].copy()
    tables = undealt(rules, len(moments) + 1)
    hands, choices, next_hands = _retrace(tables, events, cards, moments)
    weights, oldest = np.ones(len(cards)), len(moments)
    while oldest and weights.sum() ** 2 >= 4 * _MIN_SAMPLE_SIZE * (weights @ weights):  # as if all choices were random
        oldest -= 1
        weights /= choices[oldest]
    weights /= weights.sum()
    priors = np.tile(_PRIOR, (rules.players, 1))
    for seat, known in enumerate((NETWORK, *plan.known)[: rules.players], history.seat):
        if known is not None:
            priors[seat % rules.players] = np.arange(MODELS) == known
    beliefs = np.tile(priors, (len(cards), 1, 1))

    for moment in range(len(moments) - 1, oldest - 1, -1):
        if weights @ weights * _MIN_SAMPLE_SIZE > 1:
            break
        seat = int(events[moments[moment], SEAT])
        model, sharpness = (OPPONENT, 1.0) if priors[seat, OPPONENT] else (NETWORK, _INVERSE_TEMPERATURE)
        keys = np.arange(len(cards)) if plan.history_forms.get(model) else hands[moment]
        rows, first, inverse = _thin(keys, choices[moment], weights, most_queries, random.random())
        if not len(rows):
            continue
        event, asked = moments[moment], rows[first]
        logits = np.zeros((len(asked), 0), np.float32)
        if priors[seat, model]:
            histories = _histories(history, cards[asked], event, plan.history_forms.get(model))
            seen = queries.observe_rows(tables, np.full(len(asked), moment), hands[moment, asked])
            logits, _ = yield Query(model, *seen, histories)
        action = int(events[event, VALUE])
        likelihoods = _likelihoods(tables[moment:], action, hands[moment, asked], model, logits, sharpness)
        beliefs[rows, seat] *= ((1 - plan.epsilon) * likelihoods + plan.epsilon)[inverse]  # Bayes' rule
        evidence = beliefs[rows, seat].sum(1, float)
        beliefs[rows, seat] /= evidence[:, None]
        weights[rows] *= evidence
        weights /= weights.sum()

    kept = np.flatnonzero(weights)
    kept = kept[np.argsort(next_hands[kept], kind="stable")]
    return Posterior(cards[kept], weights[kept] / weights.sum(), beliefs[kept])


def _histories(history: History, cards: np.ndarray, event: int, form: HistoryForm) -> Histories:
    """Under each guess, the history of the seat that acted at an event."""
    if form is None:
        return None
    events, rows = log_of(history), np.arange(len(cards))
    _, logs = replayed(history.rules, events[:event], cards, 0, event)
    lengths, seats = np.full_like(rows, event), np.full_like(rows, events[event, SEAT])
    return histories_in(logs, rows, lengths, seats, history.rules, form)


@jit_entry
def _retrace(
    tables: np.ndarray, events: np.ndarray, cards: np.ndarray, moments: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Leave in `tables` the position before each moment's action. All but the hands is public, so one replay will do.

    Returns the acting seat's hand and its number of legal actions, as (moments, guesses), and the next seat's hand now.
    """
    table, log, count = tables[len(moments)], Log(events[:0], cards[0], np.zeros(2, np.int64)), len(cards)
    hands, choices = np.zeros((len(moments), count), np.int64), np.ones((len(moments), count), np.uint8)
    held, slot, moment = np.zeros((table.players, count), np.int64), 0, 0
    set_up(table, events, log)
    for event in range(len(events)):
        kind, seat = events[event, KIND], integer(events[event, SEAT])
        if moment < len(moments) and event == moments[moment]:
            past = tables[moment]
            copy_record(past, table)
            for row in range(0 if past.question == DRAWN_CARD else count):
                past.hands[seat] = hands[moment, row] = held[seat, row]
                choices[moment, row] = size(engine.legal(past))
            moment += 1
        if event == log.counts[WRITTEN]:
            redo(table, events, log)
        if is_private(kind):
            for row in range(0 if kind == kinds.SET_ASIDE else count):
                held[seat, row] |= 1 << integer(cards[row, slot])
            slot += 1
        elif kind == kinds.PLAY:
            for row in range(count):
                held[seat, row] &= ~(1 << integer(events[event, VALUE]))
    return hands, choices, held[engine.seat_after(table, table.seat)]


def _thin(
    keys: np.ndarray, choices: np.ndarray, weights: np.ndarray, most: int, uniform: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The guesses under which a seat had a choice, with `distinct` of their keys, of which there are `most` at most.

    The guesses of a key that weighs under 1 / most are dropped or raised to that weight, so as to keep its mean.
    """
    rows = np.flatnonzero((choices > 1) & (weights > 0))
    _, inverse = distinct(keys[rows])
    shares = np.minimum(np.bincount(inverse, weights[rows] * most), 1)
    is_kept = np.diff(np.floor(uniform + shares.cumsum()), prepend=0) > 0  # systematic sampling
    weights[rows] *= (is_kept / shares)[inverse]
    rows = rows[is_kept[inverse]]
    return rows, *distinct(keys[rows])


@jit_entry
def _likelihoods(
    tables: np.ndarray, action: int, hands: np.ndarray, model: int, logits: np.ndarray, sharpness: float
) -> np.ndarray:
    """(hands, MODELS): how many times likelier each model is than chance to take the action at the first table."""
    table, ratios = tables[0], np.zeros((len(hands), MODELS))
    for row in range(len(hands)):
        table.hands[table.seat] = hands[row]
        legal = engine.legal(table)
        liked = heuristic_choices(table, legal)
        ratios[row, RANDOM], ratios[row, HEURISTIC] = 1, size(legal) * (liked >> action & 1) / size(liked)
        if logits.shape[1]:
            ratios[row, model] = size(legal) * probability(logits[row], legal, action, sharpness)
    return ratios
