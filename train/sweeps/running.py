"""Training a grid of settings times seeds, and evaluating each run."""

import contextlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ...agents.loading import AgentSource
from ...arena.evaluation import evaluate
from ...arena.identity import input_hashes
from ...arena.reports import FORMAT_VERSION, with_interval
from ...support.checks import InputError
from ...support.files import csv_text, parse_json, read_text, write_file
from ...support.formats import as_json
from ...support.jobs import Failure, Job, run_jobs
from ...support.locks import locked
from ...support.user_code import UserCode
from ..compat import inputs_of_old_run, with_defaults_of
from ..runs.folder import Rows, RunFolder
from ..runs.inputs import Inputs, reader
from ..settings import Settings
from .file import Sweep, folder_name
from .summary import Row, draw_curves, summarise

RESULT_FILE, OWNER_FILE = "result.json", "sweep.json"
_EVALUATION = "exam"  # its key in a result file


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


class SweepResults(NamedTuple):
    summary: list[Row]
    """The rows of summary.csv: one for each setting."""
    runs: list[Row]
    """The rows of runs.csv: one for each setting and seed."""


def run_sweep(
    sweep: Sweep,
    out: Path,
    workers: int | None = None,
    ray: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    networks: Sequence[UserCode] = (),
    algorithm: UserCode | None = None,
) -> SweepResults:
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
            settings = with_defaults_of(Settings.from_toml(earlier), settings)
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
    recorded = folder.recorded_inputs() or inputs_of_old_run(run.stored(), agents)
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
    origin = {"format_version": FORMAT_VERSION, _EVALUATION: run.evaluation}
    return origin | {
        "games": result.games,
        "win_rate": result.win_rate,
        "ci95": result.ci95,
        "even_share": result.even_share,
    }


def _sum_up(sweep: Sweep, runs: list[Run], failures: dict[Path, str], out: Path) -> SweepResults:
    rows = []
    metrics: dict[str, list[Rows]] = {}
    for run in runs:
        result = run.result() or {}
        row: Row = {"setting": run.label, "seed": run.settings.seed}
        row |= with_interval("win_rate", result.get("win_rate"), result.get("ci95"))
        row |= {"games": result.get("games"), "error": failures.get(run.folder), **sweep.swept[run.label]}
        if result:
            metrics.setdefault(run.label, []).append(RunFolder(run.folder).read_metrics())
            row |= RunFolder(run.folder).last_exploitabilities()
            row["even_share"] = result.get("even_share", 1 / run.settings.first_rules().players)
        rows.append(row)
    summary = summarise(sweep, rows)
    write_file(out / "runs.csv", csv_text(rows))
    write_file(out / "summary.csv", csv_text(summary))
    if metrics:
        draw_curves(metrics, [row["par"] for row in summary], out / "curves.png")
    return SweepResults(summary, rows)
