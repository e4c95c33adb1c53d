"""The options of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from .checks import InputError, brief, flag, suggest, whole

MAX_PLAYERS = 8
HAND = 5
MAX_STEPS = 100_000


def smallest_deck(players: int) -> int:
    return 48 if players == MAX_PLAYERS else 40


@dataclass(frozen=True)
class Rules:
    """The size of the table and its house rules."""

    players: int = 2
    """Seats at the table: 2 to 7, or 8 with 48 cards."""
    deck: int = 40
    """40 cards, or 48 with the plain 8s and 9s."""
    speech: bool = False
    """Saying "Dos" and not saying "¡Última!" are punished."""
    dos_on_dos: bool = False
    """A Dos may also open a new debt on a Dos of another suit."""
    rey_can_finish: bool = False
    """A Rey as the last card wins."""
    max_steps: int = 1000
    """A game that nobody has won after this many actions is cut off."""

    def __post_init__(self) -> None:
        if isinstance(self.deck, float) or self.deck not in (40, 48):
            raise InputError(f"deck={brief(self.deck)} is not a Spanish deck. Use 40 or 48.")
        checked = {
            "players": whole("players", self.players, 2, MAX_PLAYERS),
            "deck": int(self.deck),
            "max_steps": whole("max_steps", self.max_steps, 1, MAX_STEPS),
            **{name: flag(name, getattr(self, name)) for name in ("speech", "dos_on_dos", "rey_can_finish")},
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)  # NumPy's scalars become Python's, which JSON can hold
        needed = HAND * self.players + 1
        if needed > self.deck:
            raise InputError(
                f"players={self.players} needs {needed} cards, and this deck has {self.deck}. "
                "Use deck=48, or at most 7 players."
            )

    @classmethod
    def from_options(cls, options: Mapping[str, Any], also: Sequence[str] = ()) -> Self:
        """Rules from keywords or a file. An unknown option is refused with the nearest of these or `also`."""
        known = [field.name for field in fields(cls)]
        for name in options:
            if name not in known:
                raise InputError(f"Unknown option {brief(name)}. {suggest(name, [*known, *also])}")
        return cls(**options)
