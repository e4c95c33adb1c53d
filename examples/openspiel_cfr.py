"""OpenSpiel's CFR+ on 8 cards, measured by our exact exploitability."""

import pyspiel

from chupate.agents.openspiel import from_openspiel
from chupate.arena import exploitability


def main(name="chupate_dos(deck=8)", iterations=30):
    print("Walking the game tree. This and the first iteration take most of the time.", flush=True)
    # cached_tree keeps every node in C++, so that the later iterations never call our Python game.
    solver = pyspiel.CFRPlusSolver(pyspiel.load_game(f"cached_tree(game={name})"))
    for iteration in range(1, iterations + 1):
        solver.evaluate_and_update_policy()
        print(f"Iteration {iteration} of {iterations}", flush=True)

    game = pyspiel.load_game(name)
    found = exploitability(from_openspiel(game, solver.tabular_average_policy()), game.rules)
    print(f"Exploitability: {found.value:.6f}")


if __name__ == "__main__":
    main()
