"""Rollout workers: each plays a fixed part of the tables with its own random streams, on a thread or in a process."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ...agents.base import Agent
from ...agents.networks.running import infer, run_network, torch_threads
from ...envs.core.observation import OBSERVATION_SIZE
from ...envs.rules import Rules
from ...envs.seated import SeatedAgent, finish_games
from ...envs.tables import Batch, Tables
from ...support.seeds import seed_from
from ..settings import Settings
from .batches import Rollout, empty_rollout
from .feature_cache import MAX_CACHED, FeatureCache, checksum
from .ranks import Ranks
from .streams import Stream, stream

LEARNER = -1

# Tables are dealt afresh after this many steps. A resumed run gets its games back by replaying the actions since.
STEPS_PER_DEAL = 512

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Decisions(NamedTuple):
    """What the learner is shown at one step: a row for each table where it is to act."""

    observations: np.ndarray
    action_masks: np.ndarray
    states: np.ndarray
    histories: np.ndarray | None


class RolloutWorker:
    """Some tables, which fill the columns `columns` of each rollout."""

    def __init__(self, settings: Settings, index: int, columns: slice) -> None:
        self._settings, self.index, self.columns = settings, index, columns
        self._count, random = columns.stop - columns.start, self._stream(Stream.SEATING, 0)
        self._rules = settings.mix(self._count, random)
        self._seating = _seating(settings, self._rules, random)
        self._opponents: list[SeatedAgent] = []
        self.cache = FeatureCache(0)
        self.restore(0, [])

    def _stream(self, use: Stream, number: int) -> np.random.Generator:
        return stream(self._settings.seed, use, self.index, number)

    def restore(self, deal: int, actions: Sequence[np.ndarray] | np.ndarray) -> None:
        """Go to the position after these actions, counted from the worker's given deal."""
        seed = seed_from(self._stream(Stream.DEALS, deal))
        self._tables = Tables(self._rules, self._count, seed, self._settings.reward)
        self.deal, self.batch = deal, self._tables.reset()
        self._since_deal: list[np.ndarray] = []
        self._game_returns, self._game_lengths = np.zeros(self._count), np.zeros(self._count, int)
        for step in actions:
            self._advance(step)

    def actions_since_deal(self) -> np.ndarray:
        return np.array(self._since_deal, np.int8).reshape(-1, self._count)

    def start(self, buffer: Rollout[np.ndarray], others: Sequence[Agent], rollout: int, keep_features: bool) -> None:
        if len(self._since_deal) >= STEPS_PER_DEAL:
            self.restore(self.deal + 1, [])
        self._buffer, self.random = buffer, self._stream(Stream.CHOICES, rollout)
        room = buffer.seats[:, self.columns].size if keep_features and buffer.seats.size <= MAX_CACHED else 0
        self.cache = self.cache if self.cache.room == room else FeatureCache(room)
        self.cache.count, self.cached_as = 0, np.zeros(buffer.seats.shape, np.int64)
        # Named opponents stay seated, since one with memory may be in mid-game. The snapshot is new each time.
        self._opponents = self._opponents or [
            SeatedAgent(agent) for agent in others[: len(self._settings.named_opponents)]
        ]
        seated = [*self._opponents, *map(SeatedAgent, others[len(self._opponents) :])]
        self._others = [agent.reseed(seed_from(self.random)) for agent in seated]
        self.episodes: list[tuple[np.ndarray, np.ndarray]] = []
        """For each step: the `learner_seat`'s reward and the number of decisions, in each game that ended there."""

    def steps(self) -> Iterator[Decisions]:
        """Go through the rollout. Answer each item with `step`."""
        buffer = self._buffer
        for step in range(len(buffer.seats)):
            here = self._here = step, self.columns
            observations, masks, seats = self.batch[:3]
            buffer.observations[here], buffer.action_masks[here], buffer.seats[here] = observations, masks, seats
            movers = self._seating[np.arange(self._count), seats]
            for place, agent in enumerate(self._others):
                at = np.flatnonzero(movers == place)
                buffer.actions[here][at] = agent.act(observations[at], masks[at], self._tables, at)

            buffer.is_learner[here] = mine = movers == LEARNER
            rows = self._learner_rows = slice(None) if mine.all() else mine
            states = self._tables.state()
            buffer.hands[here] = states[:, OBSERVATION_SIZE:].reshape(-1, *buffer.hands.shape[2:])
            histories = None
            if buffer.histories is not None:
                buffer.histories[here] = histories = self._tables.history_arrays()
            yield Decisions._make(
                each if each is None else each[rows] for each in (observations, masks, states, histories)
            )
        self._mark_trainable()

    def infer(self, network: nn.Module, seen: Decisions) -> tuple[np.ndarray, np.ndarray]:
        """The network's logits and values for this step's decisions."""
        inputs = seen.observations, seen.action_masks, seen.histories
        if not self.cache.room:
            return infer(network, *inputs)
        self.cached_as[self._here][self._learner_rows] = self.cache.count + np.arange(len(seen.action_masks))
        return infer(network, *inputs, run=self.cache.run_and_keep)

    def run_again(
        self, network: Any, rows: np.ndarray, observations: Tensor, masks: Tensor, histories: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Its logits and values now, with gradients, for some of this worker's rows of the flattened buffer."""
        if self.cache.count:
            return self.cache.run_again(network, self.cached_as.ravel()[rows], masks)
        return run_network(network, observations, masks, histories)

    def step(self, actions: np.ndarray, log_probs: np.ndarray, values: np.ndarray) -> None:
        """Store the learner's answers, and move every table on."""
        buffer, here, rows = self._buffer, self._here, self._learner_rows
        buffer.log_probs[here] = buffer.values[here] = 0
        buffer.actions[here][rows], buffer.log_probs[here][rows], buffer.values[here][rows] = actions, log_probs, values
        self.episodes.append(self._advance(buffer.actions[here]))
        buffer.rewards[here], buffer.winners[here] = self.batch.rewards, self.batch.winners
        buffer.dones[here] = dones = _dones(self.batch)
        if any(agent.contract.remembers for agent in self._opponents):
            finish_games(self._opponents, self._tables, np.flatnonzero(dones), self._seating[dones])

    def _advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.batch = self._tables.step(actions)
        self._since_deal.append(actions.astype(np.int8))
        self._game_returns += self.batch.rewards[:, self._settings.learner_seat]
        self._game_lengths += 1
        ended = np.flatnonzero(_dones(self.batch))
        episodes = self._game_returns[ended], self._game_lengths[ended]
        self._game_returns[ended] = self._game_lengths[ended] = 0
        return episodes

    def _mark_trainable(self) -> None:
        buffer, followed = self._buffer, np.zeros(self._count, np.int64)  # for each table, a set of seats
        for step in reversed(range(len(buffer.seats))):
            here = step, self.columns
            followed[buffer.dones[here]], seat = -1, 1 << buffer.seats[here]
            buffer.trainable[here] = (followed & seat > 0) & buffer.is_learner[here]
            followed |= seat


def _seating(settings: Settings, rules: Sequence[Rules], random: np.random.Generator) -> np.ndarray:
    """(tables, seats): LEARNER, or an opponent's number. The number after the last opponent's is a snapshot's."""
    shape = len(rules), max(settings.listed("players"))
    named = settings.named_opponents
    if settings.lineup:
        return np.full(shape, [named.index(name) if name in named else LEARNER for name in settings.lineup])
    seating = np.where(random.random(shape) < settings.snapshot_share, len(named), LEARNER)
    if named:
        taken = random.random(shape) < settings.opponent_share
        weights = np.array(settings.opponent_weights)
        seating[taken] = random.choice(len(named), taken.sum(), p=weights / weights.sum() if weights.size else None)
    seating[:, settings.learner_seat] = LEARNER
    seating[np.arange(shape[1]) >= [[each.players] for each in rules]] = LEARNER  # no such seat
    return seating


def _dones(batch: Batch) -> np.ndarray:
    return batch.terminated | batch.truncated


def _limit_torch(count: int) -> None:
    """A new thread takes the count that any thread set last, which may be another run's, on its first call to torch."""
    torch.get_num_threads()
    torch.set_num_threads(count)


class Workers:
    """This process's rollout workers, the buffer that they fill, and the threads that they run on.

    A *place* is a decision's number in the flattened rollout of all the ranks, and a *row* its number in this buffer.
    """

    def __init__(self, settings: Settings, with_histories: bool) -> None:
        self.ranks = Ranks(settings.processes)
        parts = np.array_split(np.arange(settings.tables), settings.workers)
        self._columns = [slice(part[0], part[-1] + 1) for part in parts]
        ours = np.split(np.arange(settings.workers), self.ranks.count)[self.ranks.index].tolist()
        first = self._first_table = parts[ours[0]][0]
        self._workers = [RolloutWorker(settings, i, slice(parts[i][0] - first, parts[i][-1] + 1 - first)) for i in ours]
        self.tables = int(self._workers[-1].columns.stop)
        self._layout = self.tables, max(settings.listed("players")), with_histories
        self.buffer = empty_rollout(0, *self._layout)
        self._executor: ThreadPoolExecutor | None = None
        self._shared_play = self._our_network = False
        self._played_checksum: list[int] = []

    def __iter__(self) -> Iterator[RolloutWorker]:
        return iter(self._workers)

    @contextlib.contextmanager
    def on_threads(self, threads: int, our_network: bool) -> Iterator[None]:
        """A user's network may keep state as it runs, so it gets torch's threads, and the workers take turns."""
        self._our_network = our_network
        count = min(threads, len(self._workers)) if our_network else 1
        each = max(threads // len(self._workers), 1) if our_network else threads
        self._executor = ThreadPoolExecutor(count, initializer=_limit_torch, initargs=(each,)) if count > 1 else None
        with torch_threads(each), self._executor or contextlib.nullcontext():
            yield

    def start(self, steps: int, others: Sequence[Agent], rollout: int) -> None:
        """Get ready for a rollout of so many steps, with these agents in the seats that are not the learner's."""
        if len(self.buffer.seats) != steps:
            self.buffer = empty_rollout(steps, *self._layout)
        self._shared_play = all(agent.contract.thread_safe for agent in others)
        for worker in self:
            worker.start(self.buffer, others, rollout, self._our_network)

    def run(self, collect: Callable[[RolloutWorker], None]) -> None:
        self._map(collect, self._workers, self._shared_play)
        self._played_checksum = checksum(self.buffer)

    def rewind(self) -> None:
        """Take back the last rollout's moves."""
        for worker in self:
            worker.restore(worker.deal, worker.actions_since_deal()[: -len(self.buffer.seats)])

    def start_update(self) -> list[np.ndarray]:
        """Returns the places to learn from, for each worker of every rank. Gathers all their `advantages`."""
        if checksum(self.buffer) != self._played_checksum:  # a subclass or a callback has edited the network's inputs
            for worker in self:
                worker.cache.count = 0
        shares = self.ranks.share("an update", (self.buffer.trainable, self.buffer.advantages))
        trainable, self.advantages = (np.hstack(each) if each[1:] else each[0] for each in zip(*shares, strict=True))
        places = np.arange(trainable.size).reshape(trainable.shape)
        return [places[:, columns][trainable[:, columns]] for columns in self._columns]

    def _rows(self, parts: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Those of a minibatch's parts that are this rank's, as rows."""
        width, first = self.advantages.shape[1], self._first_table
        ours = (np.divmod(part - first, width) for part in parts if 0 <= part[0] % width - first < self.tables)
        return [steps * self.tables + tables for steps, tables in ours]

    def owner(self, rows: np.ndarray) -> RolloutWorker:
        """The worker whose tables these rows are."""
        return next(worker for worker in self if rows[0] % self.buffer.seats.shape[1] < worker.columns.stop)

    def backward(
        self,
        loss_of: Callable[[np.ndarray], tuple[Tensor, Answer]],
        minibatch: Sequence[np.ndarray],
        network: nn.Module,
        side_by_side: bool,
    ) -> list[Answer]:
        """Add up this rank's parts' gradients, in order, whatever the threads. Returns what came with each loss."""
        is_users = not side_by_side
        # A subclass may update under autocast, which holds for one thread, and keeps its casts of the old weights.
        side_by_side = side_by_side and self._executor is not None and not torch.is_autocast_enabled("cpu")
        torch.clear_autocast_cache()
        weights = [weight for weight in network.parameters() if weight.requires_grad]

        def differentiate(part: np.ndarray) -> tuple[Sequence[Tensor], Answer]:
            loss, answer = loss_of(part)
            if side_by_side:
                return torch.autograd.grad(loss, weights, materialize_grads=True), answer
            loss.backward()  # a user's loss may also reach weights outside the network
            return (), answer

        found = self._map(differentiate, self._rows(minibatch), side_by_side)
        for of_a_part, _ in found:
            for weight, gradient in zip(weights, of_a_part, strict=side_by_side):
                weight.grad = gradient.contiguous() if weight.grad is None else weight.grad + gradient
        if is_users:  # such a loss may step an optimiser of its own
            self.ranks.meet("the end of a minibatch")
        return [answer for _, answer in found]

    def _map(self, work: Callable[[Item], Answer], items: Sequence[Item], side_by_side: bool) -> list[Answer]:
        return list((self._executor.map if self._executor and side_by_side else map)(work, items))
