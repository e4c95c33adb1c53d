"""Runs that are stopped, killed, starved of disk or started twice."""

import contextlib
import copy
import csv
import errno
import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from stable_baselines3.common.callbacks import ConvertCallback
from training import TINY, EachRollout, weights

from chupate.agents import load_agent
from chupate.arena import evaluate
from chupate.envs import InputError
from chupate.train import Settings, train

LONG = Settings(
    steps=160_000, eval_games=20, tables=256, width=16, players=[2, 3], snapshot_share=0.3, snapshot_every=15_000
)


def files_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def curve(run):
    rows = csv.DictReader(Path(run, "metrics.csv").read_text().splitlines())
    return [{name: value for name, value in row.items() if not name.startswith("time/")} for row in rows]


@contextlib.contextmanager
def training(*flags, until):
    """A run in another process, once it has written a file that matches a pattern."""
    command, before = [sys.executable, "-m", "chupate.cli", *flags], set(Path("run").glob(until))
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            while set(Path("run").glob(until)) == before:
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.01)
            yield process
        finally:
            process.kill()


def test_a_run_stopped_in_every_way_ends_as_one_left_alone(refused):
    train(LONG.changed({"out": "alone"}))
    with training("train", "--config", "alone/settings.toml", "--out", "run", until="snapshots/[0-9]*") as process:
        assert "Another process is writing" in refused("train", "--resume", "run")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
        assert "--resume run" in process.stderr.read()
    for ending in (signal.SIGKILL, signal.SIGTERM):
        with training("train", "--resume", "run", until="snapshots/[0-9]*") as process:
            process.send_signal(ending)
            assert process.wait() != 0
    train(resume="run")
    assert weights("run") == weights("alone")
    assert curve("run") == curve("alone")
    assert files_in("run/snapshots") == files_in("alone/snapshots")


def test_the_command_says_where_training_starts_and_only_if_it_does(chupate, refused):
    small = "--tables", 8, "--rollout-steps", 4, "--width", 8, "--eval-games", 2
    assert chupate("train", *small, "--steps", 64, "--out", "run").err.count("Training for 64 decisions in all") == 1
    assert "Ctrl-C saves" not in refused("train", "--resume", "run", "--steps", 32)
    assert "Resuming at 64 decisions, to train for 128" in chupate("train", "--resume", "run", "--steps", 128).err


def test_soap_learns_and_resumes_on_other_threads_to_the_same_weights(refused):
    settings = Settings(
        steps=200_000, eval_games=20, tables=256, width=32, batch_size=1024, optimizer="soap", threads=2
    )
    assert evaluate(train(settings.changed({"out": "alone"})), "heuristic", games=10_000).ci95[0] > 0.5
    halt = EachRollout(lambda model: setattr(model, "stopping", model.num_timesteps > 100_000))
    with pytest.raises(KeyboardInterrupt):
        train(settings.changed({"out": "run"}), callbacks=halt)
    train(settings.changed({"threads": 1}), resume="run")
    assert weights("run") == weights("alone")

    Path("run/settings.toml").write_text(settings.changed({"optimizer": "adam"}).as_toml())
    assert "another optimiser" in refused("train", "--resume", "run")


@pytest.mark.parametrize("at", [1, 45, 64])
def test_a_run_that_a_callback_stopped_ends_as_one_left_alone(at):
    settings = Settings(**TINY, players=3, snapshot_share=0.5, snapshot_every=2000)
    train(settings.changed({"out": "alone"}))
    calls = itertools.count(1)
    train(settings.changed({"out": "run"}), callbacks=ConvertCallback(lambda *_: next(calls) < at))
    assert weights("run") != weights("alone")
    train(resume="run")
    assert (weights("run"), curve("run")) == (weights("alone"), curve("alone"))


def test_a_run_whose_state_is_gone_is_not_trained_again_from_nothing(refused):
    train(Settings(**TINY, out="run"))
    finished = weights("run")
    Path("run/resume.safetensors").unlink()
    assert "--init run" in refused("train", "--resume", "run")
    assert weights("run") == finished

    for name in ("agent.safetensors", "metrics.csv", "curve.png"):  # as if it had been killed before its first save
        Path("run", name).unlink()
    train(resume="run")
    assert weights("run") == finished


def test_a_run_resumes_against_the_opponent_that_it_started_with(refused, monkeypatch, tmp_path):
    Path("opp.py").write_text("play = lambda _, mask: mask.argmax()")
    settings = Settings(steps=3000, eval_games=20, tables=32, width=16, opponents="opp.py:play")
    train(settings.changed({"out": "alone"}))
    train(
        settings.changed({"out": "run"}), callbacks=ConvertCallback(lambda found, _: found["self"].num_timesteps < 1500)
    )
    Path("elsewhere").mkdir(), monkeypatch.chdir("elsewhere")
    Path("opp.py").write_text("play = lambda _, mask: mask.nonzero()[0][-1]")
    train(resume="../run")
    assert weights("../run") == weights("../alone")

    (tmp_path / "opp.py").write_text("play = None")
    assert "opp.py:play has changed" in refused("train", "--resume", "../run", "--steps", 9000)


@pytest.mark.slow
def test_an_interrupted_best_response_resumes_as_it_says(chupate, refused):
    command = ["exploit", "random", "--steps", "1000000", "--games", "100"]
    with training(*command, "--out", "run", until="agent.safetensors") as process:
        process.send_signal(signal.SIGINT)
        advice = process.communicate()[1].partition("Carry on with ")[2].split()
    assert "not that best response" in refused("exploit", "heuristic", *advice)
    assert "of 100 fresh games" in chupate(*command, "--steps", 200_000, *advice).out
    assert "never overwritten" in refused(*command[:2], *advice)


def test_a_report_that_another_program_holds_does_not_stop_training(monkeypatch, capsys):
    def held(source, target, replace=os.replace):
        if Path(target).suffix in (".csv", ".png"):
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    train(Settings(**TINY, out="alone"))
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", held)
        train(Settings(**TINY, out="run"))
    assert capsys.readouterr().err.count("metrics.csv out of date") == 1
    train(resume="run")
    assert (weights("run"), curve("run")) == (weights("alone"), curve("alone"))


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")  # its thread raises it too
@pytest.mark.parametrize("room", [0, 1])
def test_a_full_disk_under_tensorboard_does_not_stop_training(monkeypatch, capsys, room):
    def write(self, data, left=[None] * room):
        if not left:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        left.pop()

    monkeypatch.setattr("tensorboard.summary.writer.record_writer.RecordWriter.write", write)
    train(Settings(**TINY, out="run"))
    assert capsys.readouterr().err.count("TensorBoard's events out of date. No space left") == 1
    assert int(curve("run")[-1]["steps"]) >= 20_000


def test_a_resumed_run_may_get_a_larger_budget_and_nothing_else(chupate, refused):
    train(Settings(**TINY, out="run"))
    first = curve("run")
    assert chupate("train", "--resume", "run", "--steps", 40_000).status == 0
    assert curve("run")[0]["eval/win_rate"] == first[0]["eval/win_rate"]
    assert int(curve("run")[-1]["steps"]) >= 40_000
    assert "give a larger one" in refused("train", "--resume", "run", "--steps", "3e4")
    assert "keeps its entropy" in refused("train", "--resume", "run", "--entropy", 0.5)


def test_a_resumed_run_keeps_the_settings_that_are_left_out():
    train(Settings(steps=1024, tables=32, width=8, entropy=0.1, out="run"))
    train(Settings(steps=3072), resume="run")
    assert (curve("run")[-1]["steps"], Settings.from_toml("run/settings.toml").entropy) == ("3072", 0.1)
    for asked in (Settings(tables=2048), Settings().changed({"tables": 2048}), copy.copy(Settings(tables=64))):
        with pytest.raises(InputError, match="keeps its tables=32"):
            train(asked, resume="run")


def test_a_run_never_overwrites():
    Path("notes").mkdir(), Path("notes/thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        train(Settings(**TINY, out="notes"))
    assert files_in("notes") == ["thesis.txt"]
    train(Settings(**TINY, out="run"))
    with pytest.raises(InputError, match="--resume run"):
        train(Settings(**TINY, out="run"))


def test_a_full_disk_is_explained_and_leaves_a_whole_checkpoint(monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"Cannot write run.*No space left"):
        train(Settings(**TINY, out="run"), callbacks=EachRollout(lambda model: patch.setattr(os, "fsync", full)))
    load_agent("run")
    assert not list(Path("run").glob("*.partial"))
    train(resume="run"), train(Settings(**TINY, out="alone"))
    assert weights("run") == weights("alone")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_run_starts_and_resumes_in_a_folder_whose_name_is_not_utf_8(monkeypatch):
    (folder := Path(os.fsdecode(b"a\xf1o"))).mkdir()
    monkeypatch.chdir(folder)
    train(Settings(steps=256, tables=16, rollout_steps=16, eval_games=2, out="run"))
    assert train(Settings(steps=512), resume="run").facts["steps"] == 512
