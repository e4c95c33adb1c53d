"""What whole commands cost in seconds and memory, each in a process of its own."""

import os
import subprocess
import sys
import tempfile
import time

from timing import summary

from chupate.agents import load_agent
from chupate.envs import Game, Rules
from chupate.play.match.seats import ScriptedSpeech

CHUPATE = [sys.executable, "-m", "chupate.cli"]
FIRST_STEP = """
import sys
from chupate.envs import Game
game = Game(seed=0)
game.step(game.legal_actions()[0])
assert "torch" not in sys.modules
"""
# A process inherits its parent's peak memory, so a small one stands between this and the command.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - start, peak / 1e6)
"""


def cost(command: list[str], **environment: str) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        measured = [sys.executable, "-c", MEASURE, *command]
        done = subprocess.run(measured, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, megabytes = map(float, done.stdout.split())
    return seconds, megabytes


def show(label: str, command: list[str], rounds: int = 1) -> None:
    seconds, megabytes = zip(*(cost(command) for _ in range(rounds)), strict=True)
    took = summary(seconds, ".2f") if rounds > 1 else f"{seconds[0]:.1f}"
    print(f"  {label}: {took} s, {max(megabytes):,.0f} MB", flush=True)


def bot_answers() -> list[float]:
    bot, times = ScriptedSpeech(load_agent("ppo"), seed=0), []
    for seed in range(50):
        game = Game(Rules(4, speech=True), seed)
        while not game.over:
            start = time.perf_counter()
            game.step(bot.act(game))
            times += [1000 * (time.perf_counter() - start)] * (seed > 0)  # the first game warms up
    return times


def main() -> None:
    print("\nWhole commands")
    shortest = [*CHUPATE, "train", "--steps", "10000"]
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (cost(shortest, NUMBA_CACHE_DIR=cache)[0] for _ in range(2))
    print(f"  compiling, on the first chupate train: {cold - warm:.1f} s")
    show("chupate --help", [*CHUPATE, "--help"], rounds=7)
    show("import chupate.envs and take a step", [sys.executable, "-c", FIRST_STEP], rounds=7)
    exam = [*CHUPATE, "eval", "ppo", "heuristic"]
    for players in ("2", "4", "8"):
        deck = "48" if players == "8" else "40"
        show(
            f"eval, 100,000 games, {players} players",
            [*exam, "--games", "100000", "--players", players, "--deck", deck],
        )
    show("eval, 1,000,000 games, 2 players", [*exam, "--games", "1000000"])
    for steps in (500_000, 5_000_000):
        show(f"train, {steps:,} decisions", [*CHUPATE, "train", "--steps", str(steps)])
    print(f"  a bot's answer in chupate play: {summary(bot_answers(), '.2f')} ms")
