"""Playing some games side by side, step by step."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...agents.adapters.plain import PlainAgent
from ...agents.base import Agent
from ...agents.builtin.montecarlo import MonteCarloAgent
from ...agents.mixtures import Mixture
from ...envs.core.observation import LAYOUT
from ...envs.core.state import NOBODY
from ...envs.records import record_text
from ...envs.render.text import render
from ...envs.rules import Rules
from ...envs.seating.answers import ILLEGAL, AgentError
from ...envs.seating.seated import SeatedAgent, finish_games
from ...envs.tables import Batch, Tables
from ...support.user_code.copies import Copier
from ..style import HABITS, count_habits
from .chunk import Chunk
from .identity import networks_in
from .playing import Playing
from .resuming import WorkLog

_WORTH_KEEPING = 0.5  # seconds of a bot's answers


class Piece(NamedTuple):
    """Some games to play side by side: a chunk, or a part of one."""

    key: str
    """Its name in a `WorkLog`."""
    deals: np.ndarray
    seating: np.ndarray
    agent_seeds: list[int]
    earlier: bytes | None
    """The `Answers.keep` of a call that was interrupted."""


class Answers:
    """All that the agents answer in one piece, in order. Given again, they play it again without the agents."""

    def __init__(self, piece: Piece, log: WorkLog) -> None:
        self._key, self._log = piece.key, log
        self.was_finished = bool(piece.earlier and piece.earlier[0])
        self._earlier = np.frombuffer(piece.earlier or b"", np.int8)[1:]
        self._given: list[np.ndarray] = []
        self._unkept = 0.0

    def next(self, agent: SeatedAgent, rows: int, ask: Callable[[], np.ndarray]) -> np.ndarray:
        """The answers to the next call. In an unfinished piece, an agent with state is asked again, to restore that."""
        known, self._earlier = self._earlier[:rows], self._earlier[rows:]
        is_stateless = not (agent.contract.seeded or agent.contract.remembers)
        if len(known) == rows and (self.was_finished or is_stateless):
            self._given.append(known)
            return known.astype(np.int64)
        start, actions = time.monotonic(), ask()
        self._given.append(actions.astype(np.int8))
        if not np.array_equal(actions, known):
            self._earlier = self._earlier[:0]
        self._unkept += (time.monotonic() - start) * is_stateless
        if self._unkept > _WORTH_KEEPING:
            self.keep(finished=False)
        return actions

    def keep(self, finished: bool) -> bytes:
        """Write them to the log, after a byte that says whether the piece is finished. Returns what was written."""
        self._unkept = 0.0
        kept = b"".join([bytes([finished]), *(each.tobytes() for each in self._given)])
        self._log.put(self._key, kept)
        return kept


@dataclass
class PiecePlayer:
    """Plays pieces, on any number of threads at once."""

    agents: Sequence[Agent]
    rules: Rules
    playing: Playing
    log: WorkLog = field(default_factory=WorkLog)
    on_finished: Callable[[int], None] = lambda games: None
    """Called at each step with the number of games that it ended."""
    helpers: Executor | None = None
    """Threads on which `montecarlo` may think."""
    stopped: bool = False
    """Set this to have every thread give up before its next call of an agent."""
    _one_at_a_time: Any = field(default_factory=threading.Lock)
    _mps_thread: Executor = field(default_factory=lambda: ThreadPoolExecutor(1))

    @functools.cached_property
    def on_mps(self) -> list[bool]:
        """For each agent, whether it has a network on Apple's GPU, which only one thread may use."""
        networks = map(networks_in, self.agents)
        return [any(next(part.network.parameters()).device.type == "mps" for part in parts) for parts in networks]

    def play(self, piece: Piece) -> tuple[Chunk, bytes]:
        """The games, and the answers that play them again."""
        seated = [self._seated(agent, seed) for agent, seed in zip(self.agents, piece.agent_seeds, strict=True)]
        answers, count = Answers(piece, self.log), len(piece.seating)
        chunk = Chunk(
            self.rules,
            names=[agent.name for agent in self.agents],
            deals=piece.deals,
            seating=piece.seating,
            winners=np.full(count, NOBODY),
            half_glasses=np.zeros((count, self.rules.players), np.int64),
            forfeits=np.full(count, NOBODY),
            illegal=np.zeros((len(seated), 2), np.int64),
            habits=np.zeros((len(seated), len(HABITS), 2), np.int64),
            decisions=[],
        )
        tables, games = Tables(self.rules, count, seed=0), np.arange(count)
        batch = tables.reset(chunk.deals)
        while len(games):
            chunk.winners[games], chunk.half_glasses[games] = batch.winners, batch.half_glasses
            going = batch.seats != NOBODY
            if any(agent.contract.remembers for agent in seated) and not answers.was_finished:
                for ended in games[~going, None]:  # one at a time, so that an error names its game
                    with _shown(chunk, ended):
                        finish_games(seated, tables, ended, chunk.seating[ended])
            actions = self._ask(seated, answers, chunk, tables, games, batch)
            for row in np.flatnonzero(actions == ILLEGAL):
                if self.playing.on_illegal == "forfeit":
                    _forfeit(chunk, games[row], batch.seats[row], batch.observations[row])
                    going[row] = False
                else:
                    moment = [chunk.deals[games[row]], batch.seats[row], len(chunk.decisions)]
                    actions[row] = np.random.default_rng(moment).choice(np.flatnonzero(batch.action_masks[row]))
            self.on_finished(len(games) - int(going.sum()))
            games = games[going]
            chunk.decisions.append((games, actions[going]))
            batch = tables.step(actions[going], games)
        return chunk, answers.keep(finished=True)

    def _seated(self, agent: Agent, seed: int) -> SeatedAgent:
        agent = _with_own_streams(agent, seed) if self.playing.concurrency else agent
        seated = SeatedAgent(agent, lenient=self.playing.on_illegal != "raise").reseed(seed)
        if type(seated.agent) is MonteCarloAgent:  # its figures for a seed need whole chunks, so it cannot be `slow`
            seated.agent.threads = self.helpers
        return seated

    def _ask(
        self, seated: list[SeatedAgent], answers: Answers, chunk: Chunk, tables: Tables, games: np.ndarray, batch: Batch
    ) -> np.ndarray:
        """An action, or ILLEGAL, for each row of the batch at which a seat is to act."""
        actions = np.zeros(len(games), np.int8)
        to_act = np.where(batch.seats != NOBODY, chunk.seating[games, batch.seats], NOBODY)
        for place, agent in enumerate(seated):
            may_overlap = _may_overlap(agent.agent)
            for rows in _calls(agent, to_act == place, games % self.rules.players):
                if self.stopped:
                    raise InterruptedError
                observations, masks = batch.observations[rows], batch.action_masks[rows]
                ask = functools.partial(agent.act, observations, masks, tables, games[rows])
                if self.playing.concurrency and self.on_mps[place]:
                    ask = functools.partial(self._on_one_thread, ask)
                with _shown(chunk, games[rows]), contextlib.nullcontext() if may_overlap else self._one_at_a_time:
                    actions[rows] = chosen = answers.next(agent, len(rows), ask)
                legal = chosen != ILLEGAL
                chunk.illegal[place] += len(rows) - legal.sum(), len(rows)
                if not legal.all():
                    observations, masks, chosen = observations[legal], masks[legal], chosen[legal]
                count_habits(observations, masks, chosen, chunk.habits[place])
        return actions

    def _on_one_thread(self, ask: Callable[[], np.ndarray]) -> np.ndarray:
        return self._mps_thread.submit(ask).result()


def _with_own_streams(agent: Agent, seed: int) -> Agent:
    """The forks of a user's object share its random stream, from which deals in flight would draw in no fixed order."""
    if isinstance(agent, Mixture):
        return agent.with_members(lambda member: _with_own_streams(member, seed))
    if isinstance(agent, PlainAgent) and agent.contract.seeded and not agent.contract.remembers:
        return agent.for_one_seat(lambda player: Copier(player).copy(np.random.default_rng(seed)))
    return agent


def _may_overlap(agent: Agent) -> bool:
    """A bot's calls do when the user asks for concurrency. Those of a user's network never do."""
    if isinstance(agent, Mixture):
        return all(map(_may_overlap, agent.members))
    return agent.contract.thread_safe or isinstance(agent, PlainAgent)


def _calls(agent: SeatedAgent, its_turn: np.ndarray, rotations: np.ndarray) -> list[np.ndarray]:
    """The rows of each call to an agent in one step.

    The games of one deal show one another's hands, so a user's agent gets a call for each rotation of the line-up.
    """
    if agent.contract.trusted:
        return [np.flatnonzero(its_turn)]
    return [np.flatnonzero(its_turn & (rotations == rotation)) for rotation in np.unique(rotations[its_turn])]


def _forfeit(chunk: Chunk, game: int, seat: int, observation: np.ndarray) -> None:
    """The win goes to the other seat with the fewest cards, and among equals to the one that comes first in play."""
    view, players = observation.view(LAYOUT)[0], chunk.rules.players
    ahead = 1 + view["hand_sizes"][1:players].argmin()
    chunk.forfeits[game] = seat
    chunk.winners[game] = (seat + (-ahead if view["reversed"] else ahead)) % players


@contextlib.contextmanager
def _shown(chunk: Chunk, games: np.ndarray) -> Iterator[None]:
    """If an agent fails at one of these games, add the position and the record to its error."""
    try:
        yield
    except AgentError as error:
        game, names = chunk.game(games[error.row])
        error.args, error.record = (f"{error}\n\n{render(game, None)}",), record_text(game, names)
        raise
