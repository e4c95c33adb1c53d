"""Ordinary torch in a run: threads, compiling, autocast, BatchNorm and other devices. No real GPU is used."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from stable_baselines3.common.callbacks import ConvertCallback
from torch import nn
from training import EachRollout, weights

from chupate.agents import Network, load_agent
from chupate.envs import InputError
from chupate.train import SelfPlayPPO, Settings, train


def short(**settings):
    usual = {"steps": 512, "tables": 16, "rollout_steps": 16, "eval_games": 2}
    return Settings(**usual | settings)


class Plain(nn.Module):
    def __init__(self, middle=None):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(829, 8), middle or nn.ReLU(), nn.Linear(8, 58))

    def forward(self, observations, action_masks):
        outputs = self.layers(observations.float().clamp(max=1))
        return outputs[:, :57], outputs[:, 57]


def two_at_once(network):
    both_train = threading.Barrier(2, timeout=120)

    def meet(model):
        if model.rollouts == 1:
            both_train.wait()

    def run(seed):
        train(short(seed=seed, out=f"at-once-{seed}"), network=network, callbacks=EachRollout(meet))

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(run, (1, 2)))


def test_runs_on_two_threads_get_the_weights_that_each_gets_alone():
    both_build = threading.Barrier(2)

    def network():
        with contextlib.suppress(threading.BrokenBarrierError):
            both_build.wait(1)  # unless they are made to take turns, each has seeded before either draws
        return Network(8)

    before = torch.get_rng_state()
    two_at_once(network)
    assert torch.get_rng_state().equal(before)
    for seed in (1, 2):
        train(short(seed=seed, width=8, optimizer="adam", out=f"alone-{seed}"))
        assert weights(f"at-once-{seed}") == weights(f"alone-{seed}")


def test_dropout_on_two_threads_is_refused():
    with pytest.raises(InputError, match="a process of its own"):
        two_at_once(lambda: Plain(nn.Dropout()))


class Listening(Plain):
    def forward(self, observations, action_masks, histories):
        logits, values = super().forward(observations, action_masks)
        return logits, values + histories[:, -1, 0] / 32


@pytest.mark.parametrize("kind", [Listening, Network])
def test_a_compiled_network_resumes_and_loads_into_the_plain_class(kind):
    def compiled():
        return torch.compile(kind(), backend="eager", dynamic=True)

    train(short(out="run"), network=compiled)
    resumed = train(short(steps=768), resume="run", network=compiled).network
    loaded = load_agent("run", network=None if kind is Network else kind).network
    assert type(loaded) is kind
    torch.testing.assert_close([*loaded.parameters()], [*resumed.parameters()])


class InBfloat16(Plain):
    def forward(self, observations, action_masks):
        with torch.autocast("cpu", torch.bfloat16):
            return super().forward(observations, action_masks)


def test_a_network_trains_under_autocast():
    for name, kind in (("half", InBfloat16), ("whole", Plain)):
        train(short(out=name), network=kind)
    assert weights("half") == pytest.approx(weights("whole"), abs=0.01)
    assert weights("half") != weights("whole")


def test_an_update_under_autocast_sees_each_step_of_the_optimiser_on_any_threads():
    class Mixed(SelfPlayPPO):
        def train(self):
            with torch.autocast("cpu", torch.bfloat16):
                super().train()
            moved.append(self.logger.name_to_value["train/approx_kl"])

    moved = []
    for threads in (1, 2):
        train(short(steps=256, epochs=8, learning_rate=0.5, threads=threads, out=str(threads)), algorithm=Mixed)
    assert weights("1") == weights("2")
    assert moved[0] > 0.001


def test_batch_norm_outlasts_a_last_rollout_of_one_row():
    def end_one_game(model):
        if len(model.rollout_buffer.trainable) == 1:
            model.rollout_buffer.trainable[0] = [True] + [False] * 15

    agent = train(short(steps=1040), network=lambda: Plain(nn.BatchNorm1d(8)), callbacks=EachRollout(end_one_game))
    assert agent.network.layers[1].num_batches_tracked == 4 * 2  # whole rollouts, times workers


class Renaming(SelfPlayPPO):
    def __init__(self, settings, network):
        super().__init__(settings, network)
        nn.utils.parametrizations.weight_norm(network.value)


@pytest.mark.parametrize(
    ("settings", "classes", "message"),
    [
        ({"batch_size": 2}, {"network": lambda: Plain(nn.BatchNorm1d(8))}, "two rows for each worker"),
        ({}, {"network": lambda: Plain(nn.BatchNorm1d(8, track_running_stats=False))}, "one row at a time"),
        ({}, {"algorithm": Renaming}, "do not fit Network"),
        ({}, None, "inside the network's forward"),
    ],
)
def test_what_cannot_work_is_refused_before_a_folder_is_made(settings, classes, message):
    with torch.autocast("cpu", enabled=classes is None), pytest.raises(InputError, match=message):
        train(short(**settings), **classes or {"network": Plain})
    assert not list(Path().iterdir())


def test_mps_is_called_from_one_thread(monkeypatch):
    def on_the_cpu(function):
        def moved(value):
            return "cpu" if isinstance(value, str | torch.device) and str(value) == "mps" else value

        return lambda *given, **named: function(*map(moved, given), **{key: moved(each) for key, each in named.items()})

    for owner, name in ((torch, "zeros"), (torch.Tensor, "to"), (torch, "get_device_module")):
        monkeypatch.setattr(owner, name, on_the_cpu(getattr(owner, name)))
    threads, usual = set(), nn.Linear.forward
    monkeypatch.setattr(nn.Linear, "forward", lambda *given: (threads.add(threading.get_ident()), usual(*given))[1])
    train(short(device="mps", threads=2))
    assert threads == {threading.get_ident()}


def test_a_run_on_the_cpu_seeds_no_gpu(monkeypatch):
    seeded = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeded.append)
    train(short())
    assert seeded == []


def test_the_devices_generator_is_seeded_resumed_and_given_back(monkeypatch):
    """The CPU stands in for a GPU, by being given a second generator as a GPU's backend has."""
    generator = torch.Generator()
    monkeypatch.setattr(torch.cpu, "get_rng_state", lambda device: generator.get_state(), raising=False)
    monkeypatch.setattr(torch.cpu, "set_rng_state", lambda state, device: generator.set_state(state), raising=False)

    class Noisy(SelfPlayPPO):
        def rewards(self, rollout):
            return super().rewards(rollout) + torch.rand(rollout.rewards.shape, generator=generator)

    train(short(out="alone"), algorithm=Noisy)
    callers = generator.manual_seed(5).get_state()
    halfway = ConvertCallback(lambda found, _: found["self"].num_timesteps < 300)
    train(short(out="run"), algorithm=Noisy, callbacks=halfway)
    train(resume="run", algorithm=Noisy)
    assert weights("run") == weights("alone")
    assert generator.get_state().equal(callers)


def test_a_layer_that_the_network_keeps_in_training_mode_stays_so_in_rollouts_and_evaluations():
    modes = set()

    class AlwaysDropping(Plain):
        def __init__(self):
            super().__init__(nn.Dropout())
            self.layers[1].register_forward_pre_hook(lambda layer, inputs: modes.add(layer.training))

        def train(self, mode=True):
            super().train(mode).layers[1].train()
            return self

    train(short(), network=AlwaysDropping)
    assert modes == {True}
