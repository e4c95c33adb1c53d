"""Timing a training run, and following its strength. It uses public names alone, for against_commit.py."""

import functools
import math
import tempfile
import time
from collections.abc import Callable
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from chupate.agents import load_agent
from chupate.arena import evaluate
from chupate.train import Settings, train

GAMES = 20_000


class Stopwatch(BaseCallback):
    """Times a run from its first rollout, and ends it after `limit` seconds.

    From `first` seconds on, it evaluates against heuristic with the clock stopped.
    Each evaluation comes `spacing` times later than the one before.
    """

    def __init__(self, limit: float, first: float = math.inf, spacing: float = 1.3) -> None:
        super().__init__()
        self.limit, self._due, self._spacing = limit, first, spacing
        self.seconds, self.learned, self._started, self._in_hand = 0.0, 0, 0.0, 0
        self._paused = 0.0
        self.curve: list[tuple[float, float]] = []
        self.network: Callable[[Any], Any] = lambda model: model.network

    def _on_rollout_end(self) -> None:
        if hasattr(self.model, "seconds"):  # our learning rate follows the trainer's own clock
            self.model.seconds -= self._paused
            self._paused = 0.0
        # Ours drops each seat's last decision of a rollout. SB3 keeps every row.
        buffer = self.model.rollout_buffer
        self._in_hand = int(buffer.trainable.sum()) if hasattr(buffer, "trainable") else buffer.actions.size

    def _on_rollout_start(self) -> None:
        if self._started:
            self.seconds += time.perf_counter() - self._started
            self.learned += self._in_hand
        if self._due < math.inf and self.seconds >= min(self._due, self.limit):
            paused, agent = time.perf_counter(), load_agent(self.network(self.model))
            won = evaluate(agent, "heuristic", games=GAMES, seed=self.model.num_timesteps, threads=1).win_rate
            self.curve.append((self.seconds, won))
            self._due = self._spacing * self.seconds
            self._paused = time.perf_counter() - paused
        self._started = time.perf_counter()

    def _on_step(self) -> bool:
        return self.seconds < self.limit

    @property
    def curve_in_words(self) -> str:
        return ", ".join(f"{won:.1%} at {seconds:.1f} s" for seconds, won in self.curve)

    @property
    def speed(self) -> float:
        """Decisions learned from a second."""
        return self.learned / self.seconds


def ours(watch: Stopwatch, **settings: Any) -> Stopwatch:
    """Train with the defaults on one thread."""
    with tempfile.TemporaryDirectory() as folder:
        train(Settings(threads=1, out=folder, **settings), callbacks=watch)
    return watch


def our_speed(decisions: int = 327_680, threads: int = 1, **chosen: Any) -> float:
    """Decisions learned from a second, in a plain run. A callback such as `Stopwatch` would add work to it."""
    settings, marks = Settings(threads=threads, eval_every=10**12, eval_games=2, **chosen), []
    steps = decisions + 2 * settings.tables * settings.rollout_steps
    with tempfile.TemporaryDirectory() as folder:
        settings = settings.changed({"steps": steps, "out": folder})
        train(settings, progress=lambda _, row: marks.append((time.perf_counter(), row["steps"])))
    (start, before), (end, after) = marks[1], marks[-2]
    return (after - before) / (end - start) * _share_learned(settings.players, settings.deck, settings.rollout_steps)


@functools.cache
def _share_learned(players: tuple[int], deck: tuple[int], rollout_steps: int) -> float:
    """A seat's last decision of a rollout is not learned from."""
    steps = 2 * 256 * rollout_steps
    settings = {"players": players, "deck": deck, "rollout_steps": rollout_steps, "tables": 256, "eval_games": 2}
    return ours(Stopwatch(math.inf), steps=steps + 256, **settings).learned / steps
