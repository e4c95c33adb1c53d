"""Exact exploitability: ours against OpenSpiel's on our own game, and what 10 cards cost. All in CPU seconds."""

import subprocess
import sys
import time
from collections.abc import Callable

import pyspiel
from open_spiel.python.algorithms.exploitability import nash_conv
from open_spiel.python.policy import UniformRandomPolicy
from timing import summary

import chupate.envs.openspiel  # noqa: F401 (registers the game)
from chupate.arena import exploitability
from chupate.envs import Rules
from chupate.envs.trees.tree import build, tree_of

ROUNDS = 1  # the peer takes minutes
TEN_CARDS = """
import resource, sys, time
from chupate.envs import Rules
from chupate.envs.trees.tree import build
start = time.process_time()
build(Rules(deck=10))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
print(f"{time.process_time() - start:.1f} s, {peak:.2f} GB")
"""


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    eight, ten, game = Rules(deck=8), Rules(deck=10), pyspiel.load_game("chupate_dos(deck=8)")
    build(eight), exploitability("random", eight), exploitability("ppo", eight), tree_of(ten)  # compiling
    print("The exploitability of random on 8 cards, in seconds")
    walks, ours, theirs = [], [], []
    for _ in range(ROUNDS):
        walks.append(seconds(lambda: build(eight)))
        ours.append(seconds(lambda: exploitability("random", eight)))
        theirs.append(seconds(lambda: nash_conv(game, UniformRandomPolicy(game))))
    ratios = [peer / (walk + own) for walk, own, peer in zip(walks, ours, theirs, strict=True)]
    print(f"  ours {summary(ours, '.3f')}, after {summary(walks, '.3f')} for the tree; peer {summary(theirs, '.1f')}")
    print(f"  ratio, with the tree: {summary(ratios)}", flush=True)

    print("10 cards")
    if sys.platform != "win32":
        print("  the tree:", subprocess.check_output([sys.executable, "-c", TEN_CARDS], text=True).strip())
    for name in ("ppo", "sample:ppo"):
        print(f"  {name}: {seconds(lambda name=name: exploitability(name, ten)):.1f} s", flush=True)
