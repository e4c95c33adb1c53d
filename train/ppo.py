"""PPO for self-play, in the order in which it runs: rewards, advantages, loss, update.

Run this file to train an agent; `python train/ppo.py --help` lists the settings. To change the method, subclass
`SelfPlayPPO` and pass `--algorithm file.py:Class`.

The command reads its inputs in training.py, and process.py makes the model. The loop in self_play.py then calls it.
"""

import sys

if __name__ == "__main__":
    sys.path.pop(0)  # this folder: its modules must not stand in for libraries of the same name
    try:
        from chupate.cli import main
    except ModuleNotFoundError:
        sys.exit("Chúpate Dos is not installed in this Python. Run `make train`, or `pip install -e .` first.")
    sys.exit(main(["train", *sys.argv[1:]]))

from dataclasses import replace
from functools import partial

import torch
from stable_baselines3.common.utils import FloatSchedule, explained_variance
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from chupate.agents.networks.running import run_critic
from chupate.envs.core.cards import SAY_DOS, SILENT, ULTIMA
from chupate.support.checks import InputError
from chupate.train.rollouts.batches import Minibatch, Rollout, checked_loss, checked_rewards, checked_targets
from chupate.train.self_play import SelfPlay
from chupate.train.settings import PPO_SETTINGS, Settings


class SelfPlayPPO(SelfPlay):
    """PPO with action masks, playing the learner's seats at many tables. A seat's decisions are its trajectory.

    Override `rewards`, `advantages`, `loss`, `train` or `agent_network`, and pass the class to `train(settings,
    algorithm=...)`. Any further arguments of its `__init__` come from the setting `algorithm_kwargs`. Tensors, modules,
    optimisers and numbers that a subclass keeps as attributes are saved with the run, and put back when it resumes.

    Args:
        settings: The run's settings, kept as `self.settings`.
        network: The module to train, kept as `self.network`.
    """

    uses = PPO_SETTINGS

    def __init__(self, settings: Settings, network: nn.Module) -> None:
        if type(self).act is not SelfPlay.act:
            raise InputError("PPO must sample from its own policy. To choose the actions in act, subclass SelfPlay.")
        # These have the names that they have in sb3-contrib's MaskablePPO, and callbacks may assign them.
        self.gamma, self.gae_lambda = settings.gamma, settings.gae_lambda
        self.n_epochs, self.target_kl = settings.epochs, settings.target_kl
        self.ent_coef, self.vf_coef = settings.entropy, settings.vf_coef
        self.clip_range = FloatSchedule(settings.clip_range)
        self.clip_range_vf: FloatSchedule | None = None
        self.normalize_advantage = True
        super().__init__(settings, network)

    def _set_targets(self, rollout: Rollout[Tensor]) -> None:
        rewards = checked_rewards(self.rewards(rollout), rollout)
        rollout.advantages, rollout.returns = checked_targets(self.advantages(rollout, rewards), rollout)

    def update(self, rollout: Rollout[Tensor]) -> None:
        """Call `train`, which is SB3's name for the update on a `rollout`."""
        self.train()

    # 1. Rewards

    def rewards(self, rollout: Rollout[Tensor]) -> Tensor:
        """What every seat is paid at each step of a `rollout`, (steps, tables, players), in the unit of the values."""
        rewards = rollout.rewards.clone()
        if self.settings.offence_cost:
            # Saying "chúpate dos" is an offence, and so is silence on the way to one's last card.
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
            # Zero for opponents, and for a seat's last decision in an unfinished game, which only bootstraps.
            advantages[step] = advantage * rollout.trainable[step]
            earned[mover], next_value[mover], next_advantage[mover] = 0, value, advantages[step].double()
        return advantages, advantages + rollout.values

    # 3. Loss

    def loss(self, batch: Minibatch) -> Tensor:
        """PPO's clipped objective, with the value loss and the entropy bonus: a mean over the rows of `batch`."""
        clip = self.clip_range(self._current_progress_remaining)
        ratio = (batch.log_probs - batch.old_log_probs).exp()
        clipped = ratio.clamp(1 - clip, 1 + clip)
        policy_loss = -torch.minimum(batch.advantages * ratio, batch.advantages * clipped).mean()

        values, value_loss = batch.values, torch.zeros(())
        if self._has_privileged_critic:  # both heads learn. The critic gave `old_values`, so it alone is clipped
            value_loss = mse_loss(values, batch.returns)
            values = run_critic(self.network, batch.states, values.detach())
        if self.clip_range_vf is not None:
            max_change = self.clip_range_vf(self._current_progress_remaining)
            values = batch.old_values + (values - batch.old_values).clamp(-max_change, max_change)
        value_loss = value_loss + mse_loss(values, batch.returns)

        entropy = batch.entropy.mean()
        self.log("policy_loss", policy_loss)
        self.log("value_loss", value_loss)
        self.log("entropy", entropy)
        self.log("clip_fraction", (clipped != ratio).float().mean())
        return policy_loss + self.vf_coef * value_loss - self.ent_coef * entropy

    # 4. Update

    def train(self) -> None:
        """Learn from the rollout: `n_epochs` passes over its shuffled minibatches, unless `target_kl` ends them."""
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        for parts, advantages in self._minibatches(self.n_epochs):
            mean, std = 0.0, 1.0
            if self.normalize_advantage and len(advantages) > 1:
                mean, std = float(advantages.mean()), float(advantages.std() + 1e-8)
            self.policy.optimizer.zero_grad()
            own_kl = self.workers.backward(partial(self._loss_and_kl, mean, std), parts, self.network)
            approx_kl = self.workers.ranks.average_gradients(self._optimized_weights(), own_kl)
            self.log("approx_kl", approx_kl)
            if self.target_kl is not None and approx_kl > 1.5 * self.target_kl:  # SB3's margin
                if self.verbose:
                    print(f"Ending this update early, at a KL divergence of {approx_kl:.3f}.")
                break
            self._step()

        buffer = self.rollout_buffer
        if (rows := buffer.trainable).any():
            self.log("explained_variance", explained_variance(buffer.values[rows], buffer.returns[rows]))
        self._record_metrics()  # as in SB3, the logger holds them once `train` returns

    def _loss_and_kl(self, mean: float, std: float, batch: Minibatch) -> tuple[Tensor, float]:
        """One worker's loss, with the network's auxiliary terms, and how far the policy has moved since the rollout."""
        loss = self.loss(replace(batch, advantages=(batch.advantages - mean) / std))
        loss = checked_loss(loss, f"{type(self).__name__}.loss must return")
        terms: dict[str, Tensor] = getattr(self.network, "auxiliary_loss_terms", lambda batch: {})(batch)
        for name, term in terms.items():
            self.log(name, term)
        log_ratio = batch.log_probs.detach() - batch.old_log_probs
        return loss + sum(terms.values()), (log_ratio.expm1() - log_ratio).mean().item()
