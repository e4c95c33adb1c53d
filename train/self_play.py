"""The training loop: play the tables, update, evaluate, save. A subclass, as in ppo.py, says how to learn."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from ..agents.networks.running import has_batch_norm, run_critic, run_network, sample
from ..envs.seating.contract import checked_actions
from ..support.checks import InputError
from .rollouts.batches import Rollout, checked_loss
from .rollouts.whole_games import Decisions
from .rollouts.worker import RolloutWorker
from .rollouts.workers import Parts
from .runs.run import Run
from .sb3.base import SB3Model
from .settings import Stream


class SelfPlay(SB3Model):
    """One network plays the learner's seats at many tables, and learns from each rollout.

    A subclass writes `update`, and perhaps `act`, and is passed to `train(settings, algorithm=...)`. Tensors, modules,
    optimisers and numbers that it keeps as attributes are saved with the run. `SB3Model` holds the loop's own state.

    Args:
        settings: The run's settings, kept as `self.settings`.
        network: The module to train, kept as `self.network`. It is the agent.
    """

    def learn(self, run: Run, *unused: object, **also_unused: object) -> "SelfPlay":  # type: ignore[override]
        """Train until the budget is spent or the `run` is stopped. process.py calls this in every process."""
        if not isinstance(run, Run):
            raise InputError("Pass the class to train(settings, algorithm=...), which makes the model and runs it.")
        with self._learning(run.opponents, bool(run.callbacks.by_name)):
            run.start()
            while not self._is_over():
                counts = self.num_timesteps, self.rollouts
                if not self._collect_rollout(run):  # a callback has stopped it, and a resumed run plays it again
                    self.num_timesteps, self.rollouts = counts
                    break
                rollout = self.rollout_buffer.as_tensors()
                self._set_targets(rollout)
                run.callbacks.call("on_rollout_end")
                self.policy.set_training_mode(True)
                self._update_learning_rate(self.policy.optimizer)
                self.update(rollout)
                self._record_metrics()
                self._metrics.clear()
                run.after_update()  # it evaluates and saves when they are due
            run.finish()
        return self

    def _is_over(self) -> bool:
        stopping, is_spent = np.any(self._sync_ranks("the end", (self.stopping, self.progress >= 1)), 0)
        self.stopping |= bool(stopping)
        return bool(stopping or is_spent)

    # Playing

    def _collect_rollout(self, run: Run) -> bool:
        """Play `n_steps` decisions at every table into `rollout_buffer`. Returns whether the callbacks go on."""
        run.callbacks.on_rollout_start()
        self._sync_ranks(purpose="a rollout")
        # The schedules see the progress before this rollout, so that the last update still has a learning rate.
        self._current_progress_remaining = 1 - self.progress
        steps = self.n_steps
        if self.settings.steps:
            steps = min(steps, max(math.ceil((self.settings.steps - self.num_timesteps) / self.settings.tables), 1))
        opponents = run.draw_opponents()
        self.policy.set_training_mode(False)
        self.workers.collect(self._play, self.network, steps, opponents, self.rollouts)
        if self.whole_games:
            self.rollout_buffer.finished = Decisions.cat([worker.unfinished.take_finished() for worker in self.workers])
        self.rollouts += 1
        goes_on = run.callbacks.count_steps()  # it moves `num_timesteps` on, and calls `on_step` for each step
        return all(self._sync_ranks("the callbacks' answer", goes_on))

    def _play(self, worker: RolloutWorker) -> None:
        """One worker's tables. The worker moves for the opponents, and asks here for the learner's moves."""
        for observations, masks, states, histories in worker.steps():
            if type(self).act is not SelfPlay.act:
                worker.step(self._own_actions(worker, masks))
                continue
            logits, values = worker.infer(observations, masks, histories)
            actions, log_probs = sample(logits, masks, worker.random.random(len(values)))
            if self._has_privileged_critic and len(values):  # `network.critic`, which sees every hand
                with torch.no_grad():
                    tensors = (torch.from_numpy(array).to(self.device) for array in (states, values))
                    values = run_critic(self.network, *tensors).cpu().numpy()
            worker.step(actions, log_probs, values)

    @torch.no_grad()
    def _own_actions(self, worker: RolloutWorker, masks: np.ndarray) -> np.ndarray:
        actions = self.act(worker.decisions().to(self.device), worker.random) if len(masks) else np.zeros(0, int)
        answers = actions.cpu().numpy() if torch.is_tensor(actions) else actions
        return checked_actions(type(self).__name__, answers, masks)

    def act(self, seen: Decisions, random: np.random.Generator) -> Tensor:
        """An action for each row of `seen`, with all chance from `random`. By default, a sample of the logits."""
        logits, masks = self.forward(seen)[0].detach().cpu().numpy(), seen.action_masks.cpu().numpy()
        return torch.from_numpy(sample(logits, masks, random.random(len(seen)))[0]).to(self.device)

    def forward(self, rows: Decisions, network: nn.Module | None = None) -> tuple[Tensor, Tensor]:
        """The logits (rows, 57) and values (rows,) of some `rows`, by `self.network` or another `network`."""
        network = self.network if network is None else network
        return run_network(network, rows.observations, rows.action_masks, rows.histories)

    # Learning

    def _set_targets(self, rollout: Rollout[Tensor]) -> None:
        """Fill in the rollout's `advantages` and `returns`, before callbacks see it."""

    def update(self, rollout: Rollout[Tensor]) -> None:
        """Learn from the `rollout` that has just been played."""
        raise InputError(f"{type(self).__name__} needs a method update(rollout).")

    def minibatches(self, rows: Decisions) -> Iterator[Decisions]:
        """The `rows`, shuffled, on the device, in minibatches of about `batch_size`. Each process gets equally many."""
        sizes = self.workers.ranks.all_gather("the minibatches", len(rows))
        self._n_updates += 1
        order = self.settings.stream(Stream.SHUFFLES, self._n_updates, self.process_index).permutation(len(rows))
        count = min(math.ceil(sum(sizes) / self.batch_size), min(sizes) // 2)  # BatchNorm needs two rows
        return (rows[part].to(self.device) for part in (np.array_split(order, count) if count else ()))

    def everywhere(self, condition: bool) -> bool:
        """Whether a `condition` holds in every process. They must all call `optimize` equally often."""
        return all(self.workers.ranks.all_gather("a condition", condition))

    def optimize(self, loss: Tensor) -> None:
        """One step on a `loss`: its gradient, the mean over the processes, clipping, and the optimiser."""
        self.policy.optimizer.zero_grad()
        checked_loss(loss, "optimize takes").backward()
        self.workers.ranks.barrier("a step of the optimiser")
        self.workers.ranks.average_gradients(self._optimized_weights())
        self._step()

    def _minibatches(self, epochs: int) -> Iterator[tuple[Parts, np.ndarray]]:
        """The rollout's trainable decisions in minibatches of about `batch_size`, shuffled anew for each epoch."""
        random = self.settings.stream(Stream.SHUFFLES, self.rollouts)
        min_rows = 2 if has_batch_norm(self.network) else 1  # a run's last rollout may have very few rows
        self.workers.start_update()
        for _ in range(epochs):
            self._n_updates += 1
            yield from self.workers.minibatches(self.batch_size, min_rows, random)

    def _step(self) -> None:
        torch.nn.utils.clip_grad_norm_(self._optimized_weights(), self.max_grad_norm)
        self.policy.optimizer.step()

    def _optimized_weights(self) -> list[Tensor]:
        return [weight for group in self.policy.optimizer.param_groups for weight in group["params"]]
