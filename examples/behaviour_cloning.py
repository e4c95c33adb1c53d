"""Write `ppo`'s games against itself as a data set, and train a new network to imitate its moves."""

import sys

import numpy as np
import pyarrow.parquet as parquet
import torch

from chupate.agents import Network, load_agent, save_agent
from chupate.arena import dataset, evaluate

GAMES, EPOCHS, BATCH_SIZE = 10_000, 2, 500


def decisions(games, seed):
    dataset(["ppo"], games=games, seed=seed, out="ppo.parquet", overwrite=True)
    rows = parquet.read_table("ppo.parquet")
    return (torch.from_numpy(np.stack(rows[name].to_numpy())) for name in ("observation", "action_mask", "action"))


torch.set_num_threads(1)
torch.manual_seed(0)
student = Network()
observations, action_masks, actions = decisions(GAMES, seed=1)
print(f"Collected {len(actions)} decisions.")

optimizer = torch.optim.Adam(student.parameters(), lr=0.003)
for _ in range(EPOCHS):
    for rows in torch.randperm(len(actions)).split(BATCH_SIZE):
        logits, _ = student(observations[rows], action_masks[rows])
        logits = logits.masked_fill(~action_masks[rows], -torch.inf)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, actions[rows].long()).backward()
        optimizer.step()
save_agent(student, "student.safetensors", overwrite=True)

observations, action_masks, actions = decisions(GAMES // 5, seed=2)
agreement = np.mean(load_agent(student).act_batch(observations, action_masks) == actions.numpy())
print(f"student.safetensors makes ppo's move in {agreement:.1%} of {len(actions)} held-out decisions.")
result = evaluate(student, "random", games=4000)
print(f"It wins {result.win_rate:.1%} of {result.games} games ({result.ci95[0]:.1%} to {result.ci95[1]:.1%}).")
if result.ci95[0] <= result.even_share:
    sys.exit("It has not learned to beat random.")
