"""What makes the algorithm in ppo.py a MaskablePPO: SB3's settings, its callbacks, the budget and the metrics."""

import collections
import math
import numbers
import time
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import FloatSchedule, LinearSchedule, explained_variance
from torch import Tensor, nn

from ...agents.networks import MemoryNetwork
from ...agents.networks.checkpoint import is_finite
from ...agents.networks.running import has_critic, is_stateless, reads_history
from ...support.checks import InputError, brief, number, whole
from ...support.cores import thread_count
from ..rollouts.batches import Minibatch, Rollout
from ..rollouts.streams import Stream, stream
from ..rollouts.workers import Workers
from ..settings import MAX_ROLLOUT, Settings
from .policy import NetworkPolicy
from .step_locals import step_locals
from .vec_env import SingleSeatVecEnv

if TYPE_CHECKING:
    from ..rollouts.pool import Pool

# MaskablePPO's settings. A callback or a subclass may assign the first two kinds, and is refused the third.
_NUMBERS = (
    *("n_steps", "batch_size", "n_epochs", "gamma", "gae_lambda", "ent_coef", "vf_coef", "max_grad_norm"),
    *("target_kl", "normalize_advantage", "verbose"),
)
_SCHEDULES = ("learning_rate", "lr_schedule", "clip_range", "clip_range_vf")
_FIXED = (
    *("policy", "policy_class", "policy_kwargs", "env", "n_envs", "observation_space", "action_space", "seed"),
    *("device", "rollout_buffer", "rollout_buffer_class", "rollout_buffer_kwargs", "tensorboard_log"),
    *("stats_window_size", "use_sde", "sde_sample_freq", "action_noise"),
)
_HIGHEST = {"gamma": 1, "gae_lambda": 1} | dict.fromkeys(("learning_rate", "max_grad_norm", "target_kl"), math.inf)
_IN_SB3S_WORDS = {"entropy": "ent_coef", "epochs": "n_epochs", "rollout_steps": "n_steps"}
_OURS = ("workers", "threads", "rollouts", "seconds")


class SelfPlayBase(MaskablePPO):
    """All that `SelfPlayPPO` needs and that is not PPO."""

    batch_size: int
    rollout_buffer: Rollout[np.ndarray]  # type: ignore[assignment]

    def __init__(self, settings: Settings, network: nn.Module) -> None:
        super().__init__(
            NetworkPolicy,
            # A stand-in, which tells callbacks the spaces and the number of tables. Experience comes from the workers.
            SingleSeatVecEnv(
                settings.tables, reward=settings.reward, history=reads_history(network), **vars(settings.first_rules())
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
        # The seed is set only now, since SB3 would seed every global generator with it.
        self.settings, self.seed, self.n_steps = settings, settings.seed, settings.rollout_steps
        self._has_critic, self._is_subclass = has_critic(network), type(self).__base__ is not SelfPlayBase
        needs_hands = self._has_critic or self._is_subclass or isinstance(network, MemoryNetwork)
        self.workers = Workers(settings, needs_hands, reads_history(network))
        self.rollout_buffer, self._last_obs = self.workers.buffer, np.zeros(0)
        self.threads = settings.threads or min(thread_count(None), settings.workers)
        self.rollouts, self.seconds = 0, 0.0
        self.stopping = False
        """Set this to save and end the run after the update in hand, as Ctrl-C does."""
        self._pool: Pool | None = None
        self._metrics: dict[str, list[float]] = collections.defaultdict(list)
        self._last_tick: float | None = None
        self._first_rollout, self._has_callbacks = 0, False
        self._assigned: dict[str, Any] = {}  # the settings that were changed, for a resumed run
        self._before_rollout = self._assigned, torch.get_rng_state()
        self._inherited = {*vars(self), "_inherited", "_logger"}
        for name in _NUMBERS + _SCHEDULES + _FIXED:  # as in `class Mine(SelfPlayPPO): gamma = 0.9`
            if hasattr(type(self), name):
                setattr(self, name, getattr(type(self), name))

    def __setattr__(self, name: str, value: Any) -> None:
        if "_inherited" in vars(self):
            value = self._checked_setting(name, value)
        super().__setattr__(name, value)

    def _checked_setting(self, name: str, value: Any) -> Any:
        now: Any = getattr(self, name, None)
        if name in _FIXED and value is not now:
            raise InputError(
                f"{name} cannot be changed once a run has started. These can: {', '.join(_NUMBERS + _SCHEDULES)}."
            )
        if name in _OURS and not isinstance(value, type(now) | int):
            raise InputError(f"The trainer uses self.{name} itself. Give your attribute another name.")
        if name == "settings" and value.changed({"steps": 1}) != now.changed({"steps": 1}):
            raise InputError("Only the budget in model.settings can change. Assign to the model, as in model.gamma.")
        if name in _IN_SB3S_WORDS:
            warnings.warn(
                f"model.{name} changes nothing in training. Assign model.{_IN_SB3S_WORDS[name]}.", stacklevel=3
            )
        if name in ("n_steps", "batch_size", "n_epochs"):
            value = whole(name, value, 1, MAX_ROLLOUT // (self.n_envs if name == "n_steps" else 1))
        elif name in _HIGHEST and isinstance(value, numbers.Real):
            value = number(name, value, 0, _HIGHEST[name])
        if name in _NUMBERS + _SCHEDULES:
            # A new dictionary, in the order of the last assignments. A schedule cannot be saved.
            kept = {name: np.asarray(value).item()} if isinstance(value, numbers.Real | np.bool_ | None) else {}
            self._assigned = {each: its for each, its in self._assigned.items() if each != name} | kept
        if name == "learning_rate":
            super().__setattr__("lr_schedule", FloatSchedule(value))
        elif name in _SCHEDULES and not callable(value) and (value is not None or name != "clip_range_vf"):
            return FloatSchedule(number(name, value, 0, math.inf))
        return value

    @property
    def network(self) -> nn.Module:
        """The module that is being trained."""
        return self.policy.get_submodule("network")

    @property
    def progress(self) -> float:
        """The share of the budget that is spent, from 0 to 1."""
        return min(self.settings.spent(self.num_timesteps, self.seconds), 1.0)

    @property
    def _algorithm(self) -> str | None:
        return type(self).__name__ if self._is_subclass else None

    def log(self, name: str, value: float | Tensor) -> None:
        """Note a `value` of a metric. Their mean over the update is logged as `train/` and the `name`."""
        self._metrics[name].append(value.item() if isinstance(value, Tensor) else float(value))

    def loss(self, batch: Minibatch) -> Tensor:
        raise NotImplementedError

    @classmethod
    def load(cls, *arguments: Any, **options: Any) -> NoReturn:
        """Refused: a zip does not hold the tables."""
        raise InputError("A zip loads with MaskablePPO.load or sb3:, and a run carries on with train(resume=folder).")

    def _learn_to_budget(self, pool: "Pool", ours: BaseCallback, callbacks: Sequence[BaseCallback]) -> Self:
        self._pool, self._has_callbacks = pool, bool(callbacks)
        self._last_tick, self._first_rollout = None, self.rollouts
        left: Any = (self.settings.steps or math.inf) - self.num_timesteps
        with self.workers.on_threads(self.threads, is_stateless(self.network), not self._is_subclass):
            return self.learn(left, [ours, *callbacks], log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]

    def _start_rollout(self, callback: BaseCallback) -> bool:
        if self._pool is None:
            raise InputError("Pass the class to train(settings, algorithm=...), which makes the model and runs it.")
        self._before_rollout = self._assigned, torch.get_rng_state()
        callback.on_rollout_start()
        self._tick()
        if self.stopping or self.progress >= 1:
            self._forget_rollout()
            return False
        # The schedules see the progress before this rollout, so that the last update still has a rate.
        self._current_progress_remaining = 1 - self.progress
        steps = self.n_steps
        if self.settings.steps is not None:
            steps = min(steps, math.ceil((self.settings.steps - self.num_timesteps) / self.n_envs))
        self.workers.start(steps, self._pool.draw(self.rollouts, self.num_timesteps, self.network), self.rollouts)
        vars(self)["rollout_buffer"] = self.workers.buffer
        return True

    def _report_steps(self, callback: BaseCallback) -> bool:
        """Call `on_step` for each step. If a callback stops the run, the rollout is taken back, to be played again."""
        before = self.num_timesteps
        self.rollouts += 1
        for step, decisions in enumerate(self.rollout_buffer.is_learner.sum(1).tolist()):
            self.num_timesteps += decisions
            if self._has_callbacks:
                found = step_locals(self.workers, step)
                callback.update_locals(found | {"env": self.env})
                self._update_info_buffer(found["infos"], found["dones"])
            if not callback.on_step():
                self.num_timesteps, self.rollouts = before, self.rollouts - 1
                self.workers.rewind()
                self._forget_rollout()
                return False
        return True

    def _forget_rollout(self) -> None:
        """A resumed run begins this rollout again, and its callbacks will assign again what they did in it."""
        self._assigned, stream_state = self._before_rollout
        torch.set_rng_state(stream_state)

    def _update_learning_rate(self, optimizers: Any) -> None:
        """A group of weights that a subclass added with its own rate keeps that rate's ratio to the network's."""
        optimizer = self.policy.optimizer
        for group in optimizer.param_groups[1:]:
            group.setdefault("lr_ratio", group["lr"] / optimizer.defaults["lr"])
        super()._update_learning_rate(optimizers)
        for group in optimizer.param_groups[1:]:
            group["lr"] = optimizer.param_groups[0]["lr"] * group["lr_ratio"]

    def _update_current_progress_remaining(self, num_timesteps: int, total_timesteps: int) -> None:
        """Done in `_start_rollout`."""

    def _minibatches(self) -> Iterator[list[np.ndarray]]:
        """Every epoch's minibatches, each as some rows from each worker. They are equal, so none is left one row."""
        rows, random = self.workers.trainable_rows(), stream(self.settings.seed, Stream.SHUFFLES, self.rollouts)
        count = math.ceil(sum(map(len, rows)) / self.batch_size)
        for _ in range(self.n_epochs if count else 0):
            self._n_updates += 1
            for parts in zip(*(np.array_split(random.permutation(its), count) for its in rows), strict=True):
                if minibatch := [part for part in parts if len(part)]:
                    yield minibatch

    def _finish_update(self) -> None:
        if not is_finite(self.network):
            raise InputError(
                f"The weights stopped being finite at {self.num_timesteps:,} decisions. "
                "The last good checkpoint is still in the run folder. Try a lower learning_rate."
            )
        buffer = self.rollout_buffer
        if buffer.trainable.any():
            self.log(
                "explained_variance",
                explained_variance(buffer.values[buffer.trainable], buffer.returns[buffer.trainable]),
            )
        for name, values in self._metrics.items():
            self.logger.record(
                f"train/{name}", float(np.mean(sorted(values)))
            )  # sorted, as threads add them in any order
        self._metrics.clear()
        self._tick()

    def _tick(self) -> None:
        """Move the clock on. It starts after the first update, which also pays for compiling and warming up."""
        now = time.monotonic()
        self.seconds += now - (self._last_tick or now)
        self._last_tick = now if self.rollouts > self._first_rollout else None

    def _scheduled(self, schedule: Any) -> float:
        return schedule(self._current_progress_remaining)

    def _tensor(self, array: Any) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _trained_weights(self) -> list[Tensor]:
        groups = self.policy.optimizer.param_groups
        return [weight for group in groups for weight in group["params"] if weight.requires_grad]

    def _critic(self, states: Tensor | None, values: Tensor) -> Tensor:
        informed = self.network.critic(states, values)  # type: ignore[operator]
        if getattr(informed, "shape", None) not in (values.shape, (*values.shape, 1)):
            raise InputError("critic(states, values) must return values of shape (rows,).")
        return informed.view(-1)

    def _checked_loss(self, batch: Minibatch) -> Tensor:
        loss = self.loss(batch)
        if not isinstance(loss, Tensor) or loss.numel() != 1 or not loss.requires_grad:
            found = f"a tensor of shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else brief(loss)
            raise InputError(f"{type(self).__name__}.loss must return one number with a gradient, and not {found}.")
        return loss

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "workers", "_pool", "_metrics", "_before_rollout", "_inherited"]
