"""A user's function or class, named as `file.py:name` or `module:name`, with the modules that lie beside it."""

import contextlib
import hashlib
import importlib
import re
import sys
import traceback
import types
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from .checks import InputError, brief, suggest
from .files import MAX_TEXT_BYTES, FileCopy, decode_text

_REFERENCE = re.compile(r"(.+\.py|[^\W\d][\w.]*):([^\W\d]\w*)", re.IGNORECASE)
_PACKAGE = Path(__file__).parents[1]
_OURS = {_PACKAGE / "support", _PACKAGE / "agents"}  # the frames that only pass a call on to the user's code


def describe(error: BaseException) -> str:
    """An exception in somebody's code, with the place where it was raised."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).parent not in _OURS]
    known = frames and not frames[-1].filename.startswith("<frozen")
    return f"{type(error).__name__}: {error}" + (f" ({frames[-1].filename}, line {frames[-1].lineno})" if known else "")


class ImportScope:
    """A folder whose modules are visible only while its code runs, so that two versions of a bot never share one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._modules: dict[str, types.ModuleType] = {}

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        covered = {name: sys.modules[name] for name in self._modules if name in sys.modules}
        sys.modules.update(self._modules)
        known = len(sys.modules)
        sys.path.insert(0, str(self._folder))
        try:
            yield
        finally:
            sys.path.remove(str(self._folder))
            imported = list(sys.modules.items())[known:] if len(sys.modules) > known else []
            self._modules |= {name: module for name, module in imported if self._holds(name, module)}
            for name in self._modules:
                sys.modules.pop(name, None)
            sys.modules.update(covered)

    def _holds(self, name: str, module: types.ModuleType) -> bool:
        place = getattr(module, "__dict__", {}).get("__file__") or ""
        is_folder = not place and (self._folder / name).is_dir()
        return is_folder or place.startswith(str(self._folder / name.partition(".")[0]))


@dataclass(frozen=True)
class UserCode:
    """A reference, with its file as it was when it was read. It can be sent to another process or machine."""

    module: str
    """A file's path or a module's name, as the user wrote it."""
    name: str
    file: FileCopy | None
    folder: Path = field(compare=False)
    """Where its imports are looked for first."""

    @classmethod
    def read(cls, reference: str, folder: Path = Path()) -> Self | None:
        """None if the text is no reference. Nothing is run yet."""
        if not (found := _REFERENCE.fullmatch(reference)):
            return None
        if not found[1].lower().endswith(".py"):
            return cls(found[1], found[2], None, folder.resolve())
        file = FileCopy.read(folder / Path(found[1]).expanduser(), MAX_TEXT_BYTES)
        return cls(found[1], found[2], file, file.path.resolve().parent)

    def __str__(self) -> str:
        return f"{self.module}:{self.name}"

    def load(self, scope: ImportScope | None = None) -> Any:
        """Run the module, and return what it calls `name`."""
        with (scope or ImportScope(self.folder)).entered(), self.blamed():
            module = self._run(self.file) if self.file else importlib.import_module(self.module)
            if not hasattr(module, self.name):
                public = [each for each in vars(module) if not each.startswith("_")]
                raise InputError(f"{self.module} has nothing named {brief(self.name)}. {suggest(self.name, public)}")
            return getattr(module, self.name)

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn whatever goes wrong in loading into an error that names this code."""
        try:
            yield
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(f"Cannot load {self}. {describe(error)}") from error

    def _run(self, file: FileCopy) -> types.ModuleType:
        code = compile(decode_text(file.content, file.path), str(file.path), "exec", dont_inherit=True)
        # A name of its own, so that a file called random.py or agents.py replaces no real module.
        module = types.ModuleType(f"user_{hashlib.sha256(bytes(self.folder / file.path.name)).hexdigest()[:12]}")
        module.__file__ = str(file.path)
        sys.modules[module.__name__] = module
        exec(code, vars(module))
        return module


def read_class(option: str, reference: str) -> UserCode:
    """The code behind an option such as --network."""
    if not (code := UserCode.read(reference)):
        raise InputError(f"{option}={brief(reference)} must name a class, as in file.py:Class or module:Class.")
    return code
