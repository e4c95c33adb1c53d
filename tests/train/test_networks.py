"""Our network as a torch module, and a user's own in its place."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from paths import ROOT
from stable_baselines3.common.callbacks import CheckpointCallback
from torch import nn
from training import TINY, weights

from chupate.agents import Network, load_agent
from chupate.envs import Game, InputError, Tables
from chupate.train import SelfPlayPPO, Settings, train

SHORT = {"steps": 4096, "tables": 128, "batch_size": 512, "eval_games": 20}


def inputs(count):
    return tuple(map(torch.from_numpy, Tables(count=count, seed=count).reset()[:2]))


class Plain(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(829, 58)

    def forward(self, observations, action_masks):
        outputs = self.layer(observations.float().clamp(max=1))
        return outputs[:, :57], outputs[:, 57]


class Peeking(Plain):
    def __init__(self):
        super().__init__()
        self.peek = nn.Linear(829 + 384, 1, bias=False)
        nn.init.zeros_(self.peek.weight)

    def critic(self, states, values):
        return values + self.peek(states.float().clamp(max=1))[:, 0]


class Ordinary(nn.Module):
    """A layer called critic, a lazy layer, dropout, and tensors that are made on first use and kept."""

    def __init__(self):
        super().__init__()
        self.trunk = nn.Sequential(nn.LazyLinear(16), nn.Dropout(0.1), nn.BatchNorm1d(16))
        self.actor, self.critic, self.scale = nn.Linear(16, 57), nn.Linear(16, 1), None

    def forward(self, observations, action_masks):
        if self.scale is None:
            self.scale = torch.full((16,), 0.5)
            self.register_buffer("shift", torch.ones(16))
        self.hidden = self.trunk(observations.float().clamp(max=1)) * self.scale + self.shift
        return self.actor(self.hidden), self.critic(self.hidden)


class Extended(Network):
    def __init__(self, width=32):
        super().__init__(width)
        self.head = nn.Linear(width, 1)


@pytest.mark.parametrize("kind", [Peeking, Ordinary])
def test_ones_own_network_trains_resumes_and_loads(kind):
    settings = Settings(**SHORT, snapshot_share=0.5, snapshot_every=1000, out="run")
    train(settings, network=kind, callbacks=[CheckpointCallback(30, "zips")])
    agent = train(settings.changed({"steps": 6000}), resume="run", network=kind)
    assert isinstance(agent.network, kind)
    assert isinstance(load_agent("run", network=kind).network, kind)
    assert isinstance(load_agent(f"sb3:{next(Path('zips').iterdir())}").network, kind)
    assert kind is Ordinary or agent.network.peek.weight[0, 829:].any()
    with pytest.raises(InputError, match=rf"'{kind.__name__}'.*network="):
        load_agent("run")


def test_the_value_clip_is_around_the_critic_that_gave_the_old_values():
    class AlwaysClipped(SelfPlayPPO):
        clip_range_vf = 0.1

        def loss(self, batch):
            return super().loss(replace(batch, old_values=batch.old_values + 100))

    network = train(Settings(**SHORT, out="run"), network=Peeking, algorithm=AlwaysClipped).network
    assert not network.peek.weight.any()


def test_init_puts_its_weights_into_ones_own_class_or_refuses():
    tuned = train(Settings(**SHORT, init="ppo", learning_rate=1e-9, out="run"), network=Extended).network
    assert (type(tuned), load_agent("run", network=Extended).network.width) == (Extended, 160)
    torch.testing.assert_close(tuned(*inputs(9)), load_agent("ppo").network(*inputs(9)), atol=1e-3, rtol=0)
    with pytest.raises(InputError, match="do not fit Plain"):
        train(Settings(**SHORT, init="ppo"), network=Plain)


def test_a_width_or_a_class_that_cannot_take_effect_is_not_passed_over():
    assert train(Settings(**SHORT, width=128), network=Extended).network.width == 128
    assert train(Settings(**SHORT, out="own"), network=Extended).network.width == 32
    assert train(Settings.from_toml("own/settings.toml"), network=Extended).network.width == 32
    with pytest.raises(InputError, match="Plain takes no width"):
        train(Settings(**SHORT, width=16), network=Plain)
    with pytest.raises(InputError, match="the network has the checkpoint's"):
        train(Settings(**SHORT, width=16, init="ppo"))
    train(Settings(**SHORT, init="ppo", out="run"))
    with pytest.raises(InputError, match="without --network"):
        train(resume="run", network=Plain)


@pytest.mark.slow
def test_a_network_from_a_file_is_in_its_zips_and_a_best_response_starts_from_it(chupate, python):
    network = f"{ROOT / 'examples/hand_prediction.py'}:Predictor"
    train(Settings(**TINY, out="run"), network=network, callbacks=CheckpointCallback(100, "."))
    script = "from chupate.agents import load_agent; print(type(load_agent('sb3:rl_model_12800_steps.zip').network))"
    assert "Predictor" in python("-c", script)
    said = chupate("exploit", "run", "--network", network, "--steps", 2000, "--games", 100, "--out", "best", "--json")
    assert json.loads(said.out)["games"] == 100
    assert weights("best") == pytest.approx(weights("run"), abs=0.03)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--network Mine", "file.py:Class"),
        ("--network torch.nn:Identity", "has no parameters"),
        ("--network collections:Counter", "torch module"),
        ("--network chupate.agents:Network --network torch.nn:Identity", "has no effect"),
        ("--algorithm sb3_contrib:MaskablePPO", "subclass of chupate.train.SelfPlayPPO"),
    ],
)
def test_a_wrong_class_is_refused_before_a_folder_is_made(refused, flags, message):
    assert message in refused("train", *flags.split())
    assert not list(Path().iterdir())


def test_what_follows_the_features_can_be_exported_and_differentiated():
    network, rows, moves = load_agent("ppo").network, torch.export.Dim("rows"), torch.export.Dim("moves")
    shapes = [{0: rows}] * 2 + [{0: moves}] * 3
    exported = torch.export.export(
        network.after_features(), tuple(network.compute_features(*inputs(5))), dynamic_shapes=shapes
    )
    features = network.compute_features(*inputs(40))
    torch.testing.assert_close(exported.module()(*features), network(*inputs(40)))
    features.tables.requires_grad_()
    assert torch.autograd.grad(network.after_features()(*features)[1].sum(), features.tables)[0].any()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("trace", [torch.jit.trace, torch.export.export])
def test_tracing_the_whole_network_is_refused(trace):
    with pytest.raises(InputError, match="after_features"):
        trace(Network(), inputs(5))


def test_the_feature_columns_have_names():
    seen = Game.position(["2o 10b 3o", "1c"], "6o").observe(0).values()
    features = Network().compute_features(*(torch.from_numpy(each)[None] for each in seen))

    def column(kind, name):
        names = Network.feature_columns[kind]
        assert len(set(names)) == getattr(features, kind).shape[-1]
        return getattr(features, kind)[..., names.index(name)].flatten().tolist()

    assert [column("tables", name) for name in ("holds_three", "next_holds_one", "has_debt")] == [[1], [1], [0]]
    assert [column("suits", name) for name in ("own_sota", "active", "void")] == [
        [0, 0, 0, 1],
        [1, 0, 0, 0],
        [0, 1, 1, 1],
    ]
    assert [column("moves", name) for name in ("dos", "sota", "suit_own_dos")] == [[1, 0, 0], [0, 0, 1], [1, 1, 0]]
