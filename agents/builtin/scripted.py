"""The two baselines. Every published figure is measured against them, so their play never changes."""

import numpy as np

from ...envs.core import cards
from ...envs.core.cards import ACTIONS, ASES, CABALLO, DOS, OROS, REY, SIETE, SOTAS, actions_in, cards_in
from ...envs.core.engine import rank_of, seat_after, suit_of
from ...envs.core.observation import LAYOUT
from ...envs.core.state import Table, uniform_actions
from ...support.compiled.jit import jit_entry, jit_inline, jit_internal
from ...support.compiled.ops import add_at, as_record, lowest, size
from ..base import Agent


class RandomAgent(Agent, built_in=True):
    """Picks uniformly among the legal actions."""

    def action_probabilities(self, observations: np.ndarray, action_masks: np.ndarray) -> np.ndarray:
        """(rows, 57): the chance of each action. The arguments are those of `act_batch`."""
        candidates = self._candidates(*self._checked(observations, action_masks)[:2])
        return candidates / candidates.sum(1, keepdims=True)

    def _choose(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return uniform_actions(self._candidates(observations, masks), self._random.random(len(masks)))

    def _candidates(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return masks


class HeuristicAgent(RandomAgent, built_in=True):
    """Plays its long suits, saves its Sotas, and attacks a short hand. docs/agents.md gives the exact rule."""

    def _candidates(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        liked = np.zeros(masks.shape, bool)
        _mark_favourites(observations, masks, liked)
        return liked


@jit_inline
def _length(hand: int, suit: int) -> int:
    return size(hand & ~SOTAS & OROS << 12 * suit)


@jit_inline
def _score(card: int, hand: int, players: int, next_holds: int) -> int:
    rank, suit = rank_of(card), suit_of(card)
    score = 10 * _length(hand, suit)
    if rank == REY or (rank == CABALLO and players == 2):
        if hand & ~(1 << card) & (OROS << 12 * suit | ASES << rank - 1):
            score += 40
        elif not hand & SOTAS:
            score -= 40
    if next_holds <= 2 and (rank == DOS or (players > 2 and rank in (CABALLO, SIETE))):
        score += 30
    return score


@jit_internal
def _favourites(legal: int, hand: int, debt: int, players: int, next_holds: int) -> int:
    """The set of actions that the heuristic likes best. It picks one of them at random."""
    playable, namings = legal & cards.DECK_48, legal & cards.NAMINGS
    if not playable and not namings:
        return legal & (1 << cards.ULTIMA | 1 << cards.CALL_OUT) or legal & ~(1 << cards.SAY_DOS) or legal
    if playable and (debt or not playable & ~SOTAS):
        return playable

    candidates, best, best_score = namings or playable & ~SOTAS, 0, -1000
    while candidates:
        action = lowest(candidates)
        candidates &= candidates - 1
        score = _length(hand, action - cards.NAME_SUIT) if namings else _score(action, hand, players, next_holds)
        if score > best_score:
            best, best_score = 0, score
        if score == best_score:
            best |= 1 << action
    return best


@jit_inline
def heuristic_choices(table: Table, legal: int) -> int:
    next_holds = size(table.hands[seat_after(table, table.seat)])
    return _favourites(legal, table.hands[table.seat], table.debt, table.players, next_holds)


@jit_entry
def _mark_favourites(observations: np.ndarray, masks: np.ndarray, liked: np.ndarray) -> None:
    for row in range(len(masks)):
        view = as_record(observations[row], LAYOUT)
        best = _favourites(actions_in(masks[row]), cards_in(view.hand), view.debt, view.players, view.hand_sizes[1])
        add_at(liked[row], best, 1, ACTIONS)
