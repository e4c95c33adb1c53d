"""An auxiliary head that predicts the next seat's hand. The true hand is a target, and never an input.

chupate train --network examples/hand_prediction.py:Predictor
chupate eval RUN heuristic --network examples/hand_prediction.py:Predictor
"""

import torch
from torch import nn

from chupate.agents import Network

HAND_WEIGHT = 0.5


class Predictor(Network):
    def __init__(self, width=128):
        super().__init__(width)
        self.hand = nn.Linear(width // 2 + width, 12)  # the twelve ranks of one suit

    def predict_hand(self, observations, action_masks):
        """(rows, 48): for each card, the logit of the next seat's holding it."""
        features = self.compute_features(observations, action_masks)
        suits, position = self.embed_position(features.tables, features.suits)
        return self.hand(torch.cat([suits, position[:, None].expand(-1, 4, -1)], 2)).flatten(1)

    def auxiliary_loss_terms(self, batch):  # the trainer adds these to its loss, and logs them
        logits = self.predict_hand(batch.observations, batch.action_masks)
        error = nn.functional.binary_cross_entropy_with_logits(logits, batch.hands[:, 1].float())
        return {"hand_loss": HAND_WEIGHT * error}
