"""A bot written with the decoder. Try it: chupate eval examples/my_bot.py:cornering random"""

import numpy as np

from chupate.arena import evaluate
from chupate.envs import action_number, decode, rank_of, suit_of

SOTA = 10
FIRST_SUIT = action_number("oros")
GOOD_MANNERS = [action_number(name) for name in ("última", "call out", "silent")]


def cornering(observation: np.ndarray, action_mask: np.ndarray) -> int:
    """Lead to a suit that we are long in, and that the next seat seems to lack."""
    seen, legal = decode(observation), np.flatnonzero(action_mask).tolist()
    for action in GOOD_MANNERS:
        if action in legal:
            return action

    def worth(action: int) -> float:
        if action == action_number("draw") or (action < FIRST_SUIT and rank_of(action) == SOTA):
            return -np.inf
        suit = suit_of(action) if action < FIRST_SUIT else action - FIRST_SUIT
        ours = sum(suit_of(card) == suit for card in seen.hand)
        theirs = seen.could_hold[1, 12 * suit : 12 * suit + 12].max() / seen.hand_sizes[1]
        return ours - 2 * theirs

    return max(legal, key=worth)


if __name__ == "__main__":
    result = evaluate(cornering, "random", games=2000)
    print(f"Wins {result.win_rate:.1%} of {result.games} games ({result.ci95[0]:.1%} to {result.ci95[1]:.1%})")
