"""Collect `ppo`'s games against itself as a data set, and train a new network to imitate its moves."""

import sys

import numpy as np
import torch

from chupate.agents import Network, load_agent
from chupate.arena import evaluate
from chupate.envs import Rules, Tables

TABLES, STEPS, EPOCHS, BATCH_SIZE = 1000, 100, 2, 500


def collect(agent, steps, seed):
    """Arrays of (steps, TABLES, ...). Each table plays game after game, and `dones` marks a game's last decision."""
    tables, rows = Tables(Rules(), count=TABLES, seed=seed), []
    batch = tables.reset()
    for _ in range(steps):
        seen = {"observations": batch.observations, "action_masks": batch.action_masks, "seats": batch.seats}
        actions = agent.act_batch(batch.observations, batch.action_masks)
        batch = tables.step(actions)
        rows.append(seen | {"actions": actions, "rewards": batch.rewards, "dones": batch.terminated | batch.truncated})
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}


def decisions(data):
    return (torch.from_numpy(data[name]).flatten(0, 1) for name in ("observations", "action_masks", "actions"))


class Clone:
    def __init__(self):
        self.network = Network()

    def logits(self, observations, action_masks):
        observations, action_masks = torch.as_tensor(observations), torch.as_tensor(action_masks).bool()
        return self.network(observations, action_masks)[0].masked_fill(~action_masks, -torch.inf)

    @torch.no_grad()
    def act_batch(self, observations, action_masks):
        return self.logits(observations, action_masks).argmax(1).numpy()

    def act(self, observation, action_mask):
        return self.act_batch(observation[None], action_mask[None])[0]


def measure(when):
    observations, action_masks, actions = decisions(held_out)
    agreement = np.mean(clone.act_batch(observations, action_masks) == actions.numpy())
    result = evaluate(clone, "random", games=4000)
    print(f"{when}: wins {result.win_rate:.1%} of {result.games} games ({result.ci95[0]:.1%} to {result.ci95[1]:.1%})")
    print(f"  It makes ppo's move in {agreement:.1%} of {len(actions)} held-out decisions.")
    return result


torch.set_num_threads(1)
torch.manual_seed(0)
teacher, clone = load_agent("ppo"), Clone()
data, held_out = collect(teacher, STEPS, seed=1), collect(teacher, 20, seed=2)
observations, action_masks, actions = decisions(data)
print(f"Collected {len(actions)} decisions, in which {data['dones'].sum()} games ended.")
optimizer = torch.optim.Adam(clone.network.parameters(), lr=0.003)

before = measure("Untrained")
for _ in range(EPOCHS):
    for rows in torch.randperm(len(actions)).split(BATCH_SIZE):
        loss = torch.nn.functional.cross_entropy(clone.logits(observations[rows], action_masks[rows]), actions[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
after = measure("Trained")
if after.ci95[0] <= max(after.even_share, before.ci95[1]):
    sys.exit("It has not learned to beat random.")
