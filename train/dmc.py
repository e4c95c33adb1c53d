"""Deep Monte Carlo (Zha and others, 2021: DouZero): play epsilon-greedily, and regress Q on each game's result."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from chupate.envs import InputError
from chupate.train import Decisions, Rollout, SelfPlay, Settings


class DMC(SelfPlay):
    """An action's Q is its logit plus the value, so the greedy agent takes the best. `epsilon` is the exploration."""

    whole_games = True
    defaults = {"batch_size": 2048}

    def __init__(self, settings: Settings, network: nn.Module, epsilon: float = 0.1) -> None:
        super().__init__(settings, network)
        if not 0 <= epsilon <= 1:
            raise InputError(f"epsilon={epsilon} must be from 0 to 1.")
        self.epsilon = epsilon

    def act(self, seen: Decisions, random: np.random.Generator) -> Tensor:
        """The best action in each row of `seen`, or with the chance `epsilon` any legal one, by `random`."""
        noise = torch.from_numpy(random.random((len(seen), 58), np.float32)).to(self.device)
        scores = torch.where(noise[:, 57:] < self.epsilon, noise[:, :57], self.forward(seen)[0])
        return scores.masked_fill(~seen.action_masks, -torch.inf).argmax(1)

    def update(self, rollout: Rollout) -> None:
        """One pass over the decisions of the games that ended in the `rollout`."""
        for batch in self.minibatches(rollout.finished):
            logits, values = self.forward(batch)
            loss = mse_loss(values + logits[range(len(batch)), batch.actions], batch.returns / self.value_unit)
            self.log("value_loss", loss)
            self.optimize(loss)
