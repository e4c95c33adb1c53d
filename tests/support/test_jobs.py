"""Workers that die, hang or lose their caller, here and on Ray."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from chupate.support.jobs import Job, run_jobs

HOLDS_THE_GIL = """
import ctypes, os
from chupate.support.jobs import Job, run_jobs

def hold():
    os.write(2, b"%d\\n" % os.getpid())
    ctypes.PyDLL(None).sleep(60)

if __name__ == "__main__":
    list(run_jobs([Job(hold, ())], 1))
"""


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


@pytest.mark.skipif(sys.platform != "linux", reason="it looks for the worker in /proc")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_a_worker_that_holds_the_gil_ends_with_its_caller(ending):
    Path("script.py").write_text(HOLDS_THE_GIL)
    with subprocess.Popen([sys.executable, "script.py"], stderr=subprocess.PIPE) as caller:
        worker = int(caller.stderr.readline())
        time.sleep(0.2)
        caller.send_signal(getattr(signal, ending))
        deadline = time.monotonic() + 20
        while not has_ended(worker) and time.monotonic() < deadline:
            time.sleep(0.02)
        if survived := not has_ended(worker):
            os.kill(worker, signal.SIGKILL)
    assert not survived


def test_a_worker_that_exits_is_told_by_its_agent_and_its_status(refused, monkeypatch):
    monkeypatch.setattr("chupate.support.jobs.ATTEMPTS", 1)
    Path("bot.py").write_text("import os\n\ndef bot(observation, action_mask):\n    os._exit(3)\n\nbot.slow = True\n")
    message = refused("eval", "bot.py:bot", "random", "--games", 80, "--threads", 2)
    assert "bot.py:bot against random: It failed in 1 attempts. Its worker exited with status 3" in message
    assert "emory" not in message


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
def test_only_a_worker_that_was_killed_is_put_down_to_memory(monkeypatch):
    monkeypatch.setattr("chupate.support.jobs.ATTEMPTS", 1)
    jobs = [Job(signal.raise_signal, (signal.SIGKILL,)), Job(signal.raise_signal, (signal.SIGTERM,)), Job(abs, (-4,))]
    outcomes = dict(run_jobs(jobs, 2))
    assert ["Memory may have run out" in outcomes[index].reason for index in (0, 1)] == [True, False]
    assert "signal 15" in outcomes[1].reason
    assert outcomes[2] == 4


def test_a_worker_that_exits_with_status_0_fails_its_job(monkeypatch):
    monkeypatch.setattr("chupate.support.jobs.ATTEMPTS", 1)
    ((_, failure),) = run_jobs([Job(os._exit, (0,))], 1)
    assert "exited with status 0" in failure.reason


class RayWithoutMemory:
    """Stands in for a cluster whose memory monitor kills every task. Ray retries those without end, if at all."""

    def __init__(self):
        self.attempts = 0
        names = "OutOfMemoryError", "WorkerCrashedError", "NodeDiedError"
        self.exceptions = SimpleNamespace(RayError=Exception, **{name: type(name, (Exception,), {}) for name in names})

    def init(self, address, **options):
        self.options = options

    def remote(self, max_retries, **_):
        self.retries = max_retries
        return lambda function: SimpleNamespace(options=lambda **_: SimpleNamespace(remote=lambda *_: object()))

    def wait(self, tasks):
        return tasks[:1], tasks[1:]

    def get(self, task):
        self.attempts += float("inf") if self.retries else 1
        raise self.exceptions.OutOfMemoryError

    def shutdown(self):
        pass


def test_on_ray_a_job_that_runs_out_of_memory_gets_three_attempts(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", ray := RayWithoutMemory())
    ((_, failure),) = run_jobs([Job(abs, (1,))], ray="auto")
    assert (ray.attempts, "--workers" in failure.reason) == (3, True)


def test_a_local_ray_takes_only_the_cores_that_the_process_may_use(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", ray := RayWithoutMemory())
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {3}, raising=False)
    list(run_jobs([Job(abs, (1,))], ray="local"))
    assert ray.options.get("num_cpus") == 1
