"""One seat against loaded opponents, as a Gymnasium environment: in arrays, or in words for a language model."""

import multiprocessing
import operator
import string
import warnings
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ...support.checks import InputError, brief, fixed, flag, one_of
from ...support.seeds import seed_from
from ..core.cards import ACTIONS
from ..core.engine import is_drinks
from ..game import Game, position_of
from ..history import prompt
from ..observations import CheckedOnArrival, history_box, observation_box, refuse_normalised, scale
from ..render.scene import Scene
from ..render.words import read_move
from ..rules import RULE_NAMES, Rules
from ..seating.opponents import Opponent, Opponents
from ..seating.seated import ONLY_TABLE
from ..tables import MAX_REDEALS, NOT_DEALT
from .aec import RENDER_FPS, RENDER_MODES, Frame, Info, Options, checked_render_mode, deal_options, new_game, show

FORFEIT_REWARD = {"win": -1.0, "drinks": -50.0}  # so bad that giving up does not pay
FIXED = RULE_NAMES | {"reward", "on_illegal", "scaled", "history"}
_LETTERS = string.printable + "ú"

Observation = Any  # an array, or with history=True a dictionary of two


@fixed(FIXED, stored=("rules", "scaled", "history"))
class OneSeat:
    """What the single and the vector environment share. The learner is seat 0, and the mano is random.

    Args:
        opponents: An agent from `load_agent`, a list to draw from for each seat and game, or None for random play.
        reward: "win" or "drinks".
        on_illegal: Whether an illegal action is to "forfeit" the game, or to "raise". Raising cannot be the default,
            since Gymnasium's own checks play without the mask.
        render_mode: "ansi", "human", "rgb_array" or None.
        scaled: Whether the learner's observations are float32 from 0 to 1, in place of uint8 counts.
        history: Whether an observation is a dictionary of "observation" and "history", (128, 4) uint8.
        options: Any field of `Rules`.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012 (Gymnasium's own declaration)
    _KEYWORDS: tuple[str, ...] = ("opponents", "reward", "on_illegal", "render_mode", "scaled", "history")

    def __init__(
        self,
        tables: int,
        /,
        *,
        opponents: Opponent | list[Opponent] = None,
        reward: str = "win",
        on_illegal: str = "forfeit",
        render_mode: str | None = None,
        scaled: bool = False,
        history: bool = False,
        **options: int | str,
    ) -> None:
        self.rules = Rules.from_options(options, also=self._KEYWORDS)
        self.render_mode = checked_render_mode(render_mode)
        self.scaled, self.history = flag("scaled", scaled), flag("history", history)
        self._reward, self._drinks = reward, is_drinks(reward)
        self._raises = one_of("on_illegal", on_illegal, ["forfeit", "raise"]) == "raise"
        self._warned = False
        self._opponents = Opponents(opponents, tables, self.rules.players)

    @property
    def opponents(self) -> tuple[Opponent, ...]:
        """The agents that play the other seats. Assigned ones take over at once, in games in progress too."""
        return self._opponents.agents

    @opponents.setter
    def opponents(self, agents: Opponent | list[Opponent]) -> None:
        self._opponents.replace(agents)

    def _observation_space(self) -> spaces.Box | spaces.Dict:
        box = observation_box(self.rules, self.scaled)
        return spaces.Dict(observation=box, history=history_box()) if self.history else box

    def _formatted(self, observations: np.ndarray, histories: np.ndarray | None) -> Observation:
        observations = scale(observations) if self.scaled else observations
        return {"observation": observations, "history": histories} if self.history else observations

    def _forfeit_reward(self) -> float:
        if not self._warned:
            self._warned = True
            warnings.warn(
                "An illegal action forfeited the game. Use action_masks(), or pass on_illegal='raise' to find it.",
                stacklevel=3,
            )
        return FORFEIT_REWARD[self._reward]

    def _unplayable(self, deal: Options) -> InputError:
        return InputError(
            f"With this {' and '.join(deal)}, every game ends before the learner has a choice. "
            f"Ask for another deal, or raise max_steps from {self.rules.max_steps}."
        )


class SingleSeatEnv(OneSeat, gymnasium.Env[Observation, int]):
    """One table, with the keywords of `OneSeat`. Every action of the learner is presented, forced ones too.

    An info has "action_mask", "won" and "illegal_action", and with `history` also the `History` itself.
    """

    _skips_forced = False

    def __init__(self, **keywords: Any) -> None:
        super().__init__(1, **keywords)
        self.observation_space = self._observation_space()
        self.action_space = spaces.Discrete(ACTIONS)  # type: ignore[assignment]
        self._game: Game | None = None
        self._in_progress = False

    def set_wrapper_attr(self, name: str, value: object, *, force: bool = True) -> bool:
        """Refuse a fixed keyword. Gymnasium would set it on the outermost wrapper, to no effect."""
        return super().set_wrapper_attr(name, value, force=force or name in FIXED)

    def reset(self, *, seed: int | None = None, options: Options | None = None) -> tuple[Observation, Info]:
        """Deal, and play up to the learner's turn. Returns its observation, (829,), and an info.

        Args:
            seed: Fixes this game and those after it, the opponents' choices included.
            options: May fix the "mano" and the "order" of the deck.
        """
        deal = deal_options(self.rules, options)
        refuse_normalised()
        super().reset(seed=seed)
        self._opponents.use_stream(self.np_random)
        # A game can end before the learner's first turn. If all do, as under a tiny max_steps, the learner starts.
        for attempt in [deal] * MAX_REDEALS + [{"mano": 0} | deal]:
            self._game = new_game(self.rules, np.random.default_rng(seed_from(self.np_random)), attempt)
            self._opponents.draw_lineups(ONLY_TABLE)
            self._play_others(self._game)
            if self._in_progress:
                observation, info = self._observe()
                return observation, CheckedOnArrival(info) if multiprocessing.parent_process() else info
        raise self._unplayable(deal)

    def step(self, action: int) -> tuple[Observation, float, bool, bool, Info]:
        """Take an action, and play up to the learner's next turn."""
        if not self._in_progress:
            raise InputError("There is no game in progress. Call reset().")
        game, number = self._dealt_game(), _as_number(action)
        try:
            game.step(number)
        except InputError:
            if self._raises:
                raise
            self._in_progress = False
            observation, info = self._observe()
            return observation, self._forfeit_reward(), True, False, info | {"illegal_action": True}

        self._play_others(game)
        observation, info = self._observe()
        reward, won = position_of(game).take_rewards(self._drinks)[0], game.winner is not None
        return observation, reward, won, game.over and not won, info

    def action_masks(self) -> np.ndarray:
        """The legal actions, (57,) bool. It is empty once the episode has ended."""
        return self._observe()[1]["action_mask"].astype(bool)

    def render(self) -> Frame:
        """The table as the learner sees it: text for "ansi", a picture for "rgb_array", printed for "human"."""
        return show(Scene.of_game(self._dealt_game(), 0), self.render_mode)

    def _dealt_game(self) -> Game:
        if self._game is None:
            raise InputError(NOT_DEALT)
        return self._game

    def _observe(self) -> tuple[Observation, Info]:
        game = self._dealt_game()
        observation, mask = game.observe(0).values()
        info = {"action_mask": mask * np.int8(self._in_progress), "won": game.winner == 0, "illegal_action": False}
        if not self.history:
            return self._formatted(observation, None), info
        history = game.seen_by(0)
        return self._formatted(observation, history.array()), info | {"history": history}

    def _play_others(self, game: Game) -> None:
        while (actions := game.legal_actions()) and (game.seat != 0 or (self._skips_forced and len(actions) == 1)):
            if len(actions) > 1:
                observation, mask = game.observe(game.seat).values()
                actions = self._opponents.act(game, ONLY_TABLE, game.seat, observation[None], mask[None]).tolist()
            game.step(actions[0])
        self._in_progress = not game.over
        if game.over:
            self._opponents.finish(game, ONLY_TABLE)
        if self.render_mode == "human":
            self.render()


class TextEnv(SingleSeatEnv):
    """Takes the keywords of `OneSeat`, apart from `scaled` and `history`. Forced moves are played for the learner.

    An observation is `prompt(info["history"])`. An action is any text. It is illegal if `read_move` finds no move.
    """

    _skips_forced = True

    def __init__(self, **keywords: Any) -> None:
        if given := keywords.keys() & {"scaled", "history"}:
            raise InputError(f"{min(given)} is for arrays. A prompt is text, and always tells the history.")
        super().__init__(**keywords, history=True)
        self.observation_space = spaces.Text(5000 + 300 * self.rules.max_steps, charset=_LETTERS)
        self.action_space = spaces.Text(1000, min_length=0, charset=_LETTERS)  # type: ignore[assignment]

    def step(self, action: str) -> tuple[str, float, bool, bool, Info]:  # type: ignore[override]
        """Play the move in a reply, and on to the learner's next real choice."""
        move = read_move(action, self.action_masks())
        if move is None and self._raises and self._in_progress:
            raise InputError(f'The reply {brief(action)} does not end with "Move: " and a legal move.')
        return super().step(-1 if move is None else move)

    def _observe(self) -> tuple[str, Info]:
        _, info = super()._observe()
        return prompt(info["history"]), info


def _as_number(action: int | np.ndarray) -> int:
    """A whole number, alone or in an array of one. Anything else is a bug in the caller, so it never forfeits."""
    try:
        return operator.index(action.item() if hasattr(action, "item") else np.asarray(action).item())
    except (TypeError, ValueError):
        raise InputError(f"action={brief(action)} must be one whole number, from 0 to {ACTIONS - 1}.") from None
