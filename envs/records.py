"""Game records: small, versioned JSON that replays exactly."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..support.checks import InputError, brief, errors_at, flag, one_of, printable, whole
from ..support.files import check_version, read_json, write_file
from .core.cards import action_name, action_number
from .core.log import GETS, KIND, VALUE
from .core.position import Position
from .game import Game, game_at, position_of
from .moves import Move, RecordEntry, Share, Slip, carry_out
from .rules import Rules, as_stored, house_rules

FORMAT, VERSION = "chupate-game", 4
MAX_NAME = 200
_KEYS = ("format", "version", "rules", "seed", "order", "mano", "names", "hinted", "forfeited", "events")


class ForfeitedGame(Game):
    """A game that is not over, because the seat to act gave it up by an illegal answer."""


class Record(NamedTuple("Record", [("game", Game), ("names", list[str])])):
    """A file's `game`, as far as it was recorded, and the `names` in its seats. It unpacks as those two."""

    hinted: tuple[int, ...] = ()
    """The numbers, from 1, of the moves in `game.history` for which a person had a hint."""
    may_be_forfeited: bool = False
    """Whether the game is not over, and its file, from before version 3, does not say why."""


def record_text(game: Game, names: Sequence[str] | None = None, hinted: Sequence[int] = ()) -> str:
    if not position_of(game).seeded:
        raise InputError(
            "A game that was resampled, imagined or set up by hand follows from no seed, so it cannot be recorded."
        )
    head = {
        "format": FORMAT,
        # The oldest version that has the keys that it needs.
        "version": 4 if house_rules(game.rules) else 3 if not game.over else 2 if hinted else 1,
        "rules": as_stored(game.rules),
        "seed": game.seed,
        "order": game.order,
        "mano": game.mano,
        "names": _checked_names(names, game.rules.players),
        **({"hinted": list(hinted)} if hinted else {}),
        **({} if game.over else {"forfeited": isinstance(game, ForfeitedGame)}),
    }
    lines = [f' "{key}": {json.dumps(value, ensure_ascii=False)},\n' for key, value in head.items()]
    events = ",\n".join(f"  {json.dumps(_written(event), ensure_ascii=False)}" for event in game.history)
    return f'{{\n{"".join(lines)} "events": [\n{events}\n ]\n}}\n'


def save_record(game: Game, path: str | os.PathLike[str], names: Sequence[str] | None = None) -> None:
    """Write a `game`, finished or not, to `path` as JSON. `names` says who sat in each seat."""
    write_file(Path(path), record_text(game, names))


def load_record(path: str | os.PathLike[str]) -> Record:
    """Replay the record at `path`. Every move is checked against the rules."""
    content = read_json(Path(path))
    if content.get("format") != FORMAT:
        raise InputError(f"{path} is JSON, but not a record of a game of Chúpate Dos.")
    check_version(content.get("version"), VERSION, path)
    with errors_at(path):
        return _replayed(content)


def retrace(game: Game) -> Iterator[Game]:
    """A game at its deal, and then after each event of its history. The same object is yielded each time."""
    past = position_of(game)
    position = Position.replayed(game.rules, past.opening, past.opening[:, VALUE])
    yield (again := game_at(position, game.seed, Game))
    for event in game.history:
        coming = past.events[position.length :][: position.room]
        carry_out(position, event, coming[coming[:, KIND] == GETS, VALUE])
        yield again


def _replayed(content: dict[str, Any]) -> Record:
    for key in content:
        one_of("key", key, _KEYS)
    for key, kind in (("rules", dict), ("events", list), ("seed", int), ("mano", int)):
        if not isinstance(content.get(key), kind):
            raise InputError(f"{key!r} is missing, or is not of the type {kind.__name__}.")
    game_class = ForfeitedGame if flag("forfeited", content.get("forfeited", False)) else Game
    game = game_class(Rules.from_options(content["rules"]), content["seed"], content.get("order"), content["mano"])
    for number, written in enumerate(content["events"], 1):
        with errors_at(f"event {number}"):
            carry_out(position_of(game), _read(written))
    record, hinted = Record(game, _checked_names(content.get("names"), game.rules.players)), content.get("hinted", [])
    if not isinstance(hinted, list):
        raise InputError(f"hinted={brief(hinted)} must be a list of the numbers of moves.")
    record.hinted = tuple(whole("a hinted move", number, 1, len(content["events"])) for number in hinted)
    record.may_be_forfeited = not game.over and "forfeited" not in content
    return record


def _written(event: RecordEntry) -> list[object]:
    if isinstance(event, Share):
        return ["share", list(event.counts)]
    return [event.seat, "slip" if isinstance(event, Slip) else action_name(event.action)]


def _read(written: object) -> RecordEntry:
    if not isinstance(written, list) or len(written) != 2:
        raise InputError(f'{brief(written)} must be [seat, action], [seat, "slip"] or ["share", counts].')
    who, what = written
    if who == "share":
        return Share(what)
    return Slip(who) if what == "slip" else Move(who, action_number(what))


def _checked_names(names: Sequence[str] | None, players: int) -> list[str]:
    if names is None:
        return [f"player_{seat}" for seat in range(players)]
    if not isinstance(names, list | tuple) or [type(name) for name in names] != [str] * players:
        raise InputError(f"names={brief(names)} must be {players} strings.")
    return [printable(name[:MAX_NAME]) for name in names]
