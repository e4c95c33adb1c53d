"""What a person learns of their play: the review of a game, and their results and rating over all their games."""

import contextlib
import functools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from ...arena import rate
from ...arena.reviewing import Review, choices_of, review
from ...envs.core.cards import SAY_DOS
from ...envs.history import History
from ...envs.moves import Move, Slip
from ...envs.records import Record, load_record, retrace
from ...envs.render.scene import Scene
from ...support.checks import InputError
from .language import Json, percent
from .story import Line

if TYPE_CHECKING:
    from ...agents.search.agent import SearchAgent  # it imports torch

Adviser: TypeAlias = "SearchAgent"
MAX_RATED = 300  # games, at a fifth of a second each


@dataclass(frozen=True)
class GameReview(Review):
    scenes: dict[int, Scene]
    """The table as the person saw it at each decision, by the decision's number."""
    slips: list[Line]
    """One for each "dos" in the talk that they paid for."""
    won: bool


@functools.lru_cache(256)
def review_game(history: History, adviser: Adviser) -> GameReview:
    """The review of a person's game. People are never asked whether to say "Dos", so those decisions are left out."""
    seat = history.seat
    decisions = [decision for decision in review(history, agent=adviser).decisions if SAY_DOS not in decision.values]
    game = history.imagine(0)  # every game that fits the history looks the same from this seat
    scenes, slips = {}, []
    for (number, event), before in zip(enumerate(game.history, 1), retrace(game), strict=False):
        if any(decision.number == number for decision in decisions):
            scenes[number] = Scene.of_game(before, seat)
        elif isinstance(event, Slip) and event.seat == seat and before.seat == seat:
            chance = max(adviser.action_values(before.seen_by(seat)).values())
            slips.append(Line("slipped_at", cards=(before.top,), text=percent(chance)))
        elif isinstance(event, Slip) and event.seat == seat:  # the search values only a seat's own turns
            slips.append(Line("slipped", cards=(before.top,)))
    return GameReview(seat, decisions, advice=None, scenes=scenes, slips=slips, won=game.winner == seat)


def _load_as(file: Path, name: str) -> Record:
    record = load_record(file)
    record.names[:] = [name if other.casefold() == name.casefold() else other for other in record.names]
    return record


def _own_games(folder: Path, name: str) -> tuple[dict[Path, Record], int]:
    """The finished games of a name, in any capitals, oldest first. And how many more bear it, but cannot be counted."""
    bears_it = re.compile(re.escape(json.dumps(name, ensure_ascii=False)[:-1].casefold()) + r'( \(.*\))?"')
    records, bearing = dict[Path, Record](), 0
    for file in sorted(folder.glob("*.json")):
        with contextlib.suppress(InputError, OSError):
            if bears_it.search(file.read_text("utf-8", "replace").casefold().partition('"events"')[0]):
                bearing += 1  # that search is far quicker than replaying every file
                record = _load_as(file, name)
                records |= {file: record} if name in record.names and record.game.over else {}
    return records, bearing - len(records)


def totals(folder: Path, name: str) -> Json:
    """A person's games, wins, expected wins among equals, half-glasses, and moves that had a hint."""
    records, left_out = _own_games(folder, name)
    seated = [(record, record.names.index(name)) for record in records.values()]
    hinted = [(record.game.history[number - 1], seat) for record, seat in seated for number in record.hinted]
    return {
        "games": len(seated),
        "left_out": left_out,
        "wins": sum(record.game.winner == seat for record, seat in seated),
        "even_share": sum(1 / record.game.rules.players for record, _ in seated),
        "half_glasses": sum(record.game.half_glasses[seat] for record, seat in seated),
        "hinted": sum(isinstance(move, Move) and move.seat == seat for move, seat in hinted),
    }


def rating(folder: Path, name: str) -> Json:
    """What `chupate rate` finds in a person's latest games: the gain over ppo, and the opponents it cannot model."""
    return _rating(tuple(_own_games(folder, name)[0])[-MAX_RATED:], name)


@functools.lru_cache(256)
def _rating(files: tuple[Path, ...], name: str) -> Json:
    records = [_load_as(file, name) for file in files]
    choices = ((record, choice) for record in records for choice in choices_of(record.game, record.names.index(name)))
    if len(records) < 2 or all(choice.number in record.hinted for record, choice in choices):
        return {"games": len(records), "gain": None, "ci95": None}
    result = rate(records, name=name, threads=1)
    unmodelled = [opponent for opponent, model in result.opponents.items() if model is None]
    figures: dict[str, Json] = {"games": result.games, "gain": result.gain, "ci95": result.ci95}
    return figures | {"unmodelled": unmodelled, "baseline": result.baseline.removesuffix("-v1")}
