"""What earlier releases named or stored differently."""

import contextlib
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from ..support.checks import InputError
from ..support.moved import moved_modules
from .core.cards import CARDS, DRAW
from .core.guessing import any_guess
from .core.log import DEALT, KIND, PLAY
from .core.observation import OBSERVATION_SIZE
from .core.position import Position
from .core.state import NOBODY, TABLE
from .histories import journal
from .histories.following import Follower
from .histories.positions import cards_left, set_up
from .moves import Move, RecordEntry, carry_out
from .rules import HAND

State = dict[str, Any]  # an object's attributes, from a pickle

moved_modules(
    "chupate.envs",
    chance_nodes="trees.chance_nodes",
    decoding="observations.decoding",
    rendering="render.modes",
    scaling="observations.scaling",
    scene="render.scene",
    spaces="observations.spaces",
    text="render.text",
    tree="trees.tree",
)
moved_modules("chupate.envs", **{"histories.guesses": "history"})
vars(journal)["Journal"] = SimpleNamespace  # version 1.1 kept the journal's arrays in an object of that class


def aec_state(state: State) -> State:
    return {"scaled": False, "history": False} | state


def single_seat_state(state: State) -> State:
    names = {"_sitters": "_lineup", "_unpaid": "_pending_reward", "_going": "_in_progress"}
    return aec_state({names.get(name, name): value for name, value in state.items()})


def vector_state(state: State, nothing_held: Any) -> State:
    """Version 1.0 had one mode of autoreset, and kept no observations."""
    state = {"max_episode_steps": None} | state
    if "_held" in state:
        return state
    names = {"_sitters": "_lineups", "_unpaid": "_pending_rewards"}
    observations = np.zeros((state["num_envs"], OBSERVATION_SIZE), np.uint8)
    if state["_masks"].any():
        observations[:] = state["_tables"].state()[:, :OBSERVATION_SIZE]
    return aec_state({names.get(name, name): value for name, value in state.items()}) | {
        "autoreset_mode": AutoresetMode.SAME_STEP,
        "_held": nothing_held,
        "_episode_steps": np.zeros(state["num_envs"], np.int64),
        "_observations": observations,
    }


def opponents_state(state: State, seat: Callable[[Any], Any]) -> State:
    """Version 1.0 held the agents themselves."""
    if "_table_streams" in state:
        return state
    return state | {"_table_streams": {}, "_agents": [agent and seat(agent) for agent in state["_agents"]]}


def tables_state(state: State) -> State:
    """Version 1.0 kept no journal, so the games that its tables are in the middle of began in an UNKNOWN way."""
    state = dict(state)
    state.setdefault("_scaled", False)
    state.setdefault("_notes", journal.blank_notes(state["count"]))
    state.setdefault("_starts", journal.Starts())
    if old := vars(state.pop("_journal", SimpleNamespace())):
        state["_notes"] = journal.Notes(old["openings"], old["cursors"], old["choices"])
        if old["_guesses"] is None:
            state["_starts"] = journal.Starts(old["starts"], old["_pasts"], old["_bounds"])
        else:
            state["_starts"] = journal.starts_of_one_length(old["starts"], old["_guesses"].replayed()[1])
    state["_starts"] = state["_starts"]._replace(tables=_current_layout(state["_starts"].tables))
    return state | {name: _current_layout(state[name]) for name in ("_tables", "_ended")}


def game_state(state: State) -> State:
    """Until version 1.1 a game held its table itself, and version 1.0 kept no log."""
    if "_position" in state:
        return state
    replaced = ("_tables", "_events", "_resampled", "_log", "_logged", "_legal", "_seat", "_room", "_given")
    rules = state["rules"]
    tables = _current_layout(state["_tables"])
    log = state["_log"] if "_log" in state else _past_of(_PositionWithoutPast.at(rules, tables, _NO_PAST), state)
    position = (Position if log[0, KIND] == DEALT else _PositionWithoutPast).at(rules, tables, log)
    position.seeded = not state["_resampled"]
    kept = {name: value for name, value in state.items() if name not in replaced}
    return kept | {"_position": position, "_history": (len(log), tuple(state["_events"]))}


_NO_PAST = np.zeros((1, 3), np.uint8)


class _PositionWithoutPast(Position):
    """It plays on all the same."""

    @property
    def events(self) -> np.ndarray:
        raise InputError("This game was pickled by an older version, and its past cannot be worked out.")


def _current_layout(tables: np.ndarray) -> np.ndarray:
    if tables.dtype == TABLE:
        return tables
    current = np.zeros(len(tables), TABLE)
    for name in tables.dtype.names or ():
        current[name] = tables[name]
    return current


def _past_of(now: Position, state: State) -> np.ndarray:
    if not state["_resampled"]:
        again = Position.dealt(now.rules, state["seed"], state["order"], state["mano"])
        for entry in state["_events"]:
            carry_out(again, entry)
        return again.events
    # A resampled game has lost its deal, and after a reshuffle its first top too, so each is tried.
    for top in [*now.discards[:1], *cards_left(now.rules, [])]:
        with contextlib.suppress(InputError):
            seen = _public_log(now, top, state["mano"], state["_events"])
            cards = any_guess(now.rules, np.concatenate([seen, _playing_every_card(now)]))
            if cards is not None and _looks_alike(again := Position.replayed(now.rules, seen, cards), now):
                return again.events
    return _NO_PAST


def _public_log(now: Position, top: int, mano: int, entries: list[RecordEntry]) -> np.ndarray:
    cards = cards_left(now.rules, [top])
    hands = [cards[HAND * seat :][:HAND] for seat in range(now.rules.players)]
    follower = Follower(set_up(now.rules, hands, top, seat=mano), NOBODY)
    for place, entry in enumerate(entries):
        fits = False
        if isinstance(entry, Move) and entry.action == DRAW and not follower.position["debt"]:
            later = (entries[at] for at in range(place + 1, len(entries)))
            move = next((each for each in later if isinstance(each, Move)), None)
            fits = move.seat == entry.seat and move.action < CARDS if move else now.question == "drawn_card"
        follower.follow(entry, [], fits)
    return follower.seen()


def _playing_every_card(now: Position) -> np.ndarray:
    """Events that make a guess leave every card where it is now, beginning with one that has just been drawn."""
    plays = [(PLAY, seat, card) for seat in range(now.rules.players) for card in now.hand(seat)]
    return np.array(sorted(plays, key=lambda play: play[2] != now["drawn"]), np.uint8)


def _looks_alike(one: Position, other: Position) -> bool:
    seats = range(one.rules.players)
    return all(np.array_equal(one.observe(seat)["observation"], other.observe(seat)["observation"]) for seat in seats)
