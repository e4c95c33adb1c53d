"""A user's own code, as the files in this folder name it. Its hash is in them, so it must never change."""

import copy

import numpy as np
import torch

from chupate.agents import Agent
from chupate.train import SelfPlayPPO


def highest(observation, action_mask):
    return int(np.flatnonzero(action_mask)[-1])


def by_history(observation, action_mask, history):
    legal = np.flatnonzero(action_mask)
    return int(legal[len(history.events) % len(legal)])


class Counting:
    def reset(self):
        self.turns = 0

    def act(self, observation, action_mask):
        self.turns += 1
        legal = np.flatnonzero(action_mask)
        return int(legal[self.turns % len(legal)])


class Dice(Agent):
    def _choose(self, observations, masks):
        return (self._random.random(masks.shape) * masks).argmax(1)


class Averaging(SelfPlayPPO):
    def __init__(self, settings, network):
        super().__init__(settings, network)
        self.average = copy.deepcopy(network).requires_grad_(False)
        self.updates = 0

    def train(self):
        super().train()
        self.updates += 1
        with torch.no_grad():
            for old, new in zip(self.average.parameters(), self.network.parameters(), strict=True):
                old.lerp_(new, 0.1)
