"""sb3-contrib's own MaskablePPO, against a loaded opponent. Afterwards:

chupate tournament sb3:stock.zip random heuristic
"""

import torch
from sb3_contrib import MaskablePPO

from chupate.agents import load_agent
from chupate.arena import evaluate
from chupate.train import SingleSeatVecEnv

torch.set_num_threads(1)  # a network this small gains little from more, and crawls with them on a busy machine
tables = SingleSeatVecEnv(512, players=2, opponents=load_agent("heuristic"), scaled=True)
model = MaskablePPO("MlpPolicy", tables, n_steps=16, batch_size=1024, n_epochs=2, learning_rate=0.002, seed=0)
model.learn(250_000)
model.save("stock.zip")

result = evaluate("sb3:stock.zip", "random")
print(f"Wins {result.win_rate:.1%} of {result.games} games ({result.ci95[0]:.1%} to {result.ci95[1]:.1%})")
