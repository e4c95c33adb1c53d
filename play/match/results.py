"""How a person has done, over all the records in the folder that bear their name."""

import asyncio
import contextlib
import functools
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ...arena import rate
from ...arena.reviewing import choices_of
from ...envs.moves import Move
from ...envs.records import Record, load_record
from ...support.checks import InputError
from .folder import DataFolder

MOST_RATED = 300  # games, at a fifth of a second each


class Results:
    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder
        # Threads of their own, so that no bot and no save waits behind them.
        self._counting = ThreadPoolExecutor(1)
        self._judging = ThreadPoolExecutor(1)
        self._rated = functools.lru_cache(256)(self._rate)

    async def totals(self, name: str) -> dict[str, Any]:
        """Games, wins, the wins of an even share, half-glasses, and the moves that had a hint."""
        return await asyncio.wrap_future(self._counting.submit(self._totals, name))

    async def rating(self, name: str) -> dict[str, Any]:
        """What `chupate rate` finds in the latest games: the gain over ppo, and the opponents that it cannot model."""
        records = await asyncio.wrap_future(self._counting.submit(self._records, name))
        return await asyncio.wrap_future(self._judging.submit(self._rated, name, tuple(records)[-MOST_RATED:]))

    def _rate(self, name: str, files: tuple[Path, ...]) -> dict[str, Any]:
        records = [load_record(file) for file in files]
        if len(records) < 2 or not any(_has_own_choice(record, name) for record in records):
            return {"games": len(records), "gain": None, "ci95": None}
        rating = rate(records, name=name, threads=1)
        unmodelled = [opponent for opponent, model in rating.opponents.items() if model is None]
        return {"games": rating.games, "gain": rating.gain, "ci95": rating.ci95, "unmodelled": unmodelled}

    def _totals(self, name: str) -> dict[str, Any]:
        seated = [(record, record.names.index(name)) for record in self._records(name).values()]
        hinted = [(record.game.history[number - 1], seat) for record, seat in seated for number in record.hinted]
        return {
            "name": name,
            "games": len(seated),
            "wins": sum(record.game.winner == seat for record, seat in seated),
            "even_share": sum(1 / record.game.rules.players for record, _ in seated),
            "half_glasses": sum(record.game.half_glasses[seat] for record, seat in seated),
            "hinted": sum(isinstance(move, Move) and move.seat == seat for move, seat in hinted),
        }

    def _records(self, name: str) -> dict[Path, Record]:
        """Oldest first. A damaged file costs only its own game."""
        written = json.dumps(name, ensure_ascii=False).encode()
        records = {}
        for file in sorted(self._folder.path.glob("*.json")):
            with contextlib.suppress(InputError, OSError):
                if written in file.read_bytes():  # far quicker than replaying it
                    records[file] = load_record(file)
        return {file: record for file, record in records.items() if name in record.names and record.game.over}


def _has_own_choice(record: Record, name: str) -> bool:
    return any(choice.number not in record.hinted for choice in choices_of(record.game, record.names.index(name)))
