import os
import signal
import subprocess
import sys
from types import SimpleNamespace
from typing import NamedTuple

import filelock
import pytest
from hypothesis import HealthCheck, settings

from chupate.cli import main

# Another test is always running beside this one: threads must not spin while they wait, nor Ray's workers give way.
os.environ |= {"OMP_WAIT_POLICY": "PASSIVE", "RAY_worker_niceness": "0"}
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CHUPATE_DATA", str(tmp_path / "data"))  # and never the real folder for user data
    monkeypatch.delenv("COLUMNS", raising=False)  # or reports would be folded to the width of pytest's terminal


@pytest.fixture(autouse=True)
def warm_workers(monkeypatch):
    """A command that a test runs in another process still spawns its workers, as it does for a user."""
    if sys.platform == "linux":
        import warm

        monkeypatch.setattr("chupate.support.jobs.multiprocessing", SimpleNamespace(get_context=warm.get_context))


@pytest.fixture
def chupate(capsys):
    """Run a command line in this process."""

    def run(*words):
        capsys.readouterr()
        status = main([str(word) for word in words])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def refused(chupate):
    """Run a command line that must fail, and return its message."""

    def run(*words):
        outcome = chupate(*words)
        assert outcome.status != 0
        assert "Traceback" not in outcome.err
        return outcome.err

    return run


@pytest.fixture
def python():
    """Run Python in another process, and return what it prints."""

    def run(*words, **options):
        done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def short_run(tmp_path_factory):
    """The folder of a run that has learned a little. Tests must not change it."""
    from chupate.train import Settings, train

    shared = tmp_path_factory.getbasetemp()
    folder = (shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared) / "short"
    with filelock.FileLock(f"{folder}.lock"):  # pytest's workers train it once between them
        if not folder.exists():
            train(Settings(steps=400_000, tables=512, eval_games=200, snapshot_every=100_000, seed=1, out=folder))
    return folder
