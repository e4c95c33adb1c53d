"""The games that `rate` rates, and judging their moves with a search."""

import collections
import contextlib
import hashlib
import json
import os
import re
import warnings
from collections.abc import Generator, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from ..agents.loading import SHIPPED, AgentSource, load_agent, versioned
from ..envs.game import Game
from ..envs.history import History
from ..envs.records import ForfeitedGame, Record, load_record
from ..support.checks import InputError, brief, suggest
from ..support.files import expand_home
from ..support.seeds import child_seeds
from ..support.system import torch_threads
from .reviewing import choices_of
from .runner.executor import Executor, Task
from .runner.options import Options
from .runner.player import winner_by_forfeit
from .runner.resuming import WorkLog

_GAMES_PER_TASK = 16  # fixed, so that the number of cores changes nothing
_TASKS_WORTH_PROCESSES = 6
JUDGE_SEED = 100  # a spawn key that no agent's seed has
_ADVICE = "To rate an agent, give no name and no opponent: it plays against ppo."
# A judge can model these and the shipped networks. Only those are loaded, so no name in a record can open a file.
_SCRIPTED = ("random", "heuristic")
_AGENT_IN_A_MATCH = re.compile(r"^[^(]* \((.*)\)$")  # "Toro (ppo)"

SavedGame = str | os.PathLike[str] | tuple[Game, list[str]]


class RatedMove(NamedTuple):
    """A move that the baseline would not have made."""

    game: int
    """Its game's index in `Rating.by_game`."""
    number: int
    """Its place among all that game's moves, from 1, as `chupate replay` numbers them."""
    action: int | None
    """The action taken, or None for an illegal answer that forfeited the game."""
    baseline: int
    gain: float
    """The chance of winning after the action taken, less that after the baseline's, as the judge estimates them."""


Judgement = tuple[int, list[RatedMove]]
"""A game's number of choices, and those of its moves that the baseline would not have made."""


class RatedGame(NamedTuple):
    game: Game
    names: list[str]
    seats: list[int]
    """Those of the player who is rated."""
    hinted: tuple[int, ...]
    label: str

    @property
    def par(self) -> float:
        return 0 if self.game.over and self.game.winner is None else 1 / self.game.rules.players

    @property
    def winner(self) -> int | None:
        game = self.game
        return game.winner if game.over else winner_by_forfeit(game.seat, game.observe(game.seat)["observation"])

    def opponents(self, seat: int) -> tuple[str, ...]:
        return (*self.names[seat + 1 :], *self.names[:seat])


def opponent_models(opponents: Sequence[str], judge: AgentSource) -> tuple[str | None, ...]:
    """The agent that the judge models each name as, or None. It has room for one network besides its own."""
    if judge.opponent_model:
        return (judge.opponent_model.name,) * len(opponents)
    own = versioned(judge.target)
    agents = [versioned(name if name == own else _AGENT_IN_A_MATCH.sub(r"\1", name)) for name in opponents]
    other = [network for network in SHIPPED if network in agents and network != own][:1]
    return tuple(judge.target if agent == own else agent if agent in (*_SCRIPTED, *other) else None for agent in agents)


def saved_games(name: str | None, saved: object) -> list[RatedGame]:
    """The finished games of a player, or with None of all, from one `SavedGame` or several."""
    records, games = list(_records(saved)), []
    for label, record in records:
        game, names = record
        seats = [seat for seat, player in enumerate(names) if name in (None, player)]
        if seats and record.may_be_forfeited:
            raise InputError(
                f"{label} is unfinished, and too old a record to say whether it was forfeited. Add "
                '"forfeited": true to it if --on-illegal forfeit ended it, and otherwise "forfeited": false.'
            )
        if seats and (game.over or isinstance(game, ForfeitedGame)):
            games.append(RatedGame(game, names, seats, record.hinted, label))
    if not games:
        names = sorted({player for _, record in records if record.game.over for player in record.names})
        advice = suggest(name, names) or "Records come from `chupate play` and `chupate eval --records`."
        wanted = "is here" if name is None else f"here has a player named {brief(name)}"
        raise InputError(f"No finished game {wanted}. {advice}")
    if unfinished := sum(name in (None, *record.names) for _, record in records) - len(games):
        warnings.warn(f"Unfinished games of {name or 'any player'} are left out: {unfinished:,}.", stacklevel=3)
    return games


def _records(saved: object) -> Iterator[tuple[str, Record]]:
    """Each saved game, with its label. A folder's files that are not records are skipped, with a warning."""
    items = saved if isinstance(saved, Iterable) and not isinstance(saved, Record | str) else [saved]
    for number, item in enumerate(items, 1):
        if isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], Game):  # as in `Result.kept`
            yield f"game {number}", item if isinstance(item, Record) else Record(*item)
        elif not isinstance(item, str | os.PathLike):
            raise InputError(f"A saved game is a path, or what load_record returns, and not {brief(item)}. {_ADVICE}")
        elif not expand_home(item).exists():
            raise InputError(f"There is no file {item}. {_ADVICE}")
        elif not expand_home(item).is_dir():
            yield os.fspath(item), load_record(item)
        else:
            for path in sorted(expand_home(item).glob("*.json")):
                try:
                    yield str(path), load_record(path)
                except InputError as error:
                    warnings.warn(f"{error} It is left out.", stacklevel=4)


def judge_games(
    games: Sequence[RatedGame], first: int, judge: AgentSource, seed: int, options: Options, log: WorkLog
) -> Generator[Judgement]:
    groups = {}  # by their key in the log, which is a hash of the games
    for start in range(first, len(games), _GAMES_PER_TASK):
        group = games[start : start + _GAMES_PER_TASK]
        facts = [(game.rules, game.seed, game.order, game.mano, game.history, *rest) for game, *rest, _ in group]
        groups[hashlib.sha256(repr((start, facts)).encode()).hexdigest()] = dict(enumerate(group, start))
    judge_seed = int(child_seeds(seed, 1, JUDGE_SEED)[0])
    tasks = [
        Task(f"The judge {judge.name}", partial(_judge, group, judge, judge_seed))
        for key, group in groups.items()
        if log.earlier.get(key) is None
    ]
    threads = options.cores if judge.load().contract.thread_safe else 1
    executor = Executor(options, options.cores > 1 and len(tasks) > _TASKS_WORTH_PROCESSES, threads)
    with contextlib.closing(executor.map(tasks)) as results:
        for key in groups:
            log.put(key, judged := log.earlier.get(key) or next(results))
            yield from ((choices, [RatedMove(*move) for move in moves]) for choices, moves in json.loads(judged))


def _choices(rated: RatedGame, seat: int) -> Iterator[tuple[int, History, int | None]]:
    """A seat's choices that had no hint. A game that is not over was forfeited by the seat to act."""
    game = rated.game
    yield from (choice for choice in choices_of(game, seat) if choice.number not in rated.hinted)
    if not game.over and game.seat == seat:
        yield len(game.history) + 1, game.seen_by(seat), None


def _judge(games: dict[int, RatedGame], judge: AgentSource, seed: int) -> bytes:
    """The `Judgement` of each game, as JSON. `games` has them by their index."""
    by_models = collections.defaultdict(list)
    for index, rated in games.items():
        for seat in rated.seats:
            for choice in _choices(rated, seat):
                by_models[opponent_models(rated.opponents(seat), judge)].append((index, *choice))
    judged: dict[int, list[RatedMove]] = {index: [] for index in games}
    for models, choices in by_models.items():
        search: Any = judge.load(seed)  # a SearchAgent, whose module imports torch
        if not judge.opponent_model:
            (own,) = search.inner_agents
            search.model_seats([own if name == judge.target else name and load_agent(name, 0) for name in models])
        _, _, histories, actions = map(list, zip(*choices, strict=True))
        with torch_threads(1):
            values = search.advantages(histories, actions)
        for (index, number, _, action), (baseline, gain) in zip(choices, values, strict=True):
            judged[index].append(RatedMove(index, number, action, baseline, gain))
    judgements = [(len(moves), [move for move in moves if move.action != move.baseline]) for moves in judged.values()]
    return json.dumps(judgements).encode()
