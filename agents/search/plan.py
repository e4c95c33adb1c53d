"""What a search assumes of the other seats, and how it spends its budget."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...envs.rules import SMALL_DECKS, SWITCHES, Rules
from ...envs.seating.contract import HistoryForm

_HORIZON_OF_TWO, _HORIZON = 4, 2  # a round of a larger table costs more calls of the network
_LONG_GAME = 200  # actions. At any table, fewer than 1 game in 100 takes longer


@dataclass(frozen=True)
class Plan:
    """The defaults, like the constants of this package, are those of `search-v1`. Other values need another name."""

    deals: int
    """The most guessed deals on which an action is played on."""
    prior: tuple[float, ...] = (0.75, 0.0, 0.17, 0.08)
    """The probability that another seat plays by each model: NETWORK, TARGET, HEURISTIC and RANDOM."""
    known: tuple[int | None, ...] = ()
    """The true model of each seat after the searcher's, by seat number. Where there is none, `prior` holds."""
    sharpness: float = 3.5
    """Multiplies the network's logits when choices are read. In playouts it is greedy."""
    slips: float = 0.02
    """The probability that a seat leaves its model for one choice, and makes it at random."""
    trusts_values: bool = True
    """Whether the network's value is of the `win` reward, with no discount."""
    trained_on: Mapping[str, Any] | None = None
    """As `NetworkAgent.trained_on`: the rules under which it learned that value. None stands for all."""
    history_forms: Mapping[int, HistoryForm] = field(default_factory=dict)
    """The models that read histories, and how each takes them."""

    @property
    def guesses(self) -> int:
        """How many deals are guessed and weighted, before `deals` are drawn from them."""
        return 5 * self.deals + 64

    @property
    def queries(self) -> int:
        """The most hands with which a model is asked about one past choice."""
        return self.deals + 16

    @property
    def playouts(self) -> int:
        """After its first round, a choice stops at this many playouts of all actions together. That bounds its time."""
        return 5 * self.deals // 2

    def horizon_at(self, rules: Rules, steps: int) -> int:
        """At which of the searcher's next decisions a playout takes the network's value, after so many `steps`.

        It is 0, and playouts go on to the end, wherever that value cannot be read as the chance of winning.
        """
        if not self.trusts_values or rules.deck in SMALL_DECKS:  # whose playouts are short
            return 0
        if rules.max_steps - steps < _LONG_GAME:  # a network has hardly met the cut-off
            return 0
        if self.trained_on is not None and not _covers(self.trained_on, rules):
            return 0
        return _HORIZON_OF_TWO if rules.players == 2 else _HORIZON


def learned_to_win(facts: Mapping[str, Any]) -> bool:
    """Whether a checkpoint says that its network was trained so that its value is a chance of winning."""
    settings = facts.get("settings")
    return (
        isinstance(settings, dict)
        and settings.get("reward") == "win"
        and settings.get("gamma", 1) == 1
        and settings.get("vf_coef") != 0
        and settings.get("max_steps") not in range(_LONG_GAME)
        and not facts.get("algorithm")  # a subclass may have rewards of its own
    )


def _covers(trained_on: Mapping[str, Any], rules: Rules) -> bool:
    """A house rule that is newer than the network had its default."""
    names = "players", "deck", *SWITCHES
    return all(getattr(rules, name) in trained_on.get(name, [getattr(Rules, name)]) for name in names)
