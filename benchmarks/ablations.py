"""What makes an agent strong: each variant differs from the base as named, and is trained with three seeds.

    python benchmarks/ablations.py runs/ablations

Run again, it skips what is finished. It takes about 45 minutes on two cores.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from chupate.agents import Network
from chupate.arena import evaluate
from chupate.arena.stats import Moments
from chupate.envs.core.observation import LAYOUT, STATE
from chupate.train import Settings, train

SEEDS, GAMES = (1, 2, 3), 200_000
BASE = {"steps": 8_000_000, "threads": 1, "entropy": 0.01, "snapshot_share": 0.0, "snapshot_every": 500_000}
BASE |= {"optimizer": "adam", "width": 128, "tables": 2048, "batch_size": 2048}
BASE |= {"learning_rate": 0.003, "momentum": 0.9, "gae_lambda": 0.5}


class Blinded(Network):
    """The usual network, with part of each observation wiped."""

    def wipe(self, views: np.ndarray) -> None:
        raise NotImplementedError

    def forward(self, observations: Tensor, action_masks: Tensor) -> tuple[Tensor, Tensor]:
        copies = observations.numpy().copy()
        self.wipe(copies.view(LAYOUT)[:, 0])
        return super().forward(torch.from_numpy(copies), action_masks)


class NoHistory(Blinded):
    def wipe(self, views: np.ndarray) -> None:
        views["lately"] = 0


class NoDeductions(Blinded):
    def wipe(self, views: np.ndarray) -> None:
        public = 1 - (views["discards"] | views["top"])
        public.reshape(-1, 4, 12)[:, :, 7:9] = 0  # the 8s and 9s
        views["could_hold"][:, 0] = public * views["hand_sizes"][:, :1]
        views["could_hold"][:, 1] = (public - views["hand"]) * views["hand_sizes"][:, 1:2]
        views["recycled"] = 0


class AllHandsCritic(Network):
    """In training, a second network that sees both hands corrects the value."""

    def __init__(self) -> None:
        super().__init__()
        self.seen, self.merged, self.correction = nn.Linear(4 * 12 + 2, 48), nn.Linear(48 + 4, 64), nn.Linear(64, 1)
        nn.init.zeros_(self.correction.weight)

    def critic(self, states: Tensor, values: Tensor) -> Tensor:
        state = states.numpy().view(STATE)[:, 0]
        view, hands = state["seen"], state["hands"][:, :2].reshape(-1, 2, 4, 12)
        own, other = hands[:, 0], hands[:, 1]
        ranks = np.broadcast_to(own.max(1, keepdims=True), own.shape), other.max(1, keepdims=True)
        counts = view["suit"][..., None], other.max(2, keepdims=True)
        suits = np.concatenate([own, other, other & ranks[0], own & ranks[1], *counts], 2, dtype=np.float32)
        table = np.column_stack([1 / np.maximum(view["hand_sizes"][:, :2], 1), view["debt"] / 4]).astype(np.float32)
        pooled = self.seen(torch.from_numpy(suits)).relu().sum(1)
        hidden = self.merged(torch.cat([pooled, torch.from_numpy(table), values[:, None]], 1)).relu()
        return values + self.correction(hidden).view(-1)


VARIANTS: dict[str, tuple[dict[str, Any], Any]] = {
    "base": ({}, None),
    "entropy-0.05": ({"entropy": 0.05}, None),
    "critic": ({}, AllHandsCritic),
    "pool": ({"snapshot_share": 0.5}, None),
    "entropy-0.2": ({"entropy": 0.2}, None),
    "soap": ({"optimizer": "soap"}, None),
    "soap-0.2": ({"optimizer": "soap", "entropy": 0.2}, None),
    "soap-0.2-narrow": ({"optimizer": "soap", "entropy": 0.2, "width": 64, "learning_rate": 0.005}, None),
    "no-deductions": ({}, NoDeductions),
    "no-history": ({}, NoHistory),
}


def measure(out: Path, name: str, seed: int) -> float:
    changes, network = VARIANTS[name]
    folder = out / f"{name}-{seed}"
    settings = Settings(**BASE | changes, seed=seed, out=folder)
    agent = train(settings, network=network, resume=folder if folder.exists() else None)
    return evaluate(agent, "heuristic", games=GAMES, seed=100, threads=1).win_rate


def main(out: Path) -> None:
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        runs = {name: [pool.submit(measure, out, name, seed) for seed in SEEDS] for name in VARIANTS}
        for name, futures in runs.items():
            rates = [future.result() for future in futures]
            low, high = Moments.of(rates).interval() or (0, 1)
            seeds = ", ".join(f"{rate:.2%}" for rate in rates)
            print(f"{name:14} {np.mean(rates):.2%} ({low:.2%} to {high:.2%})   seeds: {seeds}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
