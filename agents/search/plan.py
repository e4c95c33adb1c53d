"""What a search assumes of the other seats, and how it spends its budget."""

from dataclasses import dataclass

from ...envs.rules import Rules


@dataclass(frozen=True)
class Plan:
    """The defaults are those of `search-v1`."""

    deals: int
    """The most guessed deals on which an action is played on."""
    prior: tuple[float, ...] = (0.7, 0.0, 0.2, 0.1)
    """The probability that another seat plays by each model: NETWORK, TARGET, HEURISTIC and RANDOM."""
    sharpness: float = 2.0
    """Multiplies a model's logits when choices are read. A network that plays is greedy."""
    slips: float = 0.03
    """The probability that a seat leaves its model, and chooses at random."""
    pull: float = 0.005
    """The chance of winning that an action is credited with for each unit of its log-probability under the network."""
    trusts_values: bool = True
    """Whether the network's value is of the `win` reward. If not, playouts go on to the end."""
    readers: tuple[int, ...] = ()
    """The models that read histories."""
    fewest: int = 12
    horizon: int = 4
    trace: float = 1.0
    prune: float = 5.0
    z: float = 1.5
    delta: float = 0.002
    first: int = 32
    gmul: float = 4
    qmul: float = 1.5

    @property
    def guesses(self) -> int:
        """How many deals are guessed and weighted, before `deals` are drawn from them."""
        return int(self.gmul * self.deals)

    @property
    def queries(self) -> int:
        """The most hands with which a model is asked about one past choice."""
        return int(self.qmul * self.deals)

    def horizon_at(self, rules: Rules) -> int:
        """At which of the searcher's next decisions a playout takes the network's value, or 0 for never."""
        if not self.trusts_values or rules.deck < 40:  # no shipped network has learned the small decks
            return 0
        return self.horizon if rules.players == 2 else 2
