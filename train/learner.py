"""MaskablePPO that collects from Tables, and learns along each seat's own decisions."""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import LinearSchedule, explained_variance
from torch import nn

from ..agents.checkpoint import is_finite
from ..agents.network import torch_threads
from ..support.checks import InputError
from ..support.cores import thread_count
from .loss import LOSS_METRICS, ppo_loss
from .policy import NetworkPolicy
from .pool import Pool
from .rollouts import Lane
from .settings import Settings
from .streams import Branch, stream
from .vec_env import SingleSeatVecEnv

LANES = 2  # fixed, so that one thread and two give the same weights

Answer = TypeVar("Answer")


class SelfPlayPPO(MaskablePPO):
    """Each lane collects its part of a rollout, and later the gradient of its part of every minibatch."""

    def __init__(self, settings: Settings, network: nn.Module, pool: Pool) -> None:
        super().__init__(
            NetworkPolicy,
            SingleSeatVecEnv(1),  # gives SB3 and its callbacks the spaces; experience comes from the lanes
            learning_rate=LinearSchedule(settings.learning_rate, 0, 1),
            n_steps=settings.rollout_steps,
            batch_size=settings.batch_size,
            n_epochs=settings.epochs,
            gamma=1.0,
            gae_lambda=settings.gae_lambda,
            clip_range=settings.clip_range,
            ent_coef=settings.entropy,
            policy_kwargs={"network": network, "optimizer": settings.optimizer},
            device=settings.device,
        )
        self.settings, self.pool = settings, pool
        counts = [len(part) for part in np.array_split(range(settings.tables), LANES)]
        self.lanes = [Lane(settings, index, count, hasattr(network, "critic")) for index, count in enumerate(counts)]
        self.rollouts, self.seconds, self.stopping = 0, 0.0, False
        self.threads = settings.threads or min(thread_count(None), LANES)
        self._executor: ThreadPoolExecutor | None = None
        self._last_tick: float | None = None
        self._first_rollout = 0

    @property
    def network(self) -> nn.Module:
        return self.policy.get_submodule("network")

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""
        return self.settings.spent(self.num_timesteps, self.seconds)

    def learn_to_budget(self, callbacks: Sequence[BaseCallback]) -> Self:
        left = (self.settings.steps or sys.maxsize) - self.num_timesteps
        with self._threads():
            return self.learn(left, list(callbacks), log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]

    def collect_rollouts(self, env: Any, callback: BaseCallback, *unused: Any, **also_unused: Any) -> bool:
        callback.on_rollout_start()
        self._tick()
        if self.stopping or self.progress >= 1:
            return False
        # The schedules see the progress before this rollout, so that the last update still has a rate.
        self._current_progress_remaining = 1 - self.progress
        steps = self.n_steps
        if self.settings.steps is not None:
            steps = min(steps, math.ceil((self.settings.steps - self.num_timesteps) / self.settings.tables))

        others = self.pool.draw(self.rollouts, self.num_timesteps, self.network)
        self.policy.set_training_mode(False)
        together = all(agent.forks for agent in others)
        self._each(lambda lane: self.lanes[lane].collect(self.network, others, self.rollouts, steps), together)
        self.rollouts += 1

        for step in range(steps):
            self.num_timesteps += sum(int(lane.learner[step].sum()) for lane in self.lanes)
            callback.update_locals({"n_steps": step, "lanes": self.lanes})
            if not callback.on_step():
                return False
        callback.on_rollout_end()
        return True

    def _update_current_progress_remaining(self, num_timesteps: int, total_timesteps: int) -> None:
        """Done in `collect_rollouts`."""

    def train(self) -> None:
        rows = sum(len(lane.rows) for lane in self.lanes)
        if rows:
            self.policy.set_training_mode(True)
            self._update_learning_rate(self.policy.optimizer)
            random = stream(self.settings.seed, Branch.SHUFFLES, self.rollouts)
            metrics = []
            for _ in range(self.n_epochs):
                # Equal minibatches, so that no last one is left with a single row.
                parts = [
                    np.array_split(random.permutation(lane.rows), math.ceil(rows / self.settings.batch_size))
                    for lane in self.lanes
                ]
                metrics += [
                    self._update(minibatch) for minibatch in zip(*parts, strict=True) if sum(map(len, minibatch))
                ]
            self._n_updates += self.n_epochs
            if not is_finite(self.network):
                raise InputError(
                    f"The weights stopped being finite at {self.num_timesteps:,} decisions. "
                    "The last good checkpoint is still in the run folder. Try a lower learning_rate."
                )
            self._record(np.mean(metrics, 0))
        self._tick()

    def _update(self, minibatch: Sequence[np.ndarray]) -> np.ndarray:
        """One step of the optimiser, on some rows of each lane."""
        advantages = np.concatenate(
            [lane.advantages.ravel()[rows] for lane, rows in zip(self.lanes, minibatch, strict=True)]
        )
        centre, spread = (advantages.mean(), advantages.std() + 1e-8) if len(advantages) > 1 else (0.0, 1.0)
        weights = [weight for weight in self.network.parameters() if weight.requires_grad]

        def differentiate(lane: int) -> tuple[Sequence[torch.Tensor], np.ndarray] | None:
            if not len(minibatch[lane]):
                return None
            loss, metrics = ppo_loss(self, self.lanes[lane], minibatch[lane], float(centre), float(spread))
            share = len(minibatch[lane]) / len(advantages)
            return torch.autograd.grad(loss * share, weights, materialize_grads=True), metrics * share

        gradients, metrics = zip(*filter(None, self._each(differentiate)), strict=True)
        for weight, (first, *rest) in zip(weights, zip(*gradients, strict=True), strict=True):
            weight.grad = sum(rest, first).contiguous()
        nn.utils.clip_grad_norm_(weights, self.max_grad_norm, foreach=True)
        self.policy.optimizer.step()
        return np.sum(metrics, 0)

    def _record(self, metrics: np.ndarray) -> None:
        for name, value in zip(LOSS_METRICS, metrics.tolist(), strict=True):
            self.logger.record(f"train/{name}", value)
        values = np.concatenate([lane.values.ravel()[lane.rows] for lane in self.lanes])
        advantages = np.concatenate([lane.advantages.ravel()[lane.rows] for lane in self.lanes])
        self.logger.record("train/explained_variance", float(explained_variance(values, values + advantages)))

    def _tick(self) -> None:
        """Move the clock on. It starts after the first update, which also pays for compiling and warming up."""
        now = time.monotonic()
        self.seconds += now - (self._last_tick or now)
        self._last_tick = now if self.rollouts > self._first_rollout else None

    @contextlib.contextmanager
    def _threads(self) -> Iterator[None]:
        # A user's network may keep state as it runs, so it gets torch's threads rather than ours.
        ours = self.threads > 1 and self.policy.runs_side_by_side
        self._last_tick, self._first_rollout = None, self.rollouts
        with torch_threads(self.threads // LANES if ours else self.threads), ThreadPoolExecutor(LANES - 1) as executor:
            self._executor = executor if ours else None
            try:
                yield
            finally:
                self._executor = None

    def _each(self, work: Callable[[int], Answer], together: bool = True) -> list[Answer]:
        if self._executor is None or not together:
            return [work(lane) for lane in range(LANES)]
        others = [self._executor.submit(work, lane) for lane in range(1, LANES)]
        return [work(0), *(other.result() for other in others)]

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "lanes", "pool", "_executor"]
