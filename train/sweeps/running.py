"""Training a grid of settings times seeds, and summing each setting up over its seeds."""

import contextlib
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...agents.loading import AgentSource
from ...arena.evaluation import evaluate
from ...arena.identity import input_hashes
from ...arena.plots import Curve, plot_curves
from ...arena.reports import FORMAT_VERSION, with_interval
from ...arena.stats import Interval, Moments
from ...support.checks import InputError
from ...support.files import csv_text, parse_json, read_text, write_file
from ...support.formats import as_json
from ...support.jobs import Failure, Job, run_jobs
from ...support.locks import locked
from ...support.user_code import UserCode
from ..runs.folder import RunFolder
from ..runs.inputs import Inputs, reader
from ..settings import Settings
from .file import Sweep, folder_name

RESULT_FILE, OWNER_FILE = "result.json", "sweep.json"
_INPUT_HASHES, _EVALUATION = "teachers", "exam"  # their keys in a result file


@dataclass(frozen=True)
class Run:
    label: str
    settings: Settings
    inputs: Inputs
    folder: Path
    evaluation: dict[str, Any]
    """The final evaluation's opponent, the hash of its file, the games and the seed."""

    def stored(self) -> dict[str, Any]:
        with contextlib.suppress(InputError):
            return parse_json(read_text(self.folder / RESULT_FILE), RESULT_FILE)
        return {}

    def result(self) -> dict[str, Any] | None:
        """The stored result, if the run has been evaluated as is now asked."""
        stored = self.stored()
        return stored if stored.get(_EVALUATION) == self.evaluation and "win_rate" in stored else None


class Difference(NamedTuple):
    """A setting's win rate less that of the best, over the seeds that both finished."""

    best: str | None = None
    seeds: int = 0
    mean: float | None = None
    ci95: Interval | None = None


@dataclass(frozen=True)
class Summary:
    """One setting of the grid, over the seeds that finished."""

    label: str
    par: float
    rates: dict[int, float] = field(default_factory=dict)
    """The win rate of each seed's run."""
    even_shares: list[float] = field(default_factory=list)
    """For each seed, par less the games that were cut off."""
    failures: dict[int, str] = field(default_factory=dict)
    exploitabilities: dict[str, list[float]] = field(default_factory=dict)
    """On a small deck, each of `EXPLOITABILITIES` at the end of each seed's run."""

    @property
    def mean(self) -> float | None:
        return Moments.of([*self.rates.values()]).mean if self.rates else None

    @property
    def even_share(self) -> float:
        return Moments.of(self.even_shares or [self.par]).mean

    @property
    def ci95(self) -> Interval | None:
        return Moments.of([*self.rates.values()]).interval()

    def behind_best(self, summaries: Iterable["Summary"]) -> Difference:
        """This setting less the best one with as many players, seed by seed. Other tables have another par."""
        rivals = [each for each in summaries if each.par == self.par and each.rates]
        if not rivals:
            return Difference()
        best = max(rivals, key=lambda each: each.mean or 0)
        gaps = Moments.of([rate - best.rates[seed] for seed, rate in self.rates.items() if seed in best.rates])
        return Difference(best.label, gaps.count, gaps.mean if gaps.count else None, gaps.interval())


def run_sweep(
    sweep: Sweep,
    out: Path,
    workers: int | None = None,
    ray: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    networks: Sequence[UserCode] = (),
    algorithm: UserCode | None = None,
) -> list[Summary]:
    """Run what is not finished yet, and write summary.csv, runs.csv and curves.png."""
    read = reader(networks)
    opponent = read(sweep.opponent)
    opponent.load()  # these are refused before any work starts
    for code in filter(None, (*networks, algorithm)):
        code.load()
    hashes = input_hashes([opponent.name], [opponent])
    sha256 = hashes.pop(opponent.name, None)
    evaluation: dict[str, Any] = {
        "opponent": opponent.name,
        "sha256": sha256,
        "games": sweep.games,
        "seed": sweep.eval_seed,
    }
    evaluation |= {"other_files": hashes} if hashes else {}
    runs = []
    for label, settings in sweep.points.items():
        point, inputs = out / folder_name(label), Inputs.read(settings, networks, algorithm, read=read)
        for earlier in sorted(point.glob("seed-*/settings.toml"))[:1]:
            settings = settings._with_defaults_of(Settings.from_toml(earlier))
        for seed in sweep.seeds:
            runs.append(
                Run(label, settings.changed({"seed": seed, "threads": 1}), inputs, point / f"seed-{seed}", evaluation)
            )
    with locked(out):
        _claim(out, sweep.file)
        for run in runs:
            _require_same(run)
        waiting, failures = [run for run in runs if run.result() is None], {}
        jobs = [Job(_train_and_evaluate, (run, opponent), run.folder) for run in waiting]
        for done, (index, outcome) in enumerate(run_jobs(jobs, workers, ray), len(runs) - len(waiting) + 1):
            if isinstance(outcome, Failure):
                failures[waiting[index].folder] = outcome.reason
            else:
                write_file(waiting[index].folder / RESULT_FILE, as_json(outcome))
            if progress:
                progress(done, len(runs))
        return _sum_up(sweep, runs, failures, out)


def _claim(out: Path, file: Path) -> None:
    """A folder belongs to one sweep file, so that two files of one name never replace each other's summary."""
    record = out / OWNER_FILE
    if record.exists():
        owner = out / str(parse_json(read_text(record), record).get("file"))
        if owner.is_file() and not owner.samefile(file):
            raise InputError(f"{out} holds the sweep of {owner.resolve()}, and not of {file}. Use another --out.")
    place = str(file.resolve())
    with contextlib.suppress(ValueError):  # another drive
        place = os.path.relpath(place, out.resolve())
    write_file(record, as_json({"format_version": FORMAT_VERSION, "file": place}))


def _require_same(run: Run) -> None:
    """Runs that were trained differently must never be averaged."""
    folder = RunFolder(run.folder)
    if not folder.settings.exists():
        return
    saved, agents = vars(Settings.from_toml(folder.settings)), run.inputs.agent_hashes
    changed = [name for name, value in vars(run.settings).items() if value != saved[name]]
    recorded = folder.recorded_inputs() or {"agents": run.stored().get(_INPUT_HASHES, agents), "code": {}}
    if not recorded["agents"].items() <= agents.items():
        changed.append("the file of init or of an opponent")
    if recorded["code"] != run.inputs.code_hashes or "code_on_resuming" in recorded:
        changed.append("--network, --algorithm or the file of one")
    if changed:
        raise InputError(f"{run.folder} was trained with other settings: {changed[0]} has changed. Use another --out.")


def _train_and_evaluate(run: Run, opponent: AgentSource, folder: Path) -> dict[str, Any]:
    from ..run import run as train  # the caller never needs torch

    agent = train(run.settings.changed({"out": folder}), run.inputs, resume=RunFolder(folder).settings.exists())
    games, seed = run.evaluation["games"], run.evaluation["seed"]
    result = evaluate(agent, opponent, run.settings.first_rules(), games, seed, threads=1)
    origin = {"format_version": FORMAT_VERSION, _INPUT_HASHES: run.inputs.agent_hashes, _EVALUATION: run.evaluation}
    return origin | {
        "games": result.games,
        "win_rate": result.win_rate,
        "ci95": result.ci95,
        "even_share": result.even_share,
    }


def _sum_up(sweep: Sweep, runs: list[Run], failures: dict[Path, str], out: Path) -> list[Summary]:
    summaries: dict[str, Summary] = {}
    curves: dict[str, list[np.ndarray]] = {}
    exact_curves: dict[str, list[np.ndarray]] = {}
    rows = []
    for run in runs:
        result, seed = run.result() or {}, run.settings.seed
        exact = RunFolder(run.folder).last_exploitabilities() if result else {}
        summary = summaries.setdefault(run.label, Summary(run.label, 1 / run.settings.first_rules().players))
        if result:
            summary.rates[seed] = result["win_rate"]
            summary.even_shares.append(result.get("even_share", summary.par))
            curves.setdefault(run.label, []).append(_learning_curve(run.folder))
        else:
            summary.failures[seed] = failures[run.folder]
        for name, value in exact.items():
            summary.exploitabilities.setdefault(name, []).append(value)
        if exact:
            exact_curves.setdefault(run.label, []).append(_learning_curve(run.folder, "eval/exploitability"))
        measured = with_interval("win_rate", result.get("win_rate"), result.get("ci95"))
        rest = {"games": result.get("games"), "error": failures.get(run.folder)}
        rows.append({"setting": run.label, "seed": seed, **measured, **rest, **sweep.swept[run.label], **exact})

    totals = []
    for each in summaries.values():
        gap = each.behind_best(summaries.values())
        total: dict[str, Any] = {"setting": each.label, **with_interval("win_rate", each.mean, each.ci95)}
        total |= {"seeds": len(each.rates), "failed": len(each.failures), **sweep.swept[each.label]}
        total |= {"best": gap.best, **with_interval("difference", gap.mean, gap.ci95), "shared_seeds": gap.seeds}
        totals.append(total | _means(each.exploitabilities))
    write_file(out / "runs.csv", csv_text(rows))
    write_file(out / "summary.csv", csv_text(totals))
    if curves:
        bands = {label: _band(its) for label, its in curves.items()}
        pars = [each.par for each in summaries.values()]
        exact_bands = {f"{label}, greedy": _band(its) for label, its in exact_curves.items()}
        plot_curves(bands, pars, "Mean over seeds, with the 95% interval", out / "curves.png", exact_bands)
    return list(summaries.values())


def _means(by_name: dict[str, list[float]]) -> dict[str, float | None]:
    columns: dict[str, float | None] = {}
    for name, values in by_name.items():
        columns |= with_interval(name, Moments.of(values).mean, Moments.of(values).interval())
    return columns


def _learning_curve(folder: Path, metric: str = "eval/win_rate") -> np.ndarray:
    """(2, points): the decisions, and a metric. Only the win rate must be in every row."""
    rows = RunFolder(folder).columns(metric, "steps", optional=metric != "eval/win_rate")
    return np.array(rows).reshape(-1, 2).T[::-1]


def _band(curves: list[np.ndarray]) -> Curve:
    """Several seeds' curves, read at the points of the shortest."""
    steps = min(curves, key=lambda curve: curve[0, -1])[0]
    points = [Moments.of(rates) for rates in np.array([np.interp(steps, *curve) for curve in curves]).T]
    lows, highs = np.clip([point.interval() or (point.mean, point.mean) for point in points], 0, 1).T
    return Curve(steps.tolist(), [point.mean for point in points], lows.tolist(), highs.tolist())
