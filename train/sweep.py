"""Training a grid of settings times seeds, and summing each setting up over its seeds."""

import contextlib
import csv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..agents.loading import AgentSource, file_hashes, load_agent, read_agent
from ..arena.evaluation import evaluate
from ..arena.plots import Curve, plot_curves
from ..arena.reports import FORMAT_VERSION, as_json, with_interval
from ..arena.stats import Interval, Moments
from ..support.checks import InputError, quoted
from ..support.files import csv_text, parse_json, read_text, write_file
from ..support.jobs import Failure, Job, run_jobs
from .folder import RunFolder, locked
from .settings import Settings
from .sweep_file import Sweep, folder_name

RESULT_FILE = "result.json"


@dataclass(frozen=True)
class Run:
    label: str
    settings: Settings
    folder: Path
    exam: dict[str, Any]
    """The evaluation's opponent, the hash of its file, the games and the seed."""
    teachers: dict[str, str]
    """The hash of each agent's file that training reads."""

    def stored(self) -> dict[str, Any]:
        with contextlib.suppress(InputError):
            return parse_json(read_text(self.folder / RESULT_FILE), RESULT_FILE)
        return {}

    def result(self) -> dict[str, Any] | None:
        """The stored result, if the run has been evaluated as is now asked."""
        stored = self.stored()
        return stored if stored.get("exam") == self.exam and "win_rate" in stored else None


@dataclass(frozen=True)
class Summary:
    """One setting of the grid, over the seeds that finished."""

    label: str
    par: float
    rates: list[float]
    failures: dict[int, str]

    @property
    def mean(self) -> float | None:
        return Moments.of(self.rates).mean if self.rates else None

    @property
    def ci95(self) -> Interval | None:
        return Moments.of(self.rates).interval()


def run_sweep(
    sweep: Sweep,
    out: Path,
    workers: int | None = None,
    ray: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> list[Summary]:
    """Run what is not finished yet, and write summary.csv, runs.csv and curves.png."""
    load_agent(sweep.opponent)
    sha256 = file_hashes([read_agent(sweep.opponent)]).get(sweep.opponent)
    exam = {"opponent": sweep.opponent, "sha256": sha256, "games": sweep.games, "seed": sweep.eval_seed}
    runs = []
    for label, settings in sweep.points.items():
        teachers = file_hashes(map(read_agent, _teachers(settings)))
        for seed in sweep.seeds:
            folder = out / folder_name(label) / f"seed-{seed}"
            runs.append(Run(label, settings.changed({"seed": seed, "threads": 1}), folder, exam, teachers))
    with locked(out):
        for run in runs:
            _require_same(run)
        waiting, failures = [run for run in runs if run.result() is None], {}
        jobs = [
            Job(
                _train_and_examine,
                (run, [read_agent(name) for name in (sweep.opponent, *_teachers(run.settings))]),
                run.folder,
            )
            for run in waiting
        ]
        for done, (index, outcome) in enumerate(run_jobs(jobs, workers, ray), len(runs) - len(waiting) + 1):
            if isinstance(outcome, Failure):
                failures[waiting[index].folder] = outcome.reason
            else:
                write_file(waiting[index].folder / RESULT_FILE, as_json(outcome))
            if progress:
                progress(done, len(runs))
        return _sum_up(runs, failures, out)


def _teachers(settings: Settings) -> list[str]:
    return [*settings.opponents, *([str(settings.init)] if settings.init else [])]


def _require_same(run: Run) -> None:
    """Runs that were trained differently must never be averaged."""
    settings = RunFolder(run.folder).settings
    saved = vars(Settings.from_toml(settings) if settings.exists() else run.settings)
    changed = [name for name, value in vars(run.settings).items() if value != saved[name]]
    if run.stored().get("teachers", run.teachers) != run.teachers:
        changed.append("the file of init or of an opponent")
    if changed:
        raise InputError(f"{run.folder} was trained with other settings: {changed[0]} has changed. Use another --out.")


def _train_and_examine(run: Run, sources: list[AgentSource], folder: Path) -> dict[str, Any]:
    names = {source.name: source.name for source in sources}
    for index, source in enumerate(sources):
        if source.file and folder != run.folder:
            write_file(path := Path("agents", str(index), source.file.path.name), source.file.content)
            file = source.code.module if source.code else source.target
            names[source.name] = source.name.replace(file, str(path))
    return _train(run, names, RunFolder(folder))


def _train(run: Run, names: dict[str, str], folder: RunFolder) -> dict[str, Any]:
    from .ppo import train

    asked = run.settings
    init = asked.init and names[str(asked.init)]
    here = asked.changed({"opponents": [names[name] for name in asked.opponents], "init": init, "out": folder.path})
    resume, origin = folder.settings.exists(), {"format_version": FORMAT_VERSION, "teachers": run.teachers}

    def note_origin(spent: float, row: dict[str, float]) -> None:
        """A half-trained run, too, must remember which files it has learned from."""
        if spent and not (folder.path / RESULT_FILE).exists():
            write_file(folder.path / RESULT_FILE, as_json(origin))

    try:
        if resume and here.as_dict() != asked.as_dict():
            write_file(folder.settings, here.as_toml())
        agent = train(here, resume=folder.path if resume else None, progress=note_origin)
    finally:
        if folder.settings.exists():  # the folder goes home with the names that the caller knows
            write_file(folder.settings, asked.as_toml())
    opponent = names[run.exam["opponent"]]
    result = evaluate(agent, opponent, asked.first_rules(), run.exam["games"], run.exam["seed"], threads=1)
    measured = {"games": result.games, "win_rate": result.win_rate, "ci95": result.ci95}
    return {**origin, "exam": run.exam, **measured}


def _sum_up(runs: list[Run], failures: dict[Path, str], out: Path) -> list[Summary]:
    summaries: dict[str, Summary] = {}
    curves: dict[str, list[np.ndarray]] = {}
    rows = []
    for run in runs:
        result, seed = run.result() or {}, run.settings.seed
        summary = summaries.setdefault(run.label, Summary(run.label, 1 / run.settings.first_rules().players, [], {}))
        if result:
            summary.rates.append(result["win_rate"])
            curves.setdefault(run.label, []).append(_learning_curve(run.folder))
        else:
            summary.failures[seed] = failures[run.folder]
        measured = with_interval("win_rate", result.get("win_rate"), result.get("ci95"))
        rest = {"games": result.get("games"), "error": failures.get(run.folder)}
        rows.append({"setting": run.label, "seed": seed, **measured, **rest})

    totals = [
        {
            "setting": each.label,
            **with_interval("win_rate", each.mean, each.ci95),
            "seeds": len(each.rates),
            "failed": len(each.failures),
        }
        for each in summaries.values()
    ]
    write_file(out / "runs.csv", csv_text(rows))
    write_file(out / "summary.csv", csv_text(totals))
    if curves:
        bands = {label: _band(its) for label, its in curves.items()}
        pars = [each.par for each in summaries.values()]
        plot_curves(bands, pars, "Mean over seeds, with the 95% interval", out / "curves.png")
    return list(summaries.values())


def _learning_curve(folder: Path) -> np.ndarray:
    metrics = RunFolder(folder).metrics
    try:
        rows = csv.DictReader(read_text(metrics).splitlines())
        return np.array([(row["steps"], row["eval/win_rate"]) for row in rows], float).reshape(-1, 2).T
    except (KeyError, ValueError, csv.Error):
        raise InputError(
            f"{metrics} has been changed. `chupate train --resume {quoted(folder)}` writes it again."
        ) from None


def _band(curves: list[np.ndarray]) -> Curve:
    """Several seeds' curves, read at the points of the shortest."""
    steps = min(curves, key=lambda curve: curve[0, -1])[0]
    points = [Moments.of(rates) for rates in np.array([np.interp(steps, *curve) for curve in curves]).T]
    lows, highs = np.clip([point.interval() or (point.mean, point.mean) for point in points], 0, 1).T
    return Curve(steps.tolist(), [point.mean for point in points], lows.tolist(), highs.tolist())
