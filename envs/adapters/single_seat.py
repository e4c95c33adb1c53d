"""One seat against loaded opponents, as a Gymnasium environment."""

import contextlib
import multiprocessing
import operator
import warnings
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ...support.attributes import fixed
from ...support.checks import InputError, brief, flag, one_of
from ...support.seeds import seed_from
from ..core.cards import ACTIONS
from ..observations.scaling import scale
from ..observations.spaces import CheckedOnArrival, one_seat_space, refuse_normalised
from ..render.modes import RENDER_FPS, RENDER_MODES, checked_render_mode, show
from ..render.scene import Scene
from ..rules import RULE_NAMES, Rules
from ..seating.opponents import Opponents
from ..seating.seated import ONLY_TABLE
from ..tables import MAX_REDEALS
from .aec import ChupateDosEnv, deal_options

FORFEIT = {"win": -1.0, "drinks": -50.0}  # so bad that giving up does not pay
KEYWORDS = ("opponents", "reward", "on_illegal", "render_mode", "scaled", "history")
FIXED = RULE_NAMES | {"reward", "on_illegal", "scaled", "history"}


def never_the_learners_turn(deal: dict[str, Any], rules: Rules) -> InputError:
    """The error for a reset whose options cannot be honoured."""
    return InputError(
        f"With this {' and '.join(deal)}, every game ends before the learner has a choice. "
        f"Ask for another deal, or raise max_steps from {rules.max_steps}."
    )


def _as_number(action: Any) -> int:
    """A whole number, alone or in an array of one. Anything else is a slip in the caller's code, and no forfeit."""
    with contextlib.suppress(TypeError, ValueError):
        return operator.index(action.item() if hasattr(action, "item") else np.asarray(action).item())
    raise InputError(f"action={brief(action)} must be one whole number, from 0 to {ACTIONS - 1}.")


class Forfeits:
    """What an illegal action costs. Gymnasium's own checks play without the mask, so raising cannot be the default."""

    def __init__(self, on_illegal: str, reward: str) -> None:
        self.raises = one_of("on_illegal", on_illegal, ["forfeit", "raise"]) == "raise"
        self._reward, self._warned = FORFEIT[reward], False

    def charge(self) -> float:
        """The reward for a forfeit. The first one warns."""
        if not self._warned:
            self._warned = True
            warnings.warn(
                "An illegal action forfeited the game. Use action_masks(), or pass on_illegal='raise' to find it.",
                stacklevel=3,
            )
        return self._reward


@fixed(FIXED, stored=("rules", "scaled", "history"))
class SingleSeatEnv(gymnasium.Env[Any, int]):
    """The learner is seat 0, and the mano is random. Every action of the learner is presented, forced ones too.

    Args:
        opponents: An agent from `load_agent`, a list to draw from for each seat and game, or None for random play.
        reward: "win" or "drinks".
        on_illegal: Whether an illegal action is to "forfeit" the game, or to "raise".
        render_mode: "ansi", "human", "rgb_array" or None.
        scaled: Whether the learner's observations are float32 from 0 to 1, in place of uint8 counts.
        history: Whether an observation is a dictionary of "observation" and "history", (128, 4) uint8. The info then
            has the `History` itself.
        options: Any field of `Rules`.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012 (Gymnasium's own declaration)

    def __init__(
        self,
        *,
        opponents: Any = None,
        reward: str = "win",
        on_illegal: str = "forfeit",
        render_mode: str | None = None,
        scaled: bool = False,
        history: bool = False,
        **options: Any,
    ) -> None:
        self.rules = Rules.from_options(options, also=KEYWORDS)
        self.render_mode, self.scaled = checked_render_mode(render_mode), flag("scaled", scaled)
        self._table = ChupateDosEnv(reward=reward, **options)
        self._opponents, self._forfeits = Opponents(opponents), Forfeits(on_illegal, reward)
        self.history = flag("history", history)
        self.observation_space = one_seat_space(self.rules, self.scaled, self.history)
        self.action_space = spaces.Discrete(ACTIONS)  # type: ignore[assignment]
        self._in_progress = False

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        """Gymnasium would leave a keyword that is no attribute on the outermost wrapper, to no effect."""
        return super().set_wrapper_attr(name, value, force=force or name in FIXED)

    @property
    def opponents(self) -> tuple[Any, ...]:
        """The agents that play the other seats. Assigned ones take over at once, in a game in progress too."""
        return self._opponents.given

    @opponents.setter
    def opponents(self, agents: Any) -> None:
        self._opponents.seat(agents)
        self._lineup = self._opponents.draw_lineups(ONLY_TABLE, self.rules.players)[0]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Deal, and play up to the learner's turn. Returns its observation, (829,), and an info as `step` does.

        Args:
            seed: Fixes this game and those after it, the opponents' choices included.
            options: May fix the "mano" and the "order" of the deck.
        """
        deal = deal_options(self.rules, options)
        refuse_normalised()
        super().reset(seed=seed)
        self._opponents.follow(self.np_random)
        # A game can end before the learner's first turn. If all do, as under a tiny max_steps, the learner starts.
        for attempt in [deal] * MAX_REDEALS + [{"mano": 0} | deal]:
            self._table.reset(seed_from(self.np_random), attempt)
            self._lineup = self._opponents.draw_lineups(ONLY_TABLE, self.rules.players)[0]
            self._play_others()
            if not self._table.game.over:
                break
        self._in_progress = not self._table.game.over
        if not self._in_progress:
            raise never_the_learners_turn(deal, self.rules)
        self._pending_reward = self._table.last(observe=False)[1]  # earned before the learner's first turn
        observation, info = self._observe()
        return observation, CheckedOnArrival(info) if multiprocessing.parent_process() else info

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take an action, and play to the learner's next turn. Infos have "action_mask", "won" and "illegal_action"."""
        if not self._in_progress:
            raise InputError("There is no game in progress. Call reset().")
        game = self._table.game
        number = _as_number(action)
        try:
            self._table.step(number)
        except InputError:
            if self._forfeits.raises:
                raise
            self._in_progress = False
            observation, info = self._observe()
            return observation, self._forfeits.charge(), True, False, info | {"illegal_action": True}

        self._play_others()
        reward, self._pending_reward = self._pending_reward + self._table.earned("player_0"), 0.0
        self._in_progress = not game.over
        observation, info = self._observe()
        return observation, reward, game.winner is not None, game.over and game.winner is None, info

    def action_masks(self) -> np.ndarray:
        """The legal actions, (57,) bool. It is empty once the episode has ended."""
        return self._observe()[1]["action_mask"].astype(bool)

    def render(self) -> Any:
        """The table as the learner sees it: text for "ansi", a picture for "rgb_array", printed for "human"."""
        return show(lambda: Scene.of_game(self._table.game, 0), self.render_mode)

    def _observe(self) -> tuple[Any, dict[str, Any]]:
        seen = self._table.game.observe(0)
        observation = scale(seen["observation"]) if self.scaled else seen["observation"]
        info: dict[str, Any] = {"action_mask": seen["action_mask"] * np.int8(self._in_progress)}
        info |= {"won": self._table.game.winner == 0, "illegal_action": False}
        if not self.history:
            return observation, info
        history = self._table.game.seen_by(0)
        return {"observation": observation, "history": history.array()}, info | {"history": history}

    def _play_others(self) -> None:
        game = self._table.game
        while not game.over and game.seat != 0:
            legal = game.legal_actions()
            if len(legal) > 1:
                seen, agent = game.observe(game.seat), self._lineup[game.seat, None]
                observations, masks = seen["observation"][None], seen["action_mask"][None]
                legal = self._opponents.act(game, ONLY_TABLE, agent, observations, masks).tolist()
            self._table.step(legal[0])
        if game.over:
            self._opponents.finish(game, ONLY_TABLE, self._lineup[None])
        if self.render_mode == "human":
            self.render()
