"""The game in OpenSpiel. Importing this module registers it as "chupate_dos"."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..support.checks import InputError, brief, extra, whole
from ..support.compiled.ops import listed
from .core.cards import ACTIONS, CARDS, DECK_10, action_name
from .core.engine import MAX_DEBT, is_drinks
from .core.observation import FIELDS, LAYOUT, OBSERVATION_SIZE
from .core.replay import HISTORY_HIGHEST, HISTORY_SHAPE
from .core.state import ASK_DOS, LEFT_SUIT, NAMED_SUIT, PLAYED_RANK, PLAYED_SUIT
from .game import Game, position_of
from .history import History
from .observations import scale
from .render.scene import Scene
from .rules import MAX_PLAYERS, SMALL_DECKS, Rules
from .trees.chance_nodes import Node, choices_in

with extra("openspiel"):
    import pyspiel

__all__ = ["ChupateDosGame", "ChupateDosState"]

_PARAMETERS = vars(Rules()) | {"reward": "win"}
_GAME_TYPE = pyspiel.GameType(
    short_name="chupate_dos",
    long_name="Chupate Dos",
    dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
    information=pyspiel.GameType.Information.IMPERFECT_INFORMATION,
    utility=pyspiel.GameType.Utility.ZERO_SUM,
    reward_model=pyspiel.GameType.RewardModel.TERMINAL,
    max_num_players=MAX_PLAYERS,
    min_num_players=2,
    provides_information_state_string=True,
    provides_information_state_tensor=True,
    provides_observation_string=True,
    provides_observation_tensor=True,
    parameter_specification=_PARAMETERS,
)
_CHANCE, _TERMINAL = int(pyspiel.PlayerId.CHANCE), int(pyspiel.PlayerId.TERMINAL)
_cached_story = functools.lru_cache(maxsize=1 << 17)(History.__str__)  # a solver asks for the same ones at each pass
_SMALL_HISTORY = (36, 3)  # room for the top, 6 own cards, 9 plays, 2 suits named, 16 draws and the win


class ChupateDosGame(pyspiel.Game):
    """What `pyspiel.load_game("chupate_dos")` returns. Player 0 is the mano.

    Args:
        params: Any field of `Rules`, and `reward`: "win" or "drinks".
    """

    def __init__(self, params: Mapping[str, Any] | None = None) -> None:
        options = dict(params or {})
        self.drinks = is_drinks(options.pop("reward", "win"))
        self.rules = rules = Rules.from_options(options, also=["reward"])
        # A bound on glasses: a debt and a penalty for each action, and less than one for each card at the end.
        most = (MAX_DEBT + 1) * rules.max_steps + CARDS if self.drinks else 1
        info = pyspiel.GameInfo(
            num_distinct_actions=ACTIONS,
            max_chance_outcomes=CARDS,
            num_players=rules.players,
            min_utility=-most if self.drinks else -1 / (rules.players - 1),
            max_utility=most,
            utility_sum=0.0,
            max_game_length=rules.max_steps + rules.deck,  # OpenSpiel takes this to bound the chance nodes too
        )
        super().__init__(_GAME_TYPE, info, dict(params or {}))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.get_parameters(),)  # OpenSpiel's pickling would lose `rules`

    def new_initial_state(self) -> "ChupateDosState":
        """The state before the first card is dealt."""
        return ChupateDosState(self)

    def state_from(self, history: History, seed: int | None = None) -> "ChupateDosState":
        """A state that fits a seat's `history`, with players counted from its mano. `seed` picks the other cards."""
        if history.rules != self.rules:
            raise InputError(f"This history is of {history.rules}, and the OpenSpiel game is of {self.rules}.")
        state = self.new_initial_state()
        for choice in choices_in(history.imagine(seed)):
            state.apply_action(choice)
        return state

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> "_Observer | None":
        """The observer of one player's view: the information state with perfect recall, and else the observation.

        For any other type this returns None, as OpenSpiel expects.
        """
        if isinstance(iig_obs_type, dict):  # as OpenSpiel calls it when no type is asked for
            iig_obs_type, params = None, iig_obs_type
        if params:
            raise InputError(f"An observer takes no parameters, and was given {brief(params)}.")
        kind = iig_obs_type or pyspiel.IIGObservationType(perfect_recall=False)
        if not kind.public_info or kind.private_info != pyspiel.PrivateInfoType.SINGLE_PLAYER:
            return None
        return _Observer(self.rules, kind.perfect_recall)


class ChupateDosState(pyspiel.State):
    """A node of the game tree. Actions have their usual numbers, and a chance outcome is a card's number."""

    def __init__(self, game: ChupateDosGame) -> None:
        super().__init__(game)
        self.node = Node(game.rules)
        self._drinks = game.drinks

    def current_player(self) -> int:
        """The seat to act, or OpenSpiel's number for chance or for the end."""
        node = self.node
        if node.game is None or node.action is not None:
            return _CHANCE
        return _TERMINAL if node.game.over else node.game.seat

    def is_terminal(self) -> bool:
        """Whether the game has been won or cut off."""
        return self.current_player() == _TERMINAL

    def chance_outcomes(self) -> list[tuple[int, float]]:
        """Each card that can be dealt or drawn next, with its probability."""
        return self.node.chances()

    def returns(self) -> list[float]:
        """Each player's reward for the whole game, and zeros before its end."""
        if not self.is_terminal():
            return [0.0] * self.node.rules.players
        return position_of(self.node.settled_game()).copy(with_past=False).take_rewards(self._drinks)

    def seen_by(self, player: int) -> History:
        """A player's `History`. There is none at a chance node."""
        return self.node.settled_game().seen_by(player)

    def resample_from_infostate(self, player_id: int, probability_sampler: Callable[[], float]) -> "ChupateDosState":
        """A state that a player cannot tell from this one, as from `History.imagine`. Not at a chance node.

        Args:
            player_id: The player.
            probability_sampler: Returns a number from 0 to 1, which seeds the choice.
        """
        return self.get_game().state_from(self.seen_by(player_id), int(probability_sampler() * 2**53))

    def __str__(self) -> str:
        return _described(self.node, None, lambda game: str(Scene.of_game(game, None)))

    def _legal_actions(self, player: int) -> list[int]:
        return self.node.settled_game().legal_actions()

    def _apply_action(self, action: int) -> None:
        self.node = self.node.child(action)

    def _action_to_string(self, player: int, action: int) -> str:
        return action_name(action)


class _Observer:
    """OpenSpiel's interface for strings and tensors. At a chance node, the tensor is as it was before the action.

    On a small deck the tensors are cut down, since OpenSpiel's tabular policies keep one for every state.
    """

    def __init__(self, rules: Rules, perfect_recall: bool) -> None:
        self._small = rules.deck in SMALL_DECKS
        self._columns = _small_columns() if self._small else np.arange(OBSERVATION_SIZE)
        shapes: dict[str, tuple[int, ...]] = {"player": (rules.players,), "observation": self._columns.shape}
        if perfect_recall:
            shapes["history"] = _SMALL_HISTORY if self._small else HISTORY_SHAPE
        parts = np.zeros(1, [(name, np.float32, shape) for name, shape in shapes.items()])
        self.tensor = parts.view(np.float32)
        self.dict = {name: parts[name][0] for name in shapes}

    def set_from(self, state: ChupateDosState, player: int) -> None:
        self.tensor.fill(0)
        self.dict["player"][whole("player", player, 0, state.node.rules.players - 1)] = 1
        if game := state.node.game:
            self.dict["observation"][:] = scale(game.observe(player)["observation"])[self._columns]
            if "history" in self.dict:
                rows = game.seen_by(player).array() / HISTORY_HIGHEST
                if self._small:  # the events that name no card or action follow from the others
                    rows = rows[rows[:, 2] > 0, :3]
                self.dict["history"][-len(rows) :] = rows

    def string_from(self, state: ChupateDosState, player: int) -> str:
        if "history" in self.dict:
            story = _cached_story if self._small else str
            return _described(state.node, player, lambda game: story(game.seen_by(player)))
        return _described(state.node, player, lambda game: str(Scene.of_game(game, player)))


@functools.cache
def _small_columns() -> np.ndarray:
    """The observation's columns, without those of the cards, suits and seats that no small deck has."""
    views, cards = np.zeros(1, LAYOUT), listed(DECK_10)
    (view,) = views
    for name, shape, _ in FIELDS:
        view[name] = not shape
    for name in ("suit", "to_act", "turn", "hand_sizes", "half_glasses"):
        view[name][:2] = 1
    for row in (view["hand"], view["top"], view["discards"], *view["could_hold"][:2]):
        row[cards] = 1
    view["question"][:ASK_DOS] = 1
    suits = [start + suit for start in (PLAYED_SUIT, NAMED_SUIT, LEFT_SUIT) for suit in range(2)]
    view["lately"][:2, [*suits, *(PLAYED_RANK + card % 12 for card in cards)]] = 1
    return np.flatnonzero(views.view(np.uint8))


def _described(node: Node, player: int | None, describe: Callable[[Game], str]) -> str:
    """The text of a node's game, and at a chance node a line for the draw. With no player, all cards show."""
    if node.game is not None and node.action is None:
        return describe(node.game)
    cards = ", ".join(map(action_name, node.cards if player is None else node.cards_seen_by(player)))
    so_far = f"cards so far: {len(node.cards)} ({cards})"
    if node.game is None or node.action is None:
        return f"The deal, {so_far}" if player is None else f"The deal, for seat {player}, {so_far}"
    return f"{describe(node.game)}\nUnder way: {action_name(node.action)}, {so_far}"


pyspiel.register_game(_GAME_TYPE, ChupateDosGame)
