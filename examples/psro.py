"""PSRO on a small deck: find the equilibrium among a population, add a response to it, and repeat.

python examples/psro.py runs/psro  # responses trained by PPO, which are kept in that folder
python examples/psro.py            # exact responses, which make it the double oracle method
"""

import itertools
import sys

import numpy as np
from scipy.optimize import linprog

from chupate.agents import load_agent, mixture
from chupate.arena import exploitability, tournament
from chupate.envs import Rules
from chupate.train import Settings, train

RESPONSE = Settings(steps=100_000, tables=128, batch_size=512, width=64, momentum=0.9, gae_lambda=0.5)
RESPONSE = RESPONSE.changed({"entropy": 0.05, "gae_lambda": 0.9, "workers": 1, "eval_every": 10**9, "eval_games": 2})


def nash_weights(payoffs):
    """The game is symmetric, so its value is 0: find the mixture of rows that no column beats."""
    size = len(payoffs)
    solved = linprog(np.zeros(size), A_ub=-payoffs.T, b_ub=np.zeros(size), A_eq=np.ones((1, size)), b_eq=[1])
    return solved.x.clip(min=0)


def psro(deck, folder=None, seed=0, settings=RESPONSE):
    """Yields the exploitability of the population's equilibrium: for `random` alone, and after each response."""
    rules, population = Rules(deck=deck), [load_agent("random")]
    for count in itertools.count(1):
        weights = nash_weights(tournament(population, rules, exact=True).payoffs)
        # A trace of `random` makes the exact response play well even where this equilibrium never goes.
        found = exploitability(mixture(["random", *population], [1e-6, *weights]), rules)
        yield found.value
        if folder is None:
            population.append(found.best_response)
            continue
        played = {member.name: weight for member, weight in zip(population, weights, strict=True) if weight}
        against = {"deck": deck, "opponents": list(played), "opponent_weights": list(played.values())}
        start = {"init": population[-1].name} if count > 1 else {}
        population.append(train(settings.changed(against | start | {"seed": seed + count, "out": f"{folder}/{count}"})))


if __name__ == "__main__":
    for responses, value in zip(range(41), psro(8, *sys.argv[1:]), strict=False):
        print(f"{responses:3} responses: exploitability {value:.4f}", flush=True)
