"""A Bayesian filter over the other seats' hands, which reads their choices with learned likelihoods.

Each hidden card of a hand is a slot, with a chance for each card of the deck. A choice multiplies the chances in all
the slots that its seat then had, so what a Sota says of the old cards is not held against those drawn later. A played
card leaves the slots in proportion to their chances of being it. Slots are treated as independent until the end, when
they are cut down to the deductions and balanced as in beliefs.py.

The likelihoods are a table. Checkpoints depend on its rows and columns, and on all the arithmetic here.

    row, the choice:   | move 16 | cards left 1, 2, 3, more | shortest other hand 1, 2, more | two players |
    column, a card:    | kind 6 | was playable | of the suit before | of the suit after | of the rank played |
"""

import numpy as np

from ...envs.core import log as kinds
from ...envs.core.cards import ACTIONS, ASES, CABALLO, CARDS, DOS, DOSES, DRAW, NAME_SUIT, OROS, REY, SIETE, SOTA
from ...envs.core.engine import playable_on, rank_of, suit_of
from ...envs.core.observation import LAYOUT, View, deck_of
from ...envs.core.replay import ARRAY_ROWS
from ...envs.rules import MAX_PLAYERS
from ...support.checks import InputError
from ...support.compiled import ops
from ...support.compiled.jit import jit_entry, jit_inline, jit_internal, record
from ...support.compiled.ops import EVERYWHERE, add_at, at_least, blend, copy_at, integer, multiply, total_at
from .beliefs import ROUNDS, start_claims
from .shared_suits_features import POSITION, Features, describe, empty_features, survey

_RANKS = (DOS, SIETE, SOTA, CABALLO, REY)
_KIND_OF = np.array([_RANKS.index(card % 12 + 1) + 1 if card % 12 + 1 in _RANKS else 0 for card in range(CARDS)])
_FIRST_COLUMNS = (16 * _KIND_OF).astype(np.uint8)
# A card's move is twice its kind, plus one if it changes the suit. So is a naming's, as a seventh kind.
_NAMES, _STACKS, _TAKES_DEBT, _MOVES = 12, 14, 15, 16
TABLE_SHAPE = (_MOVES * 4 * 3 * 2, 6 * 16)
_TINY, _FLOOR = np.float32(1e-9), 1e-5  # the floor keeps every card that the deductions allow possible
NO_FREE_DRAWS = "memory-1 takes every draw as proof, which is wrong under may_draw. Use a network like ppo-house."

_FILTER = record(
    [
        ("slots", "f4", (MAX_PLAYERS, CARDS, CARDS)),  # seats as in a history's array, and oldest slot first
        ("holds", "i8", MAX_PLAYERS),
        ("dilution", "f8", MAX_PLAYERS),  # the product of the factors by which drawing has grown the hand
        ("hidden", "i8"),  # the set of cards whose place the observer does not know
        ("factors", "f4", CARDS),
        ("shares", "f4", CARDS),
        ("at", POSITION),
        ("choices", "i8"),  # how many have been read. The fields below have an entry for each, for the gradient
        ("choice_seats", "i8", ARRAY_ROWS),
        ("choice_rows", "i8", ARRAY_ROWS),
        ("choice_columns", "u1", (ARRAY_ROWS, CARDS)),
        ("choice_dilutions", "f8", ARRAY_ROWS),  # its seat's, at the time
    ]
)


def fill(
    batch: Features[np.ndarray], observations: np.ndarray, histories: np.ndarray, likelihoods: np.ndarray
) -> Features[np.ndarray]:
    """Write the features of shared_suits_features.py, with the filter's chances. The arguments are not checked."""
    # Arrays do not name their rules, but a draw that is one choice among a few, with no debt, shows `may_draw`.
    draws = batch.rows[batch.cells % ACTIONS == DRAW]
    choices = np.bincount(batch.rows)[draws][observations.view(LAYOUT)["debt"][draws, 0] == 0]
    if ((choices > 1) & (choices < ACTIONS)).any():  # SB3 passes masks that allow everything
        raise InputError(NO_FREE_DRAWS)
    nothing = np.zeros((0, MAX_PLAYERS, CARDS), np.float32)
    _filter(observations, histories, likelihoods, np.empty(1, _FILTER), batch, nothing, nothing, likelihoods[:0])
    return batch


def chances_and_gradient(
    observations: np.ndarray, histories: np.ndarray, likelihoods: np.ndarray, hands: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each card's chance of being in each other hand, in the shape of the true `hands`, and how to improve the table.

    That is a semi-gradient of the summed log loss, with respect to the logarithms of the likelihoods. Each entry gets
    the errors in the cards that it multiplied, times the share of the hand that is as old as the choice.
    """
    chances, gradient = np.zeros(hands.shape, np.float32), np.zeros_like(likelihoods)
    scratch, no_features = np.empty(1, _FILTER), empty_features(np.zeros((0, 0), bool))
    _filter(observations, histories, likelihoods, scratch, no_features, chances, hands.astype(np.float32), gradient)
    return chances, gradient


@jit_entry
def _filter(
    observations: np.ndarray,
    histories: np.ndarray,
    likelihoods: np.ndarray,
    scratch: np.ndarray,
    batch: Features,
    chances: np.ndarray,
    hands: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Fill in `batch`, or else `chances` and `gradient`. One entry serves both, so that the filter compiles once."""
    at, state = scratch[0].at, scratch[0]
    move = integer(0)
    for row in range(len(observations)):
        view = ops.as_record(observations[row], LAYOUT)
        survey(view, at)
        _read_events(view, histories[row], likelihoods, state)
        _balance(view, at, state)
        if len(chances):
            for other in range(1, at.players):
                _believe(view, at, state, other, at.next)
                copy_at(chances[row, other], at.unseen, at.next.chance, CARDS)
            _add_gradient(view, state, chances[row], hands[row], gradient)
        else:
            _believe(view, at, state, integer(1), at.next)
            _believe(view, at, state, at.second_row, at.second)
            _believe(view, at, state, at.previous_row, at.previous)
            move = describe(view, at, batch, row, move)


@jit_inline
def _seat_to_row(view: View, players: int, seat: int) -> int:
    """From a seat in a history's array to its row in the observation, or back."""
    return players - seat if view.reversed and seat else seat


@jit_inline
def _normalise(row: np.ndarray) -> None:
    blend(row, 1 / (total_at(row, EVERYWHERE, CARDS) + _TINY), row, 0.0, CARDS)


# Reading the history


@jit_internal
def _read_events(view: View, events: np.ndarray, likelihoods: np.ndarray, state: np.record) -> None:
    players, first = state.at.players, _start_filter(view, events, state)
    # Until a card is played in a history whose start is omitted, the top is not known, and choices are not read.
    own, top, suit, playable, in_debt, lacks, drew_it = 0, -1, -1, 0, False, 0, False
    for now in range(first, len(events)):
        kind, seat = events[now, 0], min(integer(events[now, 1]), players - 1)
        action, count = integer(events[now, 2]) - 1, integer(events[now, 3])
        card = 1 << action if 0 <= action < CARDS else 0
        if kind in (kinds.PLAY, kinds.DRAWS) and top >= 0:
            playable = DOSES if in_debt else playable_on(top, suit, view.dos_on_dos > 0)
        reads = seat > 0 and top >= 0
        state.hidden &= ~card

        if kind == kinds.PLAY and card:
            if reads and not drew_it:
                move = _STACKS if in_debt else 2 * _KIND_OF[action] + (suit_of(action) != suit)
                _read_choice(state, likelihoods, seat, move, playable, suit, suit_of(action), rank_of(action))
            if not drew_it:
                _remove(state, seat, action)
            # After a Sota the suit stays as it was, for the naming to be compared with.
            own, top, drew_it = own & ~card, action, False
            suit = suit if rank_of(action) == SOTA and suit >= 0 else suit_of(action)
        elif kind in (kinds.NAME, kinds.SUIT):
            named = action - NAME_SUIT & 3
            if reads and kind == kinds.NAME:
                _read_choice(state, likelihoods, seat, _NAMES + (named != suit), playable, suit, named, integer(0))
            suit = named
        elif kind == kinds.DRAWS and in_debt and reads:
            _read_choice(state, likelihoods, seat, integer(_TAKES_DEBT), playable, suit, suit, integer(0))
        elif kind == kinds.DRAWS:
            lacks = playable if reads else 0
        elif kind in (kinds.DEALT, kinds.GETS):
            own, drew_it = own | card, now + 1 < len(events) and events[now + 1, 0] == kinds.FITS
            _draw(state, seat, count - drew_it, lacks)
            lacks = 0
        elif kind == kinds.START and card:
            top, suit = action, suit if suit >= 0 else suit_of(action)  # a position may have named a suit
        elif kind in (kinds.OWES, kinds.TAKES_DEBT, kinds.NO_CARD):
            in_debt, lacks = kind == kinds.OWES, 0
        elif kind == kinds.RESHUFFLE:
            for other in range(1, players):
                for slot in range(state.holds[other]):
                    copy_at(state.slots[other, slot], state.hidden, state.slots[other, slot], CARDS)
            state.hidden = deck_of(view) & ~own & ~(1 << max(top, 0))


@jit_inline
def _start_filter(view: View, events: np.ndarray, state: np.record) -> int:
    """Give each seat the cards that it held before the first event, and return that event's row."""
    state.hidden, state.choices, players, first = deck_of(view), 0, state.at.players, len(events)
    for seat in range(players):
        state.holds[seat] = view.hand_sizes[_seat_to_row(view, players, seat)]
    while first and events[first - 1, 0] > kinds.OMITTED:
        first -= 1
        kind, seat = events[first, 0], min(integer(events[first, 1]), players - 1)
        state.holds[seat] += (kind == kinds.PLAY) - (kind in (kinds.DEALT, kinds.GETS)) * integer(events[first, 3])
    for seat in range(players):
        count, state.holds[seat], state.dilution[seat] = state.holds[seat], 0, 1
        _draw(state, seat, count, integer(0))
    return first


@jit_internal
def _draw(state: np.record, seat: int, count: int, lacks: int) -> None:
    """Add slots. Neither the first of them nor the older ones can be any card of `lacks`."""
    before = state.holds[seat]
    state.holds[seat] = after = min(before + max(count, 0), CARDS)
    if seat:
        state.dilution[seat] *= (after + 0.01) / (before + 0.01)
        for slot in range(before, after):
            copy_at(state.slots[seat, slot], 0, state.slots[seat, slot], CARDS)
            add_at(state.slots[seat, slot], state.hidden, 1.0, CARDS)
        for slot in range(min(before + 1, after) if lacks else 0):
            copy_at(state.slots[seat, slot], ~lacks, state.slots[seat, slot], CARDS)


@jit_internal
def _read_choice(
    state: np.record, likelihoods: np.ndarray, seat: int, move: int, playable: int, before: int, after: int, rank: int
) -> None:
    """Multiply a seat's slots by its choice's likelihoods. `before` and `after` are suits. `rank` is 0 for no card."""
    shortest, left, number = 3, state.holds[seat] - (rank > 0), state.choices
    for other in range(state.at.players):
        shortest = min(shortest, state.holds[other] if other != seat else 3)
    row = ((move * 4 + min(max(left, 1), 4) - 1) * 3 + max(shortest, 1) - 1) * 2 + (state.at.players == 2)
    state.choice_seats[number], state.choice_rows[number] = seat, row
    state.choice_dilutions[number], state.choices = state.dilution[seat], number + 1

    columns, of_the_choice = state.choice_columns[number], likelihoods[row]
    copy_at(columns, EVERYWHERE, _FIRST_COLUMNS, CARDS)
    add_at(columns, playable, 8, CARDS)
    add_at(columns, OROS << 12 * before, 4, CARDS)
    add_at(columns, OROS << 12 * after, 2, CARDS)
    add_at(columns, ASES << rank - 1 if rank else 0, 1, CARDS)
    for card in range(CARDS):
        state.factors[card] = of_the_choice[columns[card]]
    for slot in range(state.holds[seat]):
        _normalise(state.slots[seat, slot])
        multiply(state.slots[seat, slot], state.factors, CARDS)


@jit_internal
def _remove(state: np.record, seat: int, card: int) -> None:
    """Each slot that is left is itself if the card came from a newer one, and otherwise the next."""
    slots, holds, total, older = state.slots[seat], state.holds[seat], _TINY, np.float32(0)
    state.holds[seat] = max(holds - 1, 0)
    if not seat:
        return
    for slot in range(holds):
        scale = 1 / (total_at(slots[slot], state.hidden, CARDS) + _TINY)
        state.shares[slot], state.factors[slot] = slots[slot, card] * scale, scale
        total += state.shares[slot]
        copy_at(slots[slot], state.hidden, slots[slot], CARDS)
    for slot in range(holds - 1):
        older = min(older + state.shares[slot] / total, np.float32(1))
        blend(slots[slot], (1 - older) * state.factors[slot], slots[slot + 1], older * state.factors[slot + 1], CARDS)


# From slots to beliefs


@jit_internal
def _balance(view: View, at: np.record, state: np.record) -> None:
    """Cut the slots down to the deductions, and set `at.weights` so that each card's chances add up to about one."""
    for row in range(1, at.players):
        seat, holds = _seat_to_row(view, at.players, row), min(integer(view.hand_sizes[row]), CARDS)
        _draw(state, seat, holds - state.holds[seat], integer(0))  # none, unless the history is of another moment
        state.holds[seat] = holds
        for age in range(holds):
            slot, allowed = state.slots[seat, holds - 1 - age], at_least(view.could_hold[row], age + 1, CARDS)
            copy_at(slot, allowed, slot, CARDS)
            _normalise(slot)
            add_at(slot, allowed, _FLOOR, CARDS)
    at.weights.fill(1)
    for _ in range(ROUNDS):
        start_claims(view, at.unseen, at.weights, at.claims)
        for seat in range(1, at.players):
            for place in range(state.holds[seat]):
                slot = state.slots[seat, place]
                blend(at.claims, 1.0, slot, _share(slot, at.weights, state.factors), CARDS)
        ops.invert(at.weights, at.claims, CARDS)


@jit_inline
def _share(slot: np.ndarray, weights: np.ndarray, product: np.ndarray) -> float:
    """One over the total of a slot's balanced chances, which are left in `product`."""
    copy_at(product, EVERYWHERE, slot, CARDS)
    multiply(product, weights, CARDS)
    return 1 / (total_at(product, EVERYWHERE, CARDS) + _TINY)


@jit_internal
def _believe(view: View, at: np.record, state: np.record, row: int, belief: np.record) -> None:
    """As `believe` in beliefs.py."""
    seat = _seat_to_row(view, at.players, row)
    belief.holds = state.holds[seat] if row else 0
    belief.chance.fill(0)
    for age in range(belief.holds):
        belief.allowed[age] = at_least(view.could_hold[row], age + 1, CARDS)
        belief.share[age] = _share(state.slots[seat, belief.holds - 1 - age], at.weights, belief.weights[age])
        blend(belief.chance, 1.0, belief.weights[age], belief.share[age], CARDS)


@jit_inline
def _add_gradient(view: View, state: np.record, chances: np.ndarray, hands: np.ndarray, gradient: np.ndarray) -> None:
    for number in range(state.choices):
        seat, columns = state.choice_seats[number], state.choice_columns[number]
        row, share = _seat_to_row(view, state.at.players, seat), state.choice_dilutions[number] / state.dilution[seat]
        for card in range(CARDS):
            gradient[state.choice_rows[number], columns[card]] += share * (chances[row, card] - hands[row, card])
