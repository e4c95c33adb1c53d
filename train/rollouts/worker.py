"""A rollout worker: it plays a fixed part of the tables, with random streams of its own."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from ...agents.base import Agent
from ...agents.networks.running import infer
from ...envs.core.observation import OBSERVATION_SIZE
from ...envs.rules import Rules
from ...envs.seating.seated import SeatedAgent, finish_games
from ...envs.tables import Tables
from ...support.seeds import seed_from
from ..settings import Settings, Stream
from .batches import Rollout
from .feature_cache import FeatureCache
from .whole_games import Decisions, UnfinishedGames

LEARNER = -1

# A resumed run gets its games back by replaying the actions since the tables were seeded, so they are seeded often.
STEPS_PER_SEED = 512


class RolloutWorker:
    """Some tables, which fill the columns `columns` of each rollout."""

    def __init__(
        self, settings: Settings, index: int, columns: slice, history_length: int | None, whole_games: bool
    ) -> None:
        self._settings, self.index, self.columns = settings, index, columns
        self._history_length, self._whole_games = history_length, whole_games
        self._count, random = columns.stop - columns.start, self._stream(Stream.SEATING, 0)
        self._rules = settings.mix(self._count, random)
        self._seating = _seating(settings, self._rules, random)
        self._opponents: list[SeatedAgent] = []
        self.cache = FeatureCache(0)
        self.restore(0, [])

    def _stream(self, use: Stream, number: int) -> np.random.Generator:
        return self._settings.stream(use, self.index, number)

    def restore(self, reseeds: int, actions: Sequence[np.ndarray] | np.ndarray) -> None:
        """Deal the tables from the worker's seed number `reseeds`, and play these actions."""
        seed = seed_from(self._stream(Stream.DEALS, reseeds))
        self.unfinished = UnfinishedGames(self._seating.shape, self._stream(Stream.GAME_NOISE, reseeds))
        self._tables = Tables(self._rules, self._count, seed, self._settings.reward)
        self.reseeds, self.batch = reseeds, self._tables.reset()
        self._since_seeding: list[np.ndarray] = []
        self._game_returns, self._game_lengths = np.zeros(self._count), np.zeros(self._count, int)
        for count, step in enumerate(actions, 1):
            self._advance(step)
            if self._whole_games and (count % 32 == 0 or count == len(actions)):
                self.unfinished.take_finished()  # they have been learned from

    def actions_since_seeding(self) -> np.ndarray:
        return np.array(self._since_seeding, np.int8).reshape(-1, self._count)

    def start(self, buffer: Rollout, opponents: Sequence[Agent], rollout: int, network: Any, caches: bool) -> None:
        """Begin rollout number `rollout`, which `network` plays. Only a built-in one has features that it `caches`."""
        if len(self._since_seeding) >= STEPS_PER_SEED:
            self.restore(self.reseeds + 1, [])
        self._buffer, self.random = buffer, self._stream(Stream.CHOICES, rollout)
        # Named opponents stay seated, since one with memory may be in mid-game. The snapshot is new each time.
        named = self._opponents[: len(self._settings.named_opponents)]
        seated = [*named, *map(SeatedAgent, opponents[len(named) :])]
        self._opponents = [agent.reseed(seed_from(self.random)) for agent in seated]
        self.episodes: list[tuple[np.ndarray, np.ndarray]] = []
        """For each step: the `learner_seat`'s reward and the number of decisions, in each game that ended there."""
        capacity = buffer.seats[:, self.columns].size if caches else 0
        self.cache = self.cache if self.cache.capacity == capacity else FeatureCache(capacity)
        self._network, self.cache_index = network, np.zeros(buffer.seats.shape, np.int64)
        if caches:
            self.cache.start(network)

    def steps(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray | None, np.ndarray | None]]:
        """Yield each step's observations, masks, states and histories where the learner acts. Answer with `step`."""
        buffer = self._buffer
        for step in range(len(buffer.seats)):
            here = self._here = step, self.columns
            observations, masks, seats = self.batch[:3]
            buffer.action_masks[here], buffer.seats[here] = masks, seats
            movers = self._seating[np.arange(self._count), seats]
            for number, agent in enumerate(self._opponents):
                at = np.flatnonzero(movers == number)
                buffer.actions[here][at] = agent.act(observations[at], masks[at], self._tables, at)

            buffer.is_learner[here] = mine = movers == LEARNER
            rows = self._learner_rows = slice(None) if mine.all() else mine
            states = histories = None
            if buffer.observations is not None:
                buffer.observations[here], states = observations, self._tables.state()
                buffer.hands[here] = states[:, OBSERVATION_SIZE:].reshape(-1, *buffer.hands.shape[2:])
            if buffer.histories is not None:
                buffer.histories[here] = histories = self._tables.history_arrays(length=buffer.histories.shape[2])
            states, histories = (None if array is None else array[rows] for array in (states, histories))
            yield observations[rows], masks[rows], states, histories
        self._mark_trainable()

    def decisions(self) -> Decisions:
        """A copy of what the learner sees at the tables where it is to act, for a user's code."""
        observations, masks, seats = self.batch[:3]
        at = np.flatnonzero(self._seating[np.arange(self._count), seats] == LEARNER)
        arrays = {"observations": observations[at], "action_masks": masks[at], "seats": seats[at].astype(np.int64)}
        arrays["tables"] = self.columns.start + at
        if self._history_length:
            arrays["histories"] = self._tables.history_arrays(at=at, length=self._history_length)
        if self._whole_games:
            arrays["game_noise"] = self.unfinished.noise[at, seats[at]]
        return Decisions(**{name: torch.from_numpy(array) for name, array in arrays.items()})

    def infer(self, seen: np.ndarray, masks: np.ndarray, histories: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The network's logits and values for this step's decisions."""
        if not self.cache.capacity:
            return infer(self._network, seen, masks, histories, as_is=True)
        self.cache_index[self._here][self._learner_rows] = self.cache.count + np.arange(len(masks))
        return self.cache.forward_and_keep(seen, masks, histories)

    def step(self, actions: np.ndarray, log_probs: np.ndarray | float = 0, values: np.ndarray | float = 0) -> None:
        """Store the learner's answers, and move every table on."""
        buffer, here, rows = self._buffer, self._here, self._learner_rows
        buffer.log_probs[here] = buffer.values[here] = 0
        buffer.actions[here][rows], buffer.log_probs[here][rows], buffer.values[here][rows] = actions, log_probs, values
        self.episodes.append(self._advance(buffer.actions[here]))
        buffer.rewards[here], buffer.winners[here] = self.batch.rewards, self.batch.winners
        buffer.dones[here] = dones = self.batch.terminated | self.batch.truncated
        finish_games(self._opponents, self._tables, np.flatnonzero(dones), self._seating[dones])

    def _advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        seen = self.decisions() if self._whole_games else None
        self.batch = self._tables.step(actions)
        if seen is not None:
            self.unfinished.add(seen, seen.tables.numpy() - self.columns.start, actions, self.batch)
        self._since_seeding.append(actions.astype(np.int8))
        self._game_returns += self.batch.rewards[:, self._settings.learner_seat]
        self._game_lengths += 1
        ended = np.flatnonzero(self.batch.terminated | self.batch.truncated)
        episodes = self._game_returns[ended], self._game_lengths[ended]
        self._game_returns[ended] = self._game_lengths[ended] = 0
        return episodes

    def _mark_trainable(self) -> None:
        """A decision can be learned from if the rollout also holds its seat's next decision, or the game's end."""
        buffer, followed = self._buffer, np.zeros(self._count, np.int64)  # for each table, those seats as bits
        for step in reversed(range(len(buffer.seats))):
            here = step, self.columns
            followed[buffer.dones[here]], seat = -1, 1 << buffer.seats[here]  # -1 is all the seats
            buffer.trainable[here] = (followed & seat > 0) & buffer.is_learner[here]
            followed |= seat


def _seating(settings: Settings, rules: Sequence[Rules], random: np.random.Generator) -> np.ndarray:
    """(tables, seats): LEARNER, or an opponent's number. The number after the last opponent's is a snapshot's."""
    shape = len(rules), max(settings.players)
    named = settings.named_opponents
    if settings.lineup:
        return np.full(shape, [named.index(name) if name in named else LEARNER for name in settings.lineup])
    seating = np.where(random.random(shape) < settings.snapshot_share, len(named), LEARNER)
    if named:
        taken = random.random(shape) < settings.opponent_share
        weights = np.array(settings.opponent_weights)
        seating[taken] = random.choice(len(named), taken.sum(), p=weights / weights.sum() if weights.size else None)
    seating[:, settings.learner_seat] = LEARNER
    seating[np.arange(shape[1]) >= [[table.players] for table in rules]] = LEARNER  # no such seat
    return seating
