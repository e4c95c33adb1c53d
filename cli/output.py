"""What becomes of a result: it is saved under --out, and printed for a terminal, a document or a program."""

import contextlib
import io
import itertools
import os
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..arena.evaluation import Result
from ..arena.rating import Rating
from ..arena.reports import Block, Grid, Report, as_latex, as_markdown
from ..arena.round_robin import Tournament
from ..envs.records import save_record
from ..envs.seating.contract import AgentError
from ..support.checks import InputError, printable
from ..support.files import LOCK, as_json, csv_text, locked, unused_folder, write_file
from .stderr import counting

_COLUMN_GAP, _FIRST_COLUMN = 3, 28  # a wider first column is folded before a table is split
_WIDEST = 240
_MARKUP = {"markdown": as_markdown, "latex": as_latex}

Format = Annotated[
    Literal["text", "markdown", "latex"], tyro.conf.arg(help="Print the tables for a terminal, or for a document.")
]


def print_result(style: str, blocks: Iterable[Block], report: Mapping[str, object] | None = None) -> None:
    """Paragraphs and tables in a `Format`, or with the style "json" the report in their place."""
    if style != "text":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # on Windows, a file or a pipe would get the local code page
        print(as_json(report or {}) if style == "json" else _MARKUP[style](blocks), end="")
        return
    has_edge = sys.stdout.isatty() or "COLUMNS" in os.environ  # a file or a pipe has none to wrap at
    width = shutil.get_terminal_size((_WIDEST, 24)).columns if has_edge else _WIDEST
    for before, block in itertools.pairwise([None, *blocks]):
        if isinstance(block, Grid):
            print(end="\n" if isinstance(before, str) else "")
            _print_table(block, width)
        elif block is not None:
            text = printable(block)
            print(textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False) if has_edge else text)


def _print_table(grid: Grid, width: int) -> None:
    """Cells are text, never markup. Columns that do not fit go on below, beside the first column again."""
    cells = [[printable(cell) for cell in row] for row in (grid.headings, *grid.rows)]
    first, *others = (max(map(cell_len, column)) for column in zip(*cells, strict=True))
    parts: list[list[int]] = [[0]]
    room = full = width - min(first, _FIRST_COLUMN)
    for column, needed in enumerate(others, 1):
        if room < _COLUMN_GAP + needed and len(parts[-1]) > 1:
            parts, room = [*parts, [0]], full
        parts[-1].append(column)
        room -= _COLUMN_GAP + needed
    for part in parts:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for column in part:
            table.add_column(Text(cells[0][column]), overflow="fold")
        for row in cells[1:]:
            table.add_row(*(Text(row[column]) for column in part))
        Console(width=width).print(table)
        print()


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
    compute: Callable[..., Report], unit: str, output: Output, files: Sequence[str], default_parent: str | None = None
) -> None:
    """Compute a result, save it as `files`, and print it, even if it cannot be saved.

    `compute` gets the keywords `progress`, which counts in `unit`, and `resume`, as `evaluate` takes them. Without
    --out, the result is saved in a new folder in `default_parent`, or not at all.
    """
    style, out = output.style, output.out
    with _reserved(out, files) if out else contextlib.nullcontext() as unfinished:
        with counting(unit) as progress:
            result = compute(progress=progress, resume=unfinished)
        try:
            if out := out or (unused_folder(default_parent) if default_parent else None):
                save(result, out, files)
        except OSError:
            print_result(style, result.blocks(), result.as_dict())  # perhaps the only copy there will be
            raise
    print_result(style, result.blocks(), result.as_dict())
    if out:
        print_saved(style, out, files)


def save(result: Report, out: Path, files: Sequence[str]) -> None:
    """Write all of a result's files or none, since some of them would have the same command refused."""
    with contextlib.ExitStack() as undo:
        for path in (out / name for name in files):
            if not path.exists():
                undo.callback(_remove, path)
            if path.suffix == ".json":
                write_file(path, as_json(result.as_dict()))
            elif path.suffix == ".csv":
                write_file(path, csv_text(result.rows()))
            elif isinstance(result, Tournament):
                from ..arena.plots import plot_tournament  # matplotlib is slow to import

                plot_tournament(result, path)
            elif isinstance(result, Result | Rating):
                for number, (game, players) in enumerate(result.kept, 1):
                    save_record(game, path / f"{number:04d}.json", players)
        undo.pop_all()


def print_saved(style: str, out: Path, files: Sequence[str]) -> None:
    """Say which of these files are in `out`. Beside a document, that goes to standard error."""
    note = f"Saved in {out}: {', '.join(name for name in files if (out / name).exists())}."
    if style == "text":
        print_result(style, [note])
    elif style != "json":
        print(printable(note), file=sys.stderr)


@contextlib.contextmanager
def _reserved(folder: Path, files: Sequence[str]) -> Iterator[Path]:
    """Lock the names of a result's files, so that they will replace nothing. Yields a folder for unfinished work."""
    kept = folder / f"{Path(files[0]).stem}-unfinished"

    def require_unused() -> None:
        for path in (folder / name for name in files):
            if path.exists():
                raise InputError(f"{path} exists, and results are never overwritten. Move it, or change --out.")

    if folder.is_file():
        raise InputError(f"{folder} is a file, and --out takes a folder.")
    require_unused()  # before a lock file is left among finished results
    # Not the folder's own lock: another command, or a run that is training, may write other files there.
    locks = dict.fromkeys(f"{LOCK}-{Path(name).stem}" for name in files)
    with contextlib.ExitStack() as held:
        for lock in locks:
            held.enter_context(locked(folder, lock))
        require_unused()
        try:
            yield kept
        except BaseException as error:
            would_recur = isinstance(error, InputError) and not isinstance(error, AgentError)
            if not would_recur and any(kept.rglob("*.log")):
                print(printable(f"Finished work is kept in {kept}. The same command carries on."), file=sys.stderr)
            raise
        _remove(kept)
    for lock in locks:
        _remove(folder / lock)  # safe only now, when the results themselves keep others out


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
