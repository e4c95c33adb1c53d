"""What the commands share: parsing, tables, progress, result folders and the telling of mistakes."""

import contextlib
import ctypes
import itertools
import os
import shutil
import sys
import tempfile
import textwrap
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import tyro
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text
from tyro.constructors import ConstructorRegistry, PrimitiveConstructorSpec, PrimitiveTypeInfo

from ..support.checks import InputError, printable, quoted, read_count
from ..support.files import expand_home, unused_folder, write_file
from ..support.formats import Block, Grid, as_json, as_latex, as_markdown
from ..support.locks import LOCK, locked
from ..support.memory import memory_message
from ..support.user_code import passed_through_a_file

FIRST_PLAIN_SECONDS, PLAIN_SECONDS = 3, 10
_COLUMN_GAP, _FIRST_COLUMN = 3, 28  # a wider first column is folded before a table is split
_MEMORY_ADVICE = {
    "train": "Lower --batch-size, --tables, --rollout-steps or --width.",
    "exploit": "Lower --threads, or use `chupate train --opponents AGENT` with a lower --batch-size and --tables.",
    "sweep": "Lower the settings batch_size, tables, rollout_steps or width, or use fewer --workers.",
    "eval": "Lower --threads or --records, or use a smaller agent.",
    "compare": "Lower --threads or --games, or use a smaller agent.",
    "tournament": "Use fewer --workers, or fewer or smaller agents.",
    "play": "Name fewer or smaller --opponents.",
}
_MARKUP = {"markdown": as_markdown, "latex": as_latex}

Options = TypeVar("Options")
Found = TypeVar("Found")
Format = Annotated[
    Literal["text", "markdown", "latex"], tyro.conf.arg(help="Print the tables for a terminal, or for a document.")
]


class _BadCountError(Exception):
    """Not a ValueError, whose reason tyro would drop when the flag takes several values."""


def _count(word: str) -> int:
    try:
        return read_count("", word)
    except InputError:
        raise _BadCountError(word) from None


def _flag_reader(flag: PrimitiveTypeInfo) -> PrimitiveConstructorSpec | None:
    """Every int is read as a count, and every path has its ~ expanded."""
    readers: dict[type, Callable[[str], object]] = {int: _count, Path: expand_home}
    if flag.type not in (int, Path):
        return None
    return PrimitiveConstructorSpec(
        nargs=1,
        metavar=flag.type.__name__.upper(),
        instance_from_str=lambda words: readers[flag.type](words[0]),
        is_instance=lambda value: isinstance(value, flag.type),
        str_from_instance=lambda value: [str(value)],
    )


def parse(options: type[Options], command: str, arguments: Sequence[str], no_flags: bool = False) -> Options:
    """A dataclass of options from a command line. With `no_flags`, a switch such as --speech also has --no-speech."""
    markers = (tyro.conf.OmitArgPrefixes, tyro.conf.DisallowNone, *([] if no_flags else [tyro.conf.FlagCreatePairsOff]))
    registry = ConstructorRegistry()
    registry.primitive_rule(_flag_reader)
    try:
        return tyro.cli(options, prog=f"chupate {command}", args=arguments, config=markers, registry=registry)
    except _BadCountError as error:
        read_count(_flag_before(str(error), arguments), str(error))  # refuses it again, now by its flag's name
        raise


def _flag_before(value: str, arguments: Sequence[str]) -> str:
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return next((word for word in reversed(words[: words.index(value)]) if word.startswith("--")), "count")


def given(arguments: Sequence[str]) -> set[str]:
    """The options that were typed, as against left at their defaults."""
    return {word[2:].partition("=")[0].replace("-", "_") for word in arguments if word.startswith("--")}


def explained(command: str, run: Callable[[], int | None]) -> int:
    """Run a command. A mistake of the user's, or a refusal by the system, ends in a sentence and not a traceback."""
    try:
        return run() or 0
    except SystemExit as ending:
        return ending.code if isinstance(ending.code, int) else 1
    except BrokenPipeError:
        raise
    except Exception as error:
        message = memory_message(error, _MEMORY_ADVICE.get(command, "Close other programs.")) or _sentence(error)
        if message is None:
            raise
    print(f"chupate {command}:", "\n".join(map(printable, message.splitlines())), file=sys.stderr)
    return 1


def _sentence(error: Exception) -> str | None:
    if isinstance(error, InputError):
        return f"{error}{_keep_record(getattr(error, 'record', None))}"
    if isinstance(error, OSError) and not passed_through_a_file(error):  # a user's own code gets its traceback
        return f"{error.filename}: {error.strerror}." if error.filename else error.strerror or str(error)
    return None


def _keep_record(record: str | None) -> str:
    if record is None:
        return ""
    try:
        path = Path(tempfile.mkdtemp(prefix="chupate-"), "game.json")
        write_file(path, record)
    except OSError:  # a full disk must not hide the error that was being told
        return ""
    return f"\n\nSee how it came to this: chupate replay {quoted(path)}"


def _width() -> int:
    """The terminal's, or $COLUMNS. A file or a pipe has no edge to wrap at."""
    return shutil.get_terminal_size((240, 24)).columns if sys.stdout.isatty() or "COLUMNS" in os.environ else 240


def chosen_style(format: str, json: bool) -> str:
    """How a result is to be printed: "json", or a `Format`."""
    if json and format != "text":
        raise InputError(f"Give --json or --format {format}, not both.")
    return "json" if json else format


def print_result(style: str, blocks: Iterable[Block], report: dict[str, Any] | None = None) -> None:
    """Paragraphs and tables in a `Format`, or with the style "json" the report in their place."""
    if style != "text":
        print(as_json(report or {}) if style == "json" else _MARKUP[style](blocks), end="")
        return
    for before, block in itertools.pairwise([None, *blocks]):
        if isinstance(block, str):
            _print_text(block)
        elif block:
            print(end="\n" * isinstance(before, str))
            _print_table(block)


def print_note(style: str, text: str) -> None:
    """A remark after a result. It stays out of what a program or a document is to take in."""
    if style == "text":
        _print_text(text)
    elif style != "json":
        print(printable(text), file=sys.stderr)


def _print_text(text: str) -> None:
    """A paragraph, folded between words on a terminal."""
    folded = textwrap.fill(printable(text), _width(), break_long_words=False, break_on_hyphens=False)
    print(folded if sys.stdout.isatty() or "COLUMNS" in os.environ else printable(text))


def table_fits(grid: Grid) -> bool:
    """Whether a table can be printed whole, with nothing folded."""
    return sum(_COLUMN_GAP + width for width in _column_widths([grid.headings, *grid.rows])) - _COLUMN_GAP <= _width()


def _column_widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*rows, strict=True)]


def _print_table(grid: Grid) -> None:
    """Cells are text, never markup. Columns that do not fit go on below, beside the first column again."""
    cells = [[printable(cell) for cell in row] for row in (grid.headings, *grid.rows)]
    first, *widths = _column_widths(cells)
    parts: list[list[int]] = [[0]]
    room = full = _width() - min(first, _FIRST_COLUMN)
    for column, width in enumerate(widths, 1):
        if room < _COLUMN_GAP + width and len(parts[-1]) > 1:
            parts, room = [*parts, [0]], full
        parts[-1].append(column)
        room -= _COLUMN_GAP + width
    for part in parts:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for column in part:
            table.add_column(Text(cells[0][column]), overflow="fold")
        for row in cells[1:]:
            table.add_row(*(Text(row[column]) for column in part))
        Console(width=_width()).print(table)
        print()


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Shows a share done and a note, on standard error: as a bar on a terminal, else as a plain line now and then."""
    console = Console(stderr=True)
    if console.is_terminal:
        columns = (
            BarColumn(20),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
        )
        with Progress(*columns, console=console, transient=True, refresh_per_second=4, redirect_stdout=False) as bar:
            task = bar.add_task("starting", total=1)
            yield lambda share, note: bar.update(task, completed=min(share, 0.999), description=note)
        return

    line, finished = "  0%  starting", threading.Event()

    def show(share: float, note: str) -> None:
        nonlocal line
        line = f"{min(share, 1):4.0%}  {note}"

    def tell() -> None:
        """On a thread of its own, since slow work may have nothing to report for a long while."""
        pause = FIRST_PLAIN_SECONDS
        while not finished.wait(pause):
            pause = PLAIN_SECONDS
            with contextlib.suppress(OSError):  # a reader that has left, or a full log, must not end the work
                print(line, file=sys.stderr, flush=True)

    teller = threading.Thread(target=tell, daemon=True)
    teller.start()
    try:
        yield show
    finally:
        finished.set()
        teller.join()


@contextlib.contextmanager
def asides() -> Iterator[None]:
    """Meanwhile, what users' bots print goes to standard error, and standard output is left for the result.

    That includes what a C library or a child process writes to file descriptor 1.
    """
    with contextlib.ExitStack() as undo:
        with contextlib.suppress(OSError):  # one of the two is closed
            usual = os.dup(1)
            undo.callback(os.close, usual)
            divert_output()
            undo.callback(os.dup2, usual, 1)
            undo.callback(_flush_output)
        with contextlib.redirect_stdout(sys.stderr):
            yield


def divert_output() -> None:
    """From now on, file descriptor 1 leads to standard error."""
    _flush_output()
    os.dup2(2, 1)


def _flush_output() -> None:
    """Empty Python's buffers and C's, so that what they hold goes where descriptor 1 leads now."""
    for stream in filter(None, (sys.stdout, sys.__stdout__)):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    with contextlib.suppress(OSError, AttributeError):
        ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)


@contextlib.contextmanager
def counting(things: str) -> Iterator[Callable[[int, int], None]]:
    with progress_bar() as show, asides():
        yield lambda done, total: show(done / total, f"{done:,} of {total:,} {things}")


def save_and_show(
    find: Callable[[], Found],
    save: Callable[[Found, Path], None],
    show: Callable[[Found], None],
    out: Path | None,
    names: Sequence[str],
    style: str,
    otherwise_under: str | None = None,
) -> None:
    """Work out a result, save it under these `names`, and print it, even if it cannot be saved.

    Without `out` it is saved in a new folder in `otherwise_under`, or not at all.
    """
    with _claimed(out, *names):
        found = find()
        try:
            out = out or (unused_folder(otherwise_under) if otherwise_under else None)
            if out:
                save(found, out)
        except OSError:
            show(found)  # the only copy there will be
            raise
    show(found)
    if out:
        print_note(style, f"Saved in {out}: {', '.join(name for name in names if (out / name).exists())}.")


@contextlib.contextmanager
def _claimed(folder: Path | None, *names: str) -> Iterator[None]:
    """Reserve the names of results until they are saved, so that they can be written and will replace nothing."""
    if folder is None:
        yield
        return
    if folder.is_file():
        raise InputError(f"{folder} is a file, and --out takes a folder.")
    _require_unused(folder, names)  # before a lock file is left among finished results
    lock = f"{LOCK}-{Path(names[0]).stem}"  # not a run's own lock: a run that is training may take results
    with locked(folder, lock):
        _require_unused(folder, names)
        write_file(folder / f"{lock}-writable", "")
        (folder / f"{lock}-writable").unlink()
        yield
    with contextlib.suppress(OSError):
        (folder / lock).unlink()  # safe only now, when the results themselves keep others out


def _require_unused(folder: Path, names: Sequence[str]) -> None:
    for name in names:
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists, and results are never overwritten. Choose another --out.")
