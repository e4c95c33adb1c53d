"""Observations in each of their forms: as named fields, as counts, and scaled from 0 to 1, with their spaces."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from ..support.checks import InputError
from .core.cards import ACTIONS, CARDS
from .core.log import OMITTED
from .core.observation import DECK_BYTE, HIGHEST, LAYOUT, MAX_BYTE, OBSERVATION_SIZE, STATE_HIGHEST
from .core.replay import ARRAY_COLUMNS, ARRAY_ROWS, HISTORY_HIGHEST
from .core.state import LEFT_SUIT, NAMED_SUIT, PLAYED_RANK, PLAYED_SUIT, QUESTIONS
from .rules import SMALL_DECKS, Rules

_DIVISORS = STATE_HIGHEST.astype(np.float32)  # a state starts with an observation, so these serve both
_PLAYERS = LAYOUT.fields["players"][1]  # type: ignore[index]
_TOLERANCE = 1e-3  # in counts: far above float32's rounding, far below any real difference


@dataclass(frozen=True, eq=False)
class Decoded:
    """What one seat knows. Seats count from the observer, who is 0, in the current direction.

    The fields that `Game` or `Rules` has too mean what they mean there. Of the others:
        hand, hand_sizes: The observer's cards, and how many each seat has.
        recycled: The cards that went into the last new stock, and have not been played since.
        to_act: The seat that is asked, or None once the game is over.
        steps_left: Actions until the cut-off, up to 255.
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
    if rows.dtype != np.uint8:
        rows = _as_counts(rows)
    elif rows[:, _PLAYERS].min(initial=2) < 2:
        raise InputError("These uint8 observations show no players. Were scaled ones cast? Keep those as floats.")
    return np.require(rows, np.uint8, ["C", "W"])


def as_masks(action_masks: np.ndarray, count: int) -> np.ndarray:
    """The masks of `count` seats that are to act, as (count, 57) booleans."""
    masks = np.require(action_masks, bool, ["C", "W"])
    if masks.shape != (count, ACTIONS):
        raise InputError(f"{count} observations need masks of shape ({count}, {ACTIONS}), not {masks.shape}.")
    if not masks.any(axis=1).all():
        raise InputError("An action mask is empty: that seat is not the one to act, or its game is over.")
    return masks


def as_history_arrays(histories: Any, length: int = ARRAY_ROWS) -> np.ndarray:
    """History objects, or their arrays, as (rows, length, 4) uint8."""
    if not isinstance(histories, np.ndarray):
        histories = np.array([row.array(length) if hasattr(row, "array") else row for row in histories])
    if histories.shape[1:] != (shape := (length, ARRAY_COLUMNS)):
        raise InputError(f"A history is a History, or its array of shape {shape}, not {histories.shape[1:]}.")
    kind = histories.dtype.kind
    whole = kind == "u" or (kind in "if" and (histories == np.abs(np.rint(histories))).all())
    eventless = histories[histories[:, -1, 0] <= OMITTED]
    is_blanked = (eventless[:, -1, 0] == OMITTED).all() and np.count_nonzero(eventless) == len(eventless)
    if not whole or (histories > HISTORY_HIGHEST[:1].repeat(length, 0)).any() or not is_blanked:
        raise InputError(
            "This is not the array of a history, which holds whole numbers and has its newest event in the last row. "
            "Pass it as History.array() or the environment gave it: not scaled or reordered. To hide every event on "
            "purpose, pass zeros with array[-1, 0] = 1, which says that they were omitted."
        )
    return np.require(histories, np.uint8, ["C", "W"])


def scale(observations: np.ndarray) -> np.ndarray:
    """Observations or states, (..., size) uint8, as float32: each number over its highest possible value."""
    scaled = observations / _DIVISORS[: observations.shape[-1]]
    deck = scaled[..., DECK_BYTE]
    if deck.max(initial=0) > 1:  # a small deck, whose space allows CARDS here
        np.divide(deck, CARDS, out=deck, where=deck > 1)
    return scaled


def is_scaled(observations: np.ndarray) -> np.ndarray:
    """For each row of (count, size), whether it is scaled. Unscaled, its number of players is at least 2."""
    return observations[:, _PLAYERS] <= 1


def _as_counts(observations: np.ndarray) -> np.ndarray:
    if observations.dtype.kind not in "iuf":
        raise InputError(f"An observation holds numbers, not {observations.dtype}.")
    scaled_back = observations * _DIVISORS[:OBSERVATION_SIZE]
    deck = scaled_back[:, DECK_BYTE]
    deck[(deck > _TOLERANCE) & (deck < 0.5)] *= CARDS
    counts = np.where(is_scaled(observations)[:, None], scaled_back, observations)
    nearest = np.rint(np.nan_to_num(counts).clip(0, MAX_BYTE))
    if not (np.abs(counts - nearest) <= _TOLERANCE).all():
        raise InputError(
            "These observations are neither an environment's counts nor those of scaled=True. "
            "Pass them as the environment gave them, before any normalisation or loss of precision."
        )
    return nearest.astype(np.uint8)


def observation_box(rules: Rules, scaled: bool, highest: np.ndarray = HIGHEST) -> spaces.Box:
    """uint8 counts from 0 to `highest`, or with `scaled` as many float32 values from 0 to 1."""
    if scaled:
        return spaces.Box(0, 1, highest.shape, np.float32)
    if rules.deck in SMALL_DECKS:
        highest = highest.copy()
        highest[DECK_BYTE] = CARDS
    return spaces.Box(np.zeros_like(highest), highest, dtype=np.uint8)


def history_box() -> spaces.Box:
    return spaces.Box(np.zeros_like(HISTORY_HIGHEST), HISTORY_HIGHEST, dtype=np.uint8)


def refuse_normalised(info: dict[str, object] | None = None) -> dict[str, object] | None:
    """Called by an environment's reset: refuses SB3's VecNormalize on anything that is uint8. Returns the `info`.

    That wrapper keeps our space, and tells the environment nothing, so the call stack is the only sign of it.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_qualname == "VecNormalize.reset" and (wrapper := frame.f_locals["self"]).norm_obs:
            space, keys = wrapper.observation_space, wrapper.norm_obs_keys
            if any(part.dtype == np.uint8 for part in ([space[key] for key in keys] if keys else [space])):
                advice = "and pass norm_obs_keys=['observation']" if keys else "or pass norm_obs=False"
                raise InputError(
                    "VecNormalize makes floats of these uint8 observations, and SB3 then stores them as uint8, so that "
                    f"-1 becomes 255. Make the environment with scaled=True, {advice}."
                )
    return info


class CheckedOnArrival(dict[str, object]):
    """A reset's info in a worker of SubprocVecEnv. Unpickling it runs the check in the process of VecNormalize."""

    def __reduce__(self) -> tuple[object, ...]:
        return refuse_normalised, (dict(self),)
