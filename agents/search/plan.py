"""What a search assumes of the other seats, and how it spends its budget."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...envs.contract import HistoryForm
from ...envs.rules import SMALL_DECKS, Rules

_HORIZON_OF_TWO, _HORIZON = 4, 2  # a round of a larger table costs more calls of the network


@dataclass(frozen=True)
class Plan:
    """The defaults, like the constants of this package, are those of `search-v1`. Other values need another name."""

    deals: int
    """The most guessed deals on which an action is played on."""
    prior: tuple[float, ...] = (0.75, 0.0, 0.17, 0.08)
    """The probability that another seat plays by each model: NETWORK, TARGET, HEURISTIC and RANDOM."""
    sharpness: float = 3.5
    """Multiplies a model's logits when choices are read. In playouts the network is greedy."""
    slips: float = 0.02
    """The probability that a seat leaves its model for one choice, and makes it at random."""
    trusts_values: bool = True
    """Whether the network's value is of the `win` reward. If not, playouts go on to the end."""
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

    def horizon_at(self, rules: Rules) -> int:
        """At which of the searcher's next decisions a playout takes the network's value, or 0 for never."""
        if not self.trusts_values or rules.deck in SMALL_DECKS:  # whose playouts are short, and new to most networks
            return 0
        return _HORIZON_OF_TWO if rules.players == 2 else _HORIZON
