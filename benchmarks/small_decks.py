"""The figures and the picture of docs/small-decks.md. The study takes about six minutes on one core.

python benchmarks/small_decks.py study|agents|probe
"""

import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from chupate.agents.loading import read_agent
from chupate.arena import evaluate, exploitability
from chupate.arena.plots import save
from chupate.envs import Rules
from chupate.train import Settings, train
from chupate.train.exploit import searching_response
from chupate.train.runs.folder import EXPLOITABILITIES, RunFolder

ROOT = Path(__file__).parents[1]
ENTROPIES, SEEDS, STEPS = (0.01, 0.05, 0.2, 0.5), (1, 2, 3), 250_000
NETWORKS = {"observation alone": None, "with the history": f"{ROOT / 'examples' / 'history_network.py'}:Listener"}
ITERATIONS = (1, 2, 3, 5, 10, 20, 30, 50, 100, 300)


def study() -> None:
    """How exploitable PPO ends on 8 cards."""
    found = np.zeros((len(NETWORKS), len(ENTROPIES), len(SEEDS), len(EXPLOITABILITIES)))
    for (row, (name, network)), (column, entropy) in itertools.product(*map(enumerate, (NETWORKS.items(), ENTROPIES))):
        for place, seed in enumerate(SEEDS):
            with tempfile.TemporaryDirectory() as out:
                settings = Settings(deck=8, steps=STEPS, tables=256, entropy=entropy, seed=seed, threads=1, out=out)
                train(settings, network=network)
                found[row, column, place] = list(RunFolder(Path(out)).last_exploitabilities().values())
        for way, values in zip(EXPLOITABILITIES.values(), found[row, column].T, strict=True):
            print(f"{name}, entropy {entropy}, {way}: {values.mean():.3f}, from {values.round(5)}", flush=True)
    solved = [exploitability(f"cfr-{count}", Rules(deck=8)).value for count in ITERATIONS]
    print("CFR+:", {count: round(value, 6) for count, value in zip(ITERATIONS, solved, strict=True)})
    draw(found, solved)


def draw(found: np.ndarray, solved: list[float]) -> None:
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    ppo, cfr = figure.subplots(1, 2, width_ratios=[3, 2])
    for (row, name), (column, way) in itertools.product(enumerate(NETWORKS), enumerate(EXPLOITABILITIES.values())):
        values, colour = found[row, :, :, column], f"C{row}"
        ppo.plot(ENTROPIES, values.mean(1), ["--", "-"][column], color=colour, label=f"{name}, {way}")
        ppo.plot(ENTROPIES, values, "xo"[column], color=colour, markersize=4, alpha=0.6)
    ppo.set(xscale="log", ylim=(0, None), xlabel="Entropy bonus", ylabel="Exact exploitability, 8 cards")
    ppo.set_title(f"PPO after {STEPS:,} decisions: each seed, and the mean")
    ppo.set_xticks(ENTROPIES, map(str, ENTROPIES))
    ppo.legend()
    cfr.loglog(ITERATIONS, solved, "C2.-", label="CFR+")
    cfr.axhspan(found.min(), found.max(), color="grey", alpha=0.25, label="all the runs of PPO")
    cfr.set(xlabel="Iterations", title="CFR+, on a logarithmic scale")
    cfr.legend()
    for axes in (ppo, cfr):
        axes.grid(alpha=0.3)
    save(figure, ROOT / "docs" / "exploitability.png")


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
    parts = {part.__name__: part for part in (study, agents, probe)}
    parts.get(" ".join(sys.argv[1:]), lambda: sys.exit(__doc__))()
