"""Rating an agent from its moves, by the performance difference lemma.

An agent's win rate, less that of a baseline in its seat, is the expected sum of the baseline's advantage function over
the agent's own moves. A search estimates each advantage from what the seat knew, so the luck of the cards drops out.
"""

import collections
import functools
import hashlib
import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..agents.loading import AgentSource, load_agent, read_agent
from ..envs.game import Game
from ..envs.history import History
from ..envs.records import ForfeitedGame, Record, load_record
from ..envs.rules import Rules, checked_rules
from ..support.checks import InputError, brief, count, suggest
from ..support.cores import thread_count
from ..support.files import expand_home
from ..support.jobs import Job
from ..support.seeds import child_seeds, seed_or_fresh
from .evaluation import evaluate_each
from .results import RatedMove, Rating
from .reviewing import choices_of
from .runner.identity import input_hashes
from .runner.playing import Playing
from .runner.resuming import WorkLog, check_unchanged
from .runner.scheduling import in_order, on_threads, on_workers, one_torch_thread
from .stats import Moments, best_weight, by_cluster

JUDGE = "search-v1"
DEFAULT_GAMES, MAX_RATED_GAMES = 300, 10**6
_GAMES_PER_PIECE = 16  # fixed, so that the number of cores changes nothing
_PIECES_WORTH_PROCESSES = 6
_DEALS_FOR_A_WEIGHT = 50  # with fewer, a fitted weight makes the interval too narrow
_JUDGE_SEED = 100  # a branch of the seed that no agent's comes from
_NO_NAME = "To rate an agent, give no name and no opponent: it plays against ppo."
# A record's names are only ever looked up here, so none of them opens a file. Searches are too slow to play out.
_SCRIPTED, _NETWORKS = ("random", "heuristic"), ("ppo-v1", "ppo-sober-v1", "ppo-memory-v1")
_AGENT_IN_A_MATCH = re.compile(r"^[^(]* \((.*)\)$")  # "Toro (ppo)"

_Choice = tuple[tuple[str | None, ...], int, History, int | None]
"""The `_models` of the other seats, and then the fields of a `Choice`. A forfeit has no action."""


class _Played(NamedTuple):
    """A game to rate."""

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
        """After a forfeit, as in `evaluate`: the other seat with the fewest cards, or of those the next to play."""
        game, players = self.game, len(self.names)
        others = [(game.seat + ahead * game.direction) % players for ahead in range(1, players)]
        return game.winner if game.over else min(others, key=lambda seat: len(game.hand(seat)))

    def opponents(self, seat: int) -> tuple[str, ...]:
        return (*self.names[seat + 1 :], *self.names[:seat])

    def choices(self, judge: AgentSource) -> Iterator[_Choice]:
        """The player's own: those without a hint. A game that is not over was forfeited by the seat to act."""
        for seat in self.seats:
            game, models = self.game, _models(self.opponents(seat), judge)
            yield from ((models, *choice) for choice in choices_of(game, seat) if choice.number not in self.hinted)
            if not game.over and game.seat == seat:
                yield models, len(game.history) + 1, game.seen_by(seat), None


def _versioned(agent: str) -> str:
    return f"{agent}-v1" if f"{agent}-v1" in _NETWORKS else agent


def _models(opponents: Sequence[str], judge: AgentSource) -> tuple[str | None, ...]:
    """What the judge takes these names for. It has room for one network besides its own."""
    if judge.told:
        return (judge.told.name,) * len(opponents)
    own = _versioned(judge.target)
    agents = [_versioned(name if name == own else _AGENT_IN_A_MATCH.sub(r"\1", name)) for name in opponents]
    other = [network for network in _NETWORKS if network in agents and network != own][:1]
    return tuple(judge.target if agent == own else agent if agent in (*_SCRIPTED, *other) else None for agent in agents)


def rate(
    agent: Any,
    rules: Rules | str | None = None,
    games: int = DEFAULT_GAMES,
    seed: int = 0,
    *,
    name: str | None = None,
    judge: Any = JUDGE,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    processes: bool = False,
    ray: str | None = None,
    concurrency: int | None = None,
    on_illegal: str = "raise",
    resume: str | os.PathLike[str] | None = None,
) -> Rating:
    """Estimate from an agent's moves how much more often it wins than `ppo` would in its seat.

    Args:
        agent: Anything that `evaluate` takes. It plays against `ppo`. With `name`, saved games instead: a folder, or
            a list of paths or of what `load_record` returns.
        rules: The table, by default of two players. After saved games, the `name` may stand here.
        games: How many to play, rounded up to whole deals. At most a million.
        seed: Governs the deals, the agent's own chance, and apart from that the judge's.
        name: Whose moves to rate in the saved games. The judge models the opponents that they name, where it can.
        judge: The search that values the moves, by name. The network under it takes the place of `ppo`.
        threads, progress, processes, ray, resume: As for `evaluate`.
        concurrency: As for `evaluate`. With it, `threads`, `processes` and `ray` are for the judge alone.
        on_illegal: As for `evaluate`. The random move is then judged, and a forfeit costs the whole chance of winning.

    Raises:
        AgentError: The agent raised, or picked an illegal action.
        InputError: An argument is wrong, or no finished game has that player.
    """
    if isinstance(rules, str) and name is None:
        name, rules = rules, None
    rules = None if rules is None else checked_rules(rules)
    seed = seed_or_fresh(seed)
    judge = read_agent(judge) if isinstance(judge, str | os.PathLike) else judge
    if not isinstance(judge, AgentSource) or judge.deals is None:
        raise InputError(f"The judge must be a search, given by a name such as {JUDGE} or search@runs/mine.")
    baseline = replace(judge, name=judge.target, deals=None, told=None)
    judging = Playing(threads, processes, ray)
    playing = replace(
        Playing() if concurrency else judging, concurrency=concurrency, on_illegal=on_illegal, resume=resume
    )
    hashes = input_hashes([judge.name], [judge])
    # Saved games take the folder itself, so that one which holds an agent's unfinished games is refused.
    folder = playing.folder and playing.folder / ("judging" if name is None else "")
    if folder:
        check_unchanged(folder, {"judge": judge.name, "sha256": hashes, "seed": seed, "name": name})
    tell = progress or (lambda done, total: None)

    def tell_half(done: int, total: int) -> None:  # judging is the other half
        tell(done // 2, total)

    if name is None:
        if isinstance(agent, list | tuple):
            raise InputError("Say whose moves to rate in these games, as in rate(records, name='Ana').")
        games = count("games", games, 1, MAX_RATED_GAMES)
        opponent = judge.told or baseline
        (result,) = evaluate_each(
            [agent], opponent, rules, games, seed, playing, tell_half, per_deal=False, keep=sys.maxsize
        )
        name, players = result.standings[0].name, result.rules.players
        played = [_Played(*kept, [at % players], (), f"game {at + 1}") for at, kept in enumerate(result.kept)]
    elif (rules, games, concurrency, on_illegal) != (None, DEFAULT_GAMES, None, "raise"):
        raise InputError("Saved games are played already. Leave out rules, games, concurrency and on_illegal.")
    else:
        result = None
        played = _games_of(name, agent)

    judged: list[_Judged] = []
    for piece in _judge_all(played, judge, seed, judging, WorkLog(folder, "moves")):
        judged += piece
        tell((len(played) + len(judged)) // 2 if result else len(judged), len(played))

    choices = sum(game.choices for game in judged)
    helped = [(each, seat) for each in played if each.hinted for seat in each.seats]
    hinted = sum(choice.number in each.hinted for each, seat in helped for choice in choices_of(each.game, seat))
    if hinted and not choices:
        raise InputError(f"Every choice of {name} had a hint, so there is none of their own to rate.")
    tables = sorted({each.opponents(seat) for each in played for seat in each.seats})
    opponents = {other: model for names in tables for other, model in zip(names, _models(names, judge), strict=True)}
    by_game = [sum(move.gain for move in its.moves) / len(each.seats) for its, each in zip(judged, played, strict=True)]
    deals = [(each.game.seed, str(each.game.order)) for each in played]
    gains = by_cluster(by_game, deals) * (1 + hinted / max(choices, 1))
    wins = by_cluster([(each.winner in each.seats) / len(each.seats) for each in played], deals)
    pars = by_cluster([each.par for each in played], deals)
    # Where the baseline wins at par, the margin over par estimates the same gain. It helps most with a weak agent.
    at_par = not hinted and set(opponents.values()) == {baseline.name} and _is_duplicate(played)
    weight = best_weight(gains, wins - pars) if at_par and len(gains) >= _DEALS_FOR_A_WEIGHT else 0.0
    mixed, par = Moments.of(gains + weight * (wins - pars - gains)), 1 / played[0].game.rules.players
    possible = (-par, 1 - par) if at_par else (-1, 1)
    gain, low, high = np.clip([mixed.mean, *mixed.gain_interval(len(played))], *possible).tolist()
    moves = [move for each in judged for move in each.moves]
    is_baseline = result and not moves and _versioned(name) == _versioned(baseline.name)
    return Rating(
        name,
        gain=gain,
        ci95=(0.0, 0.0) if is_baseline else (low, high),
        win_rate=Moments.of(wins).mean,
        win_rate_ci95=Moments.of(wins).rate_interval(),
        par=Moments.of(pars).mean,
        weight_of_wins=weight,
        by_game=by_game,
        labels=[each.label for each in played],
        choices=choices,
        moves=moves,
        judge=judge.name,
        baseline=baseline.name,
        seed=seed,
        sha256=(result.sha256 if result else {}) | hashes,
        result=result,
        opponents=opponents,
        hinted=hinted,
    )


def _is_duplicate(played: Sequence[_Played]) -> bool:
    """Whether the games are of one table size, and the rated player had every seat of each deal equally often."""
    seats = collections.Counter((each.game.seed, seat) for each in played for seat in each.seats)
    sizes, deals = {each.game.rules.players for each in played}, {seed for seed, _ in seats}
    return len(set(seats.values())) == 1 and sizes == {len(seats) / len(deals)}


def _games_of(name: str, saved: Any) -> list[_Played]:
    records = list(_records(saved))
    found = []
    for label, record in records:
        game, names = record
        seats = [seat for seat, player in enumerate(names) if player == name]
        if seats and record.may_be_forfeited:
            raise InputError(
                f"{label} is unfinished, and too old a record to say whether it was forfeited. Add "
                '"forfeited": true to it if --on-illegal forfeit ended it, and otherwise "forfeited": false.'
            )
        if seats and (game.over or isinstance(game, ForfeitedGame)):
            found.append(_Played(game, names, seats, record.hinted, label))
    if not found:
        names = sorted({each for _, record in records if record.game.over for each in record.names})
        advice = suggest(name, names) or "Records come from `chupate play` and `chupate eval --records`."
        raise InputError(f"No finished game here has a player named {brief(name)}. {advice}")
    if unfinished := sum(name in record.names for _, record in records) - len(found):
        warnings.warn(f"Unfinished games of {name} are left out: {unfinished:,}.", stacklevel=3)
    return found


def _records(saved: Any) -> Iterator[tuple[str, Record]]:
    """Each saved game, with what to call it. A folder's files that are no records are skipped, with a warning."""
    is_one = isinstance(saved, Record | str) or not isinstance(saved, Iterable)
    for number, each in enumerate([saved] if is_one else saved, 1):
        if isinstance(each, tuple) and len(each) == 2 and isinstance(each[0], Game):  # as `Result.kept` has them too
            yield f"game {number}", each if isinstance(each, Record) else Record(*each)
        elif not isinstance(each, str | os.PathLike):
            raise InputError(f"A saved game is a path, or what load_record returns, and not {brief(each)}. {_NO_NAME}")
        elif not expand_home(each).exists():
            raise InputError(f"There is no file {each}. {_NO_NAME}")
        elif not expand_home(each).is_dir():
            yield os.fspath(each), load_record(each)
        else:
            for path in sorted(expand_home(each).glob("*.json")):
                try:
                    yield str(path), load_record(path)
                except InputError as error:
                    warnings.warn(f"{error} It is left out.", stacklevel=4)


class _Judged(NamedTuple):
    """One game's number of choices, and those that the baseline would not have made."""

    choices: int
    moves: list[RatedMove]


def _judge_all(
    played: Sequence[_Played], judge: AgentSource, seed: int, playing: Playing, log: WorkLog
) -> Iterator[list[_Judged]]:
    """The games, judged piece by piece and in order. `log` keeps each piece under a hash of its games."""
    pieces = {}
    for start in range(0, len(played), _GAMES_PER_PIECE):
        some = played[start : start + _GAMES_PER_PIECE]
        games = [(game.rules, game.seed, game.order, game.mano, game.history, *rest) for game, *rest, _ in some]
        pieces[hashlib.sha256(repr((start, games)).encode()).hexdigest()] = dict(enumerate(some, start))
    new = [key for key in pieces if log.get(key) is None]
    tasks = ({index: list(each.choices(judge)) for index, each in pieces[key].items()} for key in new)
    work = functools.partial(_judge_piece, judge, int(child_seeds(seed, 1, _JUDGE_SEED)[0]))
    cores = thread_count(playing.threads)
    is_thread_safe = judge.load().contract.thread_safe  # which also imports torch, before its threads are limited

    with one_torch_thread(), ThreadPoolExecutor(cores) as pool:
        if playing.ray or (playing.processes and cores > 1 and len(new) > _PIECES_WORTH_PROCESSES):
            jobs = (Job(work, (task,), name=f"the judge {judge.name}") for task in tasks)
            numbered = on_workers(jobs, playing.threads, playing.ray)
        elif cores > 1 and is_thread_safe:
            numbered = on_threads(work, tasks, pool, cores, lambda: None)
        else:
            numbered = enumerate(map(work, tasks))
        fresh = in_order(numbered)
        for key in pieces:
            log.put(key, written := log.get(key) or next(fresh))
            yield [_Judged(choices, [RatedMove(*move) for move in moves]) for choices, moves in json.loads(written)]


def _judge_piece(source: AgentSource, seed: int, games: dict[int, list[_Choice]]) -> bytes:
    """A `_Judged` for each game, as JSON."""
    judged = {index: _Judged(len(choices), []) for index, choices in games.items()}
    for models in dict.fromkeys(choice[0] for choices in games.values() for choice in choices):
        judge: Any = source.load(seed)
        if not source.told:
            (own,) = judge.inner_agents
            judge.model_seats([own if name == source.target else name and load_agent(name, 0) for name in models])
        rows = [(index, *choice[1:]) for index, choices in games.items() for choice in choices if choice[0] == models]
        with one_torch_thread():
            found = judge.advantages([history for *_, history, _ in rows], [action for *_, action in rows])
        for (index, number, _, action), (baseline, gain) in zip(rows, found, strict=True):
            if baseline != action:
                judged[index].moves.append(RatedMove(index, number, action, baseline, gain))
    return json.dumps(list(judged.values())).encode()
