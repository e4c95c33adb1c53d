"""What happens between rollouts: the clock, evaluations, metrics, snapshots and checkpoints."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from torch import Tensor, nn

from ...agents.base import Agent
from ...agents.loading import snapshots
from ...agents.networks.agent import NetworkAgent
from ...agents.networks.checkpoint import is_finite
from ...arena.evaluation import evaluate
from ...arena.exact import exploitability
from ...envs.rules import SMALL_DECKS
from ...support.checks import InputError
from ...support.cores import thread_count
from ...support.files import write_file
from ...support.seeds import seed_from
from ..ppo import SelfPlayPPO
from ..rollouts.generators import generator_states, set_generator_states, warn_of_shared_draws
from ..rollouts.streams import Stream, stream
from ..settings import Settings
from .folder import EXPLOITABILITIES, RunFolder
from .in_step import keep_in_step
from .reporting import Reports
from .saving import Saver

EVALUATION_GAP = (250_000, 4_000_000)  # decisions: a tenth of the run so far, within these bounds
SHORT_RUN_GAP = 50_000  # a run of few steps lowers the first bound to a quarter of itself, but not below this
EVERY_UPDATE_UP_TO = 1000  # after that, 500 are kept for each doubling of the run
SAVE_SECONDS = 10
SLOW_GAP, SLOW_GROWTH = 1_000_000, 4  # on 10 cards exploitability takes seconds, so its points are spread out

Progress = Callable[[float, dict[str, float]], None]


class CheckpointAndEvalCallback(BaseCallback):
    model: SelfPlayPPO

    def __init__(
        self, folder: RunFolder, saver: Saver, reports: Reports, opponent: Agent, progress: Progress | None
    ) -> None:
        super().__init__()
        self._folder = folder
        self._saver = saver
        self._reports = reports
        self._opponent = opponent
        self._progress = progress
        self._rows = saver.rows
        self._update: dict[str, float] = {}  # the latest, whether it is kept or not
        self._updates_written = len(saver.updates)
        self._saved_at = -float("inf")
        self._ticked_at: float | None = None

    def _on_training_start(self) -> None:
        taken = [steps for steps, _ in snapshots(self._folder.path) if steps <= self.model.num_timesteps]
        self._snapshot_at = max(taken, default=0)
        self._rollouts = self.model.rollouts

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        self._after_update()
        steps, every = self.model.num_timesteps, self.model.settings.snapshot_every
        if steps // every > self._snapshot_at // every:
            write_file(self._folder.snapshot(steps), self._saver.checkpoint())
            self._snapshot_at = steps
        due = not self._rows or _is_due(self.model.settings, self._rows[-1]["steps"], steps)
        saves = due or time.monotonic() - self._saved_at > SAVE_SECONDS
        if self.model.workers.ranks.from_first("saving", lambda: saves):
            self._save(with_evaluation=due)
        self._tell_progress()

    def _on_training_end(self) -> None:
        self._after_update()
        finished, behind = self.model.progress >= 1, self._rows[-1]["steps"] < self.model.num_timesteps
        self._save(with_evaluation=finished and behind)
        # A callback's stop gets a last point too. It is not in the state, so a resumed run's curve goes on without it.
        if behind and not finished and not self.model.stopping:
            self._evaluate()
            self._reports.write_tables(self._rows, self._saver.updates)
        self._reports.draw_curve(self._rows, self.model.settings)
        self._tell_progress()

    def _after_update(self) -> None:
        """Move the clock on, check the weights, and note the metrics."""
        model, now = self.model, time.monotonic()
        model.seconds += now - (self._ticked_at or now)
        self._ticked_at = now if self.n_calls else None  # the first update also pays for compiling
        warn_of_shared_draws()
        if not is_finite(model.network) or not is_finite(model.agent_network()):
            raise InputError(
                f"The weights stopped being finite at {model.num_timesteps:,} decisions. "
                "The last good checkpoint is still in the run folder. Try a lower learning_rate."
            )
        keep_in_step(model)
        if model.rollouts > self._rollouts:
            self._rollouts = model.rollouts
            self._update = {name: value for name, value in self._logged().items() if name.startswith("train/")}
            if model.rollouts % 2 ** (model.rollouts // EVERY_UPDATE_UP_TO).bit_length() == 0 or model.progress >= 1:
                self._saver.updates.append(self._now() | self._update)

    def _now(self) -> dict[str, float]:
        return {"steps": self.model.num_timesteps, "time/seconds": self.model.seconds}

    def _logged(self) -> dict[str, float]:
        logged = {name: _plain(value) for name, value in sorted(self.logger.name_to_value.items())}
        return {name: value for name, value in logged.items() if isinstance(value, int | float)}

    def _tell_progress(self) -> None:
        if self._progress:
            last = self._rows[-1]
            is_new = last["steps"] == self.model.num_timesteps
            evaluated = {name: value for name, value in last.items() if is_new or not name.startswith("train/")}
            self._progress(self.model.progress, evaluated | self._update | self._now() | {"eval/steps": last["steps"]})

    def _save(self, with_evaluation: bool) -> None:
        if with_evaluation:
            self._evaluate()
        self._saver.save(self._folder)
        self._reports.write_tables(self._rows, self._saver.updates)
        # After saving, so that a resumed run never draws a point twice.
        unwritten = self._saver.updates[self._updates_written :]
        self._reports.write_events(unwritten, self.model.num_timesteps if with_evaluation else None)
        self._updates_written += len(unwritten)
        self._saved_at = time.monotonic()

    def _evaluate(self) -> None:
        model, settings = self.model, self.model.settings
        model.policy.set_training_mode(False)
        states = generator_states(model.device)  # so that how often a run is evaluated changes nothing in it
        network = model.agent_network()
        agent = NetworkAgent("learner", network, greedy=settings.greedy)
        seed = seed_from(stream(settings.seed, Stream.EVALUATIONS, model.rollouts))
        rules = settings.first_rules()
        threads = max(model.threads, min(model.threads * settings.processes, thread_count(None)))  # other ranks wait
        result = evaluate(agent, self._opponent, rules, settings.eval_games, seed, threads=threads)
        measured = {
            "eval/win_rate": result.win_rate,
            "eval/ci95_low": result.ci95[0],
            "eval/ci95_high": result.ci95[1],
            "eval/drinks_reward": result.standings[0].drinks_reward,
            "time/seconds": model.seconds,
        } | self._exploitabilities(network)
        set_generator_states(states)
        for name, value in measured.items():
            self.logger.record(name, value)
        self._rows.append({"steps": model.num_timesteps, **self._logged()})

    def _exploitabilities(self, network: nn.Module) -> dict[str, float]:
        """On a small deck, the exact figures. The time that they take is not charged to the run's budget."""
        model, settings, rules = self.model, self.model.settings, self.model.settings.first_rules()
        last = max((row["steps"] for row in self._rows if "eval/exploitability" in row), default=None)
        due = last is None or model.progress >= 1 or model.num_timesteps >= max(SLOW_GAP, SLOW_GROWTH * last)
        if rules.deck not in SMALL_DECKS or not (due or settings.eval_every or rules.deck == min(SMALL_DECKS)):
            return {}
        started = time.monotonic()
        found = {
            f"eval/{name}": exploitability(NetworkAgent("learner", network, greedy=way == "greedy"), rules).value
            for name, way in EXPLOITABILITIES.items()
        }
        if self._ticked_at:
            self._ticked_at += time.monotonic() - started
        as_it_plays = found["eval/exploitability_greedy" if settings.greedy else "eval/exploitability_sampling"]
        return found | {"eval/exploitability": as_it_plays}


def _is_due(settings: Settings, last: float, steps: int) -> bool:
    """Whether an evaluation is, after `steps` decisions, if the one before was after `last`."""
    if settings.eval_every:
        return steps // settings.eval_every > last // settings.eval_every
    shortest = np.clip((settings.steps or np.inf) / 4, SHORT_RUN_GAP, EVALUATION_GAP[0])
    return steps - last >= min(max(last / 10, shortest), EVALUATION_GAP[1])


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic | np.ndarray | Tensor) and value.shape == () else value
