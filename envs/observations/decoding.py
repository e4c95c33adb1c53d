"""An observation as named fields, for people who write bots."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...support.checks import InputError
from ..core.cards import ACTIONS
from ..core.log import OMITTED
from ..core.observation import LAYOUT, OBSERVATION_SIZE
from ..core.replay import HISTORY_HIGHEST, HISTORY_SHAPE
from ..core.state import LEFT_SUIT, NAMED_SUIT, PLAYED_RANK, PLAYED_SUIT, QUESTIONS
from .spaces import as_bytes


@dataclass(frozen=True, eq=False)
class Decoded:
    """What one seat knows. Seats count from the observer, who is 0, in the current direction.

    Attributes:
        hand: The observer's cards.
        top: The top card.
        suit: The active suit.
        debt: The cards that the seat to act must draw, unless it plays a Dos.
        discards: The cards under the top.
        recycled: The cards that went into the last new stock, and have not been played since.
        stock_size: The number of cards left to draw.
        direction: +1, or -1 once play is reversed.
        question: What the seat to act is asked, or None once the game is over.
        to_act: The seat that is asked, or None once the game is over.
        turn: Whose turn it is.
        steps_left: Actions until the cut-off, up to 255.
        players, deck, speech, dos_on_dos, rey_can_finish: The table's `Rules`.
        hand_sizes, missed_turns, half_glasses: A number for each seat.
        could_hold: (players, 48): how many of a seat's cards could be that card.
        played_suits, named_suits, left_suits: (players, 4): 8 if a seat has just done that, less as it goes on.
        played_ranks: (players, 12), likewise.
    """

    hand: list[int]
    top: int
    suit: int
    debt: int
    discards: list[int]
    recycled: list[int]
    stock_size: int
    direction: int
    question: str | None
    to_act: int | None
    turn: int
    steps_left: int
    players: int
    deck: int
    speech: bool
    dos_on_dos: bool
    rey_can_finish: bool
    hand_sizes: list[int]
    missed_turns: list[int]
    half_glasses: list[int]
    could_hold: np.ndarray
    played_suits: np.ndarray
    played_ranks: np.ndarray
    named_suits: np.ndarray
    left_suits: np.ndarray


def decode(observation: np.ndarray | dict[str, np.ndarray]) -> Decoded:
    """The named fields of one observation: 829 numbers, scaled or not, given alone or in their dictionary."""
    flat = observation["observation"] if isinstance(observation, dict) else observation
    view = as_observations(np.asarray(flat)[None]).view(LAYOUT)[0, 0]
    players, deck = int(view["players"]), int(view["deck_48"])
    if not players:
        raise InputError("This observation is blank: it belongs to no seat.")
    lately, question = view["lately"][:players].astype(int), view["question"]
    plain: dict[str, Any] = {
        **{name: np.flatnonzero(view[name]).tolist() for name in ("hand", "discards", "recycled")},
        **{name: int(view[name].argmax()) for name in ("top", "suit", "turn")},
        **{name: int(view[name]) for name in ("debt", "stock_size", "steps_left")},
        **{name: bool(view[name]) for name in ("speech", "dos_on_dos", "rey_can_finish")},
        **{name: view[name][:players].tolist() for name in ("hand_sizes", "missed_turns", "half_glasses")},
    }
    return Decoded(
        **plain,
        players=players,
        deck={0: 40, 1: 48}.get(deck, deck),
        direction=-1 if view["reversed"] else 1,
        question=QUESTIONS[question.argmax()] if question.any() else None,
        to_act=int(view["to_act"].argmax()) if question.any() else None,
        could_hold=view["could_hold"][:players].astype(int),
        played_suits=lately[:, PLAYED_SUIT:PLAYED_RANK],
        played_ranks=lately[:, PLAYED_RANK:NAMED_SUIT],
        named_suits=lately[:, NAMED_SUIT:LEFT_SUIT],
        left_suits=lately[:, LEFT_SUIT:],
    )


def as_observations(observations: np.ndarray) -> np.ndarray:
    """Observations, (count, 829) and scaled or not, as the contiguous uint8 array that compiled code needs."""
    rows = np.asarray(observations)
    if rows.ndim != 2 or rows.shape[1] != OBSERVATION_SIZE:
        raise InputError(
            f"An observation is an array of {OBSERVATION_SIZE} numbers, and these have the shape {rows.shape[1:]}. "
            "From a dictionary, pass its 'observation'."
        )
    return np.require(as_bytes(rows), np.uint8, ["C", "W"])


def as_masks(action_masks: np.ndarray, count: int) -> np.ndarray:
    """The masks of `count` seats that are to act, as (count, 57) booleans."""
    masks = np.require(action_masks, bool, ["C", "W"])
    if masks.shape != (count, ACTIONS):
        raise InputError(f"{count} observations need masks of shape ({count}, {ACTIONS}), not {masks.shape}.")
    if not masks.any(axis=1).all():
        raise InputError("An action mask is empty: that seat is not the one to act, or its game is over.")
    return masks


def as_history_arrays(histories: Any) -> np.ndarray:
    """History objects, or their arrays, as (rows, 128, 4) uint8."""
    if not isinstance(histories, np.ndarray):
        histories = np.array([row.array() if hasattr(row, "array") else row for row in histories])
    if histories.shape[1:] != HISTORY_SHAPE:
        raise InputError(f"A history is a History, or its array of shape {HISTORY_SHAPE}, not {histories.shape[1:]}.")
    kind = histories.dtype.kind
    whole = kind == "u" or (kind in "if" and (histories == np.abs(np.rint(histories))).all())
    eventless = histories[histories[:, -1, 0] <= OMITTED]
    is_blanked = (eventless[:, -1, 0] == OMITTED).all() and np.count_nonzero(eventless) == len(eventless)
    if not whole or (histories > HISTORY_HIGHEST).any() or not is_blanked:
        raise InputError(
            "This is not the array of a history, which holds whole numbers and has its newest event in the last row. "
            "Pass it as History.array() or the environment gave it: not scaled or reordered. To hide every event on "
            "purpose, pass zeros with array[-1, 0] = 1, which says that they were omitted."
        )
    return np.require(histories, np.uint8, ["C", "W"])
