"""Calling a user's SB3 callbacks, and noticing those that change the training, without which it cannot resume."""

import collections
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback

from ...agents.networks.checkpoint import sha256_of
from ..rollouts.feature_cache import checksum, inputs_checksum
from .base import SB3Model


def as_callbacks(given: Any) -> list[BaseCallback]:
    """A flat list, from None, a callback, a function as SB3 takes one, or lists of those."""
    given = given.callbacks if type(given) is CallbackList else given
    if isinstance(given, Iterable):
        return [callback for part in given for callback in as_callbacks(part)]
    return [] if given is None else [given if isinstance(given, BaseCallback) else ConvertCallback(given)]


def _name(callback: BaseCallback) -> str:
    """That of the function, or of the nearest class that defines a hook."""
    if isinstance(callback, ConvertCallback):
        return getattr(callback.callback, "__name__", "callback")
    return next(kind.__name__ for kind in type(callback).__mro__ if any(name.startswith("_on_") for name in vars(kind)))


class Callbacks:
    def __init__(self, model: SB3Model, callbacks: Iterable[BaseCallback]) -> None:
        self._model = model
        self.by_name: dict[str, BaseCallback] = {}
        """As "Name()", with a number in the brackets for a second of one name."""
        counts = collections.Counter[str]()
        for callback in callbacks:
            self.by_name[f"{_name(callback)}({counts[_name(callback)] or ''})"] = callback
            counts[_name(callback)] += 1
        self.steering: set[str] = set()
        """Those that have assigned to the model, or edited its rollout, weights or optimiser."""

    def call(self, hook: str, *arguments: object) -> list[object]:
        answers = []
        for name, callback in self.by_name.items():
            before = None if name in self.steering else self._fingerprint(thorough=hook != "on_step")
            answers.append(getattr(callback, hook)(*arguments))
            if before and before != self._fingerprint(thorough=hook != "on_step"):
                self.steering.add(name)
        return answers

    def _fingerprint(self, thorough: bool) -> list[object]:
        model, buffer = self._model, self._model.rollout_buffer
        options = [{**group, "params": len(group["params"])} for group in model.policy.optimizer.param_groups]
        quick = [model.assignment_count, repr(options), checksum(buffer.rewards, buffer.trainable)]
        if not thorough:
            return quick
        targets = checksum(buffer.advantages, buffer.returns, buffer.values, buffer.log_probs, buffer.actions)
        return [*quick, targets, inputs_checksum(buffer), sha256_of(model.network.parameters())]

    def on_training_start(self) -> None:
        model = self._model
        self.call("init_callback", model)
        known = {"self": model, "total_timesteps": vars(model)["_total_timesteps"], "env": model.env}
        self.call("on_training_start", known, {})

    def on_rollout_start(self) -> None:
        model = self._model
        if model.progress and not model.settings.steps:  # a budget in minutes has only an estimate
            vars(model)["_total_timesteps"] = round(model.num_timesteps / model.progress)
        self.call("on_rollout_start")

    def count_steps(self) -> bool:
        """Count the steps of the rollout just played, and call `on_step` for each. Returns whether all go on."""
        model = self._model
        shares = model.workers.ranks.all_gather("the steps", model.rollout_buffer.is_learner.sum(1))
        for step, decisions in enumerate(np.sum(shares, 0).tolist()):
            model.num_timesteps += decisions
            if self.by_name:
                now = _step_locals(model, step)
                vars(model).update(_last_obs=now["new_obs"], _last_episode_starts=now["dones"])
                model._update_info_buffer(now["infos"], now["dones"])  # noqa: SLF001 (as SB3's own loop does)
                for callback in self.by_name.values():
                    callback.update_locals(now)
                if not all(self.call("on_step")):
                    return False
        return True


def _step_locals(model: SB3Model, step: int) -> dict[str, Any]:
    """One step of the rollout, as the `locals` that callbacks read. Results are those of the `learner_seat`."""
    buffer, seat = model.rollout_buffer, model.settings.learner_seat
    infos: list[dict[str, object]] = [{} for _ in range(buffer.n_envs)]
    returns, lengths = map(np.concatenate, zip(*(worker.episodes[step] for worker in model.workers), strict=True))
    ended = np.flatnonzero(buffer.dones[step])
    for table, winner, total, length in zip(ended, buffer.winners[step, ended], returns, lengths, strict=True):
        infos[table] = {
            "episode": {"r": float(total), "l": int(length)},
            "is_success": bool(winner == seat),
            "TimeLimit.truncated": bool(winner < 0),
        }
    if step + 1 < buffer.buffer_size:
        following = buffer.observations[step + 1]
    else:
        following = np.concatenate([worker.batch.observations for worker in model.workers])
    # Copies, since a callback may keep them and the buffer is used again.
    return {
        "n_steps": step,
        "n_rollout_steps": buffer.buffer_size,
        "rollout_buffer": buffer,
        "obs_tensor": torch.tensor(buffer.observations[step]),
        "values": torch.tensor(buffer.values[step, :, None]),
        "log_probs": torch.tensor(buffer.log_probs[step]),
        **{name: getattr(buffer, name)[step].copy() for name in ("action_masks", "seats", "actions", "dones")},
        "rewards": buffer.rewards[step, :, seat].copy(),
        "new_obs": following.copy(),
        "infos": infos,
    }
