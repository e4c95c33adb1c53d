"""Our network, with a GRU over the last events of the seat's history that corrects its logits and its value.

chupate train --network examples/history_network.py:Listener --out runs/listener
chupate eval runs/listener heuristic --network examples/history_network.py:Listener
"""

import torch
from torch import nn

from chupate.agents import Network

EVENTS, SIZE = 16, 32  # the array holds up to 128 events, and the newest is last


class Listener(Network):
    def __init__(self, width=128):
        super().__init__(width)
        # An event's four columns: its kind, the seat, the action or card, and a count.
        self.columns = nn.ModuleList(nn.Embedding(values, SIZE) for values in (32, 8, 58, 49))
        self.gru = nn.GRU(SIZE, SIZE, batch_first=True)
        self.correction = nn.Linear(SIZE, 57 + 1)
        nn.init.zeros_(self.correction.weight)

    def forward(self, observations, action_masks, histories):
        logits, values = super().forward(observations, action_masks)
        recent = histories[:, -EVENTS:].long()
        events = torch.stack([embed(recent[..., column]) for column, embed in enumerate(self.columns)]).sum(0)
        correction = self.correction(self.gru(events)[1][0])
        return logits + correction[:, :57], values + correction[:, 57]
