"""A best response on a small deck, as an agent."""

import functools

import numpy as np

from ...envs.core.cards import ACTIONS
from ...envs.core.observation import LAYOUT, UNSEEN_SWITCHES
from ...envs.core.walk import keys_of
from ...envs.rules import SWITCHES, Rules
from ...envs.seating.contract import Histories
from ...envs.trees.tree import tree_of
from ...support.checks import InputError
from ..base import Agent

_SHOWN_SWITCHES = [name for name in SWITCHES if name not in UNSEEN_SWITCHES]


class BestResponse(Agent, built_in=True):
    """Makes one fixed choice in each information state, in either seat.

    Args:
        name: As for `Agent`.
        rules: The only rules that it plays.
        choices: For each of the mano's states and then the other seat's, the place of its action among the legal ones.
    """

    _history_form = "arrays"

    def __init__(self, name: str, rules: Rules, choices: np.ndarray) -> None:
        super().__init__(name, 0)
        self._rules, self._choices = rules, choices

    def action_probabilities(
        self, observations: np.ndarray, action_masks: np.ndarray, histories: Histories
    ) -> np.ndarray:
        """(rows, 57): 1 for the action that it takes. The arguments are those of `act_batch`."""
        return np.eye(ACTIONS)[self.act_batch(observations, action_masks, histories)]

    def _choose(self, observations: np.ndarray, masks: np.ndarray, histories: np.ndarray) -> np.ndarray:  # type: ignore[override]
        keys, order = _sorted_keys(self._rules)
        views, asked = observations.view(LAYOUT)[:, 0], keys_of(histories)
        states, is_forced = np.searchsorted(keys, asked).clip(max=len(keys) - 1), masks.sum(1) == 1
        shown = {"deck_48": self._rules.deck} | {name: getattr(self._rules, name) for name in _SHOWN_SWITCHES}
        is_known = np.all([views[name] == value for name, value in shown.items()], 0) & (keys[states] == asked)
        if not (is_forced | is_known).all():
            raise InputError(f"The {self.name} plays only the games that begin with a deal, under {self._rules}.")
        places = np.where(is_forced, 0, self._choices[order[states]])
        return (masks.cumsum(1) > places[:, None]).argmax(1)


@functools.lru_cache(maxsize=2)
def _sorted_keys(rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """Both seats' states in the order of their keys, and the number of each."""
    keys = np.concatenate([states.keys for states in tree_of(rules).seats])
    order = keys.argsort()
    return keys[order], order
