"""Neural fictitious self-play (Heinrich and Silver, 2016). All the seats share one pair of networks.

A DQN learns a best response to the others' play. The network, which is the agent, learns to imitate all the best
responses so far. Each seat plays a whole game by one or the other.
"""

import copy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

from chupate.envs import InputError
from chupate.train import Decisions, Rollout, SelfPlay, Settings


class Memory:
    """The latest `capacity` decisions, or a uniform sample of all so far if it `is_reservoir`."""

    def __init__(self, capacity: int, is_reservoir: bool, random: np.random.Generator) -> None:
        self.capacity, self.is_reservoir, self.random, self.count = capacity, is_reservoir, random, 0
        self.fields: dict[str, Tensor] = {}

    def add(self, rows: Decisions) -> None:
        numbers = self.count + np.arange(len(rows))
        slots, is_kept = numbers % self.capacity, numbers >= self.count + len(rows) - self.capacity
        if self.is_reservoir:
            slots = np.where(numbers < self.capacity, numbers, self.random.integers(numbers + 1))
            is_kept = slots < self.capacity
        self.count += len(rows)
        for name, field in vars(rows[is_kept]).items():
            if field is not None:
                held = self.fields.setdefault(name, field[:0])
                if len(held) < min(self.count, self.capacity):  # it grows by doubling
                    room = min(2 * self.count, self.capacity) - len(held)
                    self.fields[name] = torch.cat([held, field.new_zeros(room, *field.shape[1:])])
                self.fields[name].numpy()[slots[is_kept]] = field.numpy()  # NumPy lets the last of a slot win

    def sample(self, size: int) -> np.ndarray:
        return self.random.integers(min(self.count, self.capacity), size=size)

    def __getitem__(self, slots: np.ndarray) -> Decisions:
        return Decisions(**self.fields)[slots % self.capacity]


class NFSP(SelfPlay):
    """Its agent is the average policy, which samples.

    Args:
        settings, network: As for `SelfPlay`.
        eta: The anticipatory parameter: the chance that a seat plays a game by the best response.
        epsilon: The best response's exploration at the start. It falls linearly to 0.
        replay, reservoir: The decisions that each process keeps for the DQN, and for the average policy.
        reuse: How often the DQN learns from each decision, on average. Its target is copied after each update.
    """

    whole_games = True
    uses = ("gamma",)
    defaults = {"greedy": False, "tables": 256, "batch_size": 1024}

    def __init__(
        self,
        settings: Settings,
        network: nn.Module,
        eta: float = 0.1,
        epsilon: float = 0.06,
        replay: int = 50_000,
        reservoir: int = 200_000,
        reuse: float = 1.0,
    ) -> None:
        super().__init__(settings, network)
        if not (0 < eta <= 1 and 0 <= epsilon <= 1 and min(replay, reservoir, reuse) > 0):
            raise InputError("NFSP needs eta in (0, 1], epsilon in [0, 1], and replay, reservoir and reuse above 0.")
        self.eta, self.epsilon, self.reuse, self.gamma = eta, epsilon, reuse, settings.gamma
        self.q_network, self.target = copy.deepcopy(network), copy.deepcopy(network).requires_grad_(False).eval()
        self.policy.optimizer.add_param_group({"params": list(self.q_network.parameters())})
        random = np.random.default_rng([settings.seed, self.process_index])
        self.replay, self.reservoir = Memory(replay, False, random), Memory(reservoir, True, random)

    def _q(self, rows: Decisions, network: nn.Module) -> Tensor:
        logits, values = self.forward(rows, network)
        return (logits + values[:, None]).masked_fill(~rows.action_masks, -torch.inf)

    def act(self, seen: Decisions, random: np.random.Generator) -> Tensor:
        """Sample the average policy with `random`, except in the rows of `seen` whose game is the best response's."""
        actions, responds = super().act(seen, random), seen.game_noise < self.eta
        if len(rows := seen[responds]):
            noise = torch.from_numpy(random.random((len(rows), 58), np.float32)).to(self.device)
            explores = noise[:, 57:] < self.epsilon * (1 - self.progress)
            scores = torch.where(explores, noise[:, :57] + rows.action_masks, self._q(rows, self.target))
            actions[responds] = scores.argmax(1)
        return actions

    def update(self, rollout: Rollout) -> None:
        """Remember the games that ended in the `rollout`, and then learn from both memories."""
        self.replay.add(rollout.finished)
        self.reservoir.add(rollout.finished[rollout.finished.game_noise < self.eta])
        if not self.everywhere(self.reservoir.count > 0):
            return
        size = max(self.batch_size // self.settings.processes, 2)
        for _ in range(max(round(self.reuse * self.settings.tables * self.n_steps / self.batch_size), 1)):
            slots = self.replay.sample(size)
            now = self.replay[slots].to(self.device)
            then = self.replay[slots + ~now.dones.cpu().numpy()].to(self.device)
            later = self.gamma * self._q(then, self.target).amax(1) - then.returns / self.value_unit
            targets = now.returns / self.value_unit + torch.where(now.dones, 0, later)
            q_loss = mse_loss(self._q(now, self.q_network)[range(size), now.actions], targets)
            past = self.reservoir[self.reservoir.sample(size)].to(self.device)
            policy_loss = cross_entropy(self.forward(past)[0].masked_fill(~past.action_masks, -1e9), past.actions)
            self.log("value_loss", q_loss)
            self.log("policy_loss", policy_loss)
            self.optimize(q_loss + policy_loss)
        self.target.load_state_dict(self.q_network.state_dict())
