"""A class's own arguments as settings, its source for the record, and the agent that it names."""

import copy
import functools
import hashlib
import json
import linecache
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors
import torch
from paths import EXAMPLES
from stable_baselines3.common.callbacks import ConvertCallback
from torch import nn
from training import EachRollout, table, weights

from chupate.agents import load_agent
from chupate.arena import exploitability
from chupate.envs import InputError, Rules
from chupate.train import SelfPlayPPO, Settings, train

SHORT = {"steps": 1024, "tables": 16, "rollout_steps": 16, "eval_games": 2}
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in SHORT.items()]
DEEP = """
from torch import nn

class Deep(nn.Module):
    def __init__(self, width=8, layers=1, activation="ReLU", skip=False):
        super().__init__()
        hidden = [each for _ in range(layers) for each in (getattr(nn, activation)(), nn.Linear(width, width))]
        self.layers = nn.Sequential(nn.Linear(829, width), *hidden, nn.Linear(width, 58))

    def forward(self, observations, action_masks):
        outputs = self.layers(observations.float().clamp(max=1))
        return outputs[:, :57], outputs[:, 57]
"""


class Weighted(SelfPlayPPO):
    def __init__(self, settings, network, weight=1.0, shape=(1, 2), *, how=torch.mean, limit=None):
        super().__init__(settings, network)
        self.given = {"weight": weight, "shape": shape, "limit": limit}


def test_arguments_reach_the_algorithm_and_are_recorded_with_their_defaults_and_kept():
    models = []
    given = {"shape": (3, 4), "limit": np.float32(0.5)}
    train(
        Settings(**SHORT, algorithm_kwargs=given, out="run"), algorithm=Weighted, callbacks=EachRollout(models.append)
    )
    assert models[0].given == {"weight": 1.0, "shape": (3, 4), "limit": 0.5}
    recorded = {"weight": 1.0, "shape": [3, 4], "limit": 0.5}
    assert Settings.from_toml("run/settings.toml").algorithm_kwargs == recorded

    again = Settings(steps=1280, algorithm_kwargs={"limit": 0.5})
    train(again, resume="run", algorithm=Weighted, callbacks=EachRollout(models.append))
    assert models[-1].settings.algorithm_kwargs == recorded
    with pytest.raises(InputError, match="keeps its algorithm_kwargs"):
        train(Settings(algorithm_kwargs={"weight": 2}), resume="run", algorithm=Weighted)
    with pytest.raises(InputError, match=r"with --algorithm FILE\.py:Weighted"):
        train(resume="run")


def test_settings_with_arguments_are_still_plain_values():
    given = {"sizes": [1]}
    settings = Settings(network_kwargs=given)
    given["sizes"].append(2)
    assert settings == pickle.loads(pickle.dumps(settings)) == Settings(network_kwargs={"sizes": (1,)})
    assert settings.changed({"network_kwargs.skip": True}).network_kwargs == {"sizes": [1], "skip": True}


def test_a_checkpoint_rebuilds_its_network_in_another_folder_whatever_the_defaults_have_become(chupate, monkeypatch):
    Path("deep.py").write_text(DEEP)
    Path("mine.toml").write_text("[network_kwargs]\nlayers = 2\nactivation = 'Tanh'")
    arguments = "--network-kwargs", "layers=3", "--network-kwargs", "skip=False"
    assert chupate("train", *FLAGS, "--config=mine.toml", "--network=deep.py:Deep", *arguments, "--out=run").status == 0
    assert Settings.from_toml("run/settings.toml").network_kwargs == {"layers": 3, "activation": "Tanh", "skip": False}
    assert Path("run/code/deep.py").read_text() == DEEP

    Path("elsewhere").mkdir()
    shutil.copy("run/agent.safetensors", "elsewhere")
    monkeypatch.chdir("elsewhere")
    Path("own.py").write_text(DEEP.replace("width=8", "width=32"))
    assert "Games won" in chupate("eval", "agent.safetensors", "random", "--games=4", "--network=own.py:Deep").out
    for agent in (
        load_agent("agent.safetensors", network="own.py:Deep"),
        train(Settings(**SHORT, init="agent.safetensors"), network="own.py:Deep"),
    ):
        assert [type(each) for each in agent.network.layers].count(nn.Tanh) == 3
    Path("own.py").write_text(DEEP.replace(", skip=False", ""))
    assert len(load_agent("agent.safetensors", network="own.py:Deep").network.layers) == 8  # it computes the same


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--algorithm magnet.py:Magnet --algorithm-kwargs magent=0.5", "Did you mean 'magnet'"),
        ("--network deep.py:Deep --network-kwargs layer=2", "Did you mean 'layers'"),
        ("--network deep.py:Deep --network-kwargs skip=no", "must be true or false"),
        ("--network torch.nn:Linear", "needs the argument 'in_features'"),
        ("--algorithm-kwargs magnet=0.5", "The algorithm takes no argument 'magnet'"),
        ("--algorithm-kwargs magnet", "NAME=VALUE"),
        ("--algorithm-kwargs magnet=None", "cannot be recorded"),
        ("--eval-opponent heuristc", "Did you mean 'heuristic'"),
    ],
)
def test_a_wrong_argument_is_refused_before_a_folder_is_made(refused, flags, message):
    Path("deep.py").write_text(DEEP)
    shutil.copy(EXAMPLES / "magnet.py", ".")
    assert message in refused("train", *FLAGS, *flags.split())
    assert not Path("runs").exists()


def test_only_plain_data_is_an_argument():
    with pytest.raises(InputError, match=r"network_kwargs\.activation=.* cannot be recorded"):
        Settings(network_kwargs={"activation": nn.ReLU})


def test_a_run_keeps_the_source_of_classes_from_python_and_from_a_notebook():
    cell, found = "<ipython-input-1>", {"__name__": "notebook"}
    linecache.cache[cell] = len(DEEP), None, DEEP.splitlines(keepends=True), cell
    exec(compile(DEEP, cell, "exec"), found)
    train(Settings(**SHORT, out="run"), network=functools.partial(found["Deep"], layers=2), algorithm=Weighted)
    copies = {each.name: each.read_text("utf-8") for each in Path("run/code").iterdir()}
    assert copies == {"cell.py": DEEP, Path(__file__).name: Path(__file__).read_text("utf-8")}
    assert len(load_agent("run", network=found["Deep"]).network.layers) == 6


def test_a_changed_class_is_noted_and_kept_and_a_settings_file_asks_for_its_classes(refused):
    source = Path(shutil.copy(EXAMPLES / "magnet.py", "own.py"))
    train(Settings(**SHORT, width=8, out="run"), algorithm="own.py:Magnet")
    assert "Add --algorithm" in refused("train", "--config", "run/settings.toml")
    first = source.read_text()
    source.write_text(first.replace("magnet=0.2", "magnet=0.3"))
    with pytest.warns(UserWarning, match="has changed"):
        train(resume="run", algorithm="own.py:Magnet")
    assert hashlib.sha256(source.read_bytes()).hexdigest() in Path("run/inputs.json").read_text()
    assert {each.read_text() for each in Path("run/code").iterdir()} == {first, source.read_text()}
    assert Settings.from_toml("run/settings.toml").algorithm_kwargs["magnet"] == 0.2


class Frozen(SelfPlayPPO):
    """Its agent is the network as it began."""

    def __init__(self, settings, network):
        super().__init__(settings, network)
        self.first = copy.deepcopy(network)

    def agent_network(self):
        return self.first


@pytest.mark.parametrize("stop_at", [600, 2000])
def test_checkpoints_snapshots_and_evaluations_get_the_algorithms_agent_however_the_run_ends(stop_at):
    models = []
    stop = ConvertCallback(lambda found, _: found["self"].num_timesteps < stop_at)
    settings = Settings(**SHORT | {"steps": 1280}, deck=8, width=8, learning_rate=0.05, snapshot_every=1000, out="run")
    agent = train(settings, algorithm=Frozen, callbacks=[stop, EachRollout(models.append)])
    files = ["run", *Path("run").glob("snapshots/*")]
    assert len(files) == 1 + (stop_at > 1280)
    for each in (agent, *map(load_agent, files)):
        torch.testing.assert_close(each.network.state_dict(), models[0].first.state_dict())
    assert not models[0].network.value.weight.equal(models[0].first.value.weight)
    first, last = table("run/metrics.csv")
    assert first["eval/exploitability_sampling"] == last["eval/exploitability_sampling"]


@pytest.mark.parametrize("agent", [nn.Linear(1, 1), None])
def test_an_agent_that_no_checkpoint_could_hold_is_refused_before_a_folder_is_made(agent):
    with pytest.raises(InputError, match="module of the trained class"):
        train(Settings(**SHORT), algorithm=type("Mine", (SelfPlayPPO,), {"agent_network": lambda self: agent}))
    assert not Path("runs").exists()


def test_a_run_that_is_not_greedy_is_evaluated_by_sampling_and_says_so(chupate):
    assert chupate("train", *FLAGS, "--deck=8", "--width=8", "--no-greedy", "--out=run").status == 0
    with safetensors.safe_open("run/agent.safetensors", "pt") as file:
        assert json.loads(file.metadata()["chupate"])["greedy"] is False
    agent, last = train(resume="run"), table("run/metrics.csv")[-1]
    assert not agent.greedy
    assert last["eval/exploitability"] == pytest.approx(exploitability(agent, Rules(deck=8)).value)
    assert last["eval/exploitability"] == last["eval/exploitability_sampling"] != last["eval/exploitability_greedy"]


def test_a_sampling_run_wins_less_on_its_curve_and_learns_the_same():
    for greedy in (True, False):
        tuning = SHORT | {"steps": 32, "eval_games": 400, "eval_opponent": "random", "init": "ppo"}
        train(Settings(**tuning, greedy=greedy, out=str(greedy)), algorithm=Flattened)
    assert table("False/metrics.csv")[0]["eval/win_rate"] < 0.6 < table("True/metrics.csv")[0]["eval/win_rate"]
    assert weights("True") == weights("False")


class Flattened(SelfPlayPPO):
    """Its likeliest actions are ppo's, but it samples almost uniformly."""

    def __init__(self, settings, network):
        super().__init__(settings, network)
        network.score.weight.data /= 1000
