"""What happened in a move, and why, in no language yet. It compares two positions, so it repeats no rule."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..envs.core.cards import CABALLO, CALL_OUT, CARDS, DOS, DRAW, REY, SAY_DOS, SIETE, SILENT, ULTIMA, rank_of
from ..envs.core.engine import GLASS, PENALTY_CARDS
from ..envs.game import Event, Game, Move, Share, Slip


@dataclass(frozen=True)
class Line:
    """One sentence: a key of the words files, and what fills it in."""

    key: str
    seat: int | None = None
    cards: tuple[int, ...] = ()
    suit: int | None = None
    count: int = 0
    text: str = ""
    secret: bool = False
    """Only that seat may be told."""


def opening(game: Game) -> Line:
    return Line("opens", game.mano, (game.top,))


def tell(before: Game, event: Event, after: Game) -> list[Line]:
    if isinstance(event, Share):
        given = [Line("is_given", seat, count=count) for seat, count in enumerate(event.counts) if count]
        return given or [Line("spares", after.winner)]
    lines = list(_deed(before, event, after))
    if after.winner is not None:
        return [*lines, Line("wins", after.winner, count=rank_of(after.top))]
    follows_a_card = event.action != DRAW if isinstance(event, Move) else before.question == "ultima"
    if follows_a_card and after.question in ("turn", "after_rey"):
        lines += _effect(before, after)
    lines += _losses(before, event, after)
    return [*lines, *_cards_drawn(before, event, after, lines), *([Line("cut_off")] if after.over else [])]


def _deed(before: Game, event: Move | Slip, after: Game) -> Iterator[Line]:
    if isinstance(event, Slip):
        yield Line("pays_for_dos", event.seat, count=PENALTY_CARDS)
        return
    seat, action = event
    if action < CARDS:
        key = "stacks" if before.debt else "plays_drawn" if before.question == "drawn_card" else "plays"
        yield Line(key, seat, (action,))
    elif action < DRAW:
        yield Line("names", seat, suit=after.suit)
    elif action == DRAW and not before.debt:
        short = len(after.hand(seat)) < len(before.hand(seat)) + 2
        fits = after.question == "drawn_card"
        key = "draws_one" if fits else "must_draw" if short else "draws_two"
        yield Line(key, seat, suit=before.suit, count=1 if fits or (short and after.over) else 2)
    elif action in (ULTIMA, SAY_DOS):
        yield Line("says_ultima" if action == ULTIMA else "says_dos", seat)
    elif action == CALL_OUT:
        yield Line("calls_out", seat)
        key = "pays_for_dos" if before.question == "call_out_dos" else "pays_for_silence"
        yield Line(key, before.turn, count=PENALTY_CARDS)
    elif action == SILENT and before.question == "ultima":
        yield Line("forgets", seat)
    elif action == SILENT and before.question != "dos" and after.question != before.question:
        yield Line("gets_away", before.turn)


def _effect(before: Game, after: Game) -> Iterator[Line]:
    rank, following = rank_of(after.top), (before.turn + before.direction) % before.rules.players
    if rank == REY:
        yield Line("goes_on" if after.hand(before.turn) else "rey_is_last", before.turn)
    elif rank == CABALLO:
        yield Line("is_skipped", following)
    elif rank == SIETE:
        yield Line("turns_round")
    elif rank == DOS and after.debt:
        yield Line("owes", after.turn, count=after.debt)


def _offender(before: Game, event: Move | Slip) -> int | None:
    return event.seat if isinstance(event, Slip) else before.turn if event.action == CALL_OUT else None


def _losses(before: Game, event: Move | Slip, after: Game) -> Iterator[Line]:
    """Turns missed and debts taken, in the order of play."""
    offender, players = _offender(before, event), before.rules.players
    for_dos = isinstance(event, Slip) or before.question == "call_out_dos"
    for seat in ((before.turn + places * after.direction) % players for places in range(1, players + 1)):
        if before.missed_turns[seat] + (seat == offender and for_dos) > after.missed_turns[seat]:
            yield Line("misses_turn", seat)
        if debt := (after.half_glasses[seat] - before.half_glasses[seat]) // GLASS - (seat == offender):
            yield Line("takes_debt", seat, count=debt)


def _cards_drawn(before: Game, event: Move | Slip, after: Game, told: list[Line]) -> Iterator[Line]:
    played = isinstance(event, Move) and event.action < CARDS
    if len(after.discards) < len(before.discards) + played:
        yield Line("reshuffle")
    due = sum(line.count for line in told if line.key != "owes")
    for seat in range(before.rules.players):
        if drawn := tuple(card for card in after.hand(seat) if card not in before.hand(seat)):
            due -= len(drawn)
            yield Line("gets", seat, drawn, secret=True)
    if due > 0:
        yield Line("runs_dry")


def why_not(game: Game, seat: int, action: int) -> Line:
    """Why the engine does not let a seat take an action now."""
    if game.over or game.seat != seat:
        return Line("why_game_over" if game.over else "why_not_your_turn")
    if game.question == "suit":
        return Line("why_name_a_suit")
    if game.question == "drawn_card":
        return Line("why_drawn_card", cards=tuple(game.legal_actions()))
    if game.question not in ("turn", "after_rey") or not 0 <= action <= DRAW or CARDS <= action < DRAW:
        return Line("why_not_now")
    if action == DRAW:
        return Line("why_must_play")
    if action not in game.hand(seat):
        return Line("why_not_held")
    if game.debt:
        return Line("why_debt", count=game.debt)
    return Line("why_dos" if rank_of(action) == DOS else "why_no_match", cards=(game.top,), suit=game.suit)
