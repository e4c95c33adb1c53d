"""PPO with a KL term that pulls the policy towards a slowly moving copy of itself.

chupate train --algorithm examples/kl_anchor.py:AnchoredPPO --out runs/anchored
chupate eval runs/anchored heuristic
"""

import copy

import torch

from chupate.train import SelfPlayPPO

KL_WEIGHT, ANCHOR_RATE = 0.2, 0.1


def log_policy(logits, action_masks):
    return logits.masked_fill(~action_masks, -1e9).log_softmax(1)


class AnchoredPPO(SelfPlayPPO):
    def __init__(self, settings, network):
        super().__init__(settings, network)
        self.anchor = copy.deepcopy(network).requires_grad_(False).eval()  # saved with the run, as any module is

    def loss(self, batch):
        anchor_logits, _ = self.anchor(batch.observations, batch.action_masks)
        now, before = (log_policy(logits, batch.action_masks) for logits in (batch.logits, anchor_logits))
        kl = (now.exp() * (now - before)).sum(1).mean()
        self.log("anchor_kl", kl)
        return super().loss(batch) + KL_WEIGHT * kl

    def train(self):
        super().train()  # one update, on one rollout
        with torch.no_grad():
            for old, new in zip(self.anchor.parameters(), self.network.parameters(), strict=True):
                old.lerp_(new, ANCHOR_RATE)
