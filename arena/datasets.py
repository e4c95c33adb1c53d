"""Whole games as a Parquet file, with a row for each real decision."""

import contextlib
import itertools
import os
from collections.abc import Generator, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from ..agents.base import Agent
from ..agents.loading import AgentLike
from ..envs.core.cards import ACTIONS
from ..envs.history import History, prompt
from ..envs.rules import Rules, house_rules
from ..envs.tables import Tables
from ..support.checks import InputError, extra, flag
from ..support.files import as_json, expand_home, writing
from ..support.seeds import child_seeds, seed_or_fresh
from .evaluation import GAMES, schedule_for
from .judging import JUDGE_SEED, RatedGame, saved_games
from .reports import provenance
from .reviewing import choices_of
from .runner.duplicate import GAMES_PER_CHUNK, play_deals
from .runner.executor import Executor, Task
from .runner.identity import distinct, load_agents, played_hashes
from .runner.options import Keywords, Options
from .runner.player import PlayedGames
from .runner.resuming import WorkLog

_ROWS_PER_TASK, _ROWS_WORTH_PROCESSES = 64, 500
_NAMES = ("game", "seat", "agent", "observation", "action_mask", "action", "return")
_TYPES = (np.int64, np.int8, object, np.uint8, bool, np.int8, np.float32)

Block = tuple[int, Sequence[Any], Sequence[History]]
"""A number of games, their rows as the columns of `_NAMES`, and each row's history if it is needed."""


def dataset(
    agents: Sequence[AgentLike] | str | os.PathLike[str],
    rules: Rules | None = None,
    games: int | None = None,
    seed: int = 0,
    *,
    out: str | os.PathLike[str],
    text: bool = False,
    judge: AgentLike | None = None,
    overwrite: bool = False,
    **keywords: Unpack[Keywords],
) -> int:
    """Write whole games as a Parquet file, and return its number of rows. docs/data.md lists the columns.

    Args:
        agents: A list of agents, who play the games that `evaluate` would give them. One alone takes every seat, with
            a new deal for each game. Or, in place of the list, the path of a folder of records.
        rules, games, seed: As for `evaluate`. The seed governs the judge too.
        out: The file. It appears only when it is complete, and replaces another only with `overwrite`.
        text: Add the columns `prompt` and `history`.
        judge: A search, by name or loaded, which adds the column `action_values`.
        keywords: As for `evaluate`, apart from `ray`, `resume` and `on_illegal`.
    """
    with extra("data"):
        import pyarrow as pa
        import pyarrow.parquet as parquet

    def as_arrow(column: Any) -> Any:
        if getattr(column, "ndim", 1) == 1:
            return pa.array(column, pa.string() if getattr(column, "dtype", "O") == "O" else None)
        return pa.FixedSizeListArray.from_arrays(column.ravel(), column.shape[1])

    options, seed, path = Options(keywords), seed_or_fresh(seed), expand_home(out)
    if options.ray or options.folder:
        raise InputError("A data set is written here, in one go. Leave out ray and resume.")
    if options.on_illegal != "raise":
        raise InputError("A data set holds only moves that its agents made. Leave on_illegal out.")
    if path.suffix != ".parquet" or path.is_dir():
        raise InputError(f"{path} must be a file whose name ends in .parquet.")
    if not flag("overwrite", overwrite) and path.exists():
        raise InputError(f"{path} exists. Name a new file, or ask to overwrite it.")
    needs_histories = flag("text", text) or judge is not None
    if isinstance(agents, str | os.PathLike):
        if (rules, games, options.concurrency) != (None, None, None):
            raise InputError("Saved games are played. Leave out rules, games and concurrency.")
        if not expand_home(agents).exists():
            raise InputError(f"There is no folder {agents}. Give agents in a list, as in [{agents!r}].")
        saved, players = saved_games(None, agents), []
        tables, total = [*dict.fromkeys(rated.game.rules for rated in saved)], len(saved)
        if any(house_rules(table) != house_rules(tables[0]) for table in tables):
            raise InputError("These games differ in house rules, which no row shows. Give each kind its own folder.")
        names = sorted({name for rated in saved for name in rated.names})
        blocks = (_saved_rows(saved[start : start + GAMES_PER_CHUNK]) for start in range(0, total, GAMES_PER_CHUNK))
    elif isinstance(agents, list | tuple) and agents:
        schedule = schedule_for(agents[1:] if agents[2:] else "", rules, GAMES if games is None else games, seed)
        schedule = schedule if agents[1:] else replace(schedule, lineup=[0] * schedule.rules.players)
        tables, total, players = [schedule.rules], schedule.games, load_agents(agents, schedule.rules, options)
        names = distinct([agent.name for agent in players])
        blocks = _played_rows(play_deals([players], schedule, options, [WorkLog()]), needs_histories)
    else:
        raise InputError("dataset takes a list of agents, or the path of a folder of records.")
    judges = load_agents([] if judge is None else [judge], tables[0], options)
    if judges and not hasattr(judges[0], "estimates"):
        raise InputError(f"The judge must be a search, such as search-v1-64, and {judges[0].name} is not one.")
    about = {"rules": [*map(asdict, tables)], "seed": seed, "agents": names, "games": total}
    about |= {"judge": judges[0].name if judges else None} | provenance(played_hashes([*players, *judges]))

    done = rows = 0
    with writing(path) as file, contextlib.closing(blocks), contextlib.ExitStack() as stack:
        for count, values, histories in blocks:
            columns: dict[str, Any] = dict(zip(_NAMES, map(np.asarray, values, _TYPES), strict=True))
            columns["game"] += done
            if text:
                columns |= {"prompt": [*map(prompt, histories)], "history": [*map(str, histories)]}
            if judges:
                columns["action_values"] = _action_values(histories, judges[0], seed, options, columns["game"], total)
            table = pa.table({name: as_arrow(column) for name, column in columns.items()})
            if not done:
                schema = table.schema.with_metadata({"chupate": as_json(about)})
                writer = parquet.ParquetWriter(file, schema, compression="zstd", use_dictionary=False)
                stack.enter_context(writer)
            writer.write_table(table)
            done, rows = done + count, rows + len(table)
            options.progress(done, total)
    return rows


def _played_rows(blocks: Generator[list[PlayedGames]], with_histories: bool) -> Generator[Block]:
    """Play each block again from its actions, for what each seat saw."""
    with contextlib.closing(blocks):
        for (played,) in blocks:
            tables, steps, histories = Tables(played.rules, len(played.seeds), seed=0), [], list[History]()
            now = tables.reset(played.seeds)[:3]  # each game's observation, mask and seat
            for games, actions in played.steps:
                steps.append((games, actions, *(column[games] for column in now)))
                histories += tables.histories(at=games) if with_histories else []
                for column, new in zip(now, tables.step(actions, games), strict=False):
                    column[games] = new
            order = np.argsort(np.concatenate([games for games, _ in played.steps]), kind="stable")
            games, actions, *seen, seats = (np.concatenate(part)[order] for part in zip(*steps, strict=True))
            names = np.array(distinct(played.names), "O")[played.seating[games, seats]]
            histories = [histories[row] for row in order] if with_histories else []
            yield len(played.seeds), (games, seats, names, *seen, actions, played.rewards[games, seats]), histories


def _saved_rows(saved: list[RatedGame]) -> Block:
    rows = []
    for index, rated in enumerate(saved):
        lost = 0 if rated.winner is None else -1 / (len(rated.seats) - 1)
        choices = itertools.chain(*(choices_of(rated.game, seat) for seat in rated.seats))
        for _, history, action in sorted(choices, key=lambda choice: choice.number):
            seat, seen = history.seat, history.observe().values()
            rows.append((index, seat, rated.names[seat], *seen, action, 1 if seat == rated.winner else lost, history))
    if not rows:
        raise InputError("These games hold no real decision.")
    *columns, histories = zip(*rows, strict=True)
    return len(saved), columns, histories


def _action_values(
    histories: Sequence[History], judge: Agent, seed: int, options: Options, games: np.ndarray, total: int
) -> np.ndarray:
    """(rows, 57). Progress is the number of each row's game, from `games`, out of `total`."""
    values = np.full((len(histories), ACTIONS), np.nan, np.float32)
    seed, threads = int(child_seeds(seed, 1, JUDGE_SEED)[0]), options.cores if judge.contract.thread_safe else 1
    tasks = (
        Task(judge.name, partial(_estimate, histories[start : start + _ROWS_PER_TASK], seed), [judge])
        for start in range(0, len(histories), _ROWS_PER_TASK)
    )
    executor = Executor(options, options.cores > 1 and len(histories) > _ROWS_WORTH_PROCESSES, threads)
    with contextlib.closing(executor.map(tasks)) as results:
        for row, estimate in enumerate(itertools.chain.from_iterable(results)):
            values[row, [*estimate.values]] = [*estimate.values.values()]
            options.progress(int(games[row]), total)
    return values


def _estimate(histories: Sequence[History], seed: int, judge: Any) -> list[Any]:
    return judge.fork(seed).estimates(histories)
