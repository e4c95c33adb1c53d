"""A checkpoint of a user's class plays as it did when it was saved, or is refused."""

import copy
import random
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from paths import STORED

from chupate.agents import load_agent, save_agent
from chupate.envs import InputError
from chupate.train import SelfPlayPPO, Settings, train

CODE = """
import random

import numpy as np
import torch
from torch import nn

class Mine(nn.Module):
    def __init__(self, scale=4):
        super().__init__()
        self.trunk, self.drop, self.head = nn.Linear(829, 8), nn.Dropout(), nn.Linear(8, 58)

    def forward(self, observations, action_masks):
        hidden = self.drop(self.trunk(observations.float().clamp(max=8) / 4).relu())  # a comment
        outputs = self.head(hidden)
        return outputs[:, :57], outputs[:, 57]
"""
SHORT = {"steps": 512, "tables": 16, "rollout_steps": 16, "eval_games": 2}
COS = ".relu()", ".cos()"


def written(*edits, more=""):
    """The class Mine, after some replacements in its file."""
    code = CODE + more
    for old, new in edits:
        assert old in code
        code = code.replace(old, new)
    Path("mine.py").write_text(code)
    return runpy.run_path("mine.py")["Mine"]


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


@pytest.mark.parametrize(
    "edit",
    [
        COS,
        (".relu()", ".clamp(min=-0.01)"),
        ("/ 4", "/ 4.2"),
        ("outputs[:, 57]", "-outputs[:, 57]"),
        ("observations.float()", "observations.float().index_fill(1, torch.arange(541, 829), 0)"),  # the third seat on
    ],
    ids=["activation", "leak", "scale", "value", "larger-tables"],
)
def test_an_edit_that_changes_the_outputs_is_refused(edit):
    save_agent(written()(), "mine.safetensors")
    with pytest.raises(InputError, match=r"Mine does not compute what it did when mine\.safetensors was saved"):
        load_agent("mine.safetensors", network=written(edit))


def test_an_edit_that_changes_nothing_is_not():
    save_agent(written()(), "mine.safetensors")
    for edit in (("a comment", "another"), ("/ 4", "/ 12 * 3"), (", scale=4", "")):
        assert type(load_agent("mine.safetensors", network=written(edit)).network).__name__ == "Mine"


def test_a_runs_checkpoint_its_snapshots_and_init_are_checked(refused):
    train(Settings(**SHORT | {"steps": 1500}, snapshot_every=1000, out="run"), network=written())
    edited = written(COS)
    for path in ("run", min(Path("run/snapshots").iterdir())):
        assert "does not compute" in refused("eval", path, "random", "--games", 2, "--network", "mine.py:Mine")
    with pytest.raises(InputError, match=r"does not compute.*another name"):
        train(Settings(**SHORT, init="run"), network=edited)


def test_a_class_that_is_changed_on_purpose_is_fine_tuned():
    scaled = ("/ 4", "/ self.scale"), ("super().__init__()", "super().__init__()\n        self.scale = scale")
    save_agent(written(*scaled)(), "mine.safetensors")
    tuning = SHORT | {"init": "mine.safetensors"}
    assert train(Settings(**tuning, network_kwargs={"scale": 2}), network=written(*scaled)).network.scale == 2
    assert train(Settings(**tuning), network=type("Wavy", (written(COS),), {})).facts["architecture"]["class"] == "Wavy"


def test_a_class_that_its_checkpoint_cannot_bring_back_is_refused_at_the_start():
    kind = written(("/ 4", "* self.mix"), ("super().__init__()", "super().__init__(); self.mix = torch.rand(829)"))
    with pytest.raises(InputError, match="state_dict"):
        train(Settings(**SHORT, out="run"), network=kind)
    assert not Path("run").exists()


def test_autocast_around_saving_or_loading_changes_nothing():
    kind = written()
    with torch.autocast("cpu", torch.bfloat16):
        save_agent(kind(), "mine.safetensors")
        load_agent("mine.safetensors", network=kind)
    load_agent("mine.safetensors", network=kind)


def test_bfloat16_inside_forward_may_round_differently_on_another_machine():
    half = "    def forward(", "    @torch.autocast('cpu', torch.bfloat16)\n    def forward("
    save_agent(written(half)(), "mine.safetensors")
    load_agent("mine.safetensors", network=written())  # float32 stands in for the other machine
    with pytest.raises(InputError, match="does not compute"):
        load_agent("mine.safetensors", network=written(half, COS))


def test_a_run_on_a_device_that_computes_otherwise_loads_on_a_cpu():
    """The module in training stands in for one on a GPU: it alone gives other numbers."""

    class OnAnotherDevice(SelfPlayPPO):
        def __init__(self, settings, network):
            super().__init__(settings, network)
            network.head.register_forward_hook(lambda module, inputs, outputs: outputs * 1.05)

    train(Settings(**SHORT, out="run"), network=written(), algorithm=OnAnotherDevice)
    assert "outputs" in load_agent("run", network=written()).facts["architecture"]


def test_a_network_that_is_random_in_eval_mode_loads():
    kind = written(("self.drop(", "nn.functional.dropout("))
    save_agent(kind(), "mine.safetensors")
    for seed in range(5):
        torch.manual_seed(seed)
        load_agent("mine.safetensors", network=kind)


def test_a_class_that_plays_two_players_alone_is_checked_there():
    two = "        hidden =", "        assert (observations[:, 208] == 2).all()\n        hidden ="
    save_agent(written(two)(), "mine.safetensors")
    load_agent("mine.safetensors", network=written(two))
    with pytest.raises(InputError, match="does not compute"):
        load_agent("mine.safetensors", network=written(two, COS))


def test_saving_leaves_the_weights_the_mode_and_the_random_streams_alone():
    network = written(("super().__init__()", "super().__init__(); np.random.rand(); random.random()"))()

    def streams():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()  # noqa: NPY002

    before, weights = streams(), copy.deepcopy(network.state_dict())
    save_agent(network, "mine.safetensors")
    assert streams() == before and network.drop.training
    torch.testing.assert_close(network.state_dict(), weights, rtol=0, atol=0)


@pytest.mark.parametrize("shared", [False, True])
def test_how_often_a_run_saves_does_not_change_its_weights(shared):
    kind, trained = written(), []
    for every in (1000, 10_000):
        torch.manual_seed(0)
        module = kind()
        network = (lambda module=module: module) if shared else kind
        settings = Settings(**SHORT | {"steps": 1500}, snapshot_every=every)
        trained.append(train(settings, network=network).network.state_dict())
    torch.testing.assert_close(*trained, rtol=0, atol=0)


def test_stored_checkpoints_open_with_and_without_the_check():
    for name in ("own-class-v1", "own-class-v1-checked"):
        load_agent(STORED / f"{name}.safetensors", network=written())
    with pytest.raises(InputError, match="does not compute"):
        load_agent(STORED / "own-class-v1-checked.safetensors", network=written(COS))
    with pytest.raises(InputError, match="built with the argument 'scale'"):
        load_agent(STORED / "own-class-v1.safetensors", network=written((", scale=4", "")))


EXTRA = """
    extra = {"best": -np.inf, 3: (None, "text", [True]), "mean": torch.zeros(2)}

    def get_extra_state(self):
        return self.extra

    def set_extra_state(self, state):
        self.extra = state
"""


def test_extra_state_is_saved_resumed_and_loaded():
    kind = written(more=EXTRA)
    network = kind()
    network.extra = kind.extra | {"mean": torch.ones(2), "new": {}}
    save_agent(network, "mine.safetensors")
    settings = Settings(**SHORT, init="mine.safetensors", out="run")
    train(settings, network=kind)
    train(settings.changed({"steps": 800}), resume="run", network=kind)
    assert repr(load_agent("run", network=kind).network.extra) == repr(network.extra)


@pytest.mark.parametrize(("fresh", "saved"), [("None", torch.ones(2)), ("[torch.zeros(2)]", [])])
def test_init_replaces_extra_state_whole(fresh, saved):
    kind = written(more=f"{EXTRA}\n    extra = {fresh}\n")
    network = kind()
    network.extra = saved
    save_agent(network, "mine.safetensors")
    assert repr(train(Settings(**SHORT, init="mine.safetensors"), network=kind).network.extra) == repr(saved)


def test_extra_state_that_no_checkpoint_can_hold_is_refused_at_the_start():
    with pytest.raises(InputError, match="cannot hold the Random in _extra_state"):
        train(Settings(**SHORT, out="run"), network=written(("-np.inf", "random.Random()"), more=EXTRA))
    assert not Path("run").exists()
