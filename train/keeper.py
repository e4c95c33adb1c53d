"""What happens between rollouts: measuring, logging, snapshots and checkpoints."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat

from ..agents.loading import snapshots
from ..agents.network import NetworkAgent
from ..arena.evaluation import evaluate
from ..arena.plots import Curve, plot_curves
from ..support.files import write_file
from ..support.seeds import seed_from
from . import saving
from .folder import RunFolder
from .learner import SelfPlayPPO
from .streams import Branch, stream

PROBE_GAMES = 4000
PROBE_GAP = (250_000, 4_000_000)  # decisions: a tenth of the run so far, within these bounds
SAVE_SECONDS = 10

Watcher = Callable[[float, dict[str, float]], None]
"""Told the share of the budget that is spent, and the latest row of metrics."""


class Keeper(BaseCallback):
    model: SelfPlayPPO

    def __init__(self, folder: RunFolder, rows: saving.Rows, watcher: Watcher | None) -> None:
        super().__init__()
        self._folder, self._rows, self._watcher = folder, rows, watcher
        self._snapshot_at, self._saved_at = 0, -float("inf")

    def _on_training_start(self) -> None:
        taken = [steps for steps, _ in snapshots(self._folder.path) if steps <= self.model.num_timesteps]
        self._snapshot_at = max(taken, default=0)

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        steps, every = self.model.num_timesteps, self.model.settings.snapshot_every
        if steps // every > self._snapshot_at // every:
            write_file(self._folder.snapshot(steps), saving.agent_bytes(self.model))
            self._snapshot_at = steps
        last = self._rows[-1]["steps"] if self._rows else -float("inf")
        probe = steps - last >= min(max(last / 10, PROBE_GAP[0]), PROBE_GAP[1])
        if probe or time.monotonic() - self._saved_at > SAVE_SECONDS:
            self._save(probe)
        if self._watcher:
            self._watcher(self.model.progress, self._rows[-1])

    def _on_training_end(self) -> None:
        # A run that is stopped gets no extra point, so that its curve is that of one left alone.
        self._save(probe=not self.model.stopping and self._rows[-1]["steps"] < self.model.num_timesteps)
        rules = self.model.settings.first_rules()
        columns = ("steps", "eval/win_rate", "eval/ci95_low", "eval/ci95_high")
        curve = Curve(*([row[column] for row in self._rows] for column in columns))
        label = f"{PROBE_GAMES:,} games a point, with the 95% interval"
        plot_curves({label: curve}, [1 / rules.players], f"Learning curve, {rules.players} players", self._folder.curve)

    def _save(self, probe: bool) -> None:
        if probe:
            self._probe()
        saving.save(self.model, self._rows, self._folder)
        self._saved_at = time.monotonic()
        if probe:
            self.logger.dump(self.model.num_timesteps)  # after saving, so that a resumed run never draws a point twice

    def _probe(self) -> None:
        model, settings = self.model, self.model.settings
        model.policy.set_training_mode(False)
        agent = NetworkAgent("learner", model.network)
        seed = seed_from(stream(settings.seed, Branch.PROBES, model.rollouts))
        result = evaluate(agent, "heuristic", settings.first_rules(), PROBE_GAMES, seed, threads=model.threads)
        measured = {
            "eval/win_rate": result.win_rate,
            "eval/ci95_low": result.ci95[0],
            "eval/ci95_high": result.ci95[1],
            "eval/drinks_reward": result.standings[0].drinks_reward,
            "time/seconds": model.seconds,
        }
        for name, value in measured.items():
            self.logger.record(name, value)
        numbers = {name: value for name, value in self.logger.name_to_value.items() if isinstance(value, int | float)}
        self._rows.append({"steps": model.num_timesteps, **dict(sorted(numbers.items()))})


@contextlib.contextmanager
def tensorboard_logger(folder: RunFolder) -> Iterator[Logger]:
    logger = Logger(str(folder.path), [TensorBoardOutputFormat(str(folder.path))])
    try:
        yield logger
    finally:
        logger.close()


@contextlib.contextmanager
def stop_on_signals(model: SelfPlayPPO) -> Iterator[None]:
    """Ctrl-C or SIGTERM ends the run once the update in hand is done. A second one does not wait."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def stop(number: int, frame: Any) -> None:
        if model.stopping:
            raise KeyboardInterrupt
        model.stopping = True

    usual = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
