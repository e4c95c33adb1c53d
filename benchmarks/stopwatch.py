"""Timing a training run, and following its strength. It also works with version 1.0, for against_commit.py."""

import math
import tempfile
import time
from collections.abc import Callable
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from chupate.agents.network import NetworkAgent
from chupate.arena import evaluate
from chupate.train import Settings, train

GAMES = 20_000
SPACING = 1.3  # each evaluation comes this many times later than the one before


class Stopwatch(BaseCallback):
    """Times a run from its first rollout, and ends it after `limit` seconds.

    From `first` seconds on, it evaluates against heuristic with the clock stopped, and ends at the win rate `goal`.
    """

    def __init__(self, limit: float, first: float = math.inf, goal: float = 1) -> None:
        super().__init__()
        self.limit, self.goal, self._due = limit, goal, first
        self.seconds, self.learned, self._started, self._in_hand = 0.0, 0, 0.0, 0
        self.curve: list[tuple[float, float]] = []
        self.network: Callable[[Any], Any] = lambda model: model.network

    def _on_rollout_end(self) -> None:
        # Ours drops each seat's last decision of a rollout. SB3 keeps every row.
        if hasattr(self.model, "lanes"):  # version 1.0
            self._in_hand = sum(len(lane.rows) for lane in self.model.lanes)
        else:
            buffer = self.model.rollout_buffer
            self._in_hand = int(buffer.trainable.sum()) if hasattr(buffer, "trainable") else buffer.actions.size

    def _on_rollout_start(self) -> None:
        if self._started:
            self.seconds += time.perf_counter() - self._started
            self.learned += self._in_hand
        if self._due < math.inf and self.seconds >= min(self._due, self.limit):
            agent = NetworkAgent("learner", self.network(self.model))
            won = evaluate(agent, "heuristic", games=GAMES, seed=self.model.num_timesteps, threads=1).win_rate
            self.curve.append((self.seconds, won))
            self._due = SPACING * self.seconds
        self._started = time.perf_counter()

    def _on_step(self) -> bool:
        return self.seconds < self.limit and self.time_to(self.goal) == math.inf

    def time_to(self, rate: float) -> float:
        """The seconds at the first evaluation that reached a win rate, or infinity."""
        return next((seconds for seconds, won in self.curve if won >= rate), math.inf)

    @property
    def speed(self) -> float:
        """Decisions learned from a second."""
        return self.learned / self.seconds


def ours(watch: Stopwatch, **settings: Any) -> Stopwatch:
    """Train with the defaults on one thread."""
    with tempfile.TemporaryDirectory() as folder:
        train(Settings(threads=1, out=folder, **settings), callbacks=watch)
    return watch
