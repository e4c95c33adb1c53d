"""A stock MaskablePPO model as an agent. Loading one runs its pickles, so the user must ask with "sb3:"."""

from pathlib import Path

import torch
from sb3_contrib import MaskablePPO
from torch import Tensor, nn

from ..envs.cards import ACTIONS
from ..envs.checks import InputError
from ..envs.observation import OBSERVATION_SIZE


class StockNetwork(nn.Module):
    """SB3's policy behind our networks' interface."""

    def __init__(self, model: MaskablePPO) -> None:
        super().__init__()
        self.policy = model.policy

    def forward(self, observations: Tensor, action_masks: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.policy.get_distribution(observations).distribution.logits  # type: ignore[union-attr]
        return logits, self.policy.predict_values(observations)


def load_stock(path: Path) -> nn.Module:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    # Left alone, SB3 would seed every global stream with the saved seed, and draw from torch's.
    try:
        with torch.random.fork_rng(devices=[]):
            model = MaskablePPO.load(path, device="cpu", custom_objects={"seed": None})
    except Exception as error:
        raise InputError(f"{path} is not a MaskablePPO model that can be loaded: {error}") from error
    if model.observation_space.shape != (OBSERVATION_SIZE,) or getattr(model.action_space, "n", 0) != ACTIONS:
        raise InputError(f"{path} was trained on another environment than chupate/ChupateDos-v0.")
    return StockNetwork(model).eval()
