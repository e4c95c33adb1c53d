"""The figures of docs/small-decks.md. Run it from the checkout's root.

python benchmarks/small_decks.py study|tune|agents|probe

The study takes about 90 minutes of one core, and its tuning 35. Both use every core, keep their runs in
runs/small-decks, and carry on after a stop.
"""

import itertools
import json
import runpy
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np

from chupate.agents.loading import read_agent
from chupate.arena import evaluate, exploitability
from chupate.envs import Rules
from chupate.support.files import write_file
from chupate.support.jobs import Job, run_jobs
from chupate.train import sweep
from chupate.train.exploit import searching_response
from chupate.train.runs.folder import RunFolder

KEPT = Path("runs/small-decks")
BASELINES = tomllib.loads(Path("benchmarks/small_decks.toml").read_text())
STEPS = {8: 2_000_000, 10: 12_000_000}
RESPONSES = {8: (20, 100_000), 10: (6, 500_000)}  # how many PSRO trains, and on how many decisions each
SHORT = {"steps": [2_000_000], "learning_rate": [0.01]}  # which suits short runs, and not long ones
GRIDS = {
    "fading": {"steps": [STEPS[10]], "learning_rate": [0.001, 0.003], "entropy": [0.3, 1.0]},
    "magnet": SHORT | {"algorithm_kwargs.magnet": [0.1, 0.5], "algorithm_kwargs.rate": [0.02], "entropy": [0.03, 0.1]},
    "ppo": SHORT | {"entropy": [0.05, 0.1, 0.2]},
}

Curve = list[tuple[float, float]]
"""Decisions, and the exploitability after them."""


def tune() -> None:
    """Each method's settings, on 10 cards, by a seed that the study does not use."""
    for name, grid in GRIDS.items():
        swept = {key.partition(".")[0] for key in grid}
        shared, own = (
            {key: value for key, value in its.items() if key not in swept}
            for its in (BASELINES["settings"], BASELINES["variants"][name])
        )
        shared |= {"deck": 10, "eval_every": 10**9}
        plan = BASELINES | {"seeds": [101], "settings": shared, "variants": {name: own}, "grid": grid}
        for run in sweep(plan, KEPT / f"tune-{name}").runs:
            print(f"{run['setting']}: {run['exploitability']:.4f}", flush=True)


def psro_curve(deck: int, seed: int) -> Curve:
    path, (count, steps) = KEPT / f"psro-{deck}-{seed}.json", RESPONSES[deck]
    if not path.exists():
        shutil.rmtree(folder := path.with_suffix(""), ignore_errors=True)  # what a stopped attempt has left
        example = runpy.run_path("examples/psro.py")
        values = example["psro"](deck, folder, 1000 * seed, example["RESPONSE"].changed({"steps": steps}))
        write_file(path, json.dumps(list(zip(range(0, count * steps + 1, steps), values, strict=False))))
    return json.loads(path.read_text())


def report_on(deck: int) -> None:
    out, seeds = KEPT / f"baselines-{deck}", BASELINES["seeds"]
    found = sweep(BASELINES | {"settings": BASELINES["settings"] | {"deck": deck, "steps": STEPS[deck]}}, out)
    curves = {}
    for name in BASELINES["variants"]:
        metrics = [RunFolder(out / name / f"seed-{seed}").read_metrics() for seed in seeds]
        curves[name] = [
            [(row["steps"], row[key]) for row in its if (key := "eval/exploitability") in row] for its in metrics
        ]
        greedy = [run["exploitability_greedy"] for run in found.runs if run["variant"] == name]
        print(f"{deck} cards, {name}, greedy: {in_words(greedy)}")
    curves["psro"] = [curve for _, curve in run_jobs([Job(psro_curve, (deck, seed)) for seed in seeds])]
    for name, its in curves.items():
        print(
            f"{deck} cards, {name}, {its[0][-1][0]:,.0f} decisions: {in_words([each[-1][1] for each in its])}",
            flush=True,
        )


def in_words(values: list[float]) -> str:
    return f"{np.mean(values):.4f} ({min(values):.4f} to {max(values):.4f})"


def study() -> None:
    """The baselines' exploitability, beside that of CFR+."""
    for deck in STEPS:
        report_on(deck)
        print(f"{deck} cards, cfr-10: {exploitability('cfr-10', Rules(deck=deck)).value:.4f}")


def agents() -> None:
    """The built-in agents' exact figures."""
    for deck, name in itertools.product((8, 10), ("random", "heuristic", "ppo", "sample:ppo", "cfr")):
        print(f"{name}, {deck} cards: {exploitability(name, Rules(deck=deck)).value:.6f}", flush=True)


def probe(games: int = 2000) -> None:
    """What `chupate exploit --method search` finds, beside the truth, in points above an even share."""
    for deck, name in itertools.product((8, 10), ("random", "heuristic", "ppo")):
        rules, target = Rules(deck=deck), read_agent(name)
        result = evaluate(searching_response(target), target, rules, games, seed=0, threads=1)
        margin, low, high = (100 * (rate - result.even_share) for rate in (result.win_rate, *result.ci95))
        exact = 50 * exploitability(name, rules).value
        print(f"{name}, {deck} cards: {margin:.1f} ({low:.1f} to {high:.1f}) of {exact:.1f}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (study, tune, agents, probe)}
    parts.get(" ".join(sys.argv[1:]), lambda: sys.exit(__doc__))()
