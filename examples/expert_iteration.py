"""Expert iteration: a search on the student values every action, and the student learns from those values."""

import torch

from chupate.agents import Network, load_agent, save_agent, with_search
from chupate.arena import evaluate
from chupate.envs import Tables

ROUNDS, POSITIONS, DEALS, UPDATES, GAMES = 4, 1000, 16, 60, 4000

torch.set_num_threads(1)
torch.manual_seed(0)
student = Network(width=32)
optimizer = torch.optim.AdamW(student.parameters(), lr=0.003)
player = load_agent(student, seed=0, greedy=False)  # both play with the module as it is at the time
expert = with_search(student, deals=DEALS, seed=0)
tables = Tables(count=POSITIONS, seed=0)
batch, data = tables.reset(), []

for round_number in range(1, ROUNDS + 1):
    for _ in range(20):  # on to other positions of the student's own games
        batch = tables.step(player.act_batch(batch.observations, batch.action_masks))
    chances = torch.zeros(POSITIONS, 57)  # of winning, after each legal action
    for row, estimate in enumerate(expert.estimates(tables.histories())):
        chances[row, list(estimate.values)] = torch.tensor(list(estimate.values.values()))
    data.append((torch.from_numpy(batch.observations), torch.from_numpy(batch.action_masks), chances))
    observations, masks, chances = map(torch.cat, zip(*data, strict=True))

    targets = (chances / 0.1).masked_fill(~masks, -torch.inf).softmax(1)
    rewards = 2 * (targets * chances).sum(1) - 1
    for rows in torch.randint(len(masks), (UPDATES, 256)):
        logits, values = student(observations[rows], masks[rows])
        loss = torch.nn.functional.cross_entropy(logits.masked_fill(~masks[rows], -1e9), targets[rows])
        loss += torch.nn.functional.mse_loss(values, rewards[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    result = evaluate(student, "random", games=GAMES, seed=round_number)
    low, high = result.ci95
    print(f"Round {round_number}: wins {result.win_rate:.1%} of {GAMES} games against random ({low:.1%} to {high:.1%})")

save_agent(student, "student.safetensors", overwrite=True)
print("Saved. Try: chupate eval student.safetensors heuristic")
