"""The two rewards. Both sum to zero over the table."""

import numpy as np

from ...support.checks import one_of
from ...support.compiled.jit import jit_internal
from .engine import GLASS
from .state import NOBODY, Table

REWARDS = ("win", "drinks")


def is_drinks(reward: str) -> bool:
    return one_of("reward", reward, REWARDS) == "drinks"


@jit_internal
def pay(table: Table, drinks: bool, rewards: np.ndarray) -> bool:
    """Write what each seat has earned since the last call. Returns False, and writes nothing, if nobody has."""
    others = table.players - 1
    if not drinks:
        if table.winner == NOBODY:
            return False
        for seat in range(table.players):
            rewards[seat] = 1 if seat == table.winner else -1 / others
        return True

    total = 0
    for seat in range(table.players):
        total += table.half_glasses[seat] - table.rewarded[seat]
    if not total:
        return False
    for seat in range(table.players):
        own = table.half_glasses[seat] - table.rewarded[seat]
        rewards[seat] = ((total - own) / others - own) / GLASS
        table.rewarded[seat] = table.half_glasses[seat]
    return True
