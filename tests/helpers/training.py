"""Tiny runs, and looking into them."""

import csv
import json
from pathlib import Path

import safetensors.torch
import torch
from stable_baselines3.common.callbacks import BaseCallback

TINY = {"steps": 20_000, "tables": 128, "width": 16, "batch_size": 512, "eval_games": 20}


def weights(run):
    found = safetensors.torch.load_file(Path(run, "agent.safetensors"))
    return torch.cat([found[name].flatten() for name in sorted(found)]).tolist()


def relabelled(run, **changes):
    """The bytes of a run's checkpoint, with some of its facts changed."""
    with safetensors.safe_open(run / "agent.safetensors", "pt") as file:
        about = json.loads(file.metadata()["chupate"]) | changes
    return safetensors.torch.save(
        safetensors.torch.load_file(run / "agent.safetensors"), {"chupate": json.dumps(about)}
    )


def table(path):
    """The numbers in a CSV file of metrics."""
    rows = csv.DictReader(Path(path).read_text().splitlines())
    return [{name: float(value) for name, value in row.items() if value} for row in rows]


class EachRollout(BaseCallback):
    def __init__(self, look):
        super().__init__()
        self._on_rollout_end = lambda: look(self.model)

    def _on_step(self):
        return True
