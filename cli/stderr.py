"""Standard error, while a command works: its progress, whatever users' code prints, and mistakes in a sentence."""

import contextlib
import ctypes
import os
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from ..support.checks import InputError, printable, quoted
from ..support.files import write_file
from ..support.system import memory_message
from ..support.user_code.references import passed_through_a_file

FIRST_PLAIN_SECONDS, PLAIN_SECONDS = 3, 10


def run_and_explain(command: str, run: Callable[[], int | None]) -> int:
    """Run a command. Returns its exit status. A user's mistake or an OSError is printed, and a bug is raised."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"Warning: {printable(str(message))}", file=sys.stderr)
            return run() or 0
    except SystemExit as ending:
        if isinstance(ending.code, int):
            return ending.code
        message: str | None = ending.code or "Stopped by sys.exit()."
    except BrokenPipeError:
        raise
    except InputError as error:
        message = memory_message(error) or f"{error}{_save_record(getattr(error, 'record', None))}"
    except Exception as error:
        message = memory_message(error)
        if not message and isinstance(error, OSError) and not passed_through_a_file(error):
            message = f"{error.filename}: {error.strerror}." if error.filename else error.strerror or str(error)
        if message is None:  # a bug, or an error in a user's own code, gets its traceback
            raise
    print(f"chupate {command}:", "\n".join(map(printable, str(message).splitlines())), file=sys.stderr)
    return 1


def _save_record(record: str | None) -> str:
    if record is None:
        return ""
    try:
        path = Path(tempfile.mkdtemp(prefix="chupate-"), "game.json")
        write_file(path, record)
    except OSError:  # a full disk must not hide the original error
        return ""
    return f"\n\nSee how it came to this: chupate replay {quoted(path)}"


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Shows a share done and a note, on standard error: as a bar on a terminal, else as a plain line now and then."""
    console = Console(stderr=True)
    if console.is_terminal:
        text = TextColumn("{task.description}", markup=False)
        columns = BarColumn(20), TaskProgressColumn(), TimeElapsedColumn(), text
        with Progress(*columns, console=console, transient=True, refresh_per_second=4, redirect_stdout=False) as bar:
            task = bar.add_task("starting", total=1)
            yield lambda share, note: bar.update(task, completed=min(share, 0.999), description=note)
        return

    line, finished = "Started. There is no progress to report yet.", threading.Event()

    def show(share: float, note: str) -> None:
        nonlocal line
        line = f"{min(share, 1):4.0%}  {note}"

    def print_lines() -> None:
        """On a thread of its own, since slow work may have nothing to report for a long while."""
        pause, printed = FIRST_PLAIN_SECONDS, ""
        while not finished.wait(pause):
            with contextlib.suppress(OSError):  # a reader that has left, or a full log, must not end the work
                if line != printed:
                    print(line, file=sys.stderr, flush=True)
            pause, printed = PLAIN_SECONDS, line

    printer = threading.Thread(target=print_lines, daemon=True)
    printer.start()
    try:
        yield show
    finally:
        finished.set()
        printer.join()


@contextlib.contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Send what users' bots print to standard error, which leaves standard output for the result.

    That includes what a C library or a child process writes to file descriptor 1.
    """
    with contextlib.ExitStack() as undo:
        with contextlib.suppress(OSError):  # one of the two is closed
            original = os.dup(1)
            undo.callback(os.close, original)
            divert_output()
            undo.callback(os.dup2, original, 1)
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
def counting(unit: str) -> Iterator[Callable[..., None]]:
    def progress(done: int, total: int, interval: tuple[float, float] | None = None) -> None:
        so_far = f", the difference is {100 * interval[0]:+.1f} to {100 * interval[1]:+.1f} points" if interval else ""
        show(done / total, f"{done:,} of {total:,} {unit}{so_far}")

    with progress_bar() as show, stdout_to_stderr():
        yield progress
