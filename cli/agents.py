from dataclasses import dataclass

from ..agents.loading import BUILT_IN
from ..arena.reports import Grid
from .output import print_result

_OTHERS = {
    "runs/mine": "A run folder, or a .safetensors checkpoint. A folder with a built-in's name is ./ppo.",
    "mine.onnx": "An ONNX model, from `chupate export` or any other library. Loading it runs no code.",
    "sample:ppo": "Any network, sampling from its policy rather than playing its likeliest action.",
    "greedy:runs/mine": "Any network, playing its likeliest action, even if it was trained with greedy off.",
    "search@runs/mine": "search or search-N, with any checkpoint or run folder as its network.",
    "bot.py:name": "A function (observation, action_mask) -> action, or an object with act. Also module:name.",
    "sb3:model.zip": "Any Stable-Baselines3 model. Loading it runs its pickles.",
}


@dataclass(frozen=True)
class Options:
    """List the built-in agents, and the ways to name one's own."""


def main(options: Options, typed: set[str]) -> None:
    print_result("text", [Grid(["Built in", ""], [*BUILT_IN.items()]), Grid(["Your own", ""], [*_OTHERS.items()])])
