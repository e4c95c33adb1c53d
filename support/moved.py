"""Modules under the names that they had in an earlier release, by which stored pickles and zips still ask for them."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType


class _MovedModules:
    """An import finder and loader. A former module is made on request, from the names of those that succeed it."""

    def __init__(self) -> None:
        self.successors: dict[str, list[str]] = {}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in self.successors else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for successor in self.successors[module.__name__]:
            names = vars(importlib.import_module(successor))
            vars(module).update({name: value for name, value in names.items() if not name.startswith("__")})


_FINDER = _MovedModules()
sys.meta_path.append(_FINDER)


def moved_modules(package: str, **successors: str) -> None:
    """Keep a package's former modules importable. Each is given the modules that now hold its names, as "a.b c"."""
    for former, modules in successors.items():
        _FINDER.successors[f"{package}.{former}"] = [f"{package}.{module}" for module in modules.split()]
