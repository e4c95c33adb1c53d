"""Collect `ppo`'s games against itself as a data set, and train a new network to imitate its moves."""

import sys

import numpy as np
import torch

from chupate.agents import Network, load_agent, save_agent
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


torch.set_num_threads(1)
torch.manual_seed(0)
teacher, student = load_agent("ppo"), Network()
data, held_out = collect(teacher, STEPS, seed=1), collect(teacher, 20, seed=2)
observations, action_masks, actions = decisions(data)
print(f"Collected {len(actions)} decisions, in which {data['dones'].sum()} games ended.")

optimizer = torch.optim.Adam(student.parameters(), lr=0.003)
for _ in range(EPOCHS):
    for rows in torch.randperm(len(actions)).split(BATCH_SIZE):
        logits, _ = student(observations[rows], action_masks[rows])
        loss = torch.nn.functional.cross_entropy(logits.masked_fill(~action_masks[rows], -torch.inf), actions[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
save_agent(student, "student.safetensors", overwrite=True)

observations, action_masks, actions = decisions(held_out)
agreement = np.mean(load_agent(student).act_batch(observations, action_masks) == actions.numpy())
print(f"student.safetensors makes ppo's move in {agreement:.1%} of {len(actions)} held-out decisions.")
result = evaluate(student, "random", games=4000)
print(f"It wins {result.win_rate:.1%} of {result.games} games ({result.ci95[0]:.1%} to {result.ci95[1]:.1%}).")
if result.ci95[0] <= result.even_share:
    sys.exit("It has not learned to beat random.")
