"""The modules that lie beside a user's code: read once, and importable by that code alone."""

import ast
import contextlib
import contextvars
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
_scopes_changed = threading.Condition()
_open_scopes: list["ImportScope"] = []
_is_nested = contextvars.ContextVar("is_nested", default=False)  # a bot that calls another must not wait for itself


def compile_file(file: FileCopy) -> types.CodeType:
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
    """Read the named modules that are in `folder`, their packages, and all that they import from there."""
    files, waiting, tried = {}, list(names), {""}
    while waiting:
        name = waiting.pop()
        if name in tried or name.partition(".")[0] == _OUR_PACKAGE:
            continue
        tried.add(name)
        stem, parent = folder.joinpath(*name.split(".")), name.rpartition(".")[0]
        waiting.append(parent)
        for path, package in ((stem / "__init__.py", name), (stem.with_suffix(".py"), parent)):
            with contextlib.suppress(InputError, OSError):  # not here, or left for Python's own import to read
                files[name] = FileCopy.read(path, MAX_TEXT_BYTES)
                waiting += imported_by(files[name], package)
                break
    return dict(sorted(files.items()))


class _CopyLoader(SourceFileLoader):
    def __init__(self, name: str, file: FileCopy) -> None:
        super().__init__(name, str(file.path))
        self._file = file

    def get_code(self, fullname: str) -> types.CodeType:
        return compile_file(self._file)


class ImportScope:
    """A folder whose modules are visible only while its code runs, so that two versions of a bot never share one.

    The modules in `copies` are imported from those bytes, even if their files have changed since.
    """

    def __init__(self, folder: Path, copies: Mapping[str, FileCopy]) -> None:
        self.folder, self.copies = folder, copies
        self.modules: dict[str, types.ModuleType] = {}  # imported from the folder so far
        self._shadowed: dict[str, types.ModuleType] = {}  # other modules of those names, put back on closing
        self._calls = self._modules_before = 0

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Several threads may be inside at once. Scopes that have different modules of one name take turns."""
        with _scopes_changed:
            _scopes_changed.wait_for(lambda: _is_nested.get() or not self._clashes())
            if not self._calls:
                self._open()
            self._calls += 1
        token = _is_nested.set(True)
        try:
            yield
        finally:
            _is_nested.reset(token)
            with _scopes_changed:
                self._calls -= 1
                if not self._calls:
                    self._close()
                    _scopes_changed.notify_all()

    def _clashes(self) -> bool:
        others = (item for scope in _open_scopes for item in scope.copies.items())
        return any(self.copies.get(name, file).content != file.content for name, file in others)

    def _open(self) -> None:
        taken = {name for scope in _open_scopes for name in (*scope.modules, *scope.copies)}
        names = {*self.modules, *self.copies} - taken
        self._shadowed = {name: sys.modules[name] for name in names if name in sys.modules}
        sys.modules.update(self.modules)
        self._modules_before = len(sys.modules)
        sys.path.insert(0, str(self.folder))
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        _open_scopes.append(self)

    def _close(self) -> None:
        """Take this folder's modules out of `sys.modules`, unless another open scope uses them."""
        _open_scopes.remove(self)
        sys.meta_path.remove(self)
        sys.path.remove(str(self.folder))
        imported = list(sys.modules)[self._modules_before :] if len(sys.modules) > self._modules_before else []
        for name in {*imported, *self.copies} - self.modules.keys():
            if (module := sys.modules.get(name)) and self._owns(name, module):
                self.modules[name] = module
        staying = self._shadowed | {name: module for scope in _open_scopes for name, module in scope.modules.items()}
        for name in self.modules.keys() - staying.keys():
            sys.modules.pop(name, None)
        sys.modules.update(staying)
        self._shadowed = {}

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        """Python's import asks this before it looks on the disk."""
        stem = self.folder.joinpath(*name.split("."))
        if path is not None and str(stem.parent) not in path:  # part of some other package of the same name
            return None
        if file := self.copies.get(name):
            return spec_from_file_location(name, file.path, loader=_CopyLoader(name, file))
        if self._has_copies_under(name) and not PathFinder.find_spec(name, path):  # a deleted namespace package
            spec = ModuleSpec(name, None)
            spec.submodule_search_locations = [str(stem)]
            return spec
        return None

    def _has_copies_under(self, name: str) -> bool:
        return any(module.startswith(f"{name}.") for module in self.copies)

    def _owns(self, name: str, module: types.ModuleType) -> bool:
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        is_folder = not file and (self._has_copies_under(name) or (self.folder / name).is_dir())
        return is_folder or file.startswith(str(self.folder / name.partition(".")[0]))
