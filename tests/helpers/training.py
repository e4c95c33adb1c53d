"""Tiny runs, and looking into them."""

from pathlib import Path

import safetensors.torch
import torch
from stable_baselines3.common.callbacks import BaseCallback

TINY = {"steps": 20_000, "tables": 128, "width": 16, "batch_size": 512, "eval_games": 20}


def weights(run):
    found = safetensors.torch.load_file(Path(run, "agent.safetensors"))
    return torch.cat([found[name].flatten() for name in sorted(found)]).tolist()


class EachRollout(BaseCallback):
    def __init__(self, look):
        super().__init__()
        self._on_rollout_end = lambda: look(self.model)

    def _on_step(self):
        return True
