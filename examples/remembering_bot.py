"""Two bots that remember which suit last made another seat draw, and lead it again.

chupate eval examples/remembering_bot.py:from_history random
chupate eval examples/remembering_bot.py:Remembering random
"""

import numpy as np

from chupate.envs import action_number, decode, rank_of, suit_of

SOTA, FIRST_SUIT = 10, action_number("oros")


def suit_after(action):
    return suit_of(action) if action < FIRST_SUIT else action - FIRST_SUIT


def choose(hand, action_mask, weak_suit):
    """Keep Sotas back, and lead a long suit, or one that has made somebody draw."""

    def worth(action):
        if action >= action_number("draw") or (action < FIRST_SUIT and rank_of(action) == SOTA):
            return -1
        return sum(suit_of(card) == suit_after(action) for card in hand) + 1.5 * (suit_after(action) == weak_suit)

    return max(np.flatnonzero(action_mask), key=worth)


def from_history(observation, action_mask, history):
    """Stateless: it reads the past afresh at each decision."""
    suit = weak_suit = None
    for event in history.events:
        if event.kind in ("start", "play", "name_suit"):
            suit = suit_after(event.action)
        elif event.kind == "draw" and event.seat != history.seat:
            weak_suit = suit
    return choose(decode(observation).hand, action_mask, weak_suit)


class Remembering:
    """With reset(), it gets an instance for each seat and game, and may keep whatever it likes."""

    def reset(self):
        self.weak_suit = self.led = self.next_held = None

    def act(self, observation, action_mask):
        seen = decode(observation)
        if self.next_held is not None and seen.hand_sizes[1] > self.next_held:
            self.weak_suit = self.led
        action = choose(seen.hand, action_mask, self.weak_suit)
        self.led, self.next_held = suit_after(action), seen.hand_sizes[1]
        return action
