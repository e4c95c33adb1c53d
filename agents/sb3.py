"""An SB3 model as an agent. Loading one runs its pickles, so the user must ask with "sb3:"."""

import io

import torch
from sb3_contrib import MaskablePPO
from torch import Tensor, nn

from ..envs.core.cards import ACTIONS
from ..envs.core.observation import OBSERVATION_SIZE
from ..support.checks import InputError
from ..support.files import FileCopy


class SB3Network(nn.Module):
    """SB3's policy behind our networks' interface."""

    def __init__(self, model: MaskablePPO) -> None:
        super().__init__()
        self.policy = model.policy

    def forward(self, observations: Tensor, action_masks: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.policy.get_distribution(observations).distribution.logits  # type: ignore[union-attr]
        return logits, self.policy.predict_values(observations)


def load_sb3(file: FileCopy) -> nn.Module:
    path = file.path
    # Left alone, SB3 would seed every global stream with the saved seed, and draw from torch's.
    try:
        with torch.random.fork_rng(devices=[]):
            model = MaskablePPO.load(io.BytesIO(file.content), device="cpu", custom_objects={"seed": None})
    except Exception as error:
        raise InputError(f"{path} is not a MaskablePPO model that can be loaded: {error}") from error
    if model.observation_space.shape != (OBSERVATION_SIZE,) or getattr(model.action_space, "n", 0) != ACTIONS:
        raise InputError(f"{path} was trained on another environment than chupate/ChupateDos-v0.")
    # A callback of our own trainer saves one of our networks, which needs no adapter.
    return (getattr(model.policy, "network", None) or SB3Network(model)).eval()
