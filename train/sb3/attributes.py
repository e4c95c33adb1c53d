"""MaskablePPO's settings are attributes, which a callback or a subclass may assign. Each takes effect or is refused."""

import math
import numbers
import warnings
from typing import Any

from stable_baselines3.common.utils import FloatSchedule

from ...support.checks import InputError, number, whole
from ..settings import MAX_ROLLOUT

_NUMBERS = (
    *("n_steps", "batch_size", "n_epochs", "gamma", "gae_lambda", "ent_coef", "vf_coef", "max_grad_norm"),
    *("target_kl", "normalize_advantage", "verbose"),
)
_SCHEDULES = ("lr_schedule", "clip_range", "clip_range_vf")
ASSIGNABLE = (*_NUMBERS, "learning_rate", *_SCHEDULES)
FIXED = (
    *("policy", "policy_class", "policy_kwargs", "env", "n_envs", "observation_space", "action_space", "seed"),
    *("device", "rollout_buffer", "rollout_buffer_class", "rollout_buffer_kwargs", "tensorboard_log"),
    *("stats_window_size", "use_sde", "sde_sample_freq", "action_noise"),
)
_HIGHEST = {"gamma": 1, "gae_lambda": 1} | dict.fromkeys(("learning_rate", "max_grad_norm", "target_kl"), math.inf)
_IN_SB3S_WORDS = {"entropy": "ent_coef", "epochs": "n_epochs", "rollout_steps": "n_steps"}
_OURS = ("workers", "threads", "rollouts", "seconds")


def checked_attribute(model: Any, name: str, value: Any) -> Any:
    """The value to keep for `model.name = value`."""
    now: Any = getattr(model, name, None)
    if name in FIXED and value is not now:
        raise InputError(f"{name} cannot be changed once a run has started. These can: {', '.join(ASSIGNABLE)}.")
    if name in _OURS and not isinstance(value, type(now) | int):
        raise InputError(f"The trainer uses self.{name} itself. Give your attribute another name.")
    if name == "settings" and value.changed({"steps": 1}) != now.changed({"steps": 1}):
        raise InputError("Only the budget in model.settings can change. Assign to the model, as in model.gamma.")
    if name in _IN_SB3S_WORDS:
        warnings.warn(f"model.{name} changes nothing in training. Assign model.{_IN_SB3S_WORDS[name]}.", stacklevel=3)
    if name in ("n_steps", "batch_size", "n_epochs"):
        return whole(name, value, 1, MAX_ROLLOUT // (model.n_envs if name == "n_steps" else 1))
    if name in _HIGHEST and isinstance(value, numbers.Real):
        return number(name, value, 0, _HIGHEST[name])
    if name in _SCHEDULES and not callable(value) and (value is not None or name != "clip_range_vf"):
        return FloatSchedule(number(name, value, 0, math.inf))
    return value
