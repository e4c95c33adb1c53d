"""Who sits where."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...agents.base import Agent
from .story import Line, Refusal
from .talk import MAX_NAME, as_name

HOST = 0
NAMES = ("Person", "Toro", "Gato", "Búho", "Zorro", "Lince", "Gallo", "Lobo")


@dataclass
class Seat:
    name: str
    agent: Agent
    """It plays whenever `bot` is set, which in a person's seat is as their stand-in."""
    bot: bool
    taken: bool = False
    """Whether a person has sat down here."""
    ultima_ready: bool = False
    """Whether they have said "¡Última!" ahead of the card that calls for it."""
    hinted: bool = False
    """Whether they have had a hint for their next move."""
    drawn: set[int] = field(default_factory=set)
    """The cards that they have got since last playing one or drawing."""


def seat_person(name: str, seat: Seat, table: Sequence[Seat]) -> None:
    """Put a person in a seat, under a name that no other at the `table` has."""
    name = as_name(name)
    if not 0 < len(name) <= MAX_NAME:
        raise Refusal(Line("why_name", count=MAX_NAME))
    namesakes = [each for each in table if each.name.casefold() == name.casefold()]
    if any(each.taken for each in namesakes):
        raise Refusal(Line("why_name_taken"))
    for bot in namesakes:
        bot.name += " II"
    seat.name = name
    seat.taken = True
