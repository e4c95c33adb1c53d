"""The defaults follow the optimiser and the network, and what was stored keeps its own."""

import shutil
import tomllib
from pathlib import Path

import pytest
import torch
from paths import ROOT, STORED
from training import TINY, EachRollout, weights

from chupate.envs import InputError
from chupate.train import SelfPlayPPO, Settings, sweep, train
from chupate.train.soap import Soap

SHORT = {"steps": 2000, "tables": 32, "eval_games": 2}
OF_VERSION_1 = {"optimizer": "adam", "width": 128, "learning_rate": 0.003, "momentum": 0.9, "gae_lambda": 0.5}


def recorded(run):
    return tomllib.loads(Path(run, "settings.toml").read_text())


def test_a_default_run_uses_soap_and_records_what_it_used():
    models = []
    agent = train(Settings(**SHORT, out="run"), callbacks=EachRollout(models.append))
    optimizer = models[0].policy.optimizer
    assert isinstance(optimizer, Soap)
    assert (agent.network.width, optimizer.defaults["betas"][0]) == (96, 0.6)
    assert (recorded("run")["width"], recorded("run")["momentum"]) == (96, 0.6)


@pytest.mark.parametrize(
    ("changes", "network"),
    [({"width": 512}, None), ({"init": "ppo"}, None), ({}, f"{ROOT}/examples/hand_prediction.py:Predictor")],
)
def test_a_network_that_may_not_suit_soap_gets_adam_and_its_settings(changes, network):
    train(Settings(**SHORT, **changes, out="run"), network=network)
    assert [recorded("run")[name] for name in ("optimizer", "momentum", "gae_lambda")] == ["adam", 0.9, 0.5]


@pytest.mark.parametrize("optimizer", ["soap", "adam"])
def test_momentum_takes_effect(optimizer):
    for momentum in 0.1, 0.9:
        train(Settings(**TINY | SHORT, optimizer=optimizer, momentum=momentum, out=f"run-{momentum}"))
    assert weights("run-0.1") != weights("run-0.9")


def test_a_settings_file_means_what_it_did_in_its_version():
    Path("short.toml").write_text("format_version = 1\nsteps = 1000")
    assert dict(Settings.from_toml("short.toml")).items() >= OF_VERSION_1.items()
    assert Settings.from_toml(ROOT / "checkpoints/ppo-memory-v1.toml").momentum == 0.9
    stored = Settings.from_toml(STORED / "settings-v2.toml")
    assert (stored.optimizer, stored.momentum, stored.width, stored.players) == ("soap", 0.6, 96, (2, 4))


def test_a_stored_sweep_grows_with_the_defaults_that_it_began_with():
    shutil.copytree(STORED / "sweep-v1", "out")
    plan = tomllib.loads((STORED / "sweep-v1.toml").read_text())
    sweep(plan | {"grid": {"width": [8, 12]}}, out="out", workers=1)
    assert recorded("out/width=12/seed-1").items() >= (OF_VERSION_1 | {"width": 12}).items()
    plan |= {"seeds": [1, 2], "grid": {"width": [8, 12]}}
    assert len(sweep(plan, out="out", workers=1).runs) == 4
    assert recorded("out/width=12/seed-2")["optimizer"] == "adam"
    for _ in range(2):  # evaluating again opens every run
        assert {run["games"] for run in sweep(plan | {"games": 10}, out="out", workers=1).runs} == {10}


def test_a_runs_own_settings_repeat_it_when_its_width_came_from_elsewhere():
    train(Settings(**SHORT, network_kwargs={"width": 8}, out="run"))
    train(Settings.from_toml("run/settings.toml").changed({"out": "again"}))
    assert weights("run") == weights("again")


def test_a_loss_that_is_edited_in_place_never_reads_zeros(monkeypatch):
    def loss(self, batch):
        return batch.values.mean() + batch.hands.sum()

    loss.__module__ = SelfPlayPPO.__module__
    monkeypatch.setattr(SelfPlayPPO, "loss", loss)
    with pytest.raises(InputError, match="in a subclass"):
        train(Settings(**SHORT))


@pytest.mark.parametrize("changes", [{}, {"players": [2, 3], "opponents": ["heuristic"], "opponent_share": 0.5}])
def test_a_run_that_nobody_watches_keeps_less_and_learns_the_same(changes):
    train(Settings(**TINY, **changes, out="alone"))
    seen = []
    watcher = EachRollout(lambda model: seen.append(model.rollout_buffer.hands.any()))
    train(Settings(**TINY, **changes, out="watched"), callbacks=watcher)
    assert all(seen)
    assert weights("alone") == weights("watched")


def test_soap_takes_adamws_steps_on_a_weight_that_is_no_matrix():
    ours, theirs = (torch.nn.Parameter(torch.linspace(-1, 1, 5)) for _ in range(2))
    soap = Soap([{"params": [ours], "weight_decay": 0.1}], 0.01, 0.6)
    adam = torch.optim.AdamW([theirs], 0.01, (0.6, 0.99), 1e-7, 0.1)
    for step in range(60):
        ours.grad = theirs.grad = torch.arange(5.0).add(step).sin()
        if step == 30:  # the warm-up is over
            theirs.data.copy_(ours)
        soap.step(), adam.step()
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("changes", [{"width": 50}, {"init": "ppo", "players": 5}, {"init": "ppo-memory"}])
def test_a_rollout_has_the_networks_own_values_and_probabilities(changes):
    def compare(model):
        rollout = model.rollout_buffer.as_tensors()
        inputs = [rollout.observations, rollout.action_masks, rollout.histories]
        logits, values = model.network(*(part.flatten(0, 1) for part in inputs if part is not None))
        log_probs = logits.masked_fill(~rollout.action_masks.flatten(0, 1), -1e9).log_softmax(1)
        gaps.append((log_probs.gather(1, rollout.actions.view(-1, 1)) - rollout.log_probs.view(-1, 1)).abs().max())
        gaps.append((values - rollout.values.flatten()).abs().max())

    gaps = []
    train(Settings(**SHORT | {"steps": 4000}, **changes), callbacks=EachRollout(compare))
    assert len(gaps) == 8
    assert max(gaps) < 1e-4


def test_a_layer_that_is_hooked_in_mid_run_plays_the_next_rollout():
    def look(model):
        values.append(model.rollout_buffer.values.mean())
        model.network.value.register_forward_hook(lambda layer, inputs, output: output + 100)

    values = []
    train(Settings(**SHORT), callbacks=EachRollout(look))
    assert values[0] < 1 < 90 < values[1]
