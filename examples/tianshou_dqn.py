"""Tianshou's DQN learns the game of 10 cards by self-play, through Tianshou's own PettingZoo wrapper."""

import logging
import sys

import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.multiagent.marl import MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.utils.net.common import Net
from tianshou.utils.torch_utils import policy_within_training_step

from chupate.arena import evaluate
from chupate.envs import Rules, env

DECK, TABLES, ROUNDS, STEPS, UPDATES = 10, 64, 8, 2048, 16
HIGHEST = env(deck=DECK).observation_space("player_0")["observation"].high


def make_table():
    return PettingZooEnv(env(deck=DECK, scaled=True))


@torch.no_grad()
def greedy(observation, action_mask):
    q_values, _ = network(observation[None] / HIGHEST)  # a bot is given counts, and the network learned them scaled
    return int(np.where(action_mask, q_values[0], -np.inf).argmax())


def measure(when):
    result = evaluate(greedy, "random", Rules(deck=DECK), games=4000)
    print(f"{when}: wins {result.win_rate:.1%} of {result.games} games ({result.ci95[0]:.1%} to {result.ci95[1]:.1%})")
    return result


logging.getLogger("tianshou.data.stats").setLevel(logging.ERROR)  # it warns whenever each seat has its own return
torch.set_num_threads(1)
torch.manual_seed(0)
np.random.seed(0)  # noqa: NPY002 (Tianshou explores with NumPy's global generator)
table, tables = make_table(), DummyVectorEnv([make_table] * TABLES)
network = Net(state_shape=829, action_shape=57, hidden_sizes=[128], dueling_param=({}, {}))
policy = DiscreteQLearningPolicy(model=network, action_space=table.action_space, eps_training=0.3)
# Tianshou bootstraps from the next observation, whichever seat's it is. So let the returns run to the game's end.
dqn = DQN(policy=policy, optim=AdamOptimizerFactory(lr=0.002), gamma=1, n_step_return_horizon=32)
both_seats = MultiAgentOffPolicyAlgorithm(algorithms=[dqn, dqn], env=table)
collector = Collector(both_seats, tables, VectorReplayBuffer(ROUNDS * STEPS, TABLES), exploration_noise=True)
tables.seed(0)
collector.reset()

before = measure("Untrained")
with policy_within_training_step(both_seats.policy), policy_within_training_step(policy):
    for _ in range(ROUNDS):  # run_training works too, but is slow here: it scans the whole buffer after each round
        collector.collect(n_step=STEPS)
        for _ in range(UPDATES):
            both_seats.update(collector.buffer, sample_size=512)
after = measure("Trained")
if after.ci95[0] <= max(after.even_share, before.ci95[1]):
    sys.exit("It has not learned to beat random.")
