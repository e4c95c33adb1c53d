"""How often an agent follows each traditional tip. Sets of cards or actions are the bits of an integer."""

import numpy as np

from ..envs.core import cards
from ..envs.core.cards import CABALLOS, CALL_OUT, DECK_48, DOSES, REYES, SIETES, SOTAS, ULTIMA
from ..envs.core.engine import playable_on, suit_of
from ..envs.core.observation import LAYOUT, View
from ..support.compiled.jit import jit_entry, jit_inline
from ..support.compiled.ops import as_record, lowest, size

HABITS = {
    "stacks_dos": "Stacks a Dos on a debt",
    "keeps_dos": "Keeps a Dos back",
    "keeps_sota": "Holds a Sota for last",
    "rey_chain": "Goes out on a chain of Reyes",
    "blocks_leader": "Turns a Caballo or Siete on the shortest hand",
    "says_ultima": "Says ¡Última!",
    "calls_out": "Points an offence out",
    "draws_by_choice": "Draws though it could play",
}


@jit_inline
def _winning_reyes(hand: int, legal: int, view: View) -> int:
    """The legal Reyes that start a sure way out in this turn."""
    last, winning, starts = hand & ~REYES, 0, legal & REYES
    if size(last) != 1:
        return starts if view.rey_can_finish and not last else 0
    while starts:
        first = lowest(starts)
        starts &= starts - 1
        links = hand & REYES & ~(1 << first) or 1 << first
        while links:
            if last & playable_on(lowest(links), suit_of(lowest(links)), view.dos_on_dos > 0):
                winning |= 1 << first
            links &= links - 1
    return winning


@jit_entry
def count_habits(observations: np.ndarray, masks: np.ndarray, actions: np.ndarray, counts: np.ndarray) -> None:
    """Add to counts[habit] = (times, chances). A chance is a decision with moves both for and against the habit."""
    for row in range(len(actions)):
        view, legal = as_record(observations[row], LAYOUT), cards.actions_in(masks[row])
        free = 0 if view.debt else legal & DECK_48
        next_leads = view.players > 2 and view.hand_sizes[1] < view.hand_sizes[2 : view.players].min()
        follows = (  # the actions that follow each habit, in the order of HABITS
            legal & DOSES if view.debt else 0,
            free & ~DOSES if free & DOSES else 0,
            free & ~SOTAS if free & SOTAS else 0,
            _winning_reyes(cards.cards_in(view.hand), free, view),
            free & (CABALLOS | SIETES) if next_leads else 0,
            legal & 1 << ULTIMA,
            legal & 1 << CALL_OUT,
            legal & 1 << cards.DRAW if free else 0,
        )
        for habit in range(len(follows)):
            if follows[habit] and follows[habit] != legal:
                counts[habit, 0] += follows[habit] >> actions[row] & 1
                counts[habit, 1] += 1
