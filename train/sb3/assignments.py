"""SB3's settings are attributes, which a callback or a subclass may assign. Each takes effect or is refused."""

import math
import numbers
from typing import Any

from stable_baselines3.common.utils import FloatSchedule

from ...support.checks import InputError, number, whole
from ..settings import MAX_ROLLOUT, Settings

_NUMBERS = (
    *("n_steps", "batch_size", "n_epochs", "gamma", "gae_lambda", "ent_coef", "vf_coef", "max_grad_norm"),
    *("target_kl", "normalize_advantage", "verbose"),
)
_SCHEDULES = ("lr_schedule", "clip_range", "clip_range_vf")
ASSIGNABLE = (*_NUMBERS, "learning_rate", *_SCHEDULES)
SCHEDULE = "schedule"  # recorded in place of a function, which cannot be saved
_FIXED = (
    *("policy", "policy_class", "policy_kwargs", "env", "n_envs", "observation_space", "action_space", "seed"),
    *("device", "rollout_buffer", "rollout_buffer_class", "rollout_buffer_kwargs", "tensorboard_log"),
    *("stats_window_size", "use_sde", "sde_sample_freq", "action_noise", "workers", "threads"),
)
_HIGHEST = {"gamma": 1, "gae_lambda": 1} | dict.fromkeys(("learning_rate", "max_grad_norm", "target_kl"), math.inf)
_SB3_NAMES = {"entropy": "ent_coef", "epochs": "n_epochs", "rollout_steps": "n_steps"}
SETTING_OF = (
    {name: name for name in ASSIGNABLE if name in Settings.model_fields}
    | {attribute: setting for setting, attribute in _SB3_NAMES.items()}
    | {"lr_schedule": "learning_rate"}
)
"""The setting that each attribute starts from."""


def checked_assignment(model: Any, name: str, value: Any) -> Any:
    """The value to keep for `model.name = value`."""
    old = getattr(model, name, None)
    if name in _FIXED and value is not old:
        raise InputError(f"{name} cannot be changed once a run has started. These can: {', '.join(ASSIGNABLE)}.")
    if name == "whole_games":
        raise InputError("Set whole_games in the class's body, since the tables are dealt before __init__ goes on.")
    if name in ASSIGNABLE and model.start_time and not hasattr(model, name):
        raise InputError(f"model.{name} would change nothing: {type(model).__name__} has no such attribute.")
    if name in ("rollouts", "seconds", "assigned") and not isinstance(value, type(old) | int):
        raise InputError(f"The trainer uses self.{name} itself. Give your attribute another name.")
    if name == "settings" and value.changed({"steps": 1}) != model.settings.changed({"steps": 1}):
        raise InputError("Only the budget in model.settings can change. Assign to the model, as in model.gamma.")
    if name in _SB3_NAMES:
        raise InputError(f"model.{name} would change nothing. Assign model.{_SB3_NAMES[name]}, or use another name.")
    if name in ("n_steps", "batch_size", "n_epochs"):
        return whole(name, value, 1, MAX_ROLLOUT // (model.n_envs if name == "n_steps" else 1))
    if name in _HIGHEST and isinstance(value, numbers.Real):
        return number(name, value, 0, _HIGHEST[name])
    if name in _SCHEDULES and not callable(value) and (value is not None or name != "clip_range_vf"):
        return FloatSchedule(number(name, value, 0, math.inf))
    return value


def class_body_assignments(algorithm: type) -> dict[str, object]:
    """Those of `class Mine(SelfPlayPPO): gamma = 0.9`. One that names a setting which the model lacks is refused."""
    values = {name: getattr(algorithm, name) for name in dir(algorithm)}
    values = {name: value for name, value in values.items() if not isinstance(value, property)}
    assigned = {name: values[name] for name in (*ASSIGNABLE, *_FIXED) if name in values}
    for name in Settings.model_fields.keys() & values.keys() - assigned.keys():
        if not callable(values[name]):
            way_out = f"Write {_SB3_NAMES[name]}" if name in _SB3_NAMES else "Give it in the settings"
            raise InputError(f"{algorithm.__name__}.{name} would change nothing. {way_out}, or use another name.")
    return assigned
