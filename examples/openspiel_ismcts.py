"""OpenSpiel's information set MCTS against `ppo`, in our arena: each deal is played from both seats."""

import numpy as np
import pyspiel
from open_spiel.python.algorithms import ismcts, mcts

from chupate.agents.openspiel import from_openspiel
from chupate.arena import evaluate


def main(games=20, simulations=100):
    game, random = pyspiel.load_game("chupate_dos"), np.random.RandomState(0)
    rollouts = mcts.RandomRolloutEvaluator(random_state=random)
    bot = ismcts.ISMCTSBot(game, rollouts, uct_c=1.5, max_simulations=simulations, random_state=random)
    bot.set_resampler(lambda state, player: state.resample_from_infostate(player, random.rand))  # so that it repeats

    result = evaluate(from_openspiel(game, bot), "ppo", game.rules, games=games)
    low, high = result.ci95
    print(f"ISMCTS wins {result.win_rate:.0%} ({low:.0%} to {high:.0%}) of {result.games} games against ppo.")


if __name__ == "__main__":
    main()
