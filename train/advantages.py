"""Advantages along each seat's own decisions."""

import numpy as np

from ..envs.rules import MAX_PLAYERS
from ..support.jit import jit_entry


@jit_entry
def seat_advantages(
    seats: np.ndarray, values: np.ndarray, rewards: np.ndarray, ended: np.ndarray, gae_lambda: float
) -> tuple[np.ndarray, np.ndarray]:
    """Undiscounted GAE for arrays of (steps, tables), with rewards of (steps, tables, players).

    A decision earns all that its seat is paid until that seat's next decision, or the end of the game, whoever moves
    meanwhile. Also returns which decisions have either: a seat's last one in the rollout only lends its value.
    """
    steps, tables = seats.shape
    advantages, usable = np.zeros((steps, tables), np.float32), np.zeros((steps, tables), np.bool_)
    earned, next_value, next_advantage = np.zeros(MAX_PLAYERS), np.zeros(MAX_PLAYERS), np.zeros(MAX_PLAYERS)
    for table in range(tables):
        has_next = 0  # a set of seats
        for step in range(steps - 1, -1, -1):
            for seat in range(rewards.shape[2]):
                if ended[step, table]:
                    earned[seat] = next_value[seat] = next_advantage[seat] = 0
                    has_next |= 1 << seat
                earned[seat] += rewards[step, table, seat]

            seat = seats[step, table]
            if has_next >> seat & 1:
                surprise = earned[seat] + next_value[seat] - values[step, table]
                advantages[step, table], usable[step, table] = surprise + gae_lambda * next_advantage[seat], True
            earned[seat], next_value[seat], next_advantage[seat] = 0, values[step, table], advantages[step, table]
            has_next |= 1 << seat
    return advantages, usable
