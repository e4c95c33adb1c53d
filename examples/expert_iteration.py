"""Expert iteration: a search on the student values every action, and the student learns from those values."""

import numpy as np
import pyarrow.parquet as parquet
import torch

from chupate.agents import Network, load_agent, save_agent, with_search
from chupate.arena import dataset, evaluate

ROUNDS, PLAYED, DEALS, UPDATES, GAMES = 4, 100, 16, 60, 4000

torch.set_num_threads(1)
torch.manual_seed(0)
student = Network(width=32)
optimizer = torch.optim.AdamW(student.parameters(), lr=0.003)
player = load_agent(student, seed=0, greedy=False)  # both play with the module as it is at the time
expert = with_search(student, deals=DEALS, seed=0)
data = []

for round_number in range(1, ROUNDS + 1):
    dataset([player], games=PLAYED, seed=round_number, out="round.parquet", judge=expert, overwrite=True)
    data.append(parquet.read_table("round.parquet", columns=["observation", "action_mask", "action_values"]))
    columns = ([row for table in data for row in table[column].to_numpy()] for column in range(3))
    observations, masks, chances = (torch.from_numpy(np.stack(column)) for column in columns)
    chances = chances.nan_to_num()  # of winning, after each legal action

    targets = (chances / 0.1).masked_fill(~masks, -torch.inf).softmax(1)
    rewards = 2 * (targets * chances).sum(1) - 1
    for rows in torch.randint(len(masks), (UPDATES, 256)):
        logits, values = student(observations[rows], masks[rows])
        loss = torch.nn.functional.cross_entropy(logits.masked_fill(~masks[rows], -1e9), targets[rows])
        loss += torch.nn.functional.mse_loss(values, rewards[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    result = evaluate(student, "random", games=GAMES)
    low, high = result.ci95
    print(f"Round {round_number}: wins {result.win_rate:.1%} of {GAMES} games against random ({low:.1%} to {high:.1%})")

save_agent(student, "student.safetensors", overwrite=True)
print("Saved. Try: chupate eval student.safetensors heuristic")
