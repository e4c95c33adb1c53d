"""Algorithms other than PPO: the openings of SelfPlay, DMC and NFSP."""

import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest
import torch
from paths import ROOT
from stable_baselines3.common.callbacks import CheckpointCallback
from torch import nn
from training import EachRollout, table, weights

from chupate.agents import load_agent
from chupate.arena import evaluate, exploitability
from chupate.envs import Game, InputError, Rules, Tables
from chupate.train import DMC, NFSP, SelfPlay, SelfPlayPPO, Settings, train

SMALL = {"steps": 6000, "tables": 32, "rollout_steps": 8, "width": 16, "batch_size": 128, "eval_games": 2}
MEMORIES = {"algorithm_kwargs": {"replay": 1000, "reservoir": 200}}


class Watching(SelfPlay):
    """Plays at random, learns nothing, and shows the test all that it is given."""

    whole_games = True

    def act(self, seen, random):
        Watching.seen.append(seen)
        return (seen.action_masks + torch.as_tensor(random.random(seen.action_masks.shape))).argmax(1)

    def update(self, rollout):
        Watching.finished.append(rollout.finished)
        names = ("observations", "seats", "actions", "rewards", "dones", "is_learner")
        Watching.rollouts.append([getattr(rollout, name).clone() for name in names])


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"players": [2, 4], "reward": "drinks", "speech": True},
        {"players": 3, "opponents": ["random"]},
        {"max_steps": 20},
    ],
)
def test_every_return_is_what_the_game_went_on_to_pay_that_seat(changes):
    Watching.seen, Watching.finished, Watching.rollouts = [], [], []
    train(Settings(**SMALL | {"steps": 3000}, **changes), algorithm=Watching)
    observations, seats, actions, rewards, dones, is_learner = map(torch.cat, zip(*Watching.rollouts, strict=True))
    expected = []
    for step, at in is_learner.nonzero().tolist():
        if dones[step:, at].any():
            end, seat = step + dones[step:, at].int().argmax(), seats[step, at]
            is_last = not (seats[step + 1 : end + 1, at] == seat).any()
            paid = round(rewards[step : end + 1, at, seat].sum().item(), 3)
            expected.append((at, observations[step, at].numpy().tobytes(), actions[step, at].item(), paid, is_last))
    found = [
        (
            row.tables.item(),
            row.observations.numpy().tobytes(),
            row.actions.item(),
            round(row.returns.item(), 3),
            row.dones.item(),
        )
        for rows in Watching.finished
        for row in (rows[index] for index in range(len(rows)))
    ]
    assert len(found) > 1000
    assert sorted(found) == sorted(expected)
    for rows in Watching.finished:  # a seat's decisions in a game are consecutive, and share their noise
        same = ~rows.dones[:-1]
        assert all(field[1:][same].equal(field[:-1][same]) for field in (rows.seats, rows.tables, rows.game_noise))
    noise = torch.cat([rows.game_noise[rows.dones] for rows in Watching.finished])
    assert len(noise.unique()) == len(noise)
    assert set(noise.tolist()) <= set(torch.cat([seen.game_noise for seen in Watching.seen]).tolist())


def test_the_docs_dmc_is_short_and_each_of_its_targets_is_a_games_result():
    code = (ROOT / "docs/algorithms.md").read_text().split("```python\n")[1].split("```")[0]
    assert len(code.splitlines()) < 30
    exec(code.partition("\ntrain(")[0], made := {})
    targets = set()
    look = EachRollout(lambda model: targets.update(model.rollout_buffer.finished.returns.tolist()))
    train(Settings(**SMALL), algorithm=made["MonteCarlo"], callbacks=look)
    assert targets == {-1, 1}


def test_dmc_learns_and_its_run_repeats_and_resumes_without_naming_it(chupate):
    assert (
        chupate(
            *["train", "--algorithm", "dmc", "--steps", "250k", "--tables", "256", "--eval-games", "20", "--out", "run"]
        ).status
        == 0
    )
    assert evaluate("run", "random", games=4000).ci95[0] > 0.57
    assert "entropy" not in tomllib.loads(Path("run/settings.toml").read_text())
    assert chupate(*["train", "--resume", "run", "--steps", "260k"]).status == 0
    assert chupate(*["train", "--config", "run/settings.toml", "--steps", "9000", "--out", "again"]).status == 0
    assert load_agent("again").facts["algorithm"] == "dmc"


@pytest.mark.slow
def test_nfsps_agent_samples_and_is_harder_to_exploit_than_random():
    agent = train(Settings(deck=8, steps=150_000, width=32, eval_games=2, eval_every=10**9), algorithm="nfsp")
    assert not agent.greedy
    assert exploitability(agent, Rules(deck=8)).value < 0.33 / 2


@pytest.mark.parametrize("name", ["dmc", "nfsp"])
@pytest.mark.parametrize("processes", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_killed_run_ends_with_the_weights_of_an_uninterrupted_one(name, processes):
    chosen = SMALL | {"steps": 4000, "eval_every": 700, "processes": processes} | (MEMORIES if name == "nfsp" else {})
    Path("run.py").write_text(
        "import time\nfrom chupate.train import Settings, train\n"
        "def wait(share, row):\n    if share > 0.4:\n        open('halfway', 'w'), time.sleep(600)\n"
        f"train(Settings(**{chosen}, out='killed'), algorithm={name!r}, progress=wait)"
    )
    with subprocess.Popen([sys.executable, "run.py"]) as child:
        train(Settings(**chosen, out="alone"), algorithm=name)
        while not Path("halfway").exists() and child.poll() is None:
            time.sleep(0.05)
        child.send_signal(signal.SIGKILL)
    assert 0 < table("killed/metrics.csv")[-1]["steps"] < 2000
    train(resume="killed")
    assert weights("killed") == weights("alone")


def test_a_large_state_is_saved_rarely_and_its_curve_is_still_whole(monkeypatch):
    saves = []
    monkeypatch.setattr("chupate.train.runs.recorder.LARGE_STATE", 150_000)
    monkeypatch.setattr("chupate.train.runs.recorder.BYTES_A_SECOND", 1)
    settings = Settings(**SMALL, eval_every=512, out="run", algorithm_kwargs={"replay": 5000, "reservoir": 200})
    train(settings, algorithm=NFSP, progress=lambda *_: saves.append(Path("run/resume.safetensors").stat().st_mtime_ns))
    assert len(set(saves)) == 3  # before the memories are made, once with them, and at the end
    assert len(table("run/metrics.csv")) > 10


def test_sb3s_callbacks_and_zips_work_and_the_model_plays():
    models = []
    train(
        Settings(**SMALL | {"steps": 512}),
        algorithm=DMC,
        callbacks=[CheckpointCallback(8, "zips"), EachRollout(models.append)],
    )
    assert evaluate("sb3:zips/rl_model_512_steps.zip", models[-1], games=20).games == 20


class Choosing(SelfPlayPPO):
    def act(self, seen, random):
        return seen.action_masks.int().argmax(1)


class Cheating(DMC):
    def act(self, seen, random):
        return seen.action_masks.int().argmin(1)


@pytest.mark.parametrize(
    ("algorithm", "changes", "message"),
    [
        ("dmc", {"entropy": 0.2}, "entropy is PPO's setting"),
        ("nfsp", {"clip_range": 0.1}, "clip_range is PPO's setting"),
        ("nfsp", {"algorithm_kwargs": {"eta": 0}}, "NFSP needs eta"),
        ("dcm", {}, "Did you mean 'dmc'"),
        ("dmc", {"architecture": "memory-1"}, "only PPO"),
        (Choosing, {}, "subclass SelfPlay"),
        (Cheating, {}, "Cheating broke the rules"),
        (SelfPlay, {}, "needs a method update"),
    ],
)
def test_what_cannot_take_effect_is_refused(algorithm, changes, message):
    with pytest.raises(InputError, match=message):
        train(Settings(**SMALL, **changes), algorithm=algorithm)


def test_a_callback_cannot_assign_what_the_algorithm_lacks():
    with pytest.raises(InputError, match="ent_coef would change nothing"):
        train(Settings(**SMALL), algorithm=DMC, callbacks=EachRollout(lambda model: setattr(model, "ent_coef", 0)))


def test_the_rnad_example_is_short_and_learns():
    assert len((ROOT / "examples/rnad.py").read_text().splitlines()) < 100
    settings = Settings(deck=8, steps=100_000, tables=64, batch_size=512, width=32, eval_games=2, eval_every=10**9)
    assert exploitability(train(settings, algorithm=f"{ROOT}/examples/rnad.py:RNaD"), Rules(deck=8)).value < 0.33 / 2


class LongMemory(nn.Module):
    history_length = 300

    def __init__(self):
        super().__init__()
        self.head = nn.Linear(300, 58)

    def forward(self, observations, action_masks, histories):
        LongMemory.longest = max(getattr(LongMemory, "longest", 0), histories[..., 0].count_nonzero(1).max())
        outputs = self.head(histories[..., 0] / 20)
        return outputs[:, :57], outputs[:, 57]


@pytest.mark.parametrize("algorithm", ["ppo", "dmc"])
def test_a_network_may_ask_for_longer_histories_and_gets_them_wherever_it_plays(algorithm):
    LongMemory.longest = 0
    agent = train(Settings(steps=3000, tables=32, players=4, eval_games=4), algorithm=algorithm, network=LongMemory)
    assert LongMemory.longest > 128
    game = Game(Rules(4), seed=0)
    assert agent.act(*game.observe(0).values(), game.seen_by(0)) in game.legal_actions()
    assert evaluate(agent, "random", Rules(4), games=8).games == 8
    with pytest.raises(InputError, match=r"\(300, 4\)"):
        agent.act(*game.observe(0).values(), game.seen_by(0).array())


def test_a_longer_array_holds_the_events_that_the_usual_one_omits():
    tables = Tables(Rules(6), count=50, seed=0)
    batch = tables.reset()
    for _ in range(60):
        batch = tables.step(batch.action_masks.argmax(1))
    usual, long = tables.history_arrays(), tables.history_arrays(length=1000)
    assert (usual[:, 0, 0] == 1).any()
    assert (usual[:, 1:] == long[:, -127:]).all()
    assert [len(history.events) for history in tables.histories()] == (long[..., 0] > 1).sum(1).tolist()
    assert (long[7] == tables.histories()[7].array(1000)).all()
    with pytest.raises(InputError, match="length"):
        tables.history_arrays(length=0)


def test_a_classs_defaults_give_way_to_fine_tuning_and_cannot_name_what_is_read_before_it():
    class Hasty(DMC):
        defaults = {"learning_rate": 0.02, "tables": 16}  # noqa: RUF012

    for init, rate in (None, 0.02), ("ppo", 0.0001):
        used = train(Settings(steps=600, eval_games=2, init=init), algorithm=Hasty).facts["settings"]
        assert (used["learning_rate"], used["tables"]) == (rate, 16)
    Hasty.defaults = {"eval_opponent": "random"}
    with pytest.raises(InputError, match="eval_opponent"):
        train(Settings(**SMALL), algorithm=Hasty)


def test_dmcs_snapshots_take_their_best_action():
    def look(model):
        rollout = model.rollout_buffer.as_tensors()
        seen, masks, actions = (
            part[~rollout.is_learner] for part in (rollout.observations, rollout.action_masks, rollout.actions)
        )
        agreed.append((load_agent(model.network).act_batch(seen.numpy(), masks.numpy()) == actions.numpy()).mean())

    agreed = []
    train(Settings(**SMALL | {"steps": 600}, snapshot_share=1), algorithm=DMC, callbacks=EachRollout(look))
    assert min(agreed) > 0.98
