"""The rules of Chúpate Dos. They exist here alone, and docs/rules.md says them in prose.

What happens is noted in `log`, unless that is None: see log.py.
"""

import numpy as np

from ...support.checks import one_of
from ...support.compiled.jit import jit_inline, jit_internal, jit_shared
from ...support.compiled.ops import integer, lowest, size
from . import cards, state
from . import log as kinds
from .cards import CABALLO, CALL_OUT, CARDS, DOS, DRAW, NAME_SUIT, REY, SAY_DOS, SIETE, SILENT, SOTA, ULTIMA
from .deductions import fade, note_lacks, note_new_hand, note_shown, note_unknown_card, remember
from .log import Log, move_given_card_to_top, note, sort_cards_drawn
from .state import AFTER_REY, DRAWN_CARD, OVER, TURN, WHICH_SUIT, Table, below

MAX_DEBT = 8
PENALTY_CARDS = 2
GLASS = 2  # in half-glasses

suit_of, rank_of = jit_inline(cards.suit_of), jit_inline(cards.rank_of)


@jit_inline
def is_small(table: Table) -> bool:
    """Whether the table has one of the small decks, whose stock is never refilled."""
    return table.deck <= cards.DECK_10


@jit_internal
def shuffle_into_stock(table: Table, members: int) -> None:
    stock = table.stock
    table.stock_size = size(members)
    for place in range(table.stock_size):
        other = below(table, place + 1)
        stock[place] = stock[other]
        stock[other] = lowest(members)
        members &= members - 1


@jit_inline
def stack(table: Table, order: np.ndarray) -> None:
    """Put a whole deck in order, first card dealt first. An empty order leaves it as it is."""
    for place in range(len(order)):
        table.stock[len(order) - 1 - place] = order[place]


@jit_inline
def clear(table: Table, mano: int) -> None:
    table.steps = table.debt = table.discards = table.recycled = 0
    table.question = TURN
    table.direction = 1
    table.winner = state.NOBODY
    table.stuck_at = -1
    table.turn = table.seat = mano
    for seat in range(table.players):
        table.hands[seat] = table.missed[seat] = table.half_glasses[seat] = table.rewarded[seat] = 0


@jit_internal
def deal(table: Table, mano: int) -> None:
    """Start a game from a stock that holds the whole deck."""
    clear(table, mano)
    hand = integer(table.cards_dealt)
    for seat in range(table.players):
        note_new_hand(table, seat, hand)
    seat = mano
    for _ in range(hand * table.players):
        table.hands[seat] |= 1 << top_of_stock(table)
        seat = seat_after(table, seat)
    table.top = top_of_stock(table)
    table.suit = suit_of(table.top)


@jit_inline
def seat_after(table: Table, seat: int) -> int:
    seat += table.direction
    return 0 if seat == table.players else table.players - 1 if seat < 0 else seat


@jit_inline
def playable_on(top: int, suit: int, dos_on_dos: bool) -> int:
    """The set of cards that may be played when no debt is pending."""
    same_rank = cards.ASES << rank_of(top) - 1
    return cards.SOTAS | cards.OROS << 12 * suit | (same_rank if dos_on_dos else same_rank & ~cards.DOSES)


@jit_inline
def playable(table: Table) -> int:
    return playable_on(table.top, table.suit, table.dos_on_dos)


@jit_inline
def legal(table: Table) -> int:
    """The set of actions open to the seat that acts."""
    question, hand = table.question, table.hands[table.seat]
    if question == TURN and table.debt:
        return (hand & cards.DOSES if table.stacking else 0) | 1 << DRAW
    if question in (TURN, AFTER_REY):
        if table.may_draw and (table.stock_size or can_reshuffle(table)):
            return hand & playable(table) | 1 << DRAW
        return hand & playable(table) or 1 << DRAW
    if question == DRAWN_CARD:
        return 1 << table.drawn
    if question == WHICH_SUIT:
        return cards.SMALL_NAMINGS if is_small(table) else cards.NAMINGS
    if question == OVER:
        return 0
    word = SAY_DOS if question == state.ASK_DOS else ULTIMA if question == state.ASK_ULTIMA else CALL_OUT
    return 1 << SILENT | 1 << word


@jit_internal
def step(table: Table, action: int, log: Log | None) -> None:
    """Carry out a legal action."""
    if action < CARDS:
        note(log, kinds.PLAY, table.seat, action)
        play_card(table, action, log)
    elif action < DRAW:
        note(log, kinds.NAME, table.seat, action)
        table.suit = action - NAME_SUIT
        remember(table, table.turn, state.NAMED_SUIT + table.suit)
        ask_ultima(table, log)
    elif action > DRAW:
        note(log, kinds.SPEAK, table.seat, action)
        speak(table, action, log)
    elif table.debt:
        note(log, kinds.DRAWS, table.seat, action)
        take_debt(table, log)
        pass_turn(table, log)
    else:
        note(log, kinds.DRAWS, table.seat, action)
        draw_in_turn(table, log)
    table.steps += 1
    if table.steps >= table.max_steps and table.question != OVER:
        note(log, kinds.CUT_OFF, table.turn)
        if table.question == DRAWN_CARD:
            note_unknown_card(table, table.turn)  # the drawn card will not be played
        table.question = OVER


@jit_shared
def shared_step(table: Table, action: int, log: Log) -> None:
    """`step`, compiled once for all its callers. The tightest loops take a copy instead, which runs a tenth faster."""
    step(table, action, log)


@jit_internal
def play_forced(table: Table, log: Log | None) -> None:
    """Go on until a seat has a choice, or the game is over."""
    actions = legal(table)
    while size(actions) == 1:
        step(table, lowest(actions), log)
        actions = legal(table)


# Playing


@jit_inline
def play_card(table: Table, card: int, log: Log | None) -> None:
    seat, rank = table.turn, rank_of(card)
    fade(table, seat)
    remember(table, seat, state.PLAYED_SUIT + suit_of(card))
    remember(table, seat, state.PLAYED_RANK + rank - 1)
    if table.question != DRAWN_CARD:  # a drawn card says nothing about the rest of the hand
        note_shown(table, seat, card)
        if not table.debt and (rank == SOTA or suit_of(card) != table.suit):
            remember(table, seat, state.LEFT_SUIT + table.suit)

    table.hands[seat] &= ~(1 << card)
    table.recycled &= ~(1 << card)
    table.pile[size(table.discards)] = table.top
    table.discards |= 1 << table.top
    table.top, table.suit = card, suit_of(card)

    if not table.hands[seat] and (rank != REY or table.rey_can_finish or (is_small(table) and not table.stock_size)):
        win(table, log)  # a last Rey wins anyway once the stock is empty for good
    elif rank == SOTA:
        table.question = WHICH_SUIT
    elif rank == DOS and table.speech:
        table.question = state.ASK_DOS
    else:
        ask_ultima(table, log)


@jit_internal
def take_effect(table: Table, log: Log | None) -> None:
    rank = rank_of(table.top)
    if rank == REY:
        table.question = AFTER_REY
        note(log, kinds.GOES_ON, table.turn)
        return
    if rank == CABALLO:
        table.turn = seat_after(table, table.turn)
        note(log, kinds.SKIPPED, table.turn)
    elif rank == SIETE:
        note(log, kinds.REVERSES, table.turn)
        table.direction = -table.direction
    elif rank == DOS:
        table.debt = min(table.debt + 2, MAX_DEBT)
        note(log, kinds.OWES, seat_after(table, table.turn), table.debt)
    pass_turn(table, log)


@jit_internal
def pass_turn(table: Table, log: Log | None) -> None:
    table.turn = seat_after(table, table.turn)
    while table.missed[table.turn]:
        table.missed[table.turn] -= 1
        note(log, kinds.MISSES_TURN, table.turn)
        take_debt(table, log)
        table.turn = seat_after(table, table.turn)
    table.question, table.seat = TURN, table.turn


@jit_inline
def win(table: Table, log: Log | None) -> None:
    table.question, table.winner = OVER, table.turn
    note(log, kinds.WINS, table.turn, table.top)
    for seat in range(table.players):
        table.half_glasses[seat] += size(table.hands[seat]) + default_share(table, seat)


@jit_inline
def default_share(table: Table, seat: int) -> int:
    """A seat's part of the winning card's half-glasses, handed out one at a time from seat winner + 1."""
    if seat == table.winner:
        return 0
    losers, place = table.players - 1, (seat - table.winner - 1) % table.players
    return rank_of(table.top) // losers + (place < rank_of(table.top) % losers)


@jit_inline
def share_as_chosen(table: Table, counts: np.ndarray, log: Log | None) -> None:
    for seat in range(table.players):
        table.half_glasses[seat] += counts[seat] - default_share(table, seat)
        note(log, kinds.SHARE, seat, integer(counts[seat]))


# Drawing


@jit_inline
def can_reshuffle(table: Table) -> bool:
    return table.discards != 0 and not is_small(table)


@jit_inline
def top_of_stock(table: Table) -> int:
    table.stock_size -= 1
    return integer(table.stock[table.stock_size])


@jit_internal
def draw(table: Table, seat: int, log: Log | None) -> int:
    """Move a card to a hand. Returns it as a set, which is empty when there is no card to be had."""
    if not table.stock_size:
        if not can_reshuffle(table):
            note(log, kinds.NO_CARD, seat)
            return 0
        note(log, kinds.RESHUFFLE, seat)
        shuffle_into_stock(table, table.discards)
        for other in range(table.players):
            note_lacks(table, other, table.discards)
        table.recycled, table.discards = table.discards, 0
    move_given_card_to_top(table, log)
    drawn = 1 << top_of_stock(table)
    note(log, kinds.GETS, seat, lowest(drawn))
    table.hands[seat] |= drawn
    fade(table, seat)
    return drawn


@jit_internal
def draw_unseen(table: Table, seat: int, count: int, log: Log | None) -> None:
    for _ in range(count):
        if draw(table, seat, log):
            note_unknown_card(table, seat)
            sort_cards_drawn(log)


@jit_inline
def draw_in_turn(table: Table, log: Log | None) -> None:
    """DRAW, with no debt."""
    seat, wanted = table.turn, playable(table)
    first = drawn = draw(table, seat, log)
    while drawn & ~wanted:
        note_unknown_card(table, seat)
        if table.draw != state.DRAW_UNTIL:
            break
        sort_cards_drawn(log)
        drawn = draw(table, seat, log)
    if not table.may_draw or not first:  # the seat had no choice, so nothing that it keeps is playable
        note_lacks(table, seat, wanted)
    if drawn & wanted:
        table.question, table.drawn = DRAWN_CARD, lowest(drawn)
        note(log, kinds.FITS, seat)
        return
    if table.draw == state.DRAW_TWO:
        second = draw(table, seat, log)
        if second:
            note_unknown_card(table, seat)
        if second & ~wanted:  # a playable card can only have come second, so it keeps its place
            sort_cards_drawn(log)
    pass_turn(table, log)
    if not first and is_small(table):
        if table.stuck_at == table.steps:  # the other seat was stuck on the step before
            note(log, kinds.CUT_OFF, table.turn)
            table.question = OVER
        table.stuck_at = table.steps + 1


@jit_inline
def take_debt(table: Table, log: Log | None) -> None:
    if table.debt:
        note(log, kinds.TAKES_DEBT, table.turn, table.debt)
    draw_unseen(table, table.turn, table.debt, log)
    table.half_glasses[table.turn] += GLASS * table.debt
    table.debt = 0


# Speech


@jit_inline
def ask_ultima(table: Table, log: Log | None) -> None:
    table.seat = table.turn
    if table.speech and size(table.hands[table.turn]) == 1:
        table.question = state.ASK_ULTIMA
    else:
        take_effect(table, log)


@jit_inline
def speak(table: Table, action: int, log: Log | None) -> None:
    about_dos = table.question in (state.ASK_DOS, state.HEARD_DOS)
    if action == SAY_DOS:
        table.question = state.HEARD_DOS
    elif action == SILENT and table.question == state.ASK_ULTIMA:
        table.question = state.HEARD_SILENCE

    if action == CALL_OUT:
        note(log, kinds.DOS_PENALTY if about_dos else kinds.ULTIMA_PENALTY, table.turn)
        penalise(table, table.turn, log)
        table.missed[table.turn] += about_dos
    elif table.question in (state.HEARD_DOS, state.HEARD_SILENCE):
        table.seat = seat_after(table, table.seat)
        if table.seat != table.turn:
            return
        note(log, kinds.GETS_AWAY, table.turn)

    if about_dos:
        ask_ultima(table, log)
    else:
        table.seat = table.turn
        take_effect(table, log)


@jit_inline
def penalise(table: Table, seat: int, log: Log | None) -> None:
    draw_unseen(table, seat, PENALTY_CARDS, log)
    table.half_glasses[seat] += GLASS


@jit_internal
def penalise_slip(table: Table, seat: int, log: Log | None) -> None:
    """A person said "Dos" out of turn, and it was pointed out."""
    note(log, kinds.SLIP, seat)
    note(log, kinds.DOS_PENALTY, seat)
    penalise(table, seat, log)
    if seat == table.turn and table.question == TURN:
        note(log, kinds.MISSES_TURN, seat)
        take_debt(table, log)
        pass_turn(table, log)
        return
    table.missed[seat] += 1
    if table.question == state.ASK_ULTIMA:
        ask_ultima(table, log)  # ask again, since the hand may have grown


# Rewards, which sum to zero over the table


def is_drinks(reward: str) -> bool:
    return one_of("reward", reward, ("win", "drinks")) == "drinks"


@jit_internal
def pay(table: Table, drinks: bool, rewards: np.ndarray) -> None:
    """Into `rewards`, which is all zeros, write what each seat has earned since the last call."""
    others = table.players - 1
    if drinks:
        total = table.half_glasses.sum() - table.rewarded.sum()  # a seat that is not at the table has none
        for seat in range(table.players if total else 0):
            own = table.half_glasses[seat] - table.rewarded[seat]
            rewards[seat] = ((total - own) / others - own) / GLASS
            table.rewarded[seat] = table.half_glasses[seat]
    elif table.winner != state.NOBODY:
        for seat in range(table.players):
            rewards[seat] = 1 if seat == table.winner else -1 / others
