"""What rank 0 does between rollouts: the clock, evaluations, metrics, snapshots and progress."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from torch import nn

from ...agents.base import MAX_WEIGHTS_BYTES, Agent
from ...agents.loading import SNAPSHOTS, snapshots
from ...agents.networks.agent import NetworkAgent
from ...arena.evaluation import evaluate
from ...arena.exact import exploitability
from ...arena.plots import Curve, plot_curves
from ...envs.rules import SMALL_DECKS
from ...support.checks import printable
from ...support.files import FileCopy, csv_text, write_file
from ...support.seeds import seed_from
from ...support.system import thread_count
from ..sb3.base import SB3Model
from ..settings import Settings, Stream
from .folder import EXPLOITABILITIES, Progress, Rows, RunFolder
from .generators import generators_kept
from .state import ProcessState, Saver

EVALUATION_GAP = (250_000, 4_000_000)  # decisions: a tenth of the run so far, within these bounds
SHORT_RUN_GAP = 50_000  # a run of few steps lowers the first bound to a quarter of itself, but not below this
EVERY_UPDATE_UP_TO = 1000  # after that, 500 are kept for each doubling of the run
SAVE_SECONDS = 10
LARGE_STATE, BYTES_A_SECOND = 20e6, 4e6  # one with a replay buffer is saved only as often as this rate allows
RECENT_SNAPSHOTS = 16
SLOW_GAP, SLOW_GROWTH = 1_000_000, 4  # on 10 cards exploitability takes seconds, so its points are spread out


class Recorder:
    """The tables, TensorBoard's events and the curve only report on a run, so failing to write one never stops it."""

    def __init__(
        self, model: SB3Model, folder: RunFolder, saver: Saver, opponent: Agent, progress: Progress | None
    ) -> None:
        self._model, self._folder, self._saver, self._failed = model, folder, saver, set[str]()
        self._logger = Logger(str(folder.path), [])
        model.set_logger(self._logger)
        with self._optional("TensorBoard's events"):
            self._logger.output_formats.append(TensorBoardOutputFormat(str(folder.path)))
        self._opponent, self._progress = opponent, progress
        self._update: dict[str, float] = {}  # the latest update's metrics, whether they are kept or not
        self._updates_written = len(saver.updates)
        self._rollouts = model.rollouts
        self._snapshot_at = max((at for at, _ in snapshots(folder.path) if at <= model.num_timesteps), default=0)
        self._saved_at, self._state_bytes = -float("inf"), 0
        self._ticked_at: float | None = None
        self._has_new_row = False

    def after_update(self) -> bool:
        """Note the update, and take a snapshot and evaluate if those are due. Returns whether it is time to save."""
        model, rows = self._model, self._saver.rows
        self._tick()
        steps, every = model.num_timesteps, model.settings.snapshot_every
        if steps // every > self._snapshot_at // every:
            write_file(self._folder.path / SNAPSHOTS / f"{steps:013d}.safetensors", self._saver.checkpoint())
            self._snapshot_at = steps
        self._has_new_row = not rows or _is_due(model.settings, rows[-1]["steps"], steps)
        self._has_new_row |= model.progress >= 1 and bool(rows) and rows[-1]["steps"] < steps
        if self._has_new_row:
            self._evaluate()
        waited = time.monotonic() - self._saved_at
        if self._state_bytes < max(LARGE_STATE, waited * BYTES_A_SECOND):
            return self._has_new_row or waited > SAVE_SECONDS
        if self._has_new_row:
            self._report()
        return False

    def draw_snapshot(self) -> FileCopy | None:
        """One of the latest, if there is any, to play against in the next rollout."""
        model = self._model
        past = [path for at, path in snapshots(self._folder.path) if at <= model.num_timesteps][-RECENT_SNAPSHOTS:]
        random = model.settings.stream(Stream.SNAPSHOTS, model.rollouts)
        return FileCopy.read(past[random.integers(len(past))], MAX_WEIGHTS_BYTES) if past else None

    def _tick(self) -> None:
        """Move the clock on, and keep the metrics of a new update. The first update is not timed, since it compiles."""
        model, now = self._model, time.monotonic()
        if model.rollouts > self._rollouts:
            model.seconds += now - (self._ticked_at or now)
            self._rollouts, self._ticked_at = model.rollouts, now
            self._update = {name: value for name, value in self._logged().items() if name.startswith("train/")}
            if model.rollouts % 2 ** (model.rollouts // EVERY_UPDATE_UP_TO).bit_length() == 0 or model.progress >= 1:
                self._saver.updates.append(self._now() | self._update)

    def save(self, states: list[ProcessState]) -> None:
        self._saver.save(self._folder, states)
        self._report()  # after saving, so that a resumed run does not draw a point twice
        self._saved_at, self._state_bytes = time.monotonic(), self._folder.state.stat().st_size

    def finish(self) -> None:
        model, rows = self._model, self._saver.rows
        # A callback's stop gets a last point too. It is not in the state, so a resumed run's curve goes on without it.
        if rows[-1]["steps"] < model.num_timesteps and not model.stopping:
            self._evaluate()
            self._write_tables()
        self._draw_curve(rows, model.settings)
        self.show_progress()

    def show_progress(self) -> None:
        if self._progress:
            last = self._saver.rows[-1]
            is_new = last["steps"] == self._model.num_timesteps
            evaluated = {name: value for name, value in last.items() if is_new or not name.startswith("train/")}
            self._progress(self._model.progress, evaluated | self._update | self._now() | {"eval/steps": last["steps"]})

    def _now(self) -> dict[str, float]:
        return {"steps": self._model.num_timesteps, "time/seconds": self._model.seconds}

    def _logged(self) -> dict[str, float]:
        given: list[tuple[str, Any]] = sorted(self._model.logger.name_to_value.items())
        logged = {name: value.item() if getattr(value, "shape", None) == () else value for name, value in given}
        return {name: value for name, value in logged.items() if isinstance(value, int | float)}

    def _evaluate(self) -> None:
        model, settings = self._model, self._model.settings
        model.policy.set_training_mode(False)
        network = model.agent_network()
        agent = NetworkAgent("learner", network, greedy=settings.greedy)
        seed = seed_from(settings.stream(Stream.EVALUATIONS, model.rollouts))
        rules = settings.first_rules()
        threads = max(model.threads, min(model.threads * settings.processes, thread_count(None)))  # other ranks wait
        with generators_kept(model.device):  # so that how often a run is evaluated changes nothing in it
            result = evaluate(agent, self._opponent, rules, settings.eval_games, seed, threads=threads)
            exact = self._exploitabilities(network)
        measured = {
            "eval/win_rate": result.win_rate,
            "eval/ci95_low": result.ci95[0],
            "eval/ci95_high": result.ci95[1],
            "eval/drinks_reward": result.standings[0].drinks_reward,
            "time/seconds": model.seconds,
        } | exact
        for name, value in measured.items():
            model.logger.record(name, value)
        self._saver.rows.append({"steps": model.num_timesteps, **self._logged()})

    def _exploitabilities(self, network: nn.Module) -> dict[str, float]:
        """On a small deck, the exact figures. The time that they take is not charged to the run's budget."""
        model, settings = self._model, self._model.settings
        rules = settings.first_rules()
        last = max((row["steps"] for row in self._saver.rows if "eval/exploitability" in row), default=None)
        due = last is None or model.progress >= 1 or model.num_timesteps >= max(SLOW_GAP, SLOW_GROWTH * last)
        if rules.deck not in SMALL_DECKS or not (due or settings.eval_every or rules.deck == min(SMALL_DECKS)):
            return {}
        started = time.monotonic()
        exact = {
            f"eval/{name}": exploitability(NetworkAgent("learner", network, greedy=way == "greedy"), rules).value
            for name, way in EXPLOITABILITIES.items()
        }
        if self._ticked_at:
            self._ticked_at += time.monotonic() - started
        as_it_plays = exact["eval/exploitability_greedy" if settings.greedy else "eval/exploitability_sampling"]
        return exact | {"eval/exploitability": as_it_plays}

    def _report(self) -> None:
        """Write the tables. Give TensorBoard the new updates, and then any evaluation that the logger holds."""
        self._write_tables()
        evaluated_at = self._model.num_timesteps if self._has_new_row else None
        with self._optional("TensorBoard's events"):
            for row in self._saver.updates[self._updates_written :]:
                figures = {name: value for name, value in row.items() if name != "steps"}
                # Not by the logger's `dump`, which would clear the figures that callbacks read from it.
                for output in self._logger.output_formats if row["steps"] != evaluated_at else ():
                    output.write(figures, dict.fromkeys(figures, ()), int(row["steps"]))
            if evaluated_at is not None:
                self._logger.dump(evaluated_at)
        self._updates_written = len(self._saver.updates)
        self._has_new_row = False

    def _write_tables(self) -> None:
        for path, rows in ((self._folder.metrics, self._saver.rows), (self._folder.updates, self._saver.updates)):
            if rows:
                with self._optional(path.name):
                    write_file(path, csv_text(rows))

    def _draw_curve(self, rows: Rows, settings: Settings) -> None:
        def curve(figure: str, low: str, high: str) -> Curve:
            return Curve(*([row[column] for row in rows if figure in row] for column in ("steps", figure, low, high)))

        players = settings.first_rules().players
        title = f"{players} players, {settings.eval_games:,} games a point, 95% interval"
        wins = {"win rate": curve("eval/win_rate", "eval/ci95_low", "eval/ci95_high")}
        exact = {way: curve(*[f"eval/{name}"] * 3) for name, way in EXPLOITABILITIES.items()}
        measured = {way: points for way, points in exact.items() if points.steps}
        with self._optional(self._folder.curve.name):
            plot_curves(wins, [1 / players], title, self._folder.curve, measured, settings.eval_opponent)

    def close(self) -> None:
        with self._optional("TensorBoard's events"):
            self._logger.close()

    @contextlib.contextmanager
    def _optional(self, what: str) -> Iterator[None]:
        """If this cannot be written, say so once and go on."""
        try:
            yield
        except OSError as error:
            if what not in self._failed:
                self._failed.add(what)
                print(printable(f"Training goes on, with {what} out of date. {error.strerror}"), file=sys.stderr)


def _is_due(settings: Settings, last: float, steps: int) -> bool:
    """Whether an evaluation is, after `steps` decisions, if the one before was after `last`."""
    if settings.eval_every:
        return steps // settings.eval_every > last // settings.eval_every
    shortest = np.clip((settings.steps or np.inf) / 4, SHORT_RUN_GAP, EVALUATION_GAP[0])
    return steps - last >= min(max(last / 10, shortest), EVALUATION_GAP[1])
