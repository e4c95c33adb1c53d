"""The peer for training: sb3-contrib's unmodified MaskablePPO. Run this file to repeat the search over its settings.

It trains against heuristic, which is also what it is measured against. That favours it.
"""

from typing import Any

import gymnasium
import torch
from sb3_contrib import MaskablePPO
from stopwatch import Stopwatch

from chupate.agents import load_agent
from chupate.agents.adapters.sb3 import SB3Network
from chupate.envs.rules import smallest_deck
from chupate.train import SingleSeatVecEnv

TABLES, TRIAL_SECONDS = 1024, 40
START = {"n_steps": 16, "batch_size": 1024, "n_epochs": 1, "gamma": 1.0, "gae_lambda": 0.5, "ent_coef": 0.05}
RELU = {"activation_fn": torch.nn.ReLU}
TRIALS: list[dict[str, Any]] = [
    {"learning_rate": 0.001},
    {"learning_rate": 0.003},
    {"learning_rate": 0.003, "ent_coef": 0.01},
    {"learning_rate": 0.002, "n_epochs": 2},
    {"learning_rate": 0.003, "policy_kwargs": RELU},
    {"learning_rate": 0.002, "policy_kwargs": RELU | {"net_arch": [128, 128]}},
    {"learning_rate": 0.002, "policy_kwargs": RELU, "n_steps": 8, "batch_size": 512},
]
BEST, FASTEST = TRIALS[3], TRIALS[4]  # by the win rate, and by the decisions a second


def _options(players: int) -> dict[str, Any]:
    return {"players": players, "deck": smallest_deck(players), "opponents": load_agent("heuristic")}


def _learn(model: MaskablePPO, watch: Stopwatch) -> Stopwatch:
    watch.network = SB3Network
    model.learn(10**12, callback=watch, log_interval=None)
    return watch


def tuned(watch: Stopwatch, players: int = 2, seed: int = 0, changes: dict[str, Any] = BEST) -> Stopwatch:
    """As an able user sets it up: on many of our tables at once, with scaled inputs."""
    tables = SingleSeatVecEnv(TABLES, scaled=True, **_options(players))
    return _learn(MaskablePPO("MlpPolicy", tables, seed=seed, **START | changes), watch)


def with_defaults(watch: Stopwatch) -> Stopwatch:
    """On one environment, where forced moves count as decisions."""
    return _learn(MaskablePPO("MlpPolicy", gymnasium.make("chupate/ChupateDos-v0", **_options(2)), seed=0), watch)


if __name__ == "__main__":
    torch.set_num_threads(1)
    for trial in TRIALS:
        done = tuned(Stopwatch(TRIAL_SECONDS, first=TRIAL_SECONDS), seed=100, changes=trial)
        print(f"{trial}: {done.curve[-1][1]:.1%} after {done.learned:,} decisions", flush=True)
