"""What a run logs, and when."""

from pathlib import Path

import pytest
import torch
from stable_baselines3.common.callbacks import ConvertCallback
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from training import EachRollout, table, weights

from chupate.envs import InputError
from chupate.train import SelfPlayPPO, Settings, train

SHORT = {"steps": 2048, "tables": 16, "rollout_steps": 16, "width": 8, "eval_games": 2}


def drawn(run, name):
    return [point.step for point in EventAccumulator(run).Reload().Scalars(name)]


def test_every_update_is_logged_and_each_figure_carries_its_own_step():
    told, read = [], []
    look = EachRollout(lambda model: read.append("train/entropy" in model.logger.name_to_value))
    train(Settings(**SHORT, eval_every=1000, out="run"), callbacks=look, progress=lambda _, row: told.append(row))
    updates, evaluations = table("run/updates.csv"), table("run/metrics.csv")
    assert [row["steps"] for row in updates] == drawn("run", "train/entropy") == list(range(256, 2049, 256))
    assert [row["steps"] for row in evaluations] == drawn("run", "eval/win_rate") == [0, 1024, 2048]
    assert [row["eval/steps"] for row in told] == [0] * 4 + [1024] * 4 + [2048]
    assert [row["train/entropy"] for row in told[1:]] == [row["train/entropy"] for row in updates]
    assert [row["eval/win_rate"] for row in told[::4]] == [row["eval/win_rate"] for row in evaluations]
    assert read == [False, True, True, True] * 2  # only an evaluation empties SB3's logger


def test_a_long_run_keeps_ever_fewer_updates_and_a_resume_keeps_the_same(monkeypatch):
    monkeypatch.setattr("chupate.train.runs.recorder.EVERY_UPDATE_UP_TO", 4)
    settings = Settings(**SHORT | {"steps": 33 * 32, "rollout_steps": 2}, out="run")
    train(settings, callbacks=ConvertCallback(lambda found, _: found["self"].rollouts < 13))
    train(resume="run")
    assert [row["steps"] / 32 for row in table("run/updates.csv")] == [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 33]


def test_evaluating_more_often_changes_no_weight():
    class Noisy(SelfPlayPPO):
        def rewards(self, rollout):
            return super().rewards(rollout) + torch.rand(rollout.rewards.shape)

    Path("bot.py").write_text("import torch\nplay = lambda _, mask: int((torch.rand(57).numpy() * mask).argmax())")
    for every in (256, 10_000):
        train(Settings(**SHORT, eval_every=every, eval_opponent="bot.py:play", out=str(every)), algorithm=Noisy)
    assert (len(table("256/metrics.csv")), len(table("10000/metrics.csv"))) == (9, 2)
    assert weights("256") == weights("10000")


def test_the_curve_and_the_command_meet_the_chosen_opponent_and_a_resume_keeps_it(chupate):
    Path("bot.py").write_text("def play(_, mask):\n    open('met', 'a').write('.')\n    return mask.argmax()")
    train(Settings(**SHORT, eval_opponent="bot.py:play", out="run"))
    on_the_curve = len(Path("met").read_text())
    assert "Against bot.py:play" in chupate("train", "--resume", "run").out
    assert len(Path("met").read_text()) > 2 * on_the_curve > 0
    with pytest.raises(InputError, match="keeps its eval_opponent"):
        train(Settings(eval_opponent="heuristic"), resume="run")
    Path("bot.py").write_text("play = None")
    with pytest.raises(InputError, match=r"bot\.py:play has changed"):
        train(resume="run")


def test_asking_for_more_points_than_rollouts_gets_a_warning():
    with pytest.warns(UserWarning, match="less than a rollout"):
        train(Settings(**SHORT | {"steps": 32}, eval_every=10))
