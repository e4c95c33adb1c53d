"""Training a grid of settings times seeds, and evaluating each run."""

import contextlib
import functools
import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ...agents.loading import AgentSource
from ...arena.evaluation import evaluate
from ...arena.reports import FORMAT_VERSION, pick, with_interval
from ...arena.runner.identity import input_hashes
from ...envs.rules import Rules, as_stored
from ...support.checks import InputError
from ...support.files import as_json, csv_text, expand_home, locked, read_json, write_file
from ...support.jobs import Failure, Job, run_jobs, without_main_module
from ..runs.folder import InputsRecord, Rows, RunFolder
from ..runs.inputs import Inputs, reader
from ..runs.migrations import is_of_version_1, with_defaults_of_version_1
from ..settings import Settings
from .file import Sweep, Variant, point_folder, read_sweep
from .summary import EXACT, Row, summarise, write_curves, write_tests

RESULT_FILE, OWNER_FILE = "result.json", "sweep.json"
_EVALUATION = "exam"  # its key in a result file


@dataclass(frozen=True)
class Run:
    label: str
    settings: Settings
    inputs: Inputs
    folder: Path
    evaluation: dict[str, Any]
    """The final evaluation's opponent, the hash of its file, the games, the seed, and any "tests": rules by name."""

    def stored(self) -> dict[str, Any]:
        with contextlib.suppress(InputError):
            return read_json(self.folder / RESULT_FILE)
        return {}

    def result(self) -> dict[str, Any] | None:
        """The stored result, if the run has been evaluated as is now asked."""
        stored = self.stored()
        return stored if stored.get(_EVALUATION) == self.evaluation and "win_rate" in stored else None


class SweepResults(NamedTuple):
    summary: list[Row]
    """The rows of summary.csv: one for each setting."""
    runs: list[Row]
    """The rows of runs.csv: one for each setting and seed."""


def sweep(
    study: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    ray: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> SweepResults:
    """Train every variant at every point of a grid with every seed, and evaluate all the runs on the same deals.

    Called again, it skips what is finished and resumes the rest. A run that fails has an `error` in its row, and a
    warning is given. Returns `.summary`, with a dictionary for each setting, and `.runs`, with one for each run.

    Args:
        study: A TOML file as `chupate sweep` takes it, or a dictionary of the same. The classes that it names are run.
        out: The folder for the runs and the results. For a file, by default, sweeps/ and the file's name.
        workers: The most runs at once, each in a process of its own. By default, as many as the cores hold.
        ray: The address of a Ray cluster to run on, or "local".
        progress: Called with the number of runs that are finished, and their total.
    """
    plan = read_sweep(study)
    results = run_sweep(plan, folder_for(plan, out), workers, ray, progress)
    for failure in failures_in(results.runs):
        warnings.warn(failure, stacklevel=2)
    return results


def folder_for(sweep: Sweep, out: str | os.PathLike[str] | None) -> Path:
    if out is not None:
        return expand_home(out)
    if sweep.file is None:
        raise InputError("A sweep from a dictionary needs a folder, as in out='sweeps/study'.")
    return Path("sweeps", sweep.file.stem)


def failures_in(runs: list[Row]) -> list[str]:
    return [f"{run['setting']}, seed {run['seed']} failed: {run['error']}" for run in runs if run["error"] is not None]


def run_sweep(
    sweep: Sweep, out: Path, workers: int | None, ray: str | None, progress: Callable[[int, int], None] | None
) -> SweepResults:
    """Run what is not finished yet, and write the tables and the curves."""
    asked, reader_for = sweep.asked, functools.cache(reader)
    networks = tuple(dict.fromkeys(code for point in sweep.points.values() for code in point.variant.networks))
    opponent = reader_for(networks)(asked.opponent)
    opponent.load()  # it is refused before any work starts
    hashes = input_hashes([opponent.name], [opponent])
    sha256 = hashes.pop(opponent.name, None)
    evaluation: Row = {"opponent": opponent.name, "sha256": sha256, "games": asked.games, "seed": asked.eval_seed}
    evaluation |= {"other_files": hashes} if hashes else {}
    runs, is_old = [], is_of_version_1(out)
    for label, (variant, settings, *_) in sweep.points.items():
        inputs = Inputs.read(settings, variant.networks, variant.algorithm, read=reader_for(variant.networks))
        point = point_folder(out, label, sweep.points)
        settings = with_defaults_of_version_1(settings, point) if is_old else settings
        tests = {name: as_stored(rules) for name, rules in sweep.tests(label).items()}
        final = evaluation | {"tests": tests} if tests else evaluation
        seeded = {point / f"seed-{seed}": settings.changed({"seed": seed, "threads": 1}) for seed in asked.seeds}
        runs += [Run(label, own, inputs, folder, final) for folder, own in seeded.items()]
    with locked(out), without_main_module():
        if sweep.file:
            _claim(out, sweep.file)
        for run in runs:
            _require_same(run, sweep.points[run.label].variant)
        waiting, failures = [run for run in runs if run.result() is None], {}
        jobs = [Job(_train_and_evaluate, (run, opponent), run.folder, cores=run.settings.processes) for run in waiting]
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
        owner = out / str(read_json(record).get("file"))
        if owner.is_file() and not owner.samefile(file):
            raise InputError(f"{out} holds the sweep of {owner.resolve()}, and not of {file}. Use another --out.")
    place = str(file.resolve())
    with contextlib.suppress(ValueError):  # another drive
        place = os.path.relpath(place, out.resolve())
    write_file(record, as_json({"format_version": FORMAT_VERSION, "file": place}))


def _require_same(run: Run, variant: Variant) -> None:
    """Runs that were trained differently must never be averaged."""
    folder = RunFolder(run.folder)
    if not folder.settings.exists():
        return
    agents, changed = run.inputs.agent_hashes, []
    recorded = folder.recorded_inputs() or InputsRecord(  # version 1.0 kept these hashes in the run's result
        format_version=1, working_folder="", agents=run.stored().get("teachers", agents), code={}
    )
    if not recorded.agents.items() <= agents.items():
        changed.append("the file of init or of an opponent")
    if recorded.code != run.inputs.code_hashes or recorded.code_on_resuming:
        changed.append("--network, --algorithm or the file of one")
    else:
        saved = vars(variant.completed(Settings.from_toml(folder.settings)))
        derived = set(recorded.derived_settings) - run.settings.model_fields_set
        changed += [name for name, value in run.settings if value != saved[name] and name not in derived]
    if changed:
        raise InputError(f"{run.folder} was trained with other settings: {changed[0]} has changed. Use another --out.")


def _train_and_evaluate(run: Run, opponent: AgentSource, folder: Path) -> dict[str, Any]:
    from ..process import run_processes  # the caller never needs torch

    resume = RunFolder(folder).settings.exists()
    settings = RunFolder(folder).resumed_settings({"threads": 1}) if resume else run.settings.changed({"out": folder})
    agent = run_processes(settings, run.inputs, resume)
    games, seed = run.evaluation["games"], run.evaluation["seed"]
    play = functools.partial(evaluate, agent, opponent, games=games, seed=seed, threads=1)
    stored: Row = {"format_version": FORMAT_VERSION, _EVALUATION: run.evaluation, "tests": Row()}
    stored |= pick(play(run.settings.first_rules()), "games", "win_rate", "ci95", "even_share")
    with warnings.catch_warnings(action="ignore"):  # that it did not train on these rules
        for name, rules in run.evaluation.get("tests", {}).items():
            result = play(Rules(**rules))
            stored["tests"] |= with_interval(f"win_rate[{name}]", result.win_rate, result.ci95)
    return stored


def _sum_up(sweep: Sweep, runs: list[Run], failures: dict[Path, str], out: Path) -> SweepResults:
    rows = []
    metrics: dict[str, list[Rows]] = {}
    for run in runs:
        result = run.result() or {}
        row: Row = {"setting": run.label, "seed": run.settings.seed}
        row |= with_interval("win_rate", result.get("win_rate"), result.get("ci95"))
        row |= {"games": result.get("games"), "error": failures.get(run.folder), **sweep.points[run.label].cells}
        if result:
            metrics.setdefault(run.label, []).append(RunFolder(run.folder).read_metrics())
            last = metrics[run.label][-1][-1]
            row |= {name: last[f"eval/{name}"] for name in EXACT if f"eval/{name}" in last}
            row["even_share"] = result.get("even_share", 1 / run.settings.first_rules().players)
            row |= result.get("tests", {})
        rows.append(row | {"folder": run.folder.relative_to(out).as_posix()})
    summary = summarise(sweep, rows)
    write_file(out / "runs.csv", csv_text(rows))
    write_file(out / "summary.csv", csv_text(summary))
    if metrics:
        write_curves(sweep, metrics, out)
        write_tests(sweep, summary, out)
    return SweepResults(summary, rows)
