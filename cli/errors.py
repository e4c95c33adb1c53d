"""Reporting a user's mistake in a sentence, without a traceback."""

import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

from ..support.checks import InputError, printable, quoted
from ..support.files import write_file
from ..support.system import memory_message
from ..support.user_code.references import passed_through_a_file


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
    except Exception as error:
        message = memory_message(error) or _message_for(error)
        if message is None:
            raise
    print(f"chupate {command}:", "\n".join(map(printable, str(message).splitlines())), file=sys.stderr)
    return 1


def _message_for(error: Exception) -> str | None:
    if isinstance(error, InputError):
        return f"{error}{_save_record(getattr(error, 'record', None))}"
    if isinstance(error, OSError) and not passed_through_a_file(error):  # a user's own code gets its traceback
        return f"{error.filename}: {error.strerror}." if error.filename else error.strerror or str(error)
    return None


def _save_record(record: str | None) -> str:
    if record is None:
        return ""
    try:
        path = Path(tempfile.mkdtemp(prefix="chupate-"), "game.json")
        write_file(path, record)
    except OSError:  # a full disk must not hide the original error
        return ""
    return f"\n\nSee how it came to this: chupate replay {quoted(path)}"
