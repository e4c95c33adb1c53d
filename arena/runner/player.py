"""Playing the games of one task side by side: at each step, every agent gets a batch of the tables where it acts."""

import contextlib
import copy
import functools
import itertools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from ...agents.adapters.plain import PlainAgent
from ...agents.base import Agent
from ...agents.builtin.montecarlo import MonteCarloAgent
from ...agents.mixtures import Mixture
from ...envs.core.state import NOBODY
from ...envs.game import Game
from ...envs.observations import decode
from ...envs.records import ForfeitedGame, record_text
from ...envs.render.scene import Scene
from ...envs.rules import Rules
from ...envs.seating.contract import ILLEGAL, AgentError
from ...envs.seating.seated import Copier, SeatedAgent, finish_games
from ...envs.tables import Tables
from ..habits import HABITS, count_habits
from .identity import networks_in
from .resuming import Answers


class PlayedGames:
    """Whole deals: game g is deal g // players, with the agents rotated by g % players seats."""

    def __init__(self, rules: Rules, names: list[str], seeds: np.ndarray, seating: np.ndarray) -> None:
        self.rules = rules
        self.names = names
        self.seeds = seeds
        """(games,): the seed of each game's deal."""
        self.seating = seating
        """(games, players): the index of the agent in each seat. The mano is seat 0."""
        self.winners = np.full(len(seeds), NOBODY)
        """(games,): the winning seat, or NOBODY in a game that was cut off."""
        self.half_glasses = np.zeros(seating.shape, np.int64)
        """(games, players): what each seat drank."""
        self.forfeits = np.full(len(seeds), NOBODY)
        """(games,): the seat that lost the game by an illegal answer, or NOBODY."""
        self.illegal = np.zeros((len(names), 2), np.int64)
        """(agents, 2): how many answers were illegal, and how many there were."""
        self.habits = np.zeros((len(names), len(HABITS), 2), np.int64)
        """(agents, habits, 2): times and chances."""
        self.steps: list[tuple[np.ndarray, np.ndarray]] = []
        """For each step, the games that took it and their actions."""
        self.answers = b""
        """What a `WorkLog` keeps of one task's games."""

    @property
    def won(self) -> np.ndarray:
        """(games, players): true for the winner."""
        return self.winners[:, None] == np.arange(self.rules.players)

    @property
    def rewards(self) -> np.ndarray:
        """(games, players): each seat's `win` reward."""
        won = self.won
        return won - (won.any(1, keepdims=True) & ~won) / (self.rules.players - 1)

    def per_deal(self, values: np.ndarray) -> np.ndarray:
        """(agents, deals): the mean of (games, players) values over the seats that each agent took in each deal."""
        seats, players = self.seating == np.arange(len(self.names))[:, None, None], self.rules.players
        seats_per_deal = seats[:, :1].sum(2) * players  # those of its first game, in each rotation
        return (values * seats).reshape(len(seats), -1, players**2).sum(2) / seats_per_deal

    def replay(self, index: int) -> tuple[Game, list[str]]:
        """One game, and the name in each seat. Call it only once play has ended or failed."""
        game = (Game if self.forfeits[index] == NOBODY else ForfeitedGame)(self.rules, int(self.seeds[index]))
        games, actions = self._moves
        chosen = actions[games == index].tolist()
        while (legal := game.legal_actions()) and (len(legal) == 1 or chosen):
            game.step(legal[0] if len(legal) == 1 else chosen.pop(0))
        return game, [self.names[agent] for agent in self.seating[index]]

    @functools.cached_property
    def _moves(self) -> np.ndarray:
        return np.hstack([np.zeros((2, 0), int), *self.steps])


def concatenate(parts: list[PlayedGames]) -> PlayedGames:
    whole = copy.copy(parts[0])
    for column in ("seeds", "seating", "winners", "half_glasses", "forfeits"):
        setattr(whole, column, np.concatenate([getattr(part, column) for part in parts]))
    whole.illegal = np.sum([part.illegal for part in parts], 0)
    whole.habits = np.sum([part.habits for part in parts], 0)
    starts = zip(parts, itertools.accumulate((len(part.seeds) for part in parts), initial=0), strict=False)
    whole.steps = [(start + games, actions) for part, start in starts for games, actions in part.steps]
    return whole


@dataclass
class GameRunner:
    """Plays tasks, on any number of threads at once."""

    on_illegal: str
    on_finished: Callable[[int], None] = lambda games: None
    """Called at each step with the number of games that it ended."""
    stopping: threading.Event = field(default_factory=threading.Event)
    """Once it is set, no agent is called again."""
    playout_threads: ThreadPoolExecutor | None = None
    """Threads for the playouts of `montecarlo`."""
    concurrent: bool = False
    """Whether the user asked for `concurrency`. Agents that are not thread-safe then meet several threads."""
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _mps_thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))

    def __reduce__(self) -> tuple[object, ...]:
        """A worker process shares no threads or callbacks with this one, so it gets a new runner."""
        return GameRunner, (self.on_illegal,)

    def play(self, played: PlayedGames, answers: Answers, agent_seeds: list[int], *agents: Agent) -> PlayedGames:
        """Play the games that a new `PlayedGames` lists, and fill in their outcomes."""
        seated = [self._seat(agent, seed) for agent, seed in zip(agents, agent_seeds, strict=True)]
        on_mps = [self.concurrent and uses_mps(agent) for agent in agents]
        games = np.arange(len(played.seeds))  # those still in play
        tables = Tables(played.rules, len(games), seed=0)
        batch = tables.reset(played.seeds)  # these deals replace those of seed=0

        def ask(index: int, rows: np.ndarray) -> np.ndarray:
            """One agent's actions, or ILLEGAL, for some rows of the batch."""
            if self.stopping.is_set():
                raise InterruptedError
            agent, observations, masks = seated[index], batch.observations[rows], batch.action_masks[rows]
            act = functools.partial(agent.act, observations, masks, tables, games[rows])
            call = (lambda: self._mps_thread.submit(act).result()) if on_mps[index] else act
            lock = contextlib.nullcontext() if _may_overlap(agent.agent) else self._lock
            with _showing_position(played, games[rows]), lock:
                chosen = answers.replay_or_ask(agent.contract, len(rows), call)
            legal = chosen != ILLEGAL
            played.illegal[index] += [len(rows) - legal.sum(), len(rows)]
            counted = slice(None) if legal.all() else legal  # a slice copies nothing
            count_habits(observations[counted], masks[counted], chosen[counted], played.habits[index])
            return chosen

        while len(games):
            played.winners[games], played.half_glasses[games] = batch.winners, batch.half_glasses
            going = batch.seats != NOBODY
            if any(agent.contract.remembers for agent in seated) and not answers.was_finished:
                for ended in games[~going, None]:  # one at a time, so that an error names its game
                    with _showing_position(played, ended):
                        finish_games(seated, tables, ended, played.seating[ended])

            actions = np.zeros(len(games), np.int8)
            to_act = np.where(going, played.seating[games, batch.seats], NOBODY)
            for index, agent in enumerate(seated):
                for rows in _calls(agent, to_act == index, games % played.rules.players):
                    actions[rows] = ask(index, rows)
            for row in np.flatnonzero(actions == ILLEGAL).tolist():
                if self.on_illegal == "forfeit":
                    played.forfeits[games[row]], going[row] = batch.seats[row], False
                    played.winners[games[row]] = winner_by_forfeit(batch.seats[row], batch.observations[row])
                else:
                    random = np.random.default_rng([played.seeds[games[row]], batch.seats[row], len(played.steps)])
                    actions[row] = random.choice(np.flatnonzero(batch.action_masks[row]))

            self.on_finished(len(games) - int(going.sum()))
            games = games[going]
            played.steps.append((games, actions[going]))
            batch = tables.step(actions[going], games)
        played.answers = answers.save(finished=True)
        return played

    def _seat(self, agent: Agent, seed: int) -> SeatedAgent:
        agent = _with_own_streams(agent, seed) if self.concurrent else agent
        seated = SeatedAgent(agent, lenient=self.on_illegal != "raise").reseed(seed)
        if type(seated.agent) is MonteCarloAgent:  # smaller tasks would change its moves, so it splits each call
            seated.agent.threads = self.playout_threads
        return seated


def uses_mps(agent: Agent) -> bool:
    """Whether it has a network on Apple's GPU, which only one thread may use."""
    return any(next(part.network.parameters()).device.type == "mps" for part in networks_in(agent))


def _with_own_streams(agent: Agent, seed: int) -> Agent:
    """Copy a user's object. Its forks share one random generator, which threads would draw from in no fixed order."""
    if isinstance(agent, Mixture):
        return agent.with_members(lambda member: _with_own_streams(member, seed))
    if isinstance(agent, PlainAgent) and agent.contract.seeded and not agent.contract.remembers:
        return agent.for_one_seat(lambda player: Copier(player).copy(np.random.default_rng(seed)))
    return agent


def _may_overlap(agent: Agent) -> bool:
    """Whether two calls may run at once. `concurrency` allows that for a user's bot, but not for a user's network."""
    if isinstance(agent, Mixture):
        return all(map(_may_overlap, agent.members))
    return agent.contract.thread_safe or isinstance(agent, PlainAgent)


def _calls(agent: SeatedAgent, to_act: np.ndarray, rotations: np.ndarray) -> list[np.ndarray]:
    """The rows of each call to an agent in one step.

    The games of one deal reveal each other's hands, so a user's agent gets a separate call for each rotation.
    """
    if agent.contract.trusted:
        return [np.flatnonzero(to_act)]
    return [np.flatnonzero(to_act & (rotations == rotation)) for rotation in np.unique(rotations[to_act])]


def winner_by_forfeit(seat: int, observation: np.ndarray) -> int:
    """When a seat gives up: the other seat with the fewest cards, and among equals the one that plays next."""
    seen = decode(observation)
    return (seat + (1 + int(np.argmin(seen.hand_sizes[1:]))) * seen.direction) % seen.players


@contextlib.contextmanager
def _showing_position(played: PlayedGames, games: np.ndarray) -> Iterator[None]:
    """If an agent fails in one of these games, add the position and the record to its error."""
    try:
        yield
    except AgentError as error:
        game, names = played.replay(games[error.row])
        error.args, error.record = (f"{error}\n\n{Scene.of_game(game, None)}",), record_text(game, names)
        raise
