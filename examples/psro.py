"""PSRO with exact responses and payoffs, which is the double oracle method, on the deck of 8 cards."""

import numpy as np
from scipy.optimize import linprog

from chupate.agents import load_agent, mixture
from chupate.arena import exploitability, tournament
from chupate.envs import Rules

RULES, ITERATIONS = Rules(deck=8), 40


def nash_weights(payoffs):
    """The game is symmetric, so its value is 0: find the mixture of rows that no column beats."""
    size = len(payoffs)
    solved = linprog(np.zeros(size), A_ub=-payoffs.T, b_ub=np.zeros(size), A_eq=np.ones((1, size)), b_eq=[1])
    return solved.x.clip(min=0)


population = [load_agent("random")]
for iteration in range(1, ITERATIONS + 1):
    weights = nash_weights(tournament(population, RULES, exact=True).payoffs)
    found = exploitability(mixture(population, weights), RULES)
    print(f"{iteration:3}  exploitability {found.value:.4f}, from {np.count_nonzero(weights)} members", flush=True)
    population.append(found.best_response)
