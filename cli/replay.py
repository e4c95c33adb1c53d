from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import tyro

from ..envs.game import Game
from ..envs.records import load_record
from ..envs.render.scene import glasses
from ..play.match.language import Language, in_language, sentence, words
from ..play.match.story import Line, retold
from ..support.checks import InputError, whole
from ..support.files import write_file


@dataclass(frozen=True)
class Options:
    """Tell a recorded game move by move, or draw it as an animation."""

    file: tyro.conf.Positional[Path]
    """A record, from `chupate eval --records` or `chupate play`."""
    seat: int | None = None
    """Show only what this seat saw. By default the text shows every hand, and an animation seat 0's."""
    language: Language = "en"
    """The language of the text and the captions."""
    gif: Path | None = None
    """Write an animated GIF to this new file, in place of the text. The game may have up to 500 moves."""


def main(options: Options, typed: set[str]) -> None:
    record = load_record(options.file)
    game, names = record.game, [in_language(name, options.language) for name in record.names]
    seats = range(game.rules.players)
    shown = seats if options.seat is None else [whole("seat", options.seat, 0, seats[-1])]
    if options.gif is None:
        _print_story(game, names, shown, record.hinted, options.language)
        return

    from ..play.animation import animation  # Pillow is slow to import, and the text does not need it

    if options.gif.exists():
        raise InputError(f"{options.gif} exists, and is never overwritten. Remove it, or choose another --gif.")
    if options.gif.suffix.lower() != ".gif":
        raise InputError(f"--gif {options.gif} would hold a GIF, so its name must end in .gif.")
    content = animation(game, shown[0], names, options.language)
    write_file(options.gif, content)
    print(f"Wrote {options.gif}, {len(content) / 1000:,.0f} kB: the game as seat {shown[0]} saw it.")


def _print_story(game: Game, names: Sequence[str], shown: Sequence[int], hinted: Sequence[int], language: str) -> None:
    names = [f"{name} [{seat}]" for seat, name in enumerate(names)]
    say = partial(sentence, language=language, names=names, you=-1)
    held: dict[int, list[int]] = {}
    for number, (position, lines) in enumerate(retold(game)):
        lines += [Line("had_hint")] * (number in hinted)
        if told := "\n      ".join(say(line) for line in lines if not line.secret or line.seat in shown):
            print(f"{number:4}. {told}" if number else told)
        for seat in shown:
            if (hand := position.hand(seat)) and hand != held.get(seat):
                print(f"        {say(Line('holds', seat, tuple(hand)))}")
            held[seat] = hand
    if not game.over:
        print(say(Line("unfinished", game.seat)))
    drunk = (f"{name} {glasses(halves)}" for name, halves in zip(names, game.half_glasses, strict=True))
    print(f"{words(language)['labels']['glasses']}: {', '.join(drunk)}")
