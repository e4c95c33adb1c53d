"""What happened and why, as lines that language.py puts into words. It reads the engine's log, and repeats no rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from ...envs.core.cards import CALL_OUT, CARDS, DOS, DRAW, NAME_SUIT, SAY_DOS, SOTA, ULTIMA, rank_of
from ...envs.core.engine import PENALTY_CARDS
from ...envs.core.log import KINDS
from ...envs.game import Game, position_of
from ...envs.moves import RecordEntry, Share, Slip
from ...envs.records import retrace
from ...envs.rules import match_winners
from ...support.checks import InputError

_KEYS = {"skipped": "is_skipped", "reverses": "turns_round", "misses_turn": "misses_turn", "gets_away": "gets_away"}
_WORDS = {ULTIMA: "says_ultima", SAY_DOS: "says_dos", CALL_OUT: "calls_out"}
_PENALTIES = {"dos_penalty": "pays_for_dos", "ultima_penalty": "pays_for_silence"}
_DRAWING = ("gets", "no_card", "reshuffle", "fits")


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
    by_bot: bool = False
    """A bot stood in for that seat's person."""


class Refusal(InputError):
    """Something that a person may not do now. Nothing has changed, and `line` says why."""

    def __init__(self, line: Line) -> None:
        super().__init__(line.key)
        self.line = line


def opening(game: Game) -> Line:
    return Line("opens", game.mano, (game.top,))


def ending(game: Game) -> Line:
    if game.winner is not None:
        return Line("wins", game.winner, count=rank_of(game.top))
    return Line("nobody_can_play" if len(game.history) < game.rules.max_steps else "cut_off")


class Score:
    """A match's standing after these `games`. The last winning card's glasses do not count while `share_pending`."""

    def __init__(self, games: Sequence[Game], share_pending: bool) -> None:
        players = games[-1].rules.players
        self.games = [*games[:-1], games[-1].copy()]
        """The games as they count: until the winner gives the glasses out, nobody has drunk them."""
        if share_pending:
            self.games[-1].share_glasses([0] * players)
        self.usual_share: list[int] = np.subtract(games[-1].half_glasses, self.games[-1].half_glasses).tolist()
        """The engine's default share of the glasses that a person has yet to give out. Otherwise zeros."""
        self.wins = [sum(game.winner == seat for game in games) for seat in range(players)]
        self.half_glasses: list[int] = np.sum([game.half_glasses for game in self.games], 0).tolist()
        self.winners: list[int] = []
        """The seats that take the match, once it is over."""
        if len(games) == players and games[-1].over and not share_pending:
            self.winners = np.flatnonzero(match_winners(np.array(self.wins), np.array(self.half_glasses))).tolist()

    @property
    def result(self) -> list[Line]:
        """Who won the match and why, or else who won the last game. It is empty while a game goes on."""
        if len(self.winners) > 1:
            return [*(Line("shares_match", seat) for seat in self.winners), Line("by_nothing")]
        if self.winners:
            (seat,) = self.winners
            reason = "by_wins" if self.wins.count(self.wins[seat]) == 1 else "by_glasses"
            return [Line("takes_match", seat), Line(reason, seat, count=self.half_glasses[seat])]
        return [ending(self.games[-1])] if self.games[-1].over else []


def retold(game: Game) -> Iterator[tuple[Game, list[Line]]]:
    """A game at its deal and after each event, with the lines that tell it. The same Game object moves on."""
    positions = retrace(game)
    before = next(positions).copy()
    yield before, [opening(before)]
    shares = any(isinstance(event, Share) for event in game.history[-1:])
    for event, after in zip(game.history, positions, strict=True):
        cause = [Line("says_dos", event.seat), Line("is_caught")] if isinstance(event, Slip) else []
        yield after, cause + tell(before, event, after, shares)
        before = after.copy()


def tell(before: Game, event: RecordEntry, after: Game, shares: bool = False) -> list[Line]:
    """All that an event led to, in the order in which it happened. `before` is a copy of the game without it.

    `shares` says that a winner chooses who drinks for the winning card, so that the usual share is not told.
    """
    if isinstance(event, Share):
        given = [Line("is_given", seat, count=count) for seat, count in enumerate(event.counts) if count]
        return given or [Line("spares", after.winner)]
    events = position_of(after).events[position_of(before).length :]
    logged = [(KINDS[kind], seat, value) for kind, seat, value in events.tolist()]
    lines: list[Line] = []
    for place, (cause, seat, value) in enumerate(logged):
        if cause not in _DRAWING:
            drawing = list(takewhile(lambda later: later[0] in _DRAWING, logged[place + 1 :]))
            kinds, cards = [kind for kind, _, _ in drawing], [card for kind, _, card in drawing if kind == "gets"]
            lines += [Line("reshuffle")] * ("reshuffle" in kinds)
            lines += _line_for(cause, seat, value, kinds, before, after)
            lines += [Line("gets", seat, tuple(sorted(cards)), secret=True)] * bool(cards)
            lines += [Line("gets_only" if cards else "runs_dry", seat, count=len(cards))] * ("no_card" in kinds)
    return [line for line in lines if not (shares and line.key.startswith("usual_share"))]


def _line_for(kind: str, seat: int, value: int, drawing: Sequence[str], before: Game, after: Game) -> Iterator[Line]:
    """The sentence for one event, if it needs one. `drawing` has the kinds of the draws that it caused."""
    short = "_short" if "no_card" in drawing else ""
    if kind == "play":
        key = "stacks" if before.debt else "plays_drawn" if before.question == "drawn_card" else "plays"
        yield Line(key, seat, (value,))
    elif kind == "name_suit":
        yield Line("names", seat, suit=value - NAME_SUIT)
    elif kind == "draw" and drawing:
        count, fits = drawing.count("gets"), "fits" in drawing
        key = "draws_one" if fits else "must_draw" if short else "draws_two"
        key += "_freely" * before.rules.may_draw  # then nobody knows whether the seat could have played
        key = "draws_until" if fits and count > 1 else "draws_in_vain" if count == 1 and not (fits or short) else key
        yield Line(key, seat, suit=before.suit, count=count)
    elif kind == "speak" and (value in _WORDS or before.question == "ultima"):
        yield Line(_WORDS.get(value, "forgets"), seat)
    elif kind in _PENALTIES:
        yield Line(_PENALTIES[kind] + short, seat, count=PENALTY_CARDS)
    elif kind in ("owes", "takes_debt"):
        yield Line(kind + short, seat, count=value)
    elif kind == "goes_on":
        yield Line("goes_on" if after.hand(seat) else "rey_is_last", seat)
    elif kind == "wins":
        yield ending(after)
        yield Line("losers_drink", seat)
        yield Line("usual_share" + "_small" * (rank_of(value) < 4), seat, count=rank_of(value))
    elif kind == "cut_off":
        yield ending(after)
    elif kind in _KEYS:
        yield Line(_KEYS[kind], None if kind == "reverses" else seat)


def question_to(game: Game) -> Line:
    """What the seat to act is asked, when that is to play a card or to draw."""
    choice = "draw" if game.legal_actions() == [DRAW] else "play"
    key = "drawn" if game.question == "drawn_card" else f"debt_{choice}" if game.debt else choice
    if key == "play" and rank_of(game.top) in ([SOTA] if game.rules.dos_on_dos else [SOTA, DOS]):
        key = "play_suit"
    if key == "debt_draw" and not game.rules.stacking:
        key = "debt_take"
    if key.startswith("play") and DRAW in game.legal_actions():
        key = "play_or_draw"
    return Line(f"ask_{key}", cards=(game.top,), suit=game.suit, count=game.debt)


def why_illegal(game: Game, action: int) -> Line:
    if game.question == "suit":
        return Line("why_name_a_suit")
    if game.question == "drawn_card":
        return Line("why_drawn_card", cards=tuple(game.legal_actions()))
    if game.question not in ("turn", "after_rey") or not 0 <= action <= DRAW or CARDS <= action < DRAW:
        return Line("why_not_now")
    if action == DRAW:
        return Line("why_must_play")
    if action not in game.hand(game.seat):
        return Line("why_not_held")
    if game.debt:
        return Line("why_debt" if game.rules.stacking else "ask_debt_take", count=game.debt)
    return Line("why_dos" if rank_of(action) == DOS else "why_no_match", cards=(game.top,), suit=game.suit)
