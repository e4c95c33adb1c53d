"""A match between a person and bots. The terminal and the browser both show this, and decide nothing themselves."""

import collections
import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from ..agents.base import Agent
from ..envs.core.cards import CALL_OUT, CARDS, DOS, DRAW, SILENT, SOTA, ULTIMA, rank_of
from ..envs.game import Game
from ..envs.match import match_winners
from ..envs.moves import Move, RecordEntry, Share, Slip
from ..envs.records import apply, record_text
from ..envs.rules import Rules
from ..support.checks import InputError, printable
from ..support.seeds import child_seeds, seed_or_fresh
from .advice import hint
from .story import Line, ending, opening, tell, why_not
from .tipsy import Tipsy

PERSON = 0
NAMES = ("Person", "Toro", "Gato", "Búho", "Zorro", "Lince", "Gallo", "Lobo")
MAX_TALK, MAX_LINES = 200, 200
_DEALS, _BOTS = range(2)  # branches of the seed

_DOS, _ULTIMA = (re.compile(rf"(?<![^\W_]){word}(?![^\W_])") for word in ("dos", "[uú]ltima"))
_WAITING = {"suit": "suit", "ultima": "ultima", "call_out_dos": "call_out", "call_out_ultima": "call_out"}


def as_read(text: str) -> str:
    """Typed text as the eye reads it: soft hyphens and other invisible marks part no word."""
    return printable("".join(letter for letter in text if unicodedata.category(letter) != "Cf")).strip()


class Refusal(InputError):
    """Something that the person may not do now. Nothing has changed, and `line` says why."""

    def __init__(self, line: Line) -> None:
        super().__init__(line.key)
        self.line = line


class Match:
    """One game for each seat. The person is seat 0 and the first mano; the opponents fill the other seats in turn."""

    def __init__(self, rules: Rules, opponents: Sequence[Agent], seed: int | None = None) -> None:
        if not 1 <= len(opponents) < rules.players:
            raise InputError(f"A table of {rules.players} takes 1 to {rules.players - 1} opponents.")
        self.rules, self.seed, self.names = rules, seed_or_fresh(seed), NAMES[: rules.players]
        self.opponents = [opponents[place % len(opponents)] for place in range(rules.players - 1)]
        self.games: list[Game] = []
        self.lines: collections.deque[Line] = collections.deque(maxlen=MAX_LINES)
        self.told = 0
        """How many lines there have been. Only the person's own secrets are among them."""
        self._deal()

    @property
    def game(self) -> Game:
        return self.games[-1]

    @property
    def waiting(self) -> str:
        """What comes next: bot, card, suit, ultima, call_out, share, next_game or over."""
        if self._unshared:
            return "share"
        if self.game.over:
            return "over" if len(self.games) == self.rules.players else "next_game"
        return _WAITING.get(self.game.question or "", "card") if self.game.seat == PERSON else "bot"

    @property
    def prompt(self) -> Line:
        """What the person is asked, or waits for."""
        game, waiting = self.game, self.waiting
        if waiting == "card":
            choice = "draw" if game.legal_actions() == [DRAW] else "play"
            key = "drawn" if game.question == "drawn_card" else f"debt_{choice}" if game.debt else choice
            if key == "play" and rank_of(game.top) in ([SOTA] if self.rules.dos_on_dos else [SOTA, DOS]):
                key = "play_suit"
            return Line(f"ask_{key}", cards=(game.top,), suit=game.suit, count=game.debt)
        if waiting == "call_out":
            return Line(f"ask_{game.question}", game.turn)
        return Line(f"ask_{waiting}", game.turn, count=rank_of(game.top))

    @property
    def wins(self) -> list[int]:
        return [sum(game.winner == seat for game in self.games) for seat in range(self.rules.players)]

    @property
    def half_glasses(self) -> list[int]:
        """Drunk in the match so far."""
        return (np.sum([game.half_glasses for game in self.games], 0) - self.usual_share).tolist()

    @property
    def usual_share(self) -> list[int]:
        """While the person has glasses to share: how a program would. Otherwise zeros."""
        spared = self.game.copy()
        if self._unshared:
            spared.share_glasses([0] * self.rules.players)
        return np.subtract(self.game.half_glasses, spared.half_glasses).tolist()

    @property
    def winners(self) -> list[int]:
        """The seats that take the match, once it is over."""
        takers = match_winners(np.array(self.wins), np.array(self.half_glasses))
        return np.flatnonzero(takers).tolist() if self.waiting == "over" else []

    @property
    def result(self) -> list[Line]:
        """Who has won the match and why, or before that the game. It is empty while a game goes on."""
        if winners := self.winners:
            if len(winners) > 1:
                return [*(Line("shares_match", seat) for seat in winners), Line("by_nothing")]
            wins, (seat,) = self.wins, winners
            reason = "by_wins" if wins.count(wins[seat]) == 1 else "by_glasses"
            return [Line("takes_match", seat), Line(reason, seat, count=self.half_glasses[seat])]
        return [ending(self.game)] if self.game.over else []

    def record(self, index: int) -> str:
        bots = [f"{name} ({agent.name})" for name, agent in zip(self.names[1:], self.opponents, strict=True)]
        return record_text(self.games[index], [self.names[PERSON], *bots])

    def advance(self) -> None:
        """Let the bots act, until there is something to tell."""
        for bot in self.bots_to_act():
            self.bot_acts(bot.act(self.game))

    def bots_to_act(self) -> Iterator[Tipsy]:
        """The steps of `advance`, for a caller whose bots think elsewhere. Pass each one's action to `bot_acts`."""
        self._require("bot")
        told = self.told
        while self.waiting == "bot" and self.told == told:
            yield self._bots[self.game.seat - 1]

    def bot_acts(self, action: int) -> None:
        """The action of the bot whose turn it is."""
        self._happen(Move(self.game.seat, action))

    def act(self, action: int) -> None:
        """The person's action. "¡Última!" may also be said just before the card that calls for it."""
        game = self.game
        if game.seat == PERSON and action in game.legal_actions():
            self._happen(Move(PERSON, action))
        elif action == ULTIMA and self.may_say_ultima_early:
            self.ultima_ready = True
        elif action in (ULTIMA, CALL_OUT):
            raise Refusal(Line("why_not_ultima" if action == ULTIMA else "why_no_offence"))
        else:
            raise Refusal(why_not(game, PERSON, action))

    @property
    def may_say_ultima_early(self) -> bool:
        left = len(self.game.hand(PERSON)) - (self.waiting == "card")
        return self.rules.speech and self.waiting in ("card", "suit") and left == 1

    def talk(self, text: str) -> None:
        """Table talk. It is there for all to read, so a "dos" in it never goes unnoticed."""
        text = as_read(text)
        if not 0 < len(text) <= MAX_TALK:
            raise Refusal(Line("why_talk", count=MAX_TALK))
        self._tell(Line("talks", PERSON, text=text))
        plain = unicodedata.normalize("NFKC", text.replace("\N{COMBINING GRAPHEME JOINER}", "")).casefold()
        if _ULTIMA.search(plain) and (self.waiting == "ultima" or self.may_say_ultima_early):
            self.act(ULTIMA)
        if _DOS.search(plain) and self.rules.speech and not self.game.over:
            self.ultima_ready = False
            self._happen(Slip(PERSON))

    def share(self, counts: Sequence[int]) -> None:
        self._require("share")
        try:
            self._happen(Share(tuple(counts)))
        except InputError:
            raise Refusal(Line("why_share", count=rank_of(self.game.top))) from None

    def next_game(self) -> None:
        self._require("next_game")
        self._deal()

    def hint(self, adviser: Agent) -> dict[int, float]:
        """Each legal move's chance of winning, from a search that knows only what the person has witnessed."""
        if self.waiting not in ("card", "suit"):
            raise Refusal(Line("why_no_hint"))
        return hint(self.game.seen_by(PERSON), adviser)

    @property
    def _unshared(self) -> bool:
        return self.game.winner == PERSON and not isinstance(self.game.history[-1], Share)

    def _require(self, waiting: str) -> None:
        if self.waiting != waiting:
            raise Refusal(Line("why_not_now"))

    def _deal(self) -> None:
        number, players = len(self.games), self.rules.players
        carried = self.half_glasses if self.games else [0] * players
        seeds = child_seeds(self.seed, players - 1, _BOTS, number).tolist()
        self._bots = [Tipsy(*bot) for bot in zip(self.opponents, seeds, carried[1:], strict=True)]
        self.games.append(Game(self.rules, int(child_seeds(self.seed, 1, _DEALS, number)[0]), mano=number))
        self.ultima_ready = False
        self.drawn: set[int] = set()
        """The cards that the person has got since last playing one or drawing."""
        self._tell(Line("new_game", count=number + 1), opening(self.game))

    def _tell(self, *lines: Line) -> None:
        heard = [line for line in lines if not line.secret or line.seat == PERSON]
        self.lines.extend(heard)
        self.told += len(heard)

    def _happen(self, event: RecordEntry) -> None:
        before = self.game.copy()
        apply(self.game, event)
        if isinstance(event, Move) and event.seat == PERSON and (event.action < CARDS or event.action == DRAW):
            self.drawn.clear()
        self.drawn |= set(self.game.hand(PERSON)) - set(before.hand(PERSON))
        self._tell(*tell(before, event, self.game))
        if self.game.seat == PERSON and self.game.question == "dos":
            self._happen(Move(PERSON, SILENT))  # a person slips only by talking
        elif self.waiting == "ultima" and self.ultima_ready:
            self._happen(Move(PERSON, ULTIMA))
        elif self.waiting == "over":
            self._tell(*self.result)
        self.ultima_ready &= self.waiting == "suit"
