"""One run on several processes, started by `processes` or by torchrun."""

import contextlib
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import torch
from paths import ROOT
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from torch import nn
from training import TINY, EachRollout, table, weights

from chupate.envs import InputError
from chupate.train import SelfPlayPPO, Settings, sweep, train

SHORT = TINY | {"steps": 12_288}


def curves(run):
    rows = table(f"{run}/metrics.csv") + table(f"{run}/updates.csv")
    apart = "time/seconds", "train/explained_variance"
    return [pytest.approx({name: its for name, its in row.items() if name not in apart}, rel=1e-4) for row in rows]


class Fading(BaseCallback):
    """The second process asks for another value, and alone stops the run."""

    def __init__(self, stop_at=10**9):
        super().__init__()
        self.stop_at = stop_at

    def _on_step(self):
        self.model.ent_coef = 0.1 * (1 - self.model.progress) + self.model.process_index
        return not self.model.process_index or self.num_timesteps < self.stop_at


def test_two_processes_make_the_run_of_two_threads_and_may_hand_it_on():
    opponents = {"opponents": "heuristic", "opponent_share": 0.3, "snapshot_share": 0.5, "snapshot_every": 2000}
    # The last rollout has one step, and so few rows that a worker may have none.
    settings = Settings(**TINY | {"tables": 65, "steps": 6400}, **opponents, players=[2, 3], epochs=2, target_kl=1e-4)
    train(settings.changed({"out": "threads"}), callbacks=Fading())
    train(settings.changed({"out": "run", "processes": 2}), callbacks=[Fading(4000), CheckpointCallback(32, "zips")])
    assert weights("run") != weights("threads") and list(Path("zips").iterdir())
    with pytest.raises(InputError, match="processes=3 cannot share workers=2"):
        train(Settings(processes=3), resume="run")
    train(Settings(processes=1), resume="run", callbacks=Fading())
    assert weights("run") == weights("threads")
    assert curves("run") == [each.expected for each in curves("threads")]


class Noisy(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(829, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 58))

    def forward(self, observations, action_masks):
        outputs = self.layers(observations.float())
        return outputs[:, :57], outputs[:, 57]


class Curious(SelfPlayPPO):
    """It has weights outside the network, an optimiser for them, and a number for each of its tables."""

    def __init__(self, settings, network):
        super().__init__(settings, network)
        self.predictor = nn.Linear(57, 1)
        self.its_optimizer = torch.optim.SGD(self.predictor.parameters(), 0.1)
        self.wins = torch.zeros(self.n_envs)

    def rewards(self, rollout):
        surprise = (self.predictor(rollout.action_masks.float()) - rollout.dones[..., None].float()).square()
        self.its_optimizer.zero_grad()
        surprise.mean().backward()
        self.its_optimizer.step()
        self.wins += (rollout.winners == 0).sum(0)
        return super().rewards(rollout) + surprise.detach() + 0.01 * self.wins[:, None]


def signalled(number, rank):
    return EachRollout(
        lambda model: model.process_index == rank and model.rollouts == 2 and os.kill(os.getpid(), number)
    )


def test_a_run_with_state_of_its_own_loses_processes_and_ends_as_one_left_alone():
    settings, classes = Settings(**SHORT | {"width": 128}, processes=2), {"algorithm": Curious, "network": Noisy}
    train(settings.changed({"out": "alone"}), **classes)
    with pytest.raises(
        InputError,
        match=r"Process 1 of the run failed. Its worker was ended by signal 9 .*\nCarry on with --resume run",
    ):
        train(settings.changed({"out": "run"}), **classes, callbacks=signalled(signal.SIGKILL, 1))
    with pytest.raises(KeyboardInterrupt, match="The run is saved"):
        train(resume="run", **classes, callbacks=signalled(signal.SIGTERM, 1))
    with pytest.raises(InputError, match=r"^self\.wins depends on .* processes=2"):
        train(Settings(processes=1), resume="run", **classes)
    train(resume="run", **classes)
    assert weights("run") == weights("alone")
    assert not multiprocessing.active_children()


def test_an_optimiser_of_ones_own_gets_the_gradient_of_all_the_tables():
    found = []
    for processes in (1, 2):
        look = EachRollout(lambda model: found.append(model.predictor.weight.tolist()[0]))
        train(Settings(**TINY | {"steps": 4096}, processes=processes), algorithm=Curious, callbacks=look)
    assert found[1] == pytest.approx(found[0], abs=1e-6)


class Faulty(SelfPlayPPO):
    def __init__(self, settings, network, fault):
        super().__init__(settings, network)
        self.fault, self.scale = fault, nn.Parameter(torch.ones(1))

    def loss(self, batch):
        if self.process_index == self.settings.processes - 1:
            if self.fault == "raises":
                raise KeyError("no such card")
            if self.fault == "steps":
                torch.optim.SGD([self.scale]).step()
            else:
                (self.scale if self.fault == "scale" else self.network.value.bias).data += 1e-3
        return super().loss(batch)


@pytest.mark.parametrize(
    ("fault", "processes", "message"),
    [
        (
            "raises",
            3,
            r"(?s)Process 2 of the run failed. Traceback.*"
            r"test_processes.py., line \d+, in loss\n.*KeyError: 'no such card'",
        ),
        ("network", 2, "drifted apart: .*(network|optimiser)"),
        ("scale", 2, "drifted apart: self.scale"),
        ("steps", 2, "out of step"),
    ],
)
def test_a_fault_in_one_process_ends_them_all(fault, processes, message):
    with pytest.raises(InputError, match=message):
        train(Settings(**SHORT, processes=processes, algorithm_kwargs={"fault": fault}), algorithm=Faulty)
    assert not multiprocessing.active_children()


def test_processes_need_neither_the_default_group_nor_an_interface_named_lo(monkeypatch, request):
    """As on Windows, and in a script that has a group of its own."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    request.addfinalizer(torch.distributed.destroy_process_group)
    monkeypatch.setattr(socket, "if_nameindex", lambda: [(1, "ethernet_32768")])
    for processes in (1, 2):
        train(Settings(**TINY | {"steps": 4096}, processes=processes, out=str(processes)))
    assert weights("1") == weights("2")


@pytest.mark.parametrize(("rank", "address"), [(0, "192.0.2.1"), (1, "192.0.2.2")])
def test_each_machine_listens_where_the_other_reaches_it(monkeypatch, rank, address):
    """On the head its own name means loopback, as on stock Debian. The routes are made up, and nothing is sent."""
    from chupate.train.distributed import launch

    head = ("127.0.0.1", "127.0.1.1") if rank == 0 else ("192.0.2.2", "192.0.2.1")
    store = torch.distributed.HashStore()
    store.set(f"chupate/None/head/{1 - rank}", ("192.0.2.1", "127.0.1.1")[rank])
    monkeypatch.setenv("MASTER_ADDR", "head")
    monkeypatch.setattr(torch.distributed, "rendezvous", lambda url: iter([(store, rank, 2)]))
    monkeypatch.setattr(launch, "_route_to", {"head": head, "192.0.2.1": (address, "192.0.2.1")}.get)
    monkeypatch.setattr(launch, "_join", lambda *group, hostname: hostname)
    assert launch._join_torchrun.__wrapped__()[1] == address


def test_a_callback_that_cannot_be_copied_is_refused_before_a_folder_is_made():
    lock = threading.Lock()
    with pytest.raises(InputError, match="copied to each process"):
        train(Settings(**SHORT, processes=2, out="run"), callbacks=EachRollout(lambda model: lock))
    assert not Path("run").exists()


@pytest.mark.slow
def test_a_sweep_and_a_script_without_a_guard_start_processes(python):
    Path("script.py").write_text(
        "from chupate.train import *\nclass Mine(SelfPlayPPO): pass\n"
        f"train(Settings(**{SHORT}, seed=1, processes=2, out='run'), algorithm=Mine)"
    )
    python("script.py", timeout=120)
    runs = sweep({"seeds": [1], "games": 20, "settings": SHORT, "grid": {"processes": [1, 2]}}, "sweep").runs
    assert [run["error"] for run in runs] == [None, None]
    assert weights("run") == weights("sweep/processes=1/seed-1") == weights("sweep/processes=2/seed-1")


@pytest.mark.slow
def test_a_scripts_own_group_may_take_no_cpu_tensors_as_nccl_takes_none(python):
    Path("script.py").write_text(
        "import torch.distributed as dist\nfrom chupate.train import Settings, train\n"
        "dist.init_process_group('cuda:gloo')\n"
        f"train(Settings(**{SHORT}, out='run'))"
    )
    torchrun = "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"
    python(*torchrun, "script.py", env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, timeout=300)
    assert Settings.from_toml("run/settings.toml").processes == 2


@contextlib.contextmanager
def nodes(*flags):
    """torchrun in the folders first/ and second/. Each node's output goes to a log beside its folder."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    where = ["--nnodes=2", "--nproc-per-node=1", "--master-addr=127.0.0.1", f"--master-port={port}"]
    with contextlib.ExitStack() as stack:
        started = []
        for rank, name in enumerate(("first", "second")):
            command = [sys.executable, "-m", "torch.distributed.run", *where, f"--node-rank={rank}"]
            log = stack.enter_context(Path(f"{name}.log").open("w"))
            options = {"cwd": name, "stdout": log, "stderr": log}
            started.append(stack.enter_context(subprocess.Popen([*command, ROOT / "train/ppo.py", *flags], **options)))
            stack.callback(started[-1].terminate)
        yield started


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
@pytest.mark.parametrize("lost", [0, 1])
def test_torchrun_loses_a_node_and_resumes_with_no_shared_disk(lost):
    Path("first").mkdir(), Path("second").mkdir()
    Path("first/mine.py").write_text("from chupate.train import SelfPlayPPO\nclass Mine(SelfPlayPPO): pass")
    settings = Settings(**TINY | {"steps": 200_000}, eval_every=20_000, snapshot_share=0.3, snapshot_every=20_000)
    settings = settings.changed({"opponent_share": 0.5})  # which leaves seats for the snapshots
    Path("first/study.toml").write_text(settings.changed({"opponents": "../alone"}).as_toml().replace("../", ""))
    train(Settings(**SHORT, out="first/alone"))
    train(settings.changed({"opponents": "first/alone", "out": "whole"}))

    with nodes("--config", "study.toml", "--algorithm", "mine.py:Mine", "--out", "run") as started:
        while len(list(Path("first/run").glob("snapshots/[0-9]*"))) < 3:
            assert started[0].poll() is None, Path("first.log").read_text()
            time.sleep(0.01)
        node = started[lost].pid
        for process in (node, *Path(f"/proc/{node}/task/{node}/children").read_text().split()):
            os.kill(int(process), signal.SIGKILL)
        assert started[1 - lost].wait(60) != 0
    assert Path(("second.log", "first.log")[lost]).read_text().count("Carry on with --resume run") == 1

    with nodes("--resume", "run", "--algorithm", "mine.py:Mine") as started:
        assert [node.wait(120) for node in started] == [0, 0], Path("first.log").read_text()
    assert weights("first/run") == weights("whole")
    assert not list(Path("second").iterdir())
