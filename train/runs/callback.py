"""What happens between rollouts: the clock, evaluations, metrics, snapshots and checkpoints."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from torch import Tensor

from ...agents.loading import snapshots
from ...agents.networks.agent import NetworkAgent
from ...agents.networks.checkpoint import is_finite
from ...arena.evaluation import evaluate
from ...arena.exact import exploitability
from ...envs.rules import SMALL_DECKS
from ...support.checks import InputError
from ...support.files import write_file
from ...support.seeds import seed_from
from ..ppo import SelfPlayPPO
from ..rollouts.generators import warn_of_shared_draws
from ..rollouts.streams import Stream, stream
from .folder import EXPLOITABILITIES, RunFolder
from .reporting import Reports
from .saving import Saver

EVALUATION_GAP = (250_000, 4_000_000)  # decisions: a tenth of the run so far, within these bounds
SHORT_RUN_GAP = 50_000  # a run of few steps lowers the first bound to a quarter of itself, but not below this
SAVE_SECONDS = 10
SLOW_GAP, SLOW_GROWTH = 1_000_000, 4  # on 10 cards exploitability takes seconds, so its points are spread out

Progress = Callable[[float, dict[str, float]], None]


class CheckpointAndEvalCallback(BaseCallback):
    model: SelfPlayPPO

    def __init__(self, folder: RunFolder, saver: Saver, reports: Reports, progress: Progress | None) -> None:
        super().__init__()
        self._folder = folder
        self._saver = saver
        self._reports = reports
        self._progress = progress
        self._rows = saver.rows
        self._saved_at = -float("inf")
        self._ticked_at: float | None = None

    def _on_training_start(self) -> None:
        taken = [steps for steps, _ in snapshots(self._folder.path) if steps <= self.model.num_timesteps]
        self._snapshot_at = max(taken, default=0)

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        self._after_update()
        steps, every = self.model.num_timesteps, self.model.settings.snapshot_every
        if steps // every > self._snapshot_at // every:
            write_file(self._folder.snapshot(steps), self._saver.checkpoint())
            self._snapshot_at = steps
        last = self._rows[-1]["steps"] if self._rows else -float("inf")
        shortest = np.clip((self.model.settings.steps or np.inf) / 4, SHORT_RUN_GAP, EVALUATION_GAP[0])
        due = steps - last >= min(max(last / 10, shortest), EVALUATION_GAP[1])
        if due or time.monotonic() - self._saved_at > SAVE_SECONDS:
            self._save(with_evaluation=due)
        self._tell_progress()

    def _on_training_end(self) -> None:
        self._after_update()
        finished, behind = self.model.progress >= 1, self._rows[-1]["steps"] < self.model.num_timesteps
        self._save(with_evaluation=finished and behind)
        # A callback's stop gets a last point too. It is not in the state, so a resumed run's curve goes on without it.
        if behind and not finished and not self.model.stopping:
            self._evaluate()
            self._reports.write_metrics(self._rows)
        self._reports.draw_curve(self._rows, self.model.settings)
        self._tell_progress()

    def _after_update(self) -> None:
        """Move the clock on, and check the weights. The clock skips the first update, which also pays for compiling."""
        now = time.monotonic()
        self.model.seconds += now - (self._ticked_at or now)
        self._ticked_at = now if self.n_calls else None
        warn_of_shared_draws()
        if not is_finite(self.model.network):
            raise InputError(
                f"The weights stopped being finite at {self.model.num_timesteps:,} decisions. "
                "The last good checkpoint is still in the run folder. Try a lower learning_rate."
            )

    def _tell_progress(self) -> None:
        if self._progress:
            now = {"steps": self.model.num_timesteps, "time/seconds": self.model.seconds}
            self._progress(self.model.progress, self._rows[-1] | now)

    def _save(self, with_evaluation: bool) -> None:
        if with_evaluation:
            self._evaluate()
        self._saver.save(self._folder)
        self._reports.write_metrics(self._rows)
        self._saved_at = time.monotonic()
        if with_evaluation:
            self._reports.write_events(self.model.num_timesteps)  # after saving, or a resume could draw a point twice

    def _evaluate(self) -> None:
        model, settings = self.model, self.model.settings
        model.policy.set_training_mode(False)
        agent = NetworkAgent("learner", model.network)
        seed = seed_from(stream(settings.seed, Stream.EVALUATIONS, model.rollouts))
        result = evaluate(agent, "heuristic", settings.first_rules(), settings.eval_games, seed, threads=model.threads)
        measured = {
            "eval/win_rate": result.win_rate,
            "eval/ci95_low": result.ci95[0],
            "eval/ci95_high": result.ci95[1],
            "eval/drinks_reward": result.standings[0].drinks_reward,
            "time/seconds": model.seconds,
        } | self._exploitabilities()
        for name, value in measured.items():
            self.logger.record(name, value)
        logged = {name: _plain(value) for name, value in sorted(self.logger.name_to_value.items())}
        row = {name: value for name, value in logged.items() if isinstance(value, int | float)}
        self._rows.append({"steps": model.num_timesteps, **row})

    def _exploitabilities(self) -> dict[str, float]:
        """On a small deck, the exact figures. The time that they take is not charged to the run's budget."""
        model, rules = self.model, self.model.settings.first_rules()
        last = max((row["steps"] for row in self._rows if "eval/exploitability" in row), default=None)
        due = last is None or model.progress >= 1 or model.num_timesteps >= max(SLOW_GAP, SLOW_GROWTH * last)
        if rules.deck not in SMALL_DECKS or not (due or rules.deck == min(SMALL_DECKS)):
            return {}
        started = time.monotonic()
        found = {
            f"eval/{name}": exploitability(NetworkAgent("learner", model.network, greedy=way == "greedy"), rules).value
            for name, way in EXPLOITABILITIES.items()
        }
        if self._ticked_at:
            self._ticked_at += time.monotonic() - started
        return found


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic | np.ndarray | Tensor) and value.shape == () else value
