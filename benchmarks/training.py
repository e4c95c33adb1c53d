"""Learning, against sb3-contrib's MaskablePPO with its defaults on the one-seat environment."""

import math
import statistics
import tempfile
import time

import gymnasium
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from timing import compare, summary
from torch import nn

from chupate.agents import load_agent
from chupate.agents.network import NetworkAgent
from chupate.agents.sb3 import SB3Network
from chupate.arena import evaluate
from chupate.arena.reports import percent
from chupate.envs.rules import smallest_deck
from chupate.train import Settings, train

MARK, GAMES, PATIENCE = 0.55, 20_000, 20


class Stopwatch(BaseCallback):
    """Times a run from its first rollout, and ends it at a time limit. With `exam_every`, also at MARK."""

    def __init__(self, limit: float = math.inf, exam_every: float = math.inf) -> None:
        super().__init__()
        self.limit, self.exam_every, self.seconds, self.steps, self.win_rate = limit, exam_every, 0.0, 0, 0.0
        self._examined, self._started = 0.0, None

    def _on_rollout_start(self) -> None:
        if self._started:
            self.seconds, self.steps = self.seconds + time.perf_counter() - self._started, self.model.num_timesteps
        if self.seconds > self._examined + self.exam_every or self.exam_every < self.limit <= self.seconds:
            network: nn.Module = getattr(self.model, "network", None) or SB3Network(self.model)
            result = evaluate(NetworkAgent("learner", network), "heuristic", games=GAMES, seed=self.steps, threads=1)
            self._examined, self.win_rate = self.seconds, result.win_rate
        self._started = time.perf_counter()

    def _on_step(self) -> bool:
        return self.seconds < self.limit and self.win_rate < MARK


def ours(watch: Stopwatch, players: int = 2, seed: int = 0) -> Stopwatch:
    with tempfile.TemporaryDirectory() as folder:
        train(Settings(players, smallest_deck(players), seed=seed, threads=1, out=folder), callbacks=watch)
    return watch


def stock(watch: Stopwatch, players: int = 2) -> Stopwatch:
    """It trains against its examiner, and its forced moves count as decisions: both favour it."""
    options = {"players": players, "deck": smallest_deck(players), "opponents": load_agent("heuristic")}
    MaskablePPO("MlpPolicy", gymnasium.make("chupate/ChupateDos-v0", **options), seed=0).learn(10**9, callback=watch)
    return watch


def speed(watch: Stopwatch) -> float:
    return watch.steps / watch.seconds


def main() -> None:
    print("\nTraining against unmodified MaskablePPO, decisions learned from a second")
    for players in (2, 4, 8):
        compare(
            f"{players} players",
            lambda players=players: speed(ours(Stopwatch(3), players)),
            lambda players=players: speed(stock(Stopwatch(2), players)),
            rounds=3,
        )

    print(f"\nSeconds of training until {MARK:.0%} of {GAMES:,} games against heuristic")
    seconds = [ours(Stopwatch(exam_every=0), seed=seed).seconds for seed in range(3)]
    limit = PATIENCE * statistics.median(seconds)
    peer = stock(Stopwatch(limit, exam_every=limit / 5))
    print(
        f"  ours {summary(seconds, '.1f')}; the peer was at {peer.win_rate:.1%} when stopped after {peer.seconds:.0f}"
    )

    with tempfile.TemporaryDirectory() as folder:
        result = evaluate(train(Settings(minutes=0.5, out=folder)), "heuristic", games=100_000, seed=1)
    print(f"  --minutes 0.5 wins {percent(result.win_rate, result.ci95)} of {result.games:,} games")
