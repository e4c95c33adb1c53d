"""The modules that lie beside a user's code: read once, and importable by that code alone."""

import ast
import contextlib
import contextvars
import itertools
import sys
import threading
import types
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import resolve_name, spec_from_file_location
from pathlib import Path

from ..checks import InputError
from ..files import MAX_TEXT_BYTES, FileCopy

_OUR_PACKAGE = __name__.partition(".")[0]
_changing = threading.Condition()
_open: dict[object, tuple[Mapping[str, FileCopy], dict[str, types.ModuleType]]] = {}  # each one's copies and modules
_is_nested = contextvars.ContextVar("is_nested", default=False)  # one bot calls another, and cannot wait for its turn


def compiled(file: FileCopy) -> types.CodeType:
    return compile(file.content, str(file.path), "exec", dont_inherit=True)


def imported_by(file: FileCopy, package: str = "") -> Iterator[str]:
    """Every name in a file's import statements that could be a module's, those inside functions too."""
    try:
        tree = ast.parse(file.content)
    except (SyntaxError, ValueError, RecursionError):  # running the file will say so
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with contextlib.suppress(ImportError):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)


def read_modules(names: Iterable[str], folder: Path) -> dict[str, FileCopy]:
    """Those of some modules that lie in a folder, with their packages and all that they import from there, by name."""
    found, waiting, tried = {}, list(names), {""}
    while waiting:
        name = waiting.pop()
        if name in tried or name.partition(".")[0] == _OUR_PACKAGE:
            continue
        tried.add(name)
        place, parent = folder.joinpath(*name.split(".")), name.rpartition(".")[0]
        waiting.append(parent)
        for path, package in ((place / "__init__.py", name), (place.with_suffix(".py"), parent)):
            with contextlib.suppress(InputError, OSError):  # not here, or left for Python's own import to read
                found[name] = FileCopy.read(path, MAX_TEXT_BYTES)
                waiting += imported_by(found[name], package)
                break
    return dict(sorted(found.items()))


class _CopyLoader(SourceFileLoader):
    def __init__(self, name: str, file: FileCopy) -> None:
        super().__init__(name, str(file.path))
        self._file = file

    def get_code(self, fullname: str) -> types.CodeType:
        return compiled(self._file)


class ImportScope:
    """A folder whose modules are visible only while its code runs, so that two versions of a bot never share one.

    Those among `copies` are imported from there, whatever has become of their files.
    """

    def __init__(self, folder: Path, copies: Mapping[str, FileCopy]) -> None:
        self._folder, self._copies = folder, copies
        self._modules: dict[str, types.ModuleType] = {}

    _calls = 0  # that are inside it now

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Several threads may be inside at once. Scopes that have different modules of one name take turns."""
        with _changing:
            _changing.wait_for(lambda: _is_nested.get() or not self._clashes())
            if not self._calls:
                self._closing = contextlib.ExitStack()
                self._closing.enter_context(self._opened())
            self._calls += 1
        outside = _is_nested.set(True)
        try:
            yield
        finally:
            _is_nested.reset(outside)
            with _changing:
                self._calls -= 1
                if not self._calls:
                    vars(self).pop("_closing").close()
                    _changing.notify_all()

    def _clashes(self) -> bool:
        others = (each for copies, _ in _open.values() for each in copies.items())
        return any(self._copies.get(name, file).content != file.content for name, file in others)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[None]:
        """Open scopes may close in any order."""
        names = {*self._modules, *self._copies}.difference(*itertools.chain(*_open.values()))
        covered = {name: sys.modules[name] for name in names if name in sys.modules}
        sys.modules.update(self._modules)
        known = len(sys.modules)
        sys.path.insert(0, str(self._folder))
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        _open[self] = self._copies, self._modules
        try:
            yield
        finally:
            del _open[self]
            sys.meta_path.remove(self)
            sys.path.remove(str(self._folder))
            latest = list(sys.modules)[known:] if len(sys.modules) > known else []
            new = {*latest, *self._copies} - self._modules.keys()
            self._modules |= {name: each for name in new if (each := sys.modules.get(name)) and self._holds(name, each)}
            staying = covered | {name: module for _, modules in _open.values() for name, module in modules.items()}
            for name in self._modules.keys() - staying.keys():
                sys.modules.pop(name, None)
            sys.modules.update(staying)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        """Python's import asks this before it looks on the disk."""
        place = self._folder.joinpath(*name.split("."))
        if path is not None and str(place.parent) not in path:  # part of some other package of the same name
            return None
        if file := self._copies.get(name):
            return spec_from_file_location(name, file.path, loader=_CopyLoader(name, file))
        if self._has_copies_under(name) and not PathFinder.find_spec(name, path):  # a plain folder that has gone
            spec = ModuleSpec(name, None)
            spec.submodule_search_locations = [str(place)]
            return spec
        return None

    def _has_copies_under(self, name: str) -> bool:
        return any(each.startswith(f"{name}.") for each in self._copies)

    def _holds(self, name: str, module: types.ModuleType) -> bool:
        place = getattr(module, "__dict__", {}).get("__file__") or ""
        is_folder = not place and (self._has_copies_under(name) or (self._folder / name).is_dir())
        return is_folder or place.startswith(str(self._folder / name.partition(".")[0]))
