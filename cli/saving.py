"""Working out a result, saving it under --out, and printing it."""

import contextlib
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ..arena.reports import report_of, rows_of
from ..envs.records import save_record
from ..envs.seating.answers import AgentError
from ..support.checks import InputError, printable
from ..support.files import csv_text, unused_folder, write_file
from ..support.formats import Block, as_json, blocks_of
from ..support.locks import LOCK, locked
from .printing import Format, print_result
from .progress import counting

Found = TypeVar("Found")


@dataclass(frozen=True, kw_only=True)
class Output:
    """The flags that say what becomes of a result."""

    json: bool = False
    """Print one JSON object and nothing else."""
    format: Format = "text"
    out: Path | None = None
    """Save the result in this folder, as JSON and CSV."""

    @property
    def style(self) -> str:
        """How the result is printed: "json", or a `Format`."""
        if self.json and self.format != "text":
            raise InputError(f"Give --json or --format {self.format}, not both.")
        return "json" if self.json else self.format


def save_and_show(
    find: Callable[..., Found],
    things: str,
    output: Output,
    names: Sequence[str],
    blocks: Callable[[Found], list[Block]] = blocks_of,
    report: Callable[[Found], dict[str, Any]] = report_of,
    otherwise_under: str | None = None,
    resumes: bool = False,
) -> None:
    """Work out a result, save it, and print it, even if it cannot be saved.

    Args:
        find: Returns the result. Its argument `progress` is to be called with the `things` done, and their number.
        output: Without its `out`, the result is saved in a new folder in `otherwise_under`, or not at all.
        names: The files to save.
        blocks, report: The result as text, and as JSON.
        resumes: Whether `find` takes `resume`: a folder under `out`, which holds its work until the result is saved.
    """
    style, out = output.style, output.out
    unfinished = out / f"{Path(names[0]).stem}-unfinished" if out and resumes else None
    with _claimed(out, names):
        try:
            with counting(things) as progress:
                found = find(progress=progress, **{"resume": unfinished} if unfinished else {})
            try:
                out = out or (unused_folder(otherwise_under) if otherwise_under else None)
                if out:
                    save(found, out, names, report)
            except OSError:
                print_result(style, blocks(found), report(found))  # perhaps the only copy there will be
                raise
        except BaseException as error:
            is_refusal = isinstance(error, InputError) and not isinstance(error, AgentError)  # it would come again
            if unfinished and not is_refusal and any(unfinished.rglob("*.log")):
                print(
                    f"Finished work is kept in {printable(str(unfinished))}. The same command carries on.",
                    file=sys.stderr,
                )
            raise
        if unfinished:
            shutil.rmtree(unfinished, ignore_errors=True)
    print_result(style, blocks(found), report(found))
    if out:
        print_saved(style, out, names)


def save(found: Any, out: Path, names: Sequence[str], report: Callable[[Any], dict[str, Any]] = report_of) -> None:
    """Write a result's files, each by its suffix. A name with none is the folder of the games that were kept.

    It writes all or none, since a part would have the same command refused.
    """
    with contextlib.ExitStack() as undo:
        for path in (out / name for name in names):
            if not path.exists():
                undo.callback(_remove, path)
            if path.suffix == ".json":
                write_file(path, as_json(report(found)))
            elif path.suffix == ".csv":
                write_file(path, csv_text(rows_of(found)))
            elif path.suffix == ".png":
                from ..arena.plots import plot_tournament  # matplotlib is slow to import

                plot_tournament(found, path)
            else:
                for number, (game, players) in enumerate(found.kept, 1):
                    save_record(game, path / f"{number:04d}.json", players)
        undo.pop_all()


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def print_saved(style: str, out: Path, names: Sequence[str]) -> None:
    """Say which of these files are in `out`. That stays out of what a program or a document is to take in."""
    note = f"Saved in {out}: {', '.join(name for name in names if (out / name).exists())}."
    if style == "text":
        print_result(style, [note])
    elif style != "json":
        print(printable(note), file=sys.stderr)


@contextlib.contextmanager
def _claimed(folder: Path | None, names: Sequence[str]) -> Iterator[None]:
    """Reserve the names of results until they are saved, so that they can be written and will replace nothing."""
    if folder is None:
        yield
        return
    if folder.is_file():
        raise InputError(f"{folder} is a file, and --out takes a folder.")
    _require_unused(folder, names)  # before a lock file is left among finished results
    # A lock for each name, since two commands may share one. Not a run's own: a run in training may take results.
    locks = dict.fromkeys(f"{LOCK}-{Path(name).stem}" for name in names)
    with contextlib.ExitStack() as held:
        for lock in locks:
            held.enter_context(locked(folder, lock))
        _require_unused(folder, names)
        yield
    for lock in locks:
        _remove(folder / lock)  # safe only now, when the results themselves keep others out


def _require_unused(folder: Path, names: Sequence[str]) -> None:
    for name in names:
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists, and results are never overwritten. Move it, or change --out.")
