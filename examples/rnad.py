"""R-NaD (Perolat and others, 2022: DeepNash), for two players.

Each seat pays for straying from a regularisation policy, and the other is paid as much. NeuRD follows that game to its
fixed point, which then becomes the next regularisation policy. Unlike the paper, it is on-policy, so GAE stands in for
V-trace, and it switches regularisers at once, with no blend and no averaged target network.

chupate train --algorithm examples/rnad.py:RNaD --deck 8 --tables 256 --batch-size 1024
"""

import copy

import torch
from torch.nn.functional import mse_loss

from chupate.train import SelfPlayPPO


def log_policy(logits, action_masks):
    return logits.masked_fill(~action_masks, -1e9).log_softmax(-1)


class RNaD(SelfPlayPPO):
    uses = ("gamma", "gae_lambda", "vf_coef", "epochs")
    defaults = {"greedy": False, "gae_lambda": 0.9}

    def __init__(self, settings, network, eta=0.05, phases=10, threshold=4.0):
        super().__init__(settings, network)
        if settings.players != (2,) or settings.named_opponents or settings.snapshot_share:
            raise ValueError("This R-NaD is for self-play between two players.")
        if self.rollout_buffer.histories is not None or hasattr(network, "critic"):
            raise ValueError("This R-NaD takes a network without histories or a critic.")
        self.eta, self.phases, self.threshold, self.phase = eta, phases, threshold, 0
        self.regulariser = copy.deepcopy(network).requires_grad_(False).eval()

    def rewards(self, rollout):
        if (phase := int(self.progress * self.phases)) > self.phase:
            self.phase = phase
            self.regulariser.load_state_dict(self.network.state_dict())
        steps = zip(rollout.observations.to(self.device), rollout.action_masks.to(self.device), strict=True)
        anchors = torch.stack([log_policy(self.regulariser(seen, masks)[0], masks) for seen, masks in steps]).cpu()
        self.log("phase", self.phase)
        self.anchors = anchors
        penalty = self.eta * (rollout.log_probs - anchors.gather(2, rollout.actions[..., None])[..., 0])
        signs = torch.where(rollout.seats[..., None] == torch.arange(2), -1, 1)
        return super().rewards(rollout) + signs * penalty[..., None]

    def loss(self, batch):
        masks, taken = batch.action_masks, batch.actions[:, None]
        with torch.no_grad():
            log_probs = log_policy(batch.logits, masks)
            anchors = self.anchors[batch.steps, batch.tables].to(self.device)
            penalties = self.eta * (log_probs - anchors)
            # Every action's penalty is known. The rest of its Q comes from the one that was taken, over its chance.
            gain = batch.returns - batch.old_values + self.eta * (batch.old_log_probs - anchors.gather(1, taken)[:, 0])
            q = (-penalties).scatter_add(1, taken, (gain / batch.old_log_probs.exp().clamp(min=0.05))[:, None])
            force = (q - (log_probs.exp() * q).sum(1, keepdim=True)) * masks
        logits = batch.logits - (batch.logits * masks).sum(1, keepdim=True) / masks.sum(1, keepdim=True)
        force = force * (logits * force.sign() < self.threshold)  # NeuRD pushes no logit past the threshold
        return -(logits * force).sum(1).mean() + self.vf_coef * mse_loss(batch.values, batch.returns)

    def _excluded_save_params(self):
        return [*super()._excluded_save_params(), "anchors"]  # they last for one update
