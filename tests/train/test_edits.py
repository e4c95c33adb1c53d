"""A setting, an assignment or an edit either takes effect, after a resume too, or is refused."""

import contextlib
import itertools
import os
import signal
import threading
from pathlib import Path

import pytest
import torch
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from training import EachRollout, table, weights

from chupate.agents import load_agent
from chupate.envs import InputError
from chupate.train import SelfPlayPPO, Settings, sweep, train

SHORT = {"steps": 1024, "tables": 16, "rollout_steps": 16, "width": 8, "eval_games": 2}


def halfway():
    return ConvertCallback(lambda found, _: found["self"].num_timesteps < 600)


def trained(algorithm=None, **settings):
    return weights(train(Settings(**SHORT | settings), algorithm=algorithm).name)


def test_a_given_setting_holds_even_if_it_is_a_default():
    usual = Settings()
    tuning = Settings(init="ppo", entropy=usual.entropy, learning_rate=usual.learning_rate)
    assert (tuning.entropy, tuning.learning_rate, Settings(init="ppo").entropy) == (0.2, 0.01, 0.06)
    with pytest.raises(InputError, match="cannot share workers=2"):
        Settings(processes=4, workers=usual.workers)


class InBody(SelfPlayPPO):
    gae_lambda = 1.0


class InInit(SelfPlayPPO):
    def __init__(self, settings, network):
        super().__init__(settings, network)
        self.gae_lambda = 1.0
        self.ent_coef *= 2


@pytest.mark.parametrize("kind", [InBody, InInit])
def test_what_a_class_sets_is_recorded_and_a_setting_that_it_overrules_is_refused(kind):
    with pytest.raises(InputError, match=r"gae_lambda=0\.5 has no effect, since In\w+ sets it to 1\.0"):
        trained(kind, gae_lambda=0.5)
    assert not Path("runs").exists()
    first = trained(kind, entropy=0.1, out="run")
    recorded = Settings.from_toml("run/settings.toml")
    assert (recorded.gae_lambda, recorded.entropy) == (1.0, 0.1)
    assert weights(train(recorded, algorithm=kind).name) == first


@pytest.mark.filterwarnings("ignore:.*failed")
def test_a_sweep_never_shows_one_experiment_as_two():
    Path("own.py").write_text("from chupate.train import SelfPlayPPO\nclass Own(SelfPlayPPO):\n    gae_lambda = 1.0")
    study = {"seeds": [1], "games": 2, "settings": SHORT | {"algorithm": "own.py:Own"}}
    runs = sweep(study | {"grid": {"gae_lambda": [0.5, 1.0]}}, "grid", workers=1).runs
    assert ["has no effect" in str(run["error"]) for run in runs] == [True, False]
    assert sweep(study, "plain").runs == sweep(study, "plain").runs  # what the class set is no change of the sweep


def test_the_width_of_init_is_the_one_recorded():
    trained(out="first")
    train(Settings(steps=256, tables=16, eval_games=2, init="first", out="second"))
    assert Settings.from_toml("second/settings.toml").width == 8


@pytest.mark.parametrize(
    ("settings", "body", "message"),
    [
        ({"opponent_share": 0.5}, {}, "without opponents"),
        ({"opponents": "random", "snapshot_share": 0.5}, {}, "Lower opponent_share"),
        ({"offence_cost": 0.5}, {}, "without speech"),
        ({"init": "ppo"}, {}, "width=8 has no effect"),
        ({}, {"entropy": 0.0}, "Write ent_coef"),
        ({}, {"tables": 64}, "Give it in the settings"),
    ],
)
def test_what_would_do_nothing_is_refused(settings, body, message):
    with pytest.raises(InputError, match=message):
        trained(type("Mine", (SelfPlayPPO,), body), **settings)
    assert not Path("runs").exists()


@pytest.mark.parametrize("field", ["trainable", "log_probs", "values"])
def test_assigning_a_field_of_the_rollout_is_the_same_as_editing_it(field):
    def editing(in_place):
        def advantages(self, rollout, rewards):
            old = getattr(rollout, field)
            new = old & (rollout.seats == 0) if field == "trainable" else old.flip(1)
            old.copy_(new) if in_place else setattr(rollout, field, new)
            return SelfPlayPPO.advantages(self, rollout, rewards)

        return type("Editing", (SelfPlayPPO,), {"advantages": advantages})

    assert trained() != trained(editing(False)) == trained(editing(True))


def test_a_field_of_another_shape_is_refused():
    with pytest.raises(InputError, match=r"rollout\.returns must keep the shape \(16, 16\)"):
        train(Settings(**SHORT), callbacks=EachRollout(lambda model: setattr(model.rollout_buffer, "returns", 0)))


@pytest.mark.parametrize("edit", ["shuffled histories", "the opponent's rows"])
def test_the_update_never_uses_stale_features(edit):
    agreed = []

    class Editing(SelfPlayPPO):
        def rewards(self, rollout):
            if edit == "shuffled histories":
                rollout.histories[:] = rollout.histories.roll(1, 1)
            else:
                rollout.trainable[:] = True
            return super().rewards(rollout)

        def loss(self, batch):
            values = self.network(batch.observations, batch.action_masks, batch.histories)[1]
            agreed.append(torch.allclose(values, batch.values, atol=1e-6))
            return super().loss(batch)

    train(Settings(steps=128, tables=16, eval_games=2, init="ppo-memory", opponents="random"), algorithm=Editing)
    assert agreed and all(agreed)


def test_a_metric_that_is_logged_after_the_update_belongs_to_it():
    class Late(SelfPlayPPO):
        def train(self):
            super().train()
            self.log("at", self.num_timesteps)

    trained(Late, out="run")
    assert [row["train/at"] for row in table("run/updates.csv")] == [256, 512, 768, 1024]


class Normaliser:
    def __init__(self):
        self.mean = 0.0

    def __call__(self, rollout):
        self.mean += float(rollout.values.abs().mean())
        return self.mean


def paid_by(make, use):
    class Paid(SelfPlayPPO):
        def __init__(self, settings, network):
            super().__init__(settings, network)
            self.source, self.kind, self.hook = make(), torch.float32, lambda: self.num_timesteps

        def rewards(self, rollout):
            return super().rewards(rollout) + use(self.source, rollout)

    return Paid


def a_teachers_moves(teacher, rollout):
    return teacher.act_batch(rollout.observations[0].numpy(), rollout.action_masks[0].numpy()).mean() / 50


@pytest.mark.parametrize(
    "kind", [paid_by(Normaliser, Normaliser.__call__), paid_by(lambda: load_agent("random", 0), a_teachers_moves)]
)
def test_a_callable_object_and_an_agent_resume_as_they_were(kind):
    train(Settings(**SHORT, out="run"), algorithm=kind, callbacks=halfway())
    train(resume="run", algorithm=kind)
    assert weights("run") == trained(kind)


def counter():
    calls = []
    return lambda: calls.append(0) or len(calls)


@pytest.mark.parametrize(
    ("make", "use", "rollouts"),
    [(lambda: (step for step in range(9)), next, 0), (counter, lambda count: count(), 1), (threading.Lock, bool, 0)],
)
def test_state_that_cannot_be_saved_stops_the_run_at_its_start(make, use, rollouts):
    kind, played = paid_by(make, lambda source, rollout: use(source)), []
    with pytest.raises(InputError, match=r"self\.source cannot be saved"):
        train(Settings(**SHORT), algorithm=kind, callbacks=EachRollout(played.append))
    assert len(played) == rollouts
    kind._excluded_save_params = lambda self: [*SelfPlayPPO._excluded_save_params(self), "source"]
    assert trained(kind)


class FadingEntropy(BaseCallback):
    def _on_step(self):
        self.model.ent_coef = 0.2 * (1 - self.model.progress)
        return True


class Counting(BaseCallback):
    def _on_training_start(self):
        self.noise = torch.Generator().manual_seed(1)

    def _on_step(self):
        return True

    def _on_rollout_end(self):
        self.model.rollout_buffer.returns += self.n_calls * torch.rand((), generator=self.noise).item()


class Decaying(BaseCallback):
    def _on_step(self):
        return True

    def _on_rollout_start(self):
        self.model.network.value.weight.data *= 0.9


@pytest.mark.parametrize("kind", [FadingEntropy, Counting, Decaying])
def test_a_run_does_not_resume_without_a_callback_that_has_changed_it(kind, refused):
    train(Settings(**SHORT, out="alone"), callbacks=kind())
    halt = EachRollout(lambda model: setattr(model, "stopping", model.rollouts == 2))
    with pytest.raises(KeyboardInterrupt, match="the same classes and callbacks"):
        train(Settings(**SHORT, out="run"), callbacks=[kind(), halt])
    assert f"The callback {kind.__name__}() has changed how this run trains" in refused("train", "--resume", "run")
    train(resume="run", callbacks=kind())
    assert weights("run") == weights("alone")
    train(resume="run")  # it is finished, so this only loads it
    assert kind.__name__ in refused("train", "--resume", "run", "--steps", 2048)


def test_a_schedule_that_is_not_assigned_again_is_refused():
    class Once(BaseCallback):
        def _on_step(self):
            if self.n_calls == 1:
                self.model.clip_range = lambda remaining: 0.1 * remaining
            return True

    train(Settings(**SHORT, out="run"), callbacks=[Once(), halfway()])
    with pytest.raises(InputError, match="had a schedule for clip_range"):
        train(resume="run", callbacks=Once())


def test_a_network_that_now_computes_something_else_does_not_resume(refused):
    source = (
        "import torch\nclass Own(torch.nn.Linear):\n    def __init__(self): super().__init__(829, 58)\n"
        "    def forward(self, x, masks): y = super().forward(x.float()).relu(); return y[:, :57], y[:, 57]"
    )
    Path("own.py").write_text(source)
    train(Settings(steps=256, tables=16, eval_games=2, out="run"), network="own.py:Own")
    Path("own.py").write_text(source.replace("relu", "cos"))
    assert "does not compute what it did" in refused("train", "--resume", "run", "--network", "own.py:Own")


@pytest.mark.skipif(not hasattr(signal, "SIGUSR1"), reason="Windows has no such signal.")
def test_a_schedulers_warning_saves_the_run_unless_the_script_handles_it():
    def warn(model):
        assert signal.getsignal(signal.SIGUSR1) is not signal.SIG_DFL  # or it would kill the tests
        os.kill(os.getpid(), signal.SIGUSR1)

    with pytest.raises(KeyboardInterrupt, match="The run is saved"):
        train(Settings(**SHORT, out="run"), callbacks=EachRollout(warn))
    assert weights("run") != weights(train(resume="run").name) == trained()

    heard = itertools.count()
    with contextlib.ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGUSR1, signal.signal(signal.SIGUSR1, lambda *_: next(heard)))
        train(Settings(**SHORT), callbacks=EachRollout(warn))
    assert next(heard) == 4
