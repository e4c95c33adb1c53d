"""The network's input, computed from the observation alone: a row for the table, each suit and each legal action.

No feature says which suit it describes, so what is learned about one holds for all. Only the three seats that a card
can hand the turn to are described in detail. Checkpoints depend on these columns: changing one needs a new
architecture beside this one.
"""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ...envs.core import cards, state
from ...envs.core.cards import ASES, CABALLO, CABALLOS, CARDS, DOS, DOSES, OROS, REY, REYES, SIETE, SIETES, SOTA, SOTAS
from ...envs.core.deductions import FRESH
from ...envs.core.engine import playable_on, rank_of, suit_of
from ...envs.core.observation import LAYOUT, View, deck_of
from ...envs.core.state import LEFT_SUIT, NAMED_SUIT, PLAYED_RANK, PLAYED_SUIT
from ...envs.rules import MAX_PLAYERS
from ...support.compiled.jit import jit_entry, jit_inline, jit_internal, record
from ...support.compiled.ops import as_record, at_least, integer, lowest, size
from .beliefs import BELIEF, balance, believe, chance_of_any, expected

# In the order of the groups of eight in the functions below. "next" is the next seat, "second" the one after a Caballo,
# and "previous" the one after a Siete. "inv" is one over a count, "p" a chance, and "recent" a fading counter.
_TABLE = """
    inv_players two_players three_players four_players deck_48 speech dos_on_dos rey_can_finish
    hand_size inv_hand_size holds_one holds_two holds_three inv_turns_to_go_out own_sotas own_doses
    next_size inv_next_size next_holds_one next_holds_two next_holds_three p_next_dos p_next_sota p_next_playable
    inv_second_size second_holds_one inv_previous_size previous_holds_one inv_shortest mean_size danger inv_steps_left
    debt has_debt unseen_doses stock_size stock_low recycled playable_cards answerable_share
    after_rey naming_suit about_dos about_ultima own_missed_turns next_missed_turns inv_offender_size offender_place
"""
_SUIT = """
    length void bridges own_dos own_siete own_sota own_caballo own_rey
    active own_plain unseen_plain unseen_dos unseen_siete unseen_caballo unseen_rey next_expected_length
    p_next_any p_next_dos p_next_siete p_next_caballo p_next_rey next_recent_play next_recent_name next_recent_leave
    known_void suspected_share own_recent_play own_recent_name own_recent_leave
    next_just_played p_second_dos p_previous_dos
    p_second_any second_recent_play second_recent_name second_recent_leave
    p_previous_any previous_recent_play previous_recent_name previous_recent_leave
"""
_MOVE = """
    plain dos siete sota caballo rey names_suit draws
    says_ultima says_dos silent calls_out keeps_turn keeps_turn_stuck run_length runs_out
    same_rank_left followers_left suits_left inv_turns_left chainable_left mean_rank answerable_share answerable_replies
    p_reply p_reply_with_one p_reply_with_two inv_replier_size p_same_rank unseen_same_rank reply_share next_recent_rank
"""
COLUMNS = {
    "tables": tuple(_TABLE.split()),
    "suits": tuple(_SUIT.split()),
    # A move's own, then those of the suit that it leaves active.
    "moves": (*_MOVE.split(), *(f"suit_{name}" for name in _SUIT.split())),
}
TABLE_FEATURES, SUIT_FEATURES, MOVE_FEATURES = map(len, COLUMNS.values())
OWN_MOVE_FEATURES = MOVE_FEATURES - SUIT_FEATURES
PLAIN = cards.DECK_48 & ~(DOSES | SIETES | SOTAS | CABALLOS | REYES)

# What the three kinds of row share, worked out once for each observation. The kernels call it `at`.
POSITION = record(
    [
        ("players", "i8"),
        ("hand", "i8"),
        ("unseen", "i8"),
        ("suit", "i8"),
        ("repeaters", "i8"),  # the cards after which the same seat plays again
        ("suspected", "i8"),  # the cards that the others cannot rule out of this hand
        ("second_row", "i8"),
        ("previous_row", "i8"),
        ("weights", "f4", CARDS),  # these two as in beliefs.py
        ("claims", "f4", CARDS),
        ("next", BELIEF),
        ("second", BELIEF),  # after a Caballo
        ("previous", BELIEF),  # after a Siete
    ]
)


Array = TypeVar("Array")


class Features(NamedTuple, Generic[Array]):
    """The network's input for a batch of observations. `moves` has a row for each legal action in the batch."""

    tables: Array
    """(rows, 48) float32."""
    suits: Array
    """(rows, 4, 40) float32."""
    moves: Array
    """(moves, 72) float32."""
    rows: Array
    """(moves,): each move's observation."""
    cells: Array
    """(moves,): each move's place among the batch's flattened logits."""


def empty_features(masks: np.ndarray) -> Features[np.ndarray]:
    """Uninitialised arrays for the features of these masks, with `rows` and `cells` filled in."""
    count, cells = len(masks), np.flatnonzero(masks)
    return Features(
        np.empty((count, TABLE_FEATURES), np.float32),
        np.empty((count, 4, SUIT_FEATURES), np.float32),
        np.empty((len(cells), MOVE_FEATURES), np.float32),
        cells // cards.ACTIONS,
        cells,
    )


def fill(batch: Features[np.ndarray], observations: np.ndarray) -> Features[np.ndarray]:
    _describe_all(observations, np.zeros(1, POSITION), batch)
    return batch


@jit_entry
def _describe_all(observations: np.ndarray, positions: np.ndarray, batch: Features) -> None:
    at = positions[0]
    move = integer(0)
    for row in range(len(observations)):
        view = as_record(observations[row], LAYOUT)
        survey(view, at)
        balance(view, at.players, at.unseen, at.weights, at.claims)
        believe(view, integer(1), at.weights, at.next)
        believe(view, at.second_row, at.weights, at.second)
        believe(view, at.previous_row, at.weights, at.previous)
        move = describe(view, at, batch, row, move)


@jit_inline
def describe(view: View, at: np.record, batch: Features, row: int, move: int) -> int:
    """Fill in one observation's features, whose moves start at `move`. Returns where the next one's start."""
    _describe_table(view, at, batch.tables[row])
    for suit in range(4):
        _describe_suit(view, at, suit, batch.suits[row, suit])
    while move < len(batch.rows) and batch.rows[move] == row:
        suit = _describe_move(view, at, batch.cells[move] - row * cards.ACTIONS, batch.moves[move])
        for column in range(SUIT_FEATURES):
            batch.moves[move, OWN_MOVE_FEATURES + column] = batch.suits[row, suit, column]
        move += 1
    return move


@jit_inline
def _put(out: np.ndarray, column: int, eight: tuple[float, ...]) -> int:
    """Write the next columns, and return the one after them. Groups of one size need compiling only once."""
    for offset in range(len(eight)):
        out[column + offset] = eight[offset]
    return column + len(eight)


@jit_inline
def _inverse(count: int) -> float:
    return 1 / count if count else 0.0


@jit_inline
def survey(view: View, at: np.record) -> None:
    """Fill in a POSITION, all but its beliefs."""
    at.players = min(max(view.players, 2), MAX_PLAYERS)
    at.hand, at.suspected = cards.cards_in(view.hand), cards.cards_in(view.could_hold[0])
    at.suit = lowest(at_least(view.suit, 1, 4) or 1)
    at.unseen = deck_of(view) & ~(at.hand | cards.cards_in(view.discards) | cards.cards_in(view.top))
    at.repeaters = REYES | CABALLOS if at.players == 2 else REYES
    at.second_row, at.previous_row = (0, 0) if at.players == 2 else (2, at.players - 1)


@jit_inline
def _answered_by(hand: int) -> int:
    """The cards on which a hand could play something other than a Sota."""
    suits, ranks = 0, 0
    for suit in range(4):
        held = (hand & ~SOTAS) >> 12 * suit & OROS
        suits |= OROS << 12 * suit if held else 0
        ranks |= held
    return suits | ranks * ASES & ~DOSES


@jit_internal
def _describe_table(view: View, at: np.record, out: np.ndarray) -> None:
    own, shortest, total, danger, offender = size(at.hand), CARDS, 0, 0.0, 0
    for row in range(1, at.players):
        holds = integer(view.hand_sizes[row])
        shortest, total, danger = min(shortest, holds), total + holds, danger + _inverse(holds * holds)
        offender += row * view.turn[row]
    offender = min(offender, at.players - 1)
    on_top = playable_on(lowest(cards.cards_in(view.top) or 1), at.suit, view.dos_on_dos > 0)
    # fmt: off
    column = _put(out, integer(0), (  # the rules
        2 / at.players, 1.0 * (at.players == 2), 1.0 * (at.players == 3), 1.0 * (at.players == 4),
        1.0 * (view.deck_48 == 1), 1.0 * view.speech, 1.0 * view.dos_on_dos, 1.0 * view.rey_can_finish))
    column = _put(out, column, (  # the size of this hand, and its weapons
        own / 6, _inverse(own), 1.0 * (own == 1), 1.0 * (own == 2), 1.0 * (own == 3),
        _inverse(size(at.hand & ~at.repeaters)), size(at.hand & SOTAS) / 2, size(at.hand & DOSES) / 2))
    column = _put(out, column, (  # the next seat
        at.next.holds / 6, _inverse(at.next.holds),
        1.0 * (at.next.holds == 1), 1.0 * (at.next.holds == 2), 1.0 * (at.next.holds == 3),
        chance_of_any(at.next, DOSES), chance_of_any(at.next, SOTAS), chance_of_any(at.next, on_top)))
    column = _put(out, column, (  # how near the others are to going out
        _inverse(at.second.holds), 1.0 * (at.second.holds == 1),
        _inverse(at.previous.holds), 1.0 * (at.previous.holds == 1),
        _inverse(shortest), total / (at.players - 1) / 6, danger, _inverse(integer(view.steps_left))))
    column = _put(out, column, (  # the middle of the table
        view.debt / 4, 1.0 * (view.debt > 0), size(at.unseen & DOSES) / 4,
        view.stock_size / 24, 1.0 * (view.stock_size < 3), size(cards.cards_in(view.recycled)) / 24,
        size(at.hand & on_top) / 3, size(_answered_by(at.hand) & at.unseen) * _inverse(size(at.unseen))))
    _put(out, column, (  # the question
        1.0 * view.question[state.AFTER_REY], 1.0 * view.question[state.WHICH_SUIT],
        1.0 * (view.question[state.ASK_DOS] + view.question[state.HEARD_DOS]),
        1.0 * (view.question[state.ASK_ULTIMA] + view.question[state.HEARD_SILENCE]),
        1.0 * view.missed_turns[0], 1.0 * view.missed_turns[1],
        _inverse(integer(view.hand_sizes[offender])) * (offender > 0), offender / at.players))
    # fmt: on


@jit_inline
def _fresh(counter: int) -> float:
    return counter * counter / (FRESH * FRESH)


@jit_internal
def _describe_suit(view: View, at: np.record, suit: int, out: np.ndarray) -> None:
    in_suit, first = OROS << 12 * suit, 12 * suit - 1
    own, unseen = at.hand & in_suit, at.unseen & in_suit
    bridges = own & _answered_by(at.hand & ~in_suit)
    second, previous, others = view.lately[at.second_row], view.lately[at.previous_row], 1.0 * (at.players > 2)
    # fmt: off
    column = _put(out, integer(0), (  # this hand
        size(own & ~SOTAS) / 2, 1.0 * (own & ~SOTAS == 0), size(bridges) / 2,
        1.0 * size(own & DOSES), 1.0 * size(own & SIETES), 1.0 * size(own & SOTAS),
        1.0 * size(own & CABALLOS), 1.0 * size(own & REYES)))
    column = _put(out, column, (  # the cards not yet seen
        1.0 * (suit == at.suit), size(own & PLAIN) / 2, size(unseen & PLAIN) / 4, 1.0 * size(unseen & DOSES),
        1.0 * size(unseen & SIETES), 1.0 * size(unseen & CABALLOS), 1.0 * size(unseen & REYES),
        expected(at.next, unseen & ~SOTAS) / 2))
    column = _put(out, column, (  # the next seat
        chance_of_any(at.next, in_suit & ~SOTAS), 2 * at.next.chance[first + DOS], 2 * at.next.chance[first + SIETE],
        2 * at.next.chance[first + CABALLO], 2 * at.next.chance[first + REY],
        _fresh(view.lately[1, PLAYED_SUIT + suit]), _fresh(view.lately[1, NAMED_SUIT + suit]),
        _fresh(view.lately[1, LEFT_SUIT + suit])))
    column = _put(out, column, (  # what the others know of this hand, and who holds the Dos
        1.0 * (at.suspected & in_suit & ~SOTAS == 0), _suspected_cards(view, suit) * _inverse(size(at.hand)),
        _fresh(view.lately[0, PLAYED_SUIT + suit]), _fresh(view.lately[0, NAMED_SUIT + suit]),
        _fresh(view.lately[0, LEFT_SUIT + suit]), 1.0 * (view.lately[1, PLAYED_SUIT + suit] == FRESH),
        2 * at.second.chance[first + DOS], 2 * at.previous.chance[first + DOS]))
    _put(out, column, (  # the seats that a Caballo and a Siete lead to
        chance_of_any(at.second, in_suit & ~SOTAS), others * _fresh(second[PLAYED_SUIT + suit]),
        others * _fresh(second[NAMED_SUIT + suit]), others * _fresh(second[LEFT_SUIT + suit]),
        chance_of_any(at.previous, in_suit & ~SOTAS), others * _fresh(previous[PLAYED_SUIT + suit]),
        others * _fresh(previous[NAMED_SUIT + suit]), others * _fresh(previous[LEFT_SUIT + suit])))
    # fmt: on


@jit_inline
def _suspected_cards(view: View, suit: int) -> int:
    """How many of this hand's cards the others think could be of a suit."""
    most = 0
    for rank in range(12):
        most = max(most, view.could_hold[0, 12 * suit + rank] * (rank != SOTA - 1))
    return most


@jit_inline
def _run_length(at: np.record, rest: int, follows: int, dos_on_dos: bool) -> int:
    """Roughly how many more cards the seat can shed in this turn, given those that may follow."""
    reached, followed = rest & follows, 0
    while reached & at.repeaters & ~followed:
        card = lowest(reached & at.repeaters & ~followed)
        followed |= 1 << card
        reached |= rest & playable_on(card, suit_of(card), dos_on_dos)
    return size(followed) + (reached != followed)


@jit_internal
def _describe_move(view: View, at: np.record, action: int, out: np.ndarray) -> int:
    """Describe the position that an action leaves. Returns its active suit."""
    is_card, is_naming, dos_on_dos = action < CARDS, cards.NAME_SUIT <= action < cards.DRAW, view.dos_on_dos > 0
    top = action if is_card else lowest(cards.cards_in(view.top) or 1)
    suit = suit_of(action) if is_card else action - cards.NAME_SUIT if is_naming else at.suit
    rank, rest = rank_of(action) if is_card else 0, at.hand & ~(1 << action)
    follows, same_rank = playable_on(top, suit, dos_on_dos), ASES << rank_of(top) - 1
    keeps = is_card and at.repeaters >> action & 1 == 1
    run = _run_length(at, rest, follows, dos_on_dos) if keeps else 0

    replier = at.next
    if at.players > 2 and rank in (CABALLO, SIETE):
        replier = at.second if rank == CABALLO else at.previous
    replies, answered = follows & at.unseen & ~SOTAS, _answered_by(rest)
    reply_weight = expected(replier, replies)
    can_reply = 0.0 if keeps else chance_of_any(replier, DOSES if rank == DOS else follows)
    suits_left = rank_sum = 0
    for other in range(4):
        suits_left += rest & ~SOTAS & OROS << 12 * other != 0
    uncounted = rest
    while uncounted:
        rank_sum += rank_of(lowest(uncounted))
        uncounted &= uncounted - 1
    # fmt: off
    column = _put(out, integer(0), (  # what it is
        1.0 * (is_card and PLAIN >> action & 1 == 1), 1.0 * (rank == DOS), 1.0 * (rank == SIETE), 1.0 * (rank == SOTA),
        1.0 * (rank == CABALLO), 1.0 * (rank == REY), 1.0 * is_naming, 1.0 * (action == cards.DRAW)))
    column = _put(out, column, (  # speech, and keeping the turn
        1.0 * (action == cards.ULTIMA), 1.0 * (action == cards.SAY_DOS),
        1.0 * (action == cards.SILENT), 1.0 * (action == cards.CALL_OUT),
        1.0 * keeps, 1.0 * (keeps and not run), run / 2, 1.0 * (keeps and run >= size(rest))))
    column = _put(out, column, (  # the hand that is left
        size(rest & same_rank) / 2, size(rest & follows & ~SOTAS) / 2, suits_left / 2,
        _inverse(size(rest & ~at.repeaters)), size(rest & at.repeaters & _answered_by(rest & ~at.repeaters)) / 2,
        rank_sum * _inverse(size(rest)) / 6 - 1, size(answered & at.unseen) * _inverse(size(at.unseen)),
        expected(replier, replies & answered) / reply_weight if reply_weight else 1.0))
    _put(out, column, (  # the reply
        can_reply, can_reply * (replier.holds == 1), can_reply * (replier.holds == 2), _inverse(replier.holds),
        chance_of_any(replier, same_rank), size(at.unseen & same_rank) / 3,
        size(replies) * _inverse(size(at.unseen)) * 3, _fresh(view.lately[1, PLAYED_RANK + rank_of(top) - 1])))
    # fmt: on
    return suit
