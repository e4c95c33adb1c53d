"""Finding a user's bot in a file or a module, with the modules that lie beside it."""

import contextlib
import hashlib
import importlib
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..envs.checks import InputError, brief, suggest
from ..envs.files import read_text
from .foreign import ForeignAgent, describe


class Home:
    """A bot's folder. Its modules are visible only while that bot runs, so two versions of a bot never share one."""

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


def load_bot(label: str, source: str, name: str, seed: int | None) -> ForeignAgent:
    """The function or object called `name` in a file or a module. A class is made with no arguments."""
    path = Path(source).expanduser() if source.lower().endswith(".py") else None
    home = Home(path.resolve().parent if path else Path.cwd())
    try:
        with home.entered():
            module = _run_file(path) if path else importlib.import_module(source)
            if not hasattr(module, name):
                public = [each for each in vars(module) if not each.startswith("_")]
                raise InputError(f"{source} has nothing named {brief(name)}. {suggest(name, public)}")
            player: Any = getattr(module, name)
            player = player() if isinstance(player, type) else player
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot load {source}:{name}. {describe(error)}") from error
    return ForeignAgent(label, player, seed, home.entered)


def _run_file(path: Path) -> types.ModuleType:
    code = compile(read_text(path), str(path), "exec", dont_inherit=True)
    # A name of its own, so that a file called random.py or agents.py replaces no real module.
    module = types.ModuleType(f"bot_{hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(code, vars(module))
    return module
