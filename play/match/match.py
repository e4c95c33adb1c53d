"""A match between one to eight people and bots. The terminal and the browser show it, and decide nothing themselves.

It has no clock, and all its randomness comes from its seed, so the same calls always lead to the same match. A call
that is refused changes nothing.
"""

import collections
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from ...agents.base import Agent
from ...envs.core.cards import CALL_OUT, CARDS, DECKS, DRAW, SILENT, ULTIMA, rank_of
from ...envs.game import Game, position_of
from ...envs.history import History
from ...envs.moves import Move, RecordEntry, Share, Slip, carry_out
from ...envs.records import record_text
from ...envs.rules import Rules
from ...support.checks import InputError, whole
from ...support.compiled.ops import listed
from ...support.seeds import MAX_SEED, child_seeds, keyed_seeds, seed_or_secret
from .seats import HOST, MAX_NAME, MAX_TALK, NAMES, ScriptedSpeech, Seat, clean_name, clean_text, has_word
from .story import Line, Refusal, Score, opening, question_to, tell, why_illegal

MAX_LINES = 200
_DEALS, _BOTS, _ORDERS = range(3)  # spawn keys, each for an independent stream from the seed
_WAITING = {"suit": "suit", "ultima": "ultima", "call_out_dos": "call_out", "call_out_ultima": "call_out"}
_OWN_MOVE = ("card", "suit", "ultima")


class Match:
    """One game for each seat. The host has seat 0, and is the first mano.

    Args:
        opponents: The agents of the other seats, in turn.
        seed: By default a secret one: then no game's record and no bot's seed reveals another deal.
        name: The host's.
        friends: The seats that are kept for people. Play starts once each is taken, or given to its agent.
        hints: Whether there are any. By default, only for a person who plays alone.
    """

    def __init__(
        self,
        rules: Rules,
        opponents: Sequence[Agent],
        seed: int | None = None,
        name: str = NAMES[HOST],
        friends: Collection[int] = (),
        hints: bool | None = None,
    ) -> None:
        if not 1 <= len(opponents) < rules.players:
            raise InputError(f"A table of {rules.players} takes 1 to {rules.players - 1} opponents.")
        for agent in opponents:
            agent.under(rules)
        kept = {HOST, *(whole("a friend's seat", seat, 1, rules.players - 1) for seat in friends)}
        self.rules = rules
        self.seed = seed_or_secret(seed)
        self.hints = not friends if hints is None else hints
        self.seats = [
            Seat(NAMES[seat], opponents[max(seat - 1, 0) % len(opponents)], bot=seat not in kept)
            for seat in range(rules.players)
        ]
        self.games: list[Game] = []
        self.lines: collections.deque[Line] = collections.deque(maxlen=MAX_LINES)
        """The end of the log, with every person's secret lines: read it through `lines_for`."""
        self.line_count = 0
        self._slips: list[int] = []  # who has said "dos" in the talk, and may yet be caught
        self._answered: set[int] = set()  # who has let the current offence pass, or is ready for the next game
        self._share_pending = False  # whether a person has won, and has yet to share the glasses
        self._hinted = collections.defaultdict[int, list[int]](list)  # the numbers of moves, by their game's index
        self._lineups: list[list[Seat]] = []  # the seats as each game began, with `bot` set where one has moved
        self.sequel: str | None = None
        """The invitation to a match that somebody has left this one for."""
        self._take_seat(name, HOST)
        self._deal()

    # The table

    @property
    def game(self) -> Game:
        return self.games[-1]

    @property
    def names(self) -> list[str]:
        return [seat.name for seat in self.seats]

    @property
    def people(self) -> list[int]:
        """The seats that people play now."""
        return [number for number, seat in enumerate(self.seats) if seat.taken and not seat.bot]

    @property
    def empty(self) -> list[int]:
        """The seats that wait for a friend."""
        return [number for number, seat in enumerate(self.seats) if not seat.taken and not seat.bot]

    @property
    def open(self) -> list[int]:
        """The seats that a friend may take: the empty ones, or later those on offer."""
        return self.empty or [number for number, seat in enumerate(self.seats) if seat.offered]

    def sees_cards(self, seat: int) -> bool:
        return not self.empty and self.seats[seat].sees_from < math.inf

    @property
    def waiting(self) -> str:
        """What comes next: friends, bot, card, suit, ultima, call_out, share, next_game or over."""
        if self.empty:
            return "friends"
        if self._slips:
            return "call_out"
        if self._share_pending:
            return "share"
        if self.game.over:
            return "over" if len(self.games) == self.rules.players else "next_game"
        return "bot" if self.seats[self.game.seat].bot else _WAITING.get(self.game.question or "", "card")

    @property
    def offender(self) -> int:
        """Who may be caught, while the table is `waiting` for a call_out."""
        return self._slips[0] if self._slips else self.game.turn

    @property
    def position(self) -> tuple[int, int, str, int, bool]:
        """Changes whenever the table moves on, but not with mere talk, nor until all who are asked have answered."""
        return len(self.games), len(self.game.history), self.waiting, self.offender, bool(self._slips)

    @property
    def asked(self) -> list[int]:
        """The people whom the table waits for. The rules ask seats about an offence in turn; here all may press."""
        game, waiting = self.game, self.waiting
        if waiting == "next_game":
            seats = self.people
        elif self._slips:
            seats = [seat for seat in self.people if seat != self.offender]
        elif waiting == "call_out":
            onwards = [(game.seat + step * game.direction) % len(self.seats) for step in range(len(self.seats))]
            seats = onwards[: onwards.index(game.turn)]
        else:
            seats = [game.turn] if waiting in (*_OWN_MOVE, "share") else []
        return [seat for seat in self.people if seat in seats and seat not in self._answered]

    def waiting_for(self, seat: int) -> str:
        """`waiting` from one seat's side: "others" while only other people are asked."""
        return self.waiting if seat in self.asked or self.waiting in ("friends", "bot", "over") else "others"

    def prompt(self, seat: int = HOST) -> Line:
        """What a person is asked, or waits for."""
        game, waiting = self.game, self.waiting
        if self.seats[seat].bot and waiting != "over":
            return Line("stands_in" if self.empty or self.sees_cards(seat) else "sits_later", seat)
        if waiting == "friends":
            return Line("ask_friends", count=len(self.empty))
        if self.waiting_for(seat) == "others":
            asked = ", ".join(self.names[person] for person in self.asked)
            return Line("ask_bot" if waiting in _OWN_MOVE else f"others_{waiting}", game.turn, text=asked)
        if waiting == "call_out":
            return Line("ask_call_out_dos" if self._slips else f"ask_{game.question}", self.offender)
        return question_to(game) if waiting == "card" else Line(f"ask_{waiting}", game.turn, count=rank_of(game.top))

    def why_not(self, action: int, seat: int = HOST) -> Line | None:
        """Why a person may not play a card, name a suit or draw now. None if they may."""
        if self.game.seat != seat or self.game.over:
            return Line("why_game_over" if self.game.over else "why_not_your_turn")
        if self.waiting not in _OWN_MOVE:
            return Line("why_not_now")
        return None if action in self.game.legal_actions() else why_illegal(self.game, action)

    def may_say_ultima_early(self, seat: int = HOST) -> bool:
        moment = self.waiting_for(seat), len(self.game.hand(seat))
        return self.rules.speech and moment in (("card", 2), ("suit", 1))

    def lines_for(self, seat: int, since: int = 0) -> list[tuple[int, Line]]:
        """The latest lines that a seat may read, each with its number, from the one numbered `since`."""
        numbered, first = enumerate(self.lines, self.line_count - len(self.lines)), self.seats[seat].sees_from
        latest = [(number, line) for number, line in numbered if number >= since]
        return [(number, line) for number, line in latest if not line.secret or (line.seat == seat and number >= first)]

    def history_for_hint(self, seat: int = HOST) -> History:
        """All that a hint may be worked out from. Call `note_hint` before it is shown."""
        if not self.hints:
            raise Refusal(Line("why_no_hints"))
        if self.waiting_for(seat) not in ("card", "suit"):
            raise Refusal(Line("why_no_hint"))
        return self.game.seen_by(seat)

    @property
    def score(self) -> Score:
        return Score(self.games, self._share_pending)

    def record(self, index: int) -> str:
        """A game as JSON. A seat in which a bot made any move is named with its agent, so no person is rated on it."""
        names = [f"{seat.name} ({seat.agent.name})" if seat.bot else seat.name for seat in self._lineups[index]]
        return record_text(self.score.games[index], names, self._hinted[index])

    # What people do

    def sit(self, name: str, seat: int) -> None:
        starting, old_name = bool(self.empty), self.names[seat]
        self._take_seat(name, seat)
        if not starting and self.names[seat].casefold() != old_name.casefold():
            self.lines.clear()  # or what the seat did and said would be told under the new name
        self._log(Line("sits" if starting else "sits_later", seat))
        self._announce()

    def offer(self, seat: int) -> None:
        """Open a seat again. Once cards have been shown, its bot plays until the deal after somebody has sat down."""
        chair, started = self.seats[seat], not self.empty
        chair.taken, chair.bot, chair.offered, chair.sees_from = False, started, started, math.inf if started else 0
        self._log(Line("is_offered", seat, text=chair.name))
        if self.waiting == "next_game":
            self._answered.clear()  # so that the table can wait for them before it deals
        self._auto_advance()

    def invite(self, invitation: str, seat: int) -> None:
        self.sequel = invitation
        self._log(Line("invites", seat))

    def let_bot_play(self, bot: bool, seat: int) -> None:
        """Give a seat to its agent, or back to the person who had it."""
        chair = self.seats[seat]
        if chair.bot == bot or not (bot or (chair.taken and not chair.awaits_deal)):
            raise Refusal(Line("why_not_now"))
        chair.bot = bot
        if self.waiting != "over":
            self._log(Line("is_back" if not bot else "stands_in" if chair.taken else "sits", seat))
        self._announce()
        self._auto_advance()

    def act(self, action: int, seat: int = HOST) -> None:
        """A person's action. "¡Última!" may also be said just before the card that calls for it."""
        waiting = self.waiting_for(seat)
        if waiting == "call_out" and action == CALL_OUT:
            self._call_out(seat)
        elif waiting == "call_out" and action == SILENT:
            self._answered.add(seat)
        elif action == ULTIMA and self.may_say_ultima_early(seat):
            self.seats[seat].ultima_ready = True
        elif action == CALL_OUT or (action == ULTIMA and waiting != "ultima"):
            raise Refusal(Line("why_not_ultima" if action == ULTIMA else "why_no_offence"))
        elif reason := self.why_not(action, seat):
            raise Refusal(reason)
        else:
            self._apply(Move(seat, action))
        self._auto_advance()

    def talk(self, text: str, seat: int = HOST) -> None:
        """Table talk. A "dos" in it is for the other people to catch. Where there are none, a bot always does."""
        shown, text = clean_text(text, keep_emoji=True), clean_text(text)
        if not 0 < len(text) <= MAX_TALK:
            raise Refusal(Line("why_talk", count=MAX_TALK))
        self._log(Line("talks", seat, text=shown))
        if has_word("[uú]ltima", text) and (self.waiting_for(seat) == "ultima" or self.may_say_ultima_early(seat)):
            self.act(ULTIMA, seat)
        playing = seat in self.people and not self.empty and not self.game.over
        if has_word("dos", text) and self.rules.speech and playing and seat not in self._slips:
            self._log(Line("says_dos", seat))
            if not self._slips:
                self._answered.clear()
            if self.people == [seat]:
                self._catch_slip(seat, by=(seat + self.game.direction) % len(self.seats))
            else:
                self._slips.append(seat)
            self._auto_advance()

    def share(self, counts: Sequence[int], seat: int = HOST) -> None:
        self._require("share", seat)
        try:
            self._apply(Share(tuple(counts)))
        except InputError:
            raise Refusal(Line("why_share", count=rank_of(self.game.top))) from None

    def next_game(self, seat: int = HOST) -> None:
        """A person is ready for it. It is dealt once they all are."""
        self._require("next_game", seat)
        self._answered.add(seat)
        self._auto_advance()

    def note_hint(self, seat: int = HOST) -> None:
        """The record will say that this person's next move had a hint."""
        self.seats[seat].hinted = True

    # What the bots and the clock do

    def advance(self) -> None:
        """Let the bots act, until the log has a new line."""
        for bot in self.bots_to_act():
            self.bot_acts(bot.act(self.game))

    def bots_to_act(self) -> Iterator[ScriptedSpeech]:
        """The steps of `advance`, for a caller that runs bots on threads. Pass each action to `bot_acts`."""
        self._require("bot", HOST)
        line_count = self.line_count
        while self.waiting == "bot" and self.line_count == line_count:
            yield self._bots[self.game.seat]

    def bot_acts(self, action: int) -> None:
        self._lineups[-1][self.game.seat].bot = True
        self._apply(Move(self.game.seat, action))
        self._auto_advance()

    def time_is_up(self) -> None:
        """Whoever is asked for "¡Última!" or about an offence says nothing."""
        for seat in self.asked:
            self.act(SILENT, seat)

    def _require(self, waiting: str, seat: int) -> None:
        if self.waiting_for(seat) != waiting:
            raise Refusal(Line("why_not_now"))

    def _take_seat(self, name: str, seat: int) -> None:
        """Seat a person under a name that no other person has. A bot of that name is renamed."""
        name = clean_name(name)
        if not 0 < len(name) <= MAX_NAME:
            raise Refusal(Line("why_name", count=MAX_NAME))
        namesakes = [other for other in self.seats if other.name.casefold() == name.casefold()]
        if any(other.taken for other in namesakes):
            raise Refusal(Line("why_name_taken"))
        for bot in namesakes:
            bot.name += " II"
        self.seats[seat].name, self.seats[seat].taken, self.seats[seat].offered = name, True, False

    def _deal(self) -> None:
        number, players = len(self.games), self.rules.players
        drunk = self.score.half_glasses if self.games else [0] * players
        derive, order = child_seeds, None
        if self.seed > MAX_SEED:  # shuffle with the secret itself: a game's own 53-bit seed could be brute-forced
            derive, deck = keyed_seeds, listed(DECKS[self.rules.deck])
            order = [deck[place] for place in derive(self.seed, len(deck), _ORDERS, number).argsort()]
        seeds = derive(self.seed, players, _BOTS, number).tolist()
        self._bots = [ScriptedSpeech(self.seats[seat].agent, seeds[seat - 1], drunk[seat]) for seat in range(players)]
        self.games.append(Game(self.rules, int(derive(self.seed, 1, _DEALS, number)[0]), order, mano=number))
        self._answered.clear()
        for seat in self.seats:
            seat.ultima_ready = seat.hinted = False
            seat.drawn.clear()
            seat.offered &= number < players - 1  # no deal follows the last
            if seat.awaits_deal:
                seat.bot, seat.sees_from = False, self.line_count
        self._announce()

    def _announce(self) -> None:
        """Log the start of a game once, as soon as no seat is empty: until then no card is shown."""
        if not self.empty and len(self._lineups) < len(self.games):
            self._lineups.append([replace(seat, bot=not seat.taken) for seat in self.seats])
            self._log(Line("new_game", count=len(self.games)), *self._with_stand_ins([opening(self.game)]))

    def _with_stand_ins(self, lines: Sequence[Line]) -> list[Line]:
        standing_in = [number for number, seat in enumerate(self.seats) if seat.bot and (seat.taken or seat.offered)]
        return [replace(line, by_bot=line.seat in standing_in) for line in lines]

    def _log(self, *lines: Line) -> None:
        kept = [line for line in lines if not line.secret or self.seats[line.seat or 0].taken]
        self.lines.extend(kept)
        self.line_count += len(kept)

    def _call_out(self, seat: int) -> None:
        if self._slips:
            self._answered.clear()
            return self._catch_slip(self._slips.pop(0), by=seat)
        while self.game.seat != seat:  # the seats that the rules ask first stay silent
            self._apply(Move(self.game.seat, SILENT))
        self._apply(Move(seat, CALL_OUT))

    def _catch_slip(self, offender: int, by: int) -> None:
        self._log(Line("calls_out", by))
        self._apply(Slip(offender))

    def _auto_advance(self) -> None:
        """Make every step that needs no further input."""
        game, waiting = self.game, self.waiting
        is_deserted = not self.people and not any(seat.awaits_deal for seat in self.seats)
        if waiting == "card" and game.question == "dos":
            self._apply(Move(game.seat, SILENT))  # a person slips only by talking
        elif waiting == "ultima" and self.seats[game.seat].ultima_ready:
            self._apply(Move(game.seat, ULTIMA))
        elif self.asked or is_deserted or waiting not in ("call_out", "share", "next_game"):
            return
        elif self._slips:
            self._log(Line("gets_away", self._slips.pop(0)))
            self._answered.clear()
        elif waiting == "call_out":
            self._apply(Move(game.seat, SILENT))
        elif waiting == "share":  # the winner's seat has gone to a bot
            self._apply(Share(tuple(self.score.usual_share)))
        else:
            self._deal()
        self._auto_advance()

    def _apply(self, event: RecordEntry) -> None:
        game, before = self.game, self.game.copy()
        carry_out(position_of(game), event)
        self._share_pending = game.winner in self.people and not isinstance(event, Share)
        if game.question != before.question:
            self._answered.clear()
        if not isinstance(event, Share):
            self._update_seat(event)
        for number, seat in enumerate(self.seats):
            seat.drawn |= set(game.hand(number)) - set(before.hand(number))
        self._log(*self._with_stand_ins(tell(before, event, game, shares=self._share_pending)))
        if self.waiting == "over":
            self._log(*self.score.result)

    def _update_seat(self, event: Move | Slip) -> None:
        seat = self.seats[event.seat]
        seat.ultima_ready &= isinstance(event, Move) and self.game.question in ("suit", "dos", "ultima")
        if isinstance(event, Move) and event.action <= DRAW:
            if seat.hinted:
                self._hinted[len(self.games) - 1].append(len(self.game.history))
            seat.hinted = False
            if event.action < CARDS or event.action == DRAW:
                seat.drawn.clear()
