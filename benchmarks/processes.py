"""A researcher's own classes on two processes, beside one. This part alone uses two cores."""

import statistics
import tempfile
from typing import Any

from timing import summary
from torch import Tensor, nn

from chupate.arena import evaluate
from chupate.train import SelfPlayPPO, Settings, train

ROLLOUT = 65_536
STEPS, SEEDS, GAMES = 12 * ROLLOUT, range(3), 20_000


class Empty(SelfPlayPPO):
    pass


class Plain(nn.Module):
    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.trunk = nn.Sequential(nn.Linear(829, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.actor, self.critic = nn.Linear(width, 57), nn.Linear(width, 1)

    def forward(self, observations: Tensor, action_masks: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.trunk(observations.float().clamp(max=8) / 4)
        return self.actor(hidden), self.critic(hidden)


CLASSES = {"An empty subclass": {"algorithm": Empty}, "A plain torch network": {"network": Plain}}
WAYS = {"one process": {"threads": 1}, "two threads": {"threads": 2}, "two processes": {"threads": 1, "processes": 2}}


def measure(classes: dict[str, Any], way: dict[str, int], seed: int) -> tuple[float, float]:
    """A run's decisions a second by its own clock, which starts after the first update, and its win rate."""
    rows: list[dict[str, float]] = []
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(steps=STEPS, seed=seed, out=folder, eval_every=STEPS, eval_games=2, optimizer="adam", **way)
        agent = train(settings, **classes, progress=lambda _, row: rows.append(row))
    return (STEPS - ROLLOUT) / rows[-1]["time/seconds"], evaluate(agent, "heuristic", games=GAMES, seed=0).win_rate


def report(name: str, seeds: list[list[tuple[float, float]]]) -> None:
    print(f"  {name}")
    for way, runs in zip(WAYS, zip(*seeds, strict=True), strict=True):
        speeds, won = zip(*runs, strict=True)
        ratios = [speed / ways[0][0] for speed, ways in zip(speeds, seeds, strict=True)]
        each = ", ".join(f"{rate:.2%}" for rate in won)
        print(f"    {way}: {summary(speeds)}, ratio {summary(ratios, '.2f')}, wins {statistics.mean(won):.2%} ({each})")


def main() -> None:
    print(f"\nOn two cores: decisions a second, and wins in {GAMES:,} games against heuristic after {STEPS:,}")
    for name, classes in CLASSES.items():
        report(name, [[measure(classes, way, seed) for way in WAYS.values()] for seed in SEEDS])
