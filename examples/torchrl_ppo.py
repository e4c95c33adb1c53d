"""TorchRL's PPO learns the game of 8 cards by self-play, through TorchRL's own PettingZoo wrapper."""

import sys

import numpy as np
import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from chupate.arena import evaluate
from chupate.envs import Rules, env

DECK, STEPS, ROLLOUT, EPOCHS = 8, 3000, 300, 8
HIGHEST = env(deck=DECK).observation_space("player_0")["observation"].high
OBSERVATION, LOGITS, VALUE = ("seats", "observation", "observation"), ("seats", "logits"), ("seats", "value")


@torch.no_grad()
def greedy(observation, action_mask):
    logits = network(torch.tensor(observation / HIGHEST, dtype=torch.float32))  # a bot is given counts, not scaled
    return int(np.where(action_mask, logits, -np.inf).argmax())


def measure(when):
    result = evaluate(greedy, "random", Rules(deck=DECK), games=4000)
    print(f"{when}: wins {result.win_rate:.1%} of {result.games} games ({result.ci95[0]:.1%} to {result.ci95[1]:.1%})")
    return result


torch.set_num_threads(1)
torch.manual_seed(0)
# With both seats in one group, every tensor has a row for each seat, and one network plays them both.
table = PettingZooWrapper(
    env(deck=DECK, scaled=True), group_map={"seats": ["player_0", "player_1"]}, use_mask=True, seed=0
)
network = MLP(829, 57, num_cells=[64])
actor = ProbabilisticActor(
    TensorDictModule(network, [OBSERVATION], [LOGITS]),
    in_keys={"logits": LOGITS, "mask": ("seats", "action_mask")},
    out_keys=[table.action_key],
    distribution_class=MaskedCategorical,
    return_log_prob=True,
)
critic = TensorDictModule(MLP(829, 1, num_cells=[64]), [OBSERVATION], [VALUE])
targets = {"advantage": ("seats", "advantage"), "value_target": ("seats", "value_target"), "value": VALUE}
advantages = GAE(gamma=1, lmbda=0.8, value_network=critic)
advantages.set_keys(reward=table.reward_key, done=("seats", "done"), terminated=("seats", "terminated"), **targets)
ppo = ClipPPOLoss(actor, critic, entropy_coeff=0.01)
ppo.set_keys(action=table.action_key, **targets)
optimizer = torch.optim.Adam(ppo.parameters(), lr=0.003)
collector = Collector(table, actor, frames_per_batch=ROLLOUT, total_frames=STEPS, auto_register_policy_transforms=False)

before = measure("Untrained")
for rollout in collector:
    with torch.no_grad():
        advantages(rollout)
    acted = rollout["seats"][rollout["seats", "mask"]]  # the actor also answers for the seat that waits: drop that row
    for _ in range(EPOCHS):
        losses = ppo(TensorDict(seats=acted, batch_size=acted.batch_size))
        optimizer.zero_grad()
        (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
        optimizer.step()
after = measure("Trained")
if after.ci95[0] <= max(after.even_share, before.ci95[1]):
    sys.exit("It has not learned to beat random.")
