"""The cache of compiled code, tried on a package of two small files."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from paths import ROOT

from chupate.support.compiled.cache import cached_arrays

PARTS = '''
from .support.compiled.jit import jit_inline

FACTOR = 2


@jit_inline
def scaled(number):
    """A number times the factor."""
    return number * FACTOR


def complain():
    raise ValueError("No kernel reaches this.")
'''
KERNEL = """
from . import parts
from .support.compiled.jit import jit_entry


@jit_entry
def answer(number):
    return parts.scaled(number) + 1
"""


@pytest.fixture
def run():
    """Call the kernel in a new process. Returns its answer, and whether it had to be compiled."""
    shutil.copytree(ROOT / "support", "mini/support", ignore=shutil.ignore_patterns("__pycache__"))
    Path("mini/parts.py").write_text(PARTS)
    Path("mini/kernel.py").write_text(KERNEL)

    def run(**variables):
        variables = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").resolve())} | variables
        command = [sys.executable, "-B", "-c", "from mini.kernel import answer; print(answer(10))"]
        done = subprocess.run(command, capture_output=True, text=True, env=variables)
        assert done.returncode == 0, done.stderr
        return int(done.stdout), "Compiling" in done.stderr

    return run


def edit(**changes):
    text = Path("mini/parts.py").read_text()
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    Path("mini/parts.py").write_text(text)


def test_only_an_edit_that_a_kernel_reaches_compiles_it_again(run):
    assert run() == (21, True)
    edit(reaches="calls", times="multiplied by", **{"FACTOR = 2": "# A comment.\nFACTOR = 2"})
    assert run() == (21, False)
    edit(**{"FACTOR = 2": "FACTOR = 3"})
    assert run() == (31, True)
    edit(**{"number * FACTOR": "number + FACTOR"})
    assert run() == (14, True)


@pytest.mark.parametrize("kept", [0, 100])
def test_a_cut_file_is_compiled_again(run, kept):
    run()
    for file in filter(Path.is_file, Path("cache").rglob("*")):
        os.truncate(file, kept)
    assert run() == (21, True)
    assert kept or run() == (21, False)


def test_unlike_processors_share_no_folder(run):
    run()
    run(NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")
    assert len({file.parent for file in Path("cache").rglob("*") if file.is_file()}) == 2


def test_it_runs_where_no_cache_can_be_written(run):
    Path("mini/__pycache__").touch()  # files in the way stop even root
    Path("mini/support/compiled/__pycache__").touch()
    Path("home").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(Path("home").resolve()))
    assert run(**nowhere) == (21, True)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no password database")
def test_it_runs_for_a_user_without_a_home(python, monkeypatch):
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    no_such_user = "import pwd; pwd.getpwuid = {}.__getitem__"
    python("-c", f"{no_such_user}; from chupate.support.compiled.cache import folder_in_use; assert folder_in_use()")


def test_arrays_are_kept_until_their_file_is_damaged(monkeypatch):
    monkeypatch.setattr("chupate.support.compiled.cache._folders", lambda: [Path()])
    monkeypatch.setattr("chupate.support.compiled.cache.folder_in_use", Path)
    computed = []

    def last():
        return cached_arrays("a", "Counting", lambda: computed.append(1) or {"x": np.arange(9)})["x"][-1]

    assert (last(), last(), len(computed)) == (8, 8, 1)
    (file,) = Path().glob("a-*.arrays")
    file.write_bytes(file.read_bytes()[:-1] + b"\1")
    assert (last(), last(), len(computed)) == (8, 8, 2)
