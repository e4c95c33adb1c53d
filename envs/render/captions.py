"""The words on a picture of a table."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..core.cards import CALL_OUT, CARDS, DRAW, SAY_DOS, SILENT, ULTIMA, action_name
from ..moves import Move, Slip
from .scene import Scene


class Captions(NamedTuple):
    names: Sequence[str]
    """Each seat's."""
    story: str
    """What has just happened."""
    result: str
    """Empty until the game is over."""
    labels: Mapping[str, str]
    """With the keys of `_LABELS`, which play/match/words/ has too."""


_LABELS = {
    "stock": "Stock",
    "suit": "Suit",
    "direction": "Direction",
    "right": "to the right",
    "left": "to the left",
    "debt": "Debt",
    "missed": "Turns owed",
    "caught": "Caught you!",
}
_ACTIONS = {
    DRAW: "draws",
    ULTIMA: "says “¡Última!”",
    SAY_DOS: "says “Dos”",
    SILENT: "says nothing",
    CALL_OUT: "points the offence out",
}
_QUESTIONS = {
    "turn": "{who} is to play.",
    "debt": "{who} must stack a Dos, or take {debt} cards.",
    "after_rey": "After a Rey, {who} goes on.",
    "drawn_card": "{who} must play the card that it drew.",
    "suit": "{who} must name a suit.",
    "dos": "{who} is asked whether it says “Dos”.",
    "ultima": "{who} has one card left, and may say “¡Última!”",
    "call_out_dos": "{who} may point out that {offender} said “Dos”.",
    "call_out_ultima": "{who} may point out that {offender} did not say “¡Última!”",
}


def plain_captions(scene: Scene) -> Captions:
    """In English, with seats known by their numbers: the last move, and what is asked now."""
    names, move, told = [f"Seat {seat}" for seat in range(len(scene.hand_sizes))], scene.last_move, []
    if isinstance(move, Slip):
        told.append(f"{names[move.seat]} says “Dos” out of turn, and pays for it.")
    elif isinstance(move, Move):
        verb = (
            _ACTIONS.get(move.action) or f"{'plays the' if move.action < CARDS else 'names'} {action_name(move.action)}"
        )
        told.append(f"{names[move.seat]} {verb}{'' if move.action == ULTIMA else '.'}")
    if scene.to_act is None:
        result = "Cut off, with no winner" if scene.winner is None else f"{names[scene.winner]} wins"
        return Captions(names, " ".join(told), result, _LABELS)
    question = _QUESTIONS["debt" if scene.debt and scene.question == "turn" else str(scene.question)]
    told.append(question.format(who=names[scene.to_act], offender=names[scene.turn], debt=scene.debt))
    return Captions(names, " ".join(told), "", _LABELS)
