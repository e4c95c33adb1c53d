"""chupate replay"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tyro

from ..envs.game import Game
from ..envs.records import load_record, retrace
from ..play.language import Language, glasses, sentence, words
from ..play.match import NAMES, PERSON
from ..play.story import Line, opening, tell
from ..support.checks import whole
from .output import parse


@dataclass(frozen=True)
class Options:
    """Tell a recorded game move by move."""

    file: tyro.conf.Positional[Path]
    """A record, from `chupate eval --records` or `chupate play`."""
    seat: int | None = None
    """Show only what this seat saw. By default, every hand."""
    language: Language = "en"
    """Of the telling."""


def main(arguments: Sequence[str]) -> None:
    options = parse(Options, "replay", arguments)
    game, names = load_record(options.file)
    seats = range(game.rules.players)
    shown = seats if options.seat is None else [whole("seat", options.seat, 0, seats[-1])]
    if names[PERSON] == NAMES[PERSON]:  # as `chupate play` records it, in either language
        names[PERSON] = words(options.language)["labels"]["person"]
    names = [f"{name} [{seat}]" for seat, name in enumerate(names)]

    def say(line: Line) -> str:
        return sentence(line, options.language, names, you=-1)

    def show_hands(position: Game, whose: Sequence[int]) -> None:
        for seat in whose:
            if seat in shown and position.hand(seat):
                print(f"        {say(Line('holds', seat, tuple(position.hand(seat))))}")

    positions = retrace(game)
    before = next(positions).copy()
    print(say(opening(before)))
    show_hands(before, seats)
    for number, (event, after) in enumerate(zip(game.history, positions, strict=True), 1):
        lines = [say(line) for line in tell(before, event, after) if not line.secret or line.seat in shown]
        if lines:
            print(f"{number:4}. " + "\n      ".join(lines))
        show_hands(after, [seat for seat in seats if after.hand(seat) != before.hand(seat)])
        before = after.copy()
    if not game.over:
        print(say(Line("unfinished", game.seat)))
    drunk = (f"{name} {glasses(halves)}" for name, halves in zip(names, game.half_glasses, strict=True))
    print(f"{words(options.language)['labels']['glasses']}: {', '.join(drunk)}")
