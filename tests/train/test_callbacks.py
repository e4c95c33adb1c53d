"""The trainer as a MaskablePPO: its settings, its policy, and SB3's own callbacks."""

import contextlib
import inspect
import itertools
import math
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common import callbacks as sb3
from stable_baselines3.common.logger import HParam
from training import TINY, EachRollout, weights

from chupate.agents import load_agent
from chupate.envs import InputError, Tables
from chupate.train import SelfPlayPPO, Settings, SingleSeatVecEnv, train

SHORT = TINY | {"steps": 8192, "learning_rate": 0.02}
TAKE_EFFECT = {
    **{"learning_rate": 0.001, "lr_schedule": lambda left: 0.001, "n_steps": 8, "batch_size": 100, "n_epochs": 2},
    **{"gamma": 0.9, "gae_lambda": 0.9, "clip_range": 0.001, "clip_range_vf": 0.001, "normalize_advantage": False},
    **{"ent_coef": 0.0, "vf_coef": 2.0, "max_grad_norm": 0.001, "target_kl": 1e-7},
}
INHERITED = {*inspect.signature(MaskablePPO).parameters, "lr_schedule", "n_envs"} - {"_init_setup_model", "verbose"}


def trained(changes=(), **settings):
    with tempfile.TemporaryDirectory() as folder:
        assign = sb3.ConvertCallback(
            lambda found, _: [setattr(found["self"], *each) for each in dict(changes).items()] or True
        )
        train(Settings(**SHORT | settings, out=folder), callbacks=assign)
        return weights(folder)


@pytest.fixture(scope="module")
def usual():
    return trained()


@pytest.mark.parametrize("name", sorted(INHERITED))
def test_an_inherited_setting_takes_effect_or_is_refused(name, usual):
    if name in TAKE_EFFECT:
        assert trained({name: TAKE_EFFECT[name]}) != usual
    else:
        with pytest.raises(InputError, match=f"{name} cannot be changed"):
            trained({name: 7})


def test_those_in_the_settings_mean_the_same(capsys):
    chosen = {"gamma": 0.9, "vf_coef": 2.0, "max_grad_norm": 0.1, "target_kl": 1e-7}
    assert trained(**chosen) == trained(chosen | {"verbose": 1})
    assert "Ending this update early" in capsys.readouterr().out


@pytest.mark.parametrize("by_signal", [False, True])
def test_what_a_callback_assigned_survives_a_resume(by_signal):
    class Fading(sb3.BaseCallback):
        stop_at = math.inf

        def _on_rollout_start(self):
            self.model.gamma *= 0.9
            self.model.stopping = by_signal and self.stop_at < math.inf

        def _on_step(self):
            self.model.ent_coef *= 0.99
            return by_signal or self.num_timesteps < self.stop_at + 1000

    train(Settings(**SHORT, out="alone"), callbacks=Fading())
    stopping, told = type("Stopping", (Fading,), {"stop_at": 4000})(), []
    with contextlib.suppress(KeyboardInterrupt):
        train(Settings(**SHORT, out="run"), callbacks=stopping, progress=lambda _, row: told.append(row))
    assert (told[-1]["eval/steps"] == told[-1]["steps"]) != by_signal  # a callback's stop gets a last row of metrics
    train(resume="run", callbacks=Fading())
    assert weights("run") == weights("alone")


@pytest.mark.parametrize(
    ("name", "value"),
    [("learning_rate", -1), ("gamma", 2), ("n_steps", 0), ("rollouts", []), ("entropy", 0), ("threads", 7)],
)
def test_a_value_that_cannot_work_is_refused(name, value):
    with pytest.raises(InputError, match=name):
        trained({name: value})


def test_sb3s_attributes_read_as_on_a_stock_model():
    class Logging(sb3.BaseCallback):
        def _on_training_start(self):
            names = "learning_rate", "gamma", "n_steps", "ent_coef", "batch_size"
            self.logger.record("hparams", HParam({name: getattr(self.model, name) for name in names}, {"loss": 0.0}))

        def _on_step(self):
            return True

    models, stock = [], MaskablePPO("MlpPolicy", SingleSeatVecEnv(2), n_steps=4, batch_size=8).learn(8)
    train(Settings(**SHORT, out="run"), callbacks=[Logging(), EachRollout(models.append)])
    model = models[0]
    names = {name for name, value in vars(stock).items() if isinstance(value, int | float | np.ndarray)}
    assert {name: type(getattr(model, name)) for name in names} == {name: type(getattr(stock, name)) for name in names}
    assert (model.learning_rate, model._last_obs.shape, model._total_timesteps) == (0.02, (128, 829), 8192)
    assert (model.rollout_buffer.buffer_size, model.rollout_buffer.n_envs) == (32, 128)
    train(Settings(steps=12_288), resume="run", callbacks=EachRollout(models.append))
    assert models[-1]._n_updates == 3


@pytest.mark.parametrize("replaces", [False, True])
def test_the_zip_of_a_subclass_with_weights_of_its_own_loads(replaces):
    class Own(SelfPlayPPO):
        def __init__(self, settings, network):
            super().__init__(settings, network)
            if replaces:
                self.policy.optimizer = torch.optim.SGD(network.parameters(), 0.1, momentum=0.9)
            self.policy.optimizer.add_param_group({"params": [torch.nn.Parameter(torch.ones(1))]})

    train(Settings(**SHORT), algorithm=Own, callbacks=sb3.CheckpointCallback(64, "zips"))
    batch, file = Tables(count=50, seed=0).reset(), "zips/rl_model_8192_steps.zip"
    predicted, _ = MaskablePPO.load(file).predict(batch[0], deterministic=True, action_masks=batch[1])
    assert (load_agent(f"sb3:{file}").act_batch(*batch[:2]) == predicted).all()


def test_callbacks_get_the_usual_locals():
    steps = []
    train(
        Settings(**SHORT, players=3, reward="drinks", seed=7),
        callbacks=sb3.ConvertCallback(lambda found, _: steps.append(dict(found)) or True),
    )
    model, returns, lengths = steps[0]["self"], np.zeros(128), np.zeros(128)
    assert (model.n_envs, model.get_env().num_envs, model.seed, len(steps)) == (128, 128, 7, 64)
    for step, following in itertools.pairwise(steps):
        assert step["action_masks"][np.arange(128), step["actions"]].all()
        assert (step["new_obs"] == following["obs_tensor"].numpy()).all()
        returns, lengths, dones = returns + step["rewards"], lengths + 1, step["dones"]
        assert [bool(info) for info in step["infos"]] == dones.tolist()
        ended = [info["episode"] for info in step["infos"] if info]
        assert [(each["r"], each["l"]) for each in ended] == list(zip(returns[dones], lengths[dones], strict=True))
        returns[dones] = lengths[dones] = 0
    assert 0.1 < np.mean(model.ep_success_buffer) < 0.6


def test_sb3s_own_callbacks_work_and_their_zips_play(usual):
    class Bar(sb3.ProgressBarCallback):
        def _on_training_end(self):
            self.shown = self.pbar.n, self.pbar.total
            super()._on_training_end()

    bar, best = (
        Bar(),
        MaskableEvalCallback(SingleSeatVecEnv(4), eval_freq=64, best_model_save_path="zips", verbose=0, warn=False),
    )
    callbacks = [bar, best, sb3.CheckpointCallback(64, "zips"), sb3.LogEveryNTimesteps(3000)]
    batch, seen = Tables(count=300, seed=0).reset(), []
    callbacks.append(EachRollout(lambda model: seen.append(model.predict(batch[0], None, None, True, batch[1])[0])))
    train(Settings(**SHORT, out="run"), callbacks=callbacks)
    assert (bar.shown, weights("run")) == ((8192, 8192), usual)
    for name in ("best_model", "rl_model_8192_steps"):
        assert (load_agent(f"sb3:zips/{name}.zip").act_batch(*batch[:2]) == seen[-1]).all()

    stop = sb3.StopTrainingOnMaxEpisodes(1)
    train(Settings(**TINY), callbacks=stop)
    assert 128 <= stop.n_episodes < 160


def test_the_policy_has_sb3s_methods():
    models, batch = [], Tables(count=50, seed=0).reset()
    agent = train(Settings(**SHORT), callbacks=EachRollout(models.append))
    policy, masks = models[0].policy, batch.action_masks
    chances, values = map(np.array, zip(*map(agent.assess, *batch[:2]), strict=True))
    observations = policy.obs_to_tensor(batch.observations)[0]
    with torch.no_grad():
        actions, forward_values, log_probs = policy(observations, action_masks=masks)
        again = policy.evaluate_actions(observations, actions, torch.from_numpy(masks))
        assert policy.get_distribution(observations, masks).distribution.probs.numpy() == pytest.approx(
            chances, abs=1e-5
        )
        assert policy.predict_values(observations).numpy() == pytest.approx(values[:, None], abs=1e-5)
    torch.testing.assert_close(again[:2], (forward_values, log_probs))
    assert log_probs.exp().numpy() == pytest.approx(chances[np.arange(50), actions], abs=1e-5)
    policy.save("policy.pt")
    assert (
        Path("policy.pt").exists()
        and (type(policy).load("policy.pt").parameters_to_vector() == policy.parameters_to_vector()).all()
    )
