"""A user's function or class, named as `file.py:name` or `module:name`, with the modules that lie beside it."""

import hashlib
import inspect
import re
import sys
import traceback
import types
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Self

from ..checks import InputError, brief, suggest
from ..files import MAX_TEXT_BYTES, FileCopy, expand_home
from .imports import ImportScope, compile_file, imported_by, read_modules

_REFERENCE = re.compile(r"(.+\.py|[^\W\d][\w.]*):([^\W\d]\w*)", re.IGNORECASE)
FILE_MODULE = "user_file_"  # the prefix of the name of a module that was run from a path
_PACKAGE = Path(__file__).parents[2]
# Folders whose code only passes a call on to the user's.
_ADAPTERS = {_PACKAGE / folder for folder in ("support", "support/user_code", "agents", "agents/adapters")}


def describe(error: BaseException) -> str:
    """An exception from a user's code, with the file and line that raised it."""
    stack = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in stack if Path(frame.filename).parent not in _ADAPTERS]
    has_file = frames and not frames[-1].filename.startswith("<frozen")
    location = f" ({frames[-1].filename}, line {frames[-1].lineno})" if has_file else ""
    return f"{type(error).__name__}: {error}{location}"


def passed_through_a_file(error: BaseException) -> bool:
    """Whether an exception came by way of code that was loaded from a user's file."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(str(frame.f_globals.get("__name__")).startswith(FILE_MODULE) for frame in frames)


@dataclass(frozen=True)
class UserCode:
    """A reference, with its files as they were when it was read. It can be sent to another process or machine."""

    module: str
    """A file's path or a module's name, as the user wrote it."""
    name: str
    file: FileCopy | None
    """None for a module that is installed, and so does not lie in `folder`."""
    folder: Path = field(compare=False)
    """Where its imports are looked for first."""
    beside: dict[str, FileCopy] = field(default_factory=dict, compare=False, repr=False)
    """The modules that it imports from that folder, by name."""

    @classmethod
    def read(cls, reference: str, folder: Path = Path()) -> Self | None:
        """None if the text is no reference. Nothing is run yet."""
        if not (match := _REFERENCE.fullmatch(reference)):
            return None
        module, name = match.groups()
        if not _is_path(module):
            beside = read_modules([module], folder.resolve())
            return cls(module, name, beside.get(module), folder.resolve(), beside)
        file = FileCopy.read(folder / expand_home(module), MAX_TEXT_BYTES)
        folder = file.path.resolve().parent
        return cls(module, name, file, folder, read_modules(imported_by(file), folder))

    @property
    def hashes(self) -> dict[str, str]:
        """The SHA-256 of its file and of each one beside it that it imports, by their paths."""
        start = Path(self.module).parent if _is_path(self.module) else Path()
        files = {(start / file.path.relative_to(self.folder)).as_posix(): file for file in self.beside.values()}
        if self.file and _is_path(self.module):
            files[self.module] = self.file
        return {path: file.sha256 for path, file in files.items()}

    def scope(self) -> ImportScope:
        return ImportScope(self.folder, self.beside)

    def __str__(self) -> str:
        return f"{self.module}:{self.name}"

    def load(self, scope: ImportScope | None = None) -> Any:
        with (scope or self.scope()).entered():
            try:
                module = self._run(self.file) if self.file and _is_path(self.module) else import_module(self.module)
                if hasattr(module, self.name):
                    return getattr(module, self.name)
            except InputError:
                raise
            except (Exception, SystemExit) as error:
                raise InputError(f"Cannot load {self}. {describe(error)}") from error
        public = [name for name in vars(module) if not name.startswith("_")]
        raise InputError(f"{self.module} has nothing named {brief(self.name)}. {suggest(self.name, public)}")

    def _run(self, file: FileCopy) -> types.ModuleType:
        # A name of its own, so that a file called random.py or agents.py replaces no real module.
        name = FILE_MODULE + hashlib.sha256(bytes(self.folder / file.path.name)).hexdigest()[:12]
        frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
        if any(frame.f_globals.get("__name__") == name and frame.f_code.co_name == "<module>" for frame in frames):
            raise InputError(
                f"{self.module} names itself as {self}, so loading it would never end. "
                'Put that call under `if __name__ == "__main__":`.'
            )
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__ = str(file.path)
        exec(compile_file(file), vars(module))
        return module


def _is_path(module: str) -> bool:
    return module.lower().endswith(".py")


def read_class(option: str, given: Any) -> Any:
    """The `UserCode` behind the text of an option such as --network. A class stays as it is."""
    code = UserCode.read(given) if isinstance(given, str) else given
    if code is None and given is not None:
        raise InputError(f"{option}={brief(given)} must name a class, as in file.py:Class or module:Class.")
    return code
