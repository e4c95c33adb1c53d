"""PPO with a magnet: a KL term pulls the policy towards a moving average of itself, and that average is the agent.

The magnet is that of magnetic mirror descent (arXiv 2206.05825), here made to follow the policy.

chupate train --algorithm examples/magnet.py:Magnet --algorithm-kwargs magnet=0.5 --out runs/magnet
chupate sweep examples/magnet.toml
"""

import copy

import torch

from chupate.train import SelfPlayPPO


def log_policy(logits, action_masks):
    return logits.masked_fill(~action_masks, -1e9).log_softmax(1)


class Magnet(SelfPlayPPO):
    def __init__(self, settings, network, magnet=0.2, rate=0.1):
        super().__init__(settings, network)
        self.magnet = magnet  # the weight of the KL term
        self.rate = rate  # how far the average moves towards the policy after each update
        self.average = copy.deepcopy(network).requires_grad_(False).eval()  # saved with the run, as any module is

    def loss(self, batch):
        histories = [] if batch.histories is None else [batch.histories]  # for a network with memory
        average_logits, _ = self.average(batch.observations, batch.action_masks, *histories)
        policy = log_policy(batch.logits, batch.action_masks)
        kl = (policy.exp() * (policy - log_policy(average_logits, batch.action_masks))).sum(1).mean()
        self.log("magnet_kl", kl)
        return super().loss(batch) + self.magnet * kl

    def train(self):
        super().train()  # one update, on one rollout
        with torch.no_grad():
            for average, weights in zip(self.average.parameters(), self.network.parameters(), strict=True):
                average.lerp_(weights, self.rate)

    def agent_network(self):
        return self.average
