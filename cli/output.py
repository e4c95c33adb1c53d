"""What the commands share: parsing, tables, progress, result folders and the telling of mistakes."""

import contextlib
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import tyro
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text
from tyro.constructors import ConstructorRegistry, PrimitiveConstructorSpec, PrimitiveTypeInfo

from ..support.checks import InputError, printable, quoted, read_count
from ..support.files import expand_home, write_file

PLAIN_SECONDS = 10

Options = TypeVar("Options")


Count = int  # every int flag is read as a count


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
    except InputError as error:
        message = f"{error}{_keep_record(getattr(error, 'record', None))}"
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else error.strerror or str(error)
    except MemoryError:
        message = "This machine has too little memory for that. Use fewer tables."
    print(f"chupate {command}:", "\n".join(map(printable, message.splitlines())), file=sys.stderr)
    return 1


def _keep_record(record: str | None) -> str:
    if record is None:
        return ""
    path = Path(tempfile.mkdtemp(prefix="chupate-"), "game.json")
    write_file(path, record)
    return f"\n\nSee how it came to this: chupate replay {quoted(path)}"


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Cells are text, never markup."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in headings:
        table.add_column(Text(printable(heading)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 240  # a file or a pipe has no edge to wrap at
    console.print(table)
    print()


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Shows a share done and a note, on standard error: as a bar on a terminal, else as a plain line now and then."""
    console, start = Console(stderr=True), time.monotonic()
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

    def show(share: float, note: str) -> None:
        nonlocal start
        if time.monotonic() - start >= PLAIN_SECONDS:
            start = time.monotonic()
            print(f"{min(share, 1):4.0%}  {note}", file=sys.stderr, flush=True)

    yield show


def asides() -> contextlib.AbstractContextManager[object]:
    """Meanwhile, what users' bots print goes to standard error, and standard output is left for the result."""
    return contextlib.redirect_stdout(sys.stderr)


@contextlib.contextmanager
def counting(things: str) -> Iterator[Callable[[int, int], None]]:
    with progress_bar() as show, asides():
        yield lambda done, total: show(done / total, f"{done:,} of {total:,} {things}")


def claim(folder: Path | None, *names: str) -> None:
    """Make sure, before the work starts, that its results can be written and will overwrite nothing."""
    if folder is None:
        return
    if folder.is_file():
        raise InputError(f"{folder} is a file, and --out takes a folder.")
    for name in names:
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists, and results are never overwritten. Choose another --out.")
    write_file(folder / ".writable", "")
    (folder / ".writable").unlink()
