"""Reading a history that was written by hand, or by str(). docs/history.md gives the form."""

import bisect
import itertools
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from ...support.checks import InputError, brief, errors_at, one_of, whole
from ..core.cards import CARDS, DRAW, SILENT, action_number, card_numbers, cards_left
from ..core.guessing import any_guess
from ..core.log import GETS, KIND, SEAT
from ..core.replay import seen_part
from ..moves import Move, RecordEntry, Share, Slip
from ..rules import SMALL_DECKS, SWITCHES, Rules, hand_size, smallest_deck
from .following import Follower

MAX_LINE, MAX_IDLE_LINES = 2000, 10_000
_RULES = [rule.name for rule in fields(Rules)]
_KEYS = [*_RULES, "seat", "hand", "top", "mano", "hand_sizes", "discards", "suit", "direction", "debt", "set_aside"]
_FLAGS = dict.fromkeys(("yes", "true", "on", "si", "1"), True) | dict.fromkeys(("no", "false", "off", "0"), False)
_SPEECH = ("dos", "ultima", "call_out_dos", "call_out_ultima")

_SETTING = re.compile(r"([a-z][a-z_ -]*?) ?[:=] ?(.*)")
_SUIT = "(?:oros|copas|espadas|bastos)"
# In "1. 2 5c" the first number counts the moves. In "1. 2 de oros" it can only be the seat.
_NUMBERING = r"\d+[.)] (?=[a-z]|\d+[:,]|\d+ (?!(?:de|of|[oceb]|oros?|copas?|espadas?|bastos?)\b))"
_SEAT = "(?:seat|player|asiento|jugadora?)"
_ME = r"(?:i|me|yo)\b|(?=(?:juego|tiro|echo|robo|chupo|pido|digo)\b)"
_MOVE = re.compile(rf"(?:{_NUMBERING})?(?:({_ME})|(?:{_SEAT}[ _])?(\d{{1,9}})\b(?! de ))[ :,]*(.*)")
_VERB = re.compile(
    r"(?:(plays?|names?|says?|is|am|draws?|takes?|gets?|slips?|shares?)\b[ :,]*)?(?:the |a (?!card))?(.*)"
)
_SOTA_AND_SUIT = re.compile(rf"((?:10|sota) ?(?:de |of )?(?!of )[oceb][a-z]*),? (?:and |a |to )?(?:names? )?({_SUIT})")
_WHICH = "(?:that |which |(?:and )?(?:it|the last) )?"
_DRAWN = re.compile(rf"(\d{{1,9}}|a|one|two|dos)? ?(?:cards?|debt)?,? ?{_WHICH}(fits|does not fit)?")
_SPANISH = {
    "plays": "juego juega tiro tira echo echa",
    "draws": "robo roba chupo chupa",
    "names": "pido pide",
    "says": "digo dice",
    "the": "el la",
    "and": "y",
    "a": "un una",
    "cards": "carta cartas",
}
_ENGLISH = {word: english for english, words in _SPANISH.items() for word in words.split()}

WrittenMoves = Iterator[tuple[str, re.Match[str]]]  # each with its place in the text


@dataclass
class _Line:
    where: str
    event: RecordEntry
    mine: list[int] = field(default_factory=list)  # the cards that the writer got
    count: int | None = None  # of the cards that another seat drew
    fits: bool | None = None


def read(text: str) -> tuple[int, dict[str, Any], WrittenMoves]:
    """The writer's seat, the arguments of a `Game.position` that fits its settings, and the moves for `follow`."""
    if not isinstance(text, str):
        raise InputError(f"{brief(text)} is no text. To read a file, use History.load.")
    settings: dict[str, Any] = {}
    moves = _written_moves(text, settings)
    first = list(itertools.islice(moves, 1))  # the settings come before it
    return *_opening(settings), itertools.chain(first, moves)


def _written_moves(text: str, settings: dict[str, Any]) -> WrittenMoves:
    """Each move with its place, read only when it is asked for. The settings on the way are added to `settings`."""
    moves = 0
    for number, written in enumerate(text.splitlines(), 1):
        where = f"line {number}, {brief(written.strip())}"
        with errors_at(where):
            line = _plain(written)
            if move := _MOVE.fullmatch(line):
                moves += 1
                yield where, move
            elif setting := _SETTING.fullmatch(line):
                key = one_of("setting", re.sub("[ -]", "_", setting[1]), _KEYS)
                if key in settings or moves:
                    raise InputError(f"Give {key} once, before the first move.")
                settings[key] = _setting(key, setting[2])
            elif line not in ("", "reshuffle"):  # a reshuffle follows from the draws
                raise InputError("Write a setting like 'players: 3', or a move with its seat, like 'seat 1 plays 6o'.")
            elif number > MAX_IDLE_LINES + 4 * moves:
                raise InputError(f"A history may have {MAX_IDLE_LINES:,} lines without a move, and 3 more a move.")


def _lines(moves: WrittenMoves, follower: Follower) -> Iterator[tuple[_Line, RecordEntry | None]]:
    """Each line once it is complete, with the event that comes next."""
    waiting: list[_Line] = []
    try:
        for where, move in moves:
            with errors_at(where):
                _read_move(where, move, follower, waiting)
            while len(waiting) > 1:
                yield waiting.pop(0), waiting[0].event
    except InputError:
        # The line before may hold an earlier error, so check it too, unless the bad line might have completed it.
        if waiting and isinstance(last := waiting[0].event, Move) and last.action < DRAW:
            yield waiting[0], None
        raise
    yield from ((line, None) for line in waiting)


def _plain(line: str) -> str:
    """A line without its comment, capitals, accents, quotes and spare spaces."""
    if len(line := line.partition("#")[0]) > MAX_LINE:
        raise InputError(f"A line may have {MAX_LINE:,} characters at most.")
    letters = unicodedata.normalize("NFKD", line.casefold().replace("\N{MINUS SIGN}", "-"))
    kept = "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf", "Pi", "Pf"))
    return " ".join(re.sub("[\"'¡!]", " ", kept).split()).rstrip(" .,;").lstrip("-*• ")


def _numbers(text: str) -> list[int]:
    if not re.fullmatch(r"[-+]?\d{1,9}([ ,;]+\d{1,9})*", text):
        raise InputError(f"{brief(text)} must be written in whole numbers.")
    return [int(number) for number in re.split("[ ,;]+", text)]


def _cards(text: str) -> list[int]:
    return card_numbers(re.sub(r"\b(and|y|the|el|la|a|una?)\b", " ", text))


def _setting(key: str, text: str) -> int | str | list[int] | None:
    if key in SWITCHES:
        return _FLAGS[one_of("answer", text, _FLAGS)]
    if key in ("suit", "draw"):
        return text
    if key == "mano" and re.search(rf"\d ?[oceb]\b|{_SUIT}", text):
        raise InputError("Here mano is the seat that starts, as in 'mano: 1'. Your cards go after 'hand:'.")
    if key == "mano" and text in ("i", "me", "yo"):
        return None
    values = _cards(text) if key in ("hand", "top", "discards") else _numbers(re.sub(f"^{_SEAT} ", "", text))
    if key in ("hand", "discards", "hand_sizes"):
        return values
    if len(values) != 1:
        raise InputError(f"{key} takes one value.")
    return values[0]


def _opening(settings: dict[str, Any]) -> tuple[int, dict[str, Any]]:
    for key, example in (("hand", "2o 5c 10b 4e 12o"), ("top", "6o")):
        if key not in settings:
            raise InputError(f"A history needs a line like '{key}: {example}' before its moves.")
    options = {key: value for key, value in settings.items() if key in _RULES}
    deck = smallest_deck(options.get("players", Rules.players), options.get("cards_dealt", Rules.cards_dealt))
    rules = Rules.from_options({"deck": deck} | options)
    seat = whole("seat", settings.get("seat", 0), 0, rules.players - 1)
    mano = settings.get("mano", 0)
    mano = seat if mano is None else whole("mano", mano, 0, rules.players - 1)  # None is the writer
    hand, top, discards = settings["hand"], settings["top"], settings.get("discards", [])
    sizes = settings.get("hand_sizes", [hand_size(rules)] * rules.players)
    if len(sizes) != rules.players or min(sizes) < 1:
        raise InputError(f"hand_sizes must be {rules.players} numbers, each 1 at least.")
    if len(hand) != sizes[seat]:
        raise InputError(f"hand must list the {sizes[seat]} cards that you began with, and it lists {len(hand)}.")
    hidden = cards_left(rules.deck, [*hand, top, *discards])
    stocked = len(hidden) + len(hand) - sum(sizes)
    if stocked < 0:
        raise InputError(f"hand_sizes needs {-stocked} more cards than the deck has.")
    stocked -= whole("set_aside", settings.get("set_aside", 0), 0, stocked)
    hands = [hand if holder == seat else [hidden.pop() for _ in range(size)] for holder, size in enumerate(sizes)]
    moment = {key: settings[key] for key in ("top", "discards", "debt", "suit", "direction") if key in settings}
    return seat, vars(rules) | moment | {"hands": hands, "stock": hidden[:stocked], "seat": mano, "set_aside": True}


def _read_move(where: str, move: re.Match[str], follower: Follower, lines: list[_Line]) -> None:
    parts = _VERB.fullmatch(re.sub("[a-z]+", lambda word: _ENGLISH.get(word[0], word[0]), move[3]))
    assert parts
    seat = whole("seat", int(move[2] or follower.seat), 0, follower.position.rules.players - 1)
    verb = (parts[1] or "").removesuffix("s").replace("take", "draw")
    rest = parts[2]
    if verb == "get":
        if seat != follower.seat or not lines or not rest:
            raise InputError("Name your own cards alone, after the move that made you draw them.")
        lines[-1].mine += _cards(rest)
        whole("the cards that you get", len(lines[-1].mine), 0, CARDS)
    elif verb == "slip" and not rest:
        lines.append(_Line(where, Slip(seat)))
    elif verb == "share":
        if lines and isinstance(last := lines[-1].event, Move) and last.seat != seat:
            raise InputError("Only the winner shares out glasses.")
        lines.append(_Line(where, Share(tuple(_numbers(rest)))))
    elif verb in ("play", "") and (sota := _SOTA_AND_SUIT.fullmatch(rest)):
        lines += [_Line(where, Move(seat, action_number(part))) for part in sota.groups()]
    elif verb != "draw":
        words = {"dos": "say dos", "nothing": "silent", "calls out": "call out"}
        lines.append(_Line(where, Move(seat, action_number(words.get(rest, rest) if verb != "slip" else move[3]))))
    elif drawn := _DRAWN.fullmatch(rest):
        count = int({"a": 1, "one": 1, "two": 2, "dos": 2}.get(drawn[1], drawn[1])) if drawn[1] else None
        lines.append(_Line(where, Move(seat, DRAW), [], count, drawn[2] == "fits" if drawn[2] else None))
    elif seat == follower.seat:
        lines.append(_Line(where, Move(seat, DRAW), _cards(rest)))
    else:
        raise InputError("You do not see another seat's cards. Write 'draws', 'draws 2' or 'draws a card that fits'.")


def follow(follower: Follower, moves: WrittenMoves) -> None:
    """Carry the moves out. An error names the first impossible line."""
    position = follower.position
    ends = []  # the log's length after each line
    places = [""]  # where each line is in the text, from index 1
    failure = None
    left_over: list[int] = []

    def is_impossible(end: int) -> bool:
        return any_guess(position.rules, seen_part(position.events[:end], follower.seat)) is None

    try:
        for line, coming in _lines(moves, follower):
            with errors_at(places[-1]):
                _fill_in_silences(follower, line.event, left_over)
            with errors_at(line.where):
                _follow_line(follower, line, coming)
            left_over = line.mine
            ends.append(position.length)
            places.append(line.where)
            if len(ends) >= 64 and len(ends).bit_count() == 1 and is_impossible(ends[-1]):
                break  # checked at each doubling, so that a long text is not followed to its end first
        if left_over:
            with errors_at(places[-1]):
                _fill_in_silences(follower, Move(position["turn"], DRAW), left_over)
    except InputError as error:
        failure = error

    if ends and is_impossible(ends[-1] if failure else position.length):
        raise InputError(
            f"{places[1 + bisect.bisect_left(ends[:-1], True, key=is_impossible)]}: No deal allows this after the "
            "lines before it. A seat draws only when it has nothing to play, and a new stock holds only discards."
        )
    if failure:
        raise failure


def _fill_in_silences(follower: Follower, coming: RecordEntry, mine: list[int]) -> None:
    """Play the "silent" actions that the writer left out before the `coming` entry."""
    position = follower.position
    while isinstance(coming, Move) and position.question in _SPEECH:
        if coming.seat == position.seat and position.legal >> coming.action & 1:
            break
        follower.follow(Move(position.seat, SILENT), mine)
    if mine:
        raise InputError("You do not get so many cards here. A first card that fits is played, and no second is drawn.")


def _follow_line(follower: Follower, line: _Line, coming: RecordEntry | None) -> None:
    position = follower.position
    event, fits, draw = line.event, line.fits, position.rules.draw
    if fits is None and isinstance(event, Move) and event.action == DRAW and not position["debt"]:
        plays_next = isinstance(coming, Move) and coming.seat == event.seat and coming.action < CARDS
        left = position["stock_size"] + (0 if position.rules.deck in SMALL_DECKS else len(position.discards))
        may_fit = line.count in (None, 1) or draw == "until"
        fits = may_fit and (plays_next if line.count in (None, left) or draw == "one" else line.count != 0)
    logged = follower.follow(event, line.mine, bool(fits), line.count)
    if line.count is not None and isinstance(event, Move):
        drawn = np.count_nonzero((logged[:, KIND] == GETS) & (logged[:, SEAT] == event.seat))
        if drawn != line.count:
            raise InputError(f"Seat {event.seat} draws {drawn} here, not {line.count}.")
