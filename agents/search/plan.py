"""What a search assumes of the other seats, and how it spends its budget."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...envs.rules import SMALL_DECKS, SWITCHES, Rules
from ...envs.seating.contract import HistoryForm
from ..networks.checkpoint import Facts

# The models of a seat. The first two answer queries: the searcher's own network, and an opponent that it was given.
# The next two are compiled. MODELS is their number.
NETWORK, OPPONENT, HEURISTIC, RANDOM, MODELS = range(5)
_HORIZON_OF_TWO, _HORIZON = 4, 2  # a round of a larger table costs more calls of the network
_LONG_GAME = 200  # actions. At any table, fewer than 1 game in 100 takes longer


@dataclass(frozen=True)
class Plan:
    """The defaults, like the constants of this package, are those of `search-v1`. Other values need another name."""

    deals: int
    """The most guessed deals on which an action is played out."""
    trusts_values: bool
    """Whether the network's value is of the `win` reward, with no discount."""
    trained_on: Mapping[str, list[int]]
    """As `NetworkAgent.trained_on`: the rules under which it learned that value."""
    history_forms: Mapping[int, HistoryForm]
    """The models that read histories, and how each takes them."""
    prior: tuple[float, ...] = (0.75, 0.0, 0.17, 0.08)
    """The probability that another seat plays by each model."""
    known: tuple[int | None, ...] = ()
    """The true model of each seat after the searcher's, by seat number. Where there is none, `prior` holds."""
    epsilon: float = 0.02
    """The probability that a seat leaves its model for one choice, and makes it at random."""

    def horizon_at(self, rules: Rules, steps: int) -> int:
        """At which of the searcher's next decisions a playout takes the network's value, after so many `steps`.

        It is 0, and playouts run to the end, wherever that value cannot be read as the chance of winning.
        """
        if not self.trusts_values or rules.deck in SMALL_DECKS:  # whose playouts are short
            return 0
        if rules.max_steps - steps < _LONG_GAME:  # a network has seldom seen the cut-off
            return 0
        for name in ("players", "deck", *SWITCHES):  # a house rule that is newer than the network had its default
            if getattr(rules, name) not in self.trained_on.get(name, [getattr(Rules, name)]):
                return 0
        return _HORIZON_OF_TWO if rules.players == 2 else _HORIZON


def learned_to_win(facts: Facts) -> bool:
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
