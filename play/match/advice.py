"""What a person learns of their play: the review of a game, and their results and rating over all their games."""

import contextlib
import functools
import json
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ...arena import rate
from ...arena.reviewing import Decision, choices_of, review
from ...envs.core.cards import SAY_DOS
from ...envs.history import History
from ...envs.moves import Move, Slip
from ...envs.records import Record, load_record, retrace
from ...envs.render.scene import Scene
from ...support.checks import InputError
from .language import Json, percent
from .story import Line

if TYPE_CHECKING:
    from ...agents.search import SearchAgent  # it imports torch

Adviser: TypeAlias = "SearchAgent"
MAX_RATED = 300  # games, at a fifth of a second each


class GameReview(NamedTuple):
    choices: list[tuple[Decision, Scene]]
    """The person's decisions in order, each with the table as they saw it."""
    slips: list[Line]
    """One for each "dos" in the talk that they paid for."""
    won: bool

    @property
    def mistakes(self) -> list[tuple[Decision, Scene]]:
        """Costliest first."""
        return sorted((choice for choice in self.choices if choice[0].mistake), key=lambda choice: -choice[0].cost)


def review_game(history: History, adviser: Adviser) -> GameReview:
    """The review of a person's game. People are never asked whether to say "Dos", so those decisions are left out."""
    seat = history.seat
    decisions = {decision.number: decision for decision in review(history, agent=adviser).decisions}
    game = history.imagine(0)  # every game that fits the history looks the same from this seat
    choices, slips = [], []
    for (number, event), before in zip(enumerate(game.history, 1), retrace(game), strict=False):
        if number in decisions and SAY_DOS not in decisions[number].values:
            choices.append((decisions[number], Scene.of_game(before, seat)))
        elif isinstance(event, Slip) and event.seat == seat and before.seat == seat:
            chance = max(adviser.action_values(before.seen_by(seat)).values())
            slips.append(Line("slipped_at", cards=(before.top,), text=percent(chance)))
        elif isinstance(event, Slip) and event.seat == seat:  # the search values only a seat's own turns
            slips.append(Line("slipped", cards=(before.top,)))
    return GameReview(choices, slips, game.winner == seat)


def finished_games(folder: Path, name: str) -> dict[Path, Record]:
    """The records in a folder that bear a name, oldest first. Damaged files are skipped."""
    name_in_json = json.dumps(name, ensure_ascii=False).encode()
    records = {}
    for file in sorted(folder.glob("*.json")):
        with contextlib.suppress(InputError, OSError):
            if name_in_json in file.read_bytes():  # far quicker than replaying it
                records[file] = load_record(file)
    return {file: record for file, record in records.items() if name in record.names and record.game.over}


def totals(folder: Path, name: str) -> Json:
    """A person's games, wins, expected wins among equals, half-glasses, and moves that had a hint."""
    seated = [(record, record.names.index(name)) for record in finished_games(folder, name).values()]
    hinted = [(record.game.history[number - 1], seat) for record, seat in seated for number in record.hinted]
    return {
        "games": len(seated),
        "wins": sum(record.game.winner == seat for record, seat in seated),
        "even_share": sum(1 / record.game.rules.players for record, _ in seated),
        "half_glasses": sum(record.game.half_glasses[seat] for record, seat in seated),
        "hinted": sum(isinstance(move, Move) and move.seat == seat for move, seat in hinted),
    }


@functools.lru_cache(256)
def rating(files: tuple[Path, ...], name: str) -> Json:
    """What `chupate rate` finds in the latest of these games: the gain over ppo, and the opponents it cannot model."""
    records = [load_record(file) for file in files[-MAX_RATED:]]
    choices = ((record, choice) for record in records for choice in choices_of(record.game, record.names.index(name)))
    if len(records) < 2 or all(choice.number in record.hinted for record, choice in choices):
        return {"games": len(records), "gain": None, "ci95": None}
    result = rate(records, name=name, threads=1)
    unmodelled = [opponent for opponent, model in result.opponents.items() if model is None]
    figures = {"games": result.games, "gain": result.gain, "ci95": result.ci95, "unmodelled": unmodelled}
    return figures | {"baseline": result.baseline.removesuffix("-v1")}
