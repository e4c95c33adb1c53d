"""What makes the algorithm in ppo.py a MaskablePPO: SB3's attributes, its logger, and the calls to its callbacks."""

import collections
import math
import numbers
import os
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import FloatSchedule, LinearSchedule, explained_variance
from torch import Tensor, nn

from ...agents.networks.running import has_critic, is_stateless, reads_history
from ...support.checks import InputError
from ...support.cores import thread_count
from ..rollouts.batches import Rollout
from ..rollouts.generators import generator_states, set_generator_states
from ..rollouts.pool import Pool
from ..rollouts.workers import Workers
from ..settings import Settings
from .attributes import ASSIGNABLE, FIXED, checked_attribute
from .policy import NetworkPolicy
from .step_locals import step_locals
from .vec_env import SingleSeatVecEnv


def _cores_each(settings: Settings) -> int:
    on_this_machine = min(settings.processes, int(os.environ.get("LOCAL_WORLD_SIZE", settings.processes)))
    return thread_count(None) // on_this_machine


class SelfPlayBase(MaskablePPO):
    """All that `SelfPlayPPO` needs and that is not PPO."""

    batch_size: int
    rollout_buffer: Rollout[np.ndarray]  # type: ignore[assignment]

    def __init__(self, settings: Settings, network: nn.Module) -> None:
        workers = Workers(settings, reads_history(network))
        super().__init__(
            NetworkPolicy,
            # A stand-in, which tells callbacks the spaces and the number of tables. Experience comes from the workers.
            SingleSeatVecEnv(
                workers.tables, reward=settings.reward, history=reads_history(network), **vars(settings.first_rules())
            ),
            learning_rate=LinearSchedule(settings.learning_rate, 0, 1),
            n_steps=1,  # or SB3 would fill a buffer that nothing uses
            batch_size=settings.batch_size,
            n_epochs=settings.epochs,
            gamma=settings.gamma,
            gae_lambda=settings.gae_lambda,
            clip_range=settings.clip_range,
            ent_coef=settings.entropy,
            vf_coef=settings.vf_coef,
            max_grad_norm=settings.max_grad_norm,
            target_kl=settings.target_kl,
            policy_kwargs={"network": network, "optimizer": settings.optimizer},
            device=settings.device,
        )
        self.settings = settings
        self.seed = settings.seed  # only now, since SB3 would seed every global generator with it
        self.n_steps = settings.rollout_steps
        self.workers = workers
        self._ranks = workers.ranks
        self.rollout_buffer = self.workers.buffer
        self.threads = settings.threads or max(min(_cores_each(settings), settings.workers // settings.processes), 1)
        if self.device.type == "mps":  # it must never be used from two threads
            self.threads = 1
        self.rollouts = 0
        self.seconds = 0.0
        self.stopping = False
        """Set this to save and end the run after the update in hand, as Ctrl-C does."""
        self._last_obs = np.zeros(0)
        self._has_critic = has_critic(network)
        self._has_callbacks = False
        self._pool: Pool | None = None
        self._metrics: dict[str, list[float]] = collections.defaultdict(list)
        self._assigned: dict[str, Any] = {}
        self._before_rollout = self._assigned, generator_states(self.device)
        self._inherited = {*vars(self), "_inherited", "_logger"}
        for name in ASSIGNABLE + FIXED:  # as in `class Mine(SelfPlayPPO): gamma = 0.9`
            if hasattr(type(self), name):
                setattr(self, name, getattr(type(self), name))

    def __setattr__(self, name: str, value: Any) -> None:
        if "_inherited" not in vars(self):
            return super().__setattr__(name, value)
        super().__setattr__(name, checked_attribute(self, name, value))
        if name == "learning_rate":
            super().__setattr__("lr_schedule", FloatSchedule(value))
        if name in ASSIGNABLE:
            # A new dictionary, in the order of the last assignments. A schedule cannot be saved.
            kept = {name: np.asarray(value).item()} if isinstance(value, numbers.Real | np.bool_ | None) else {}
            self._assigned = {each: its for each, its in self._assigned.items() if each != name} | kept

    def assigned_settings(self) -> dict[str, Any]:
        """Those of MaskablePPO's settings that a subclass or a callback has given a number."""
        return self._assigned

    def added_attributes(self) -> dict[str, Any]:
        """The attributes that a subclass or a callback has added."""
        return {name: value for name, value in vars(self).items() if name not in self._inherited}

    @property
    def network(self) -> nn.Module:
        """The module that is being trained."""
        return self.policy.get_submodule("network")

    def agent_network(self) -> nn.Module:
        """The module that every checkpoint, snapshot and evaluation gets. It must be built as `network` is."""
        return self.network

    @property
    def progress(self) -> float:
        """The share of the budget that is spent, from 0 to 1."""
        return min(self.settings.spent(self.num_timesteps, self.seconds), 1.0)

    @property
    def process_index(self) -> int:
        """This process's rank among the run's `settings.processes`. Rank 0 writes the run folder."""
        return self._ranks.index

    def log(self, name: str, value: float | Tensor) -> None:
        """Note a `value` of a metric. Their mean over the update is logged as `train/` and the `name`."""
        self._metrics[name].append(value.item() if isinstance(value, Tensor) else float(value))

    def save(self, *arguments: Any, **options: Any) -> None:
        """Write SB3's zip. Of several processes only the first does, since they would all write to one path."""
        if not self.process_index:
            super().save(*arguments, **options)

    @classmethod
    def load(cls, *arguments: Any, **options: Any) -> NoReturn:
        """Refused: a zip does not hold the tables."""
        raise InputError("A zip loads with MaskablePPO.load or sb3:, and a run carries on with train(resume=folder).")

    def learn_to_budget(self, pool: Pool, ours: BaseCallback, callbacks: Sequence[BaseCallback]) -> None:
        """`learn`, as `train()` calls it: against a `pool`, with the run's own callback and then the user's."""
        self._pool = pool
        self._has_callbacks = bool(callbacks)
        left: Any = (self.settings.steps or math.inf) - self.num_timesteps
        with self.workers.on_threads(self.threads, is_stateless(self.network)), self._ranks.averaging_every_step():
            self.learn(left, [ours, *callbacks], log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]

    def _start_rollout(self, callback: BaseCallback) -> bool:
        if self._pool is None:
            raise InputError("Pass the class to train(settings, algorithm=...), which makes the model and runs it.")
        self._before_rollout = self._assigned, generator_states(self.device)
        callback.on_rollout_start()
        stopping, spent = np.any(self._agree("a rollout", (self.stopping, self.progress >= 1)), 0)
        if stopping:
            self.stopping = True
        if stopping or spent:
            self._forget_rollout()
            return False
        # The schedules see the progress before this rollout, so that the last update still has a rate.
        self._current_progress_remaining = 1 - self.progress
        steps = self.n_steps
        if self.settings.steps is not None:
            steps = min(steps, math.ceil((self.settings.steps - self.num_timesteps) / self.settings.tables))
        others = self._pool.draw(self.rollouts, self.num_timesteps, self.agent_network)
        self.workers.start(steps, others, self.rollouts)
        vars(self)["rollout_buffer"] = self.workers.buffer
        return True

    def _report_steps(self, callback: BaseCallback) -> bool:
        """Call `on_step` for each step. If a callback stops the run, the rollout is taken back, to be played again."""
        before = self.num_timesteps
        self.rollouts += 1
        goes_on = True
        shares = self._ranks.share("the steps", self.rollout_buffer.is_learner.sum(1))
        for step, decisions in enumerate(np.sum(shares, 0).tolist()):
            self.num_timesteps += decisions
            if self._has_callbacks:
                found = step_locals(self.workers, step, self.settings.learner_seat)
                callback.update_locals(found | {"env": self.env})
                self._update_info_buffer(found["infos"], found["dones"])
            if not (goes_on := callback.on_step()):
                break
        if all(self._agree("the callbacks' answer", bool(goes_on))):
            return True
        self.num_timesteps = before
        self.rollouts -= 1
        self.workers.rewind()
        self._forget_rollout()
        return False

    def _agree(self, purpose: str, vote: Any) -> list[Any]:
        """Every rank's `vote`. Where the ranks have assigned different numbers to a setting, all take rank 0's."""
        votes, assigned = zip(*self._ranks.share(purpose, (vote, self._assigned)), strict=True)
        for name, value in assigned[0].items():
            if self.process_index and (name, value) not in self._assigned.items():
                setattr(self, name, value)
        return list(votes)

    def _forget_rollout(self) -> None:
        """A resumed run begins this rollout again, and its callbacks will assign again what they did in it."""
        self._assigned, states = self._before_rollout
        set_generator_states(states)

    def _update_learning_rate(self, optimizers: Any) -> None:
        """A group of weights that a subclass added with its own rate keeps that rate's ratio to the network's."""
        self._agree("the learning rate", None)  # and whatever else has been assigned since the rollout
        optimizer = self.policy.optimizer
        for group in optimizer.param_groups[1:]:
            group.setdefault("lr_ratio", group["lr"] / optimizer.defaults["lr"])
        super()._update_learning_rate(optimizers)
        for group in optimizer.param_groups[1:]:
            group["lr"] = optimizer.param_groups[0]["lr"] * group["lr_ratio"]

    def _update_current_progress_remaining(self, num_timesteps: int, total_timesteps: int) -> None:
        """Done in `_start_rollout`."""

    def _record_metrics(self) -> None:
        buffer = self.rollout_buffer
        if buffer.trainable.any():
            explained = explained_variance(buffer.values[buffer.trainable], buffer.returns[buffer.trainable])
            self.log("explained_variance", explained)
        shares = self._ranks.share("the metrics", self._metrics)
        for name in {name for share in shares for name in share}:
            values = [value for share in shares for value in share.get(name, ())]
            self.logger.record(f"train/{name}", float(np.mean(sorted(values))))  # threads add them in any order
        self._metrics.clear()

    def _scheduled(self, schedule: Any) -> float:
        return schedule(self._current_progress_remaining)

    def _tensor(self, array: Any) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _excluded_save_params(self) -> list[str]:
        ours = "workers", "_ranks", "_pool", "_metrics", "_before_rollout", "_inherited"
        return [*super()._excluded_save_params(), *ours]
