"""OpenSpiel's CFR+ on 8 cards, measured by our exact exploitability. It takes some minutes."""

import pyspiel
from open_spiel.python.algorithms import cfr

from chupate.agents.openspiel import from_openspiel
from chupate.arena import exploitability


def main(name="chupate_dos(deck=8)", iterations=3):
    game = pyspiel.load_game(name)
    solver = cfr.CFRPlusSolver(game)
    for iteration in range(1, iterations + 1):
        solver.evaluate_and_update_policy()
        print(f"Iteration {iteration} of {iterations}", flush=True)
    found = exploitability(from_openspiel(game, solver.average_policy()), game.rules)
    print(f"Exploitability: {found.value:.6f}")


if __name__ == "__main__":
    main()
