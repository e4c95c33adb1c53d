"""Self-play PPO, in the order in which it runs: collect, advantages, loss, update.

Run this file to train an agent; `python train/ppo.py --help` lists the settings. To change the method, subclass
`SelfPlayPPO` and pass `--algorithm file.py:Class`. Folders, threads, processes and resuming are in the files beside it.
"""

import sys

if __name__ == "__main__":
    sys.path.pop(0)  # this folder: its modules must not stand in for libraries of the same name
    try:
        from chupate.cli import main
    except ModuleNotFoundError:
        sys.exit("Chúpate Dos is not installed in this Python. Run `make train`, or `pip install -e .` first.")
    sys.exit(main(["train", *sys.argv[1:]]))

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from torch import Tensor
from torch.nn.functional import mse_loss

from chupate.agents.networks.running import has_batch_norm, run_critic, sample
from chupate.envs.core.cards import SAY_DOS, SILENT, ULTIMA
from chupate.train.compat import once_in_ppo
from chupate.train.rollouts.batches import Minibatch, Rollout, checked_loss, checked_rewards
from chupate.train.rollouts.streams import Stream, stream
from chupate.train.rollouts.workers import RolloutWorker
from chupate.train.sb3.base import SelfPlayBase
from chupate.train.sb3.policy import legal_log_softmax

__getattr__ = once_in_ppo


class SelfPlayPPO(SelfPlayBase):
    """sb3-contrib's MaskablePPO, playing every seat of many tables. A seat's own decisions are its trajectory.

    Override `rewards`, `advantages`, `loss`, `train` or `agent_network`, and pass the class to `train(settings,
    algorithm=...)`. Any further arguments of its `__init__` come from the setting `algorithm_kwargs`. Tensors, modules,
    optimisers and numbers that a subclass keeps as attributes are saved with the run, and put back when it resumes.

    Args:
        settings: The run's settings, kept as `self.settings`.
        network: The module to train, kept as `self.network`.
    """

    # 1. Collect

    def collect_rollouts(self, env: Any, callback: BaseCallback, *unused: Any, **also_unused: Any) -> bool:
        """Play `n_steps` decisions at every table into `rollout_buffer`. Returns whether training goes on."""
        if not self._start_rollout(callback):
            return False
        self.policy.set_training_mode(False)
        self.workers.run(self._collect)
        if not self._report_steps(callback):
            return False

        rollout = self.rollout_buffer.as_tensors()
        rewards = checked_rewards(self.rewards(rollout), rollout)
        self.rollout_buffer.set_targets(self.advantages(rollout, rewards))
        callback.on_rollout_end()
        return True

    def _collect(self, worker: RolloutWorker) -> None:
        """One worker's tables. It plays any opponents' seats itself, and shows those where the learner is to act."""
        for seen in worker.steps():
            logits, values = worker.infer(self.network, seen)
            actions, log_probs = sample(logits, seen.action_masks, worker.random.random(len(values)))
            if self._has_critic and len(values):
                with torch.no_grad():
                    values = run_critic(self.network, self._tensor(seen.states), self._tensor(values)).cpu().numpy()
            worker.step(actions, log_probs, values)

    def rewards(self, rollout: Rollout[Tensor]) -> Tensor:
        """What every seat is paid at each step of a `rollout`, (steps, tables, players), in the unit of the values."""
        rewards = rollout.rewards.clone()
        if self.settings.offence_cost:
            offends = (rollout.actions == SAY_DOS) | ((rollout.actions == SILENT) & rollout.action_masks[..., ULTIMA])
            rewards[offends, rollout.seats[offends]] -= self.settings.offence_cost
        return rewards / self.settings.value_unit

    # 2. Advantages

    def advantages(self, rollout: Rollout[Tensor], rewards: Tensor) -> tuple[Tensor, Tensor]:
        """GAE along each seat's own decisions in a `rollout`, given what `rewards` returned for it.

        Returns the advantages and the value targets, each (steps, tables).

        A decision earns all that its seat is paid until that seat's next decision, or the end of the game, whoever
        moves meanwhile. `gamma` and `gae_lambda` apply once for each of the seat's own decisions.
        """
        advantages = torch.zeros_like(rollout.values)
        # For each table and seat: the reward since this step, and the value and advantage of the seat's next decision.
        ahead = torch.zeros((3, *rewards.shape[1:]), dtype=torch.float64)
        earned, next_value, next_advantage = ahead
        tables = torch.arange(rewards.shape[1])
        for step in reversed(range(len(rewards))):
            ahead.masked_fill_(rollout.dones[step, :, None], 0)
            earned += rewards[step]
            mover, value = (tables, rollout.seats[step]), rollout.values[step].double()
            td_error = earned[mover] + self.gamma * next_value[mover] - value
            advantage = td_error + self.gamma * self.gae_lambda * next_advantage[mover]
            # A seat's last decision in the rollout is used only to bootstrap the previous decision's return.
            advantages[step] = advantage * rollout.trainable[step]
            earned[mover], next_value[mover], next_advantage[mover] = 0, value, advantages[step].double()
        return advantages, advantages + rollout.values

    # 3. Loss

    def loss(self, batch: Minibatch) -> Tensor:
        """PPO's clipped objective, with the value loss and the entropy bonus: a mean over the rows of `batch`."""
        clip = self._scheduled(self.clip_range)
        ratio = (batch.log_probs - batch.old_log_probs).exp()
        clipped = ratio.clamp(1 - clip, 1 + clip)
        policy_loss = -torch.minimum(batch.advantages * ratio, batch.advantages * clipped).mean()

        values = batch.values
        if self.clip_range_vf is not None:
            reach = self._scheduled(self.clip_range_vf)
            values = batch.old_values + (values - batch.old_values).clamp(-reach, reach)
        value_loss = mse_loss(values, batch.returns)
        if self._has_critic:
            informed = run_critic(self.network, batch.states, batch.values.detach())
            value_loss = value_loss + mse_loss(informed, batch.returns)

        entropy = batch.entropy.mean()
        self.log("policy_loss", policy_loss)
        self.log("value_loss", value_loss)
        self.log("entropy", entropy)
        self.log("clip_fraction", (clipped != ratio).float().mean())
        return policy_loss + self.vf_coef * value_loss - self.ent_coef * entropy

    def _auxiliary_loss(self, batch: Minibatch) -> Tensor | float:
        """What the network itself asks to learn, whatever `loss` is."""
        terms = self.network.auxiliary_loss_terms(batch) if hasattr(self.network, "auxiliary_loss_terms") else {}  # type: ignore[operator]
        for name, term in terms.items():
            self.log(name, term)
        return sum(terms.values())

    # 4. Update

    def train(self) -> None:
        """Learn from the rollout: `n_epochs` passes over its shuffled minibatches, unless `target_kl` ends them."""
        self.policy.set_training_mode(True)
        optimizer = self.policy.optimizer
        self._update_learning_rate(optimizer)
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        for minibatch in self._minibatches():
            optimizer.zero_grad()
            approx_kl = self._ranks.average(weights, self._backward(minibatch))  # over the processes, if several
            self.log("approx_kl", approx_kl)
            if self.target_kl is not None and approx_kl > 1.5 * self.target_kl:  # SB3's margin
                if self.verbose:
                    print(f"Ending this update early, at a KL divergence of {approx_kl:.3f}.")
                break
            torch.nn.utils.clip_grad_norm_(weights, self.max_grad_norm)
            optimizer.step()
        self._record_metrics()

    def _minibatches(self) -> Iterator[list[np.ndarray]]:
        """Every epoch's minibatches, of equal size. Each has a part for each worker, so that cores can share it."""
        rows = self.workers.start_update()
        random = stream(self.settings.seed, Stream.SHUFFLES, self.rollouts)
        count = math.ceil(sum(map(len, rows)) / self.batch_size)
        fewest = 2 if has_batch_norm(self.network) else 1  # a run's last rollout may have very few rows
        for _ in range(self.n_epochs if count else 0):
            self._n_updates += 1
            for parts in zip(*(np.array_split(random.permutation(its), count) for its in rows), strict=True):
                if minibatch := [part for part in parts if len(part) >= fewest]:
                    yield minibatch

    def _backward(self, minibatch: Sequence[np.ndarray]) -> float:
        """Give the weights the gradient of a minibatch's loss, and return how far the policy has moved on it."""
        advantages = self.workers.advantages.ravel()[np.concatenate(minibatch)]
        mean, std = 0.0, 1.0
        if self.normalize_advantage and len(advantages) > 1:
            mean, std = float(advantages.mean()), float(advantages.std() + 1e-8)

        def part_of_the_loss(rows: np.ndarray) -> tuple[Tensor, float]:
            batch = self._evaluate(rows, mean, std)
            share = len(rows) / len(advantages) * self._ranks.count
            log_ratio = batch.log_probs.detach() - batch.old_log_probs
            loss = checked_loss(self.loss(batch), type(self)) + self._auxiliary_loss(batch)
            return loss * share, (log_ratio.expm1() - log_ratio).mean().item() * share

        # A user's code may keep state as it runs, so it is never called from two threads at once.
        is_ours = (self.loss, self.log) == (SelfPlayPPO.loss.__get__(self), SelfPlayPPO.log.__get__(self))
        return sum(self.workers.backward(part_of_the_loss, minibatch, self.network, side_by_side=is_ours))

    def _evaluate(self, rows: np.ndarray, mean: float, std: float) -> Minibatch:
        """Some rows of the rollout, with what the network makes of them now."""
        stored = self.rollout_buffer

        def take(array: np.ndarray) -> Tensor:
            return self._tensor(array.reshape(-1, *array.shape[2:]).take(rows, 0))

        observations, action_masks, actions = map(take, (stored.observations, stored.action_masks, stored.actions))
        histories = None if stored.histories is None else take(stored.histories)
        logits, values = self.workers.owner(rows).run_again(self.network, rows, observations, action_masks, histories)
        log_probs, entropy = legal_log_softmax(logits, action_masks, actions)
        return Minibatch(
            observations=observations,
            action_masks=action_masks,
            actions=actions,
            steps=torch.from_numpy(rows // self.n_envs),
            tables=torch.from_numpy(rows % self.n_envs),
            old_log_probs=take(stored.log_probs),
            old_values=take(stored.values),
            advantages=(take(stored.advantages) - mean) / std,
            returns=take(stored.returns),
            hands=take(stored.hands),
            histories=histories,
            logits=logits,
            values=values,
            log_probs=log_probs,
            entropy=entropy,
        )
