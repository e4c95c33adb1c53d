"""Telling a user's mistake in a sentence."""

import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

from ..support.checks import InputError, printable, quoted
from ..support.files import write_file
from ..support.memory import memory_message
from ..support.user_code.references import passed_through_a_file


def explained(command: str, run: Callable[[], int | None]) -> int:
    """Run a command. A mistake of the user's, or a refusal by the system, ends in a sentence and not a traceback."""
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
        message = memory_message(error) or _sentence(error)
        if message is None:
            raise
    print(f"chupate {command}:", "\n".join(map(printable, str(message).splitlines())), file=sys.stderr)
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
