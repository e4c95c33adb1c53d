"""One seat against loaded opponents, as a Gymnasium environment."""

import warnings
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ..support.checks import InputError, one_of
from ..support.seeds import seed_from
from .aec import RENDER_MODES, ChupateDosEnv, observation_box
from .core.cards import ACTIONS
from .opponents import Opponents
from .rules import Rules
from .tables import MAX_REDEALS
from .text import render

FORFEIT = {"win": -1.0, "drinks": -50.0}  # so bad that giving up does not pay


class Forfeits:
    """What an illegal action costs. Gymnasium's own checks play without the mask, so raising cannot be the default."""

    def __init__(self, on_illegal: str, reward: str) -> None:
        self.raises = one_of("on_illegal", on_illegal, ["forfeit", "raise"]) == "raise"
        self._reward, self._warned = FORFEIT[reward], False

    def charge(self) -> float:
        if not self._warned:
            self._warned = True
            warnings.warn(
                "An illegal action forfeited the game. Use action_masks(), or pass on_illegal='raise' to find it.",
                stacklevel=3,
            )
        return self._reward


class SingleSeatEnv(gymnasium.Env[np.ndarray, int]):
    """The learner is seat 0, and the mano is random. Every action of the learner is presented, forced ones too."""

    metadata = {"render_modes": RENDER_MODES, "render_fps": 2}  # noqa: RUF012 (Gymnasium's own declaration)

    def __init__(
        self,
        *,
        opponents: Any = None,
        reward: str = "win",
        on_illegal: str = "forfeit",
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.rules = Rules.from_options(options, also=["opponents", "reward", "on_illegal", "render_mode"])
        self.render_mode = None if render_mode is None else one_of("render_mode", render_mode, RENDER_MODES)
        self._table = ChupateDosEnv(reward=reward, **options)
        self._opponents, self._forfeits = Opponents(opponents), Forfeits(on_illegal, reward)
        self.observation_space = observation_box()
        self.action_space = spaces.Discrete(ACTIONS)  # type: ignore[assignment]
        self._going = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._opponents.reseed(self.np_random)
        options = options or {}
        # A game can end before the learner's first turn. If all do, as under a tiny max_steps, the learner starts.
        for attempt in [options] * MAX_REDEALS + [options | {"mano": 0}]:
            self._table.reset(seed_from(self.np_random), attempt)
            self._sitters = self._opponents.draw(self.rules.players)
            self._play_others()
            if not self._table.game.over:
                break
        self._going, self._unpaid = True, self._table.last(observe=False)[1]
        return self._look()

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self._going:
            raise InputError("There is no game in progress. Call reset().")
        game = self._table.game
        try:
            self._table.step(action)
        except InputError:
            if self._forfeits.raises:
                raise
            self._going = False
            observation, info = self._look()
            return observation, self._forfeits.charge(), True, False, info | {"illegal_action": True, "won": False}

        self._play_others()
        reward, self._unpaid = self._unpaid + self._table._cumulative_rewards["player_0"], 0.0
        self._going = not game.over
        observation, info = self._look()
        if game.over:
            info |= {"illegal_action": False, "won": game.winner == 0}
        return observation, reward, game.winner is not None, game.over and game.winner is None, info

    def action_masks(self) -> np.ndarray:
        return self._look()[1]["action_mask"].astype(bool)

    def render(self) -> Any:
        if self.render_mode == "human":
            print(render(self._table.game, 0), end="\n\n")
        return render(self._table.game, 0) if self.render_mode == "ansi" else None

    def _look(self) -> tuple[np.ndarray, dict[str, Any]]:
        seen = self._table.game.observe(0)
        return seen["observation"], {"action_mask": seen["action_mask"] * np.int8(self._going)}

    def _play_others(self) -> None:
        game = self._table.game
        while not game.over and game.seat != 0:
            legal = game.legal_actions()
            if len(legal) > 1:
                seen = game.observe(game.seat)
                sitter = self._sitters[game.seat, None]
                legal = self._opponents.act(sitter, seen["observation"][None], seen["action_mask"][None]).tolist()
            self._table.step(legal[0])
        if self.render_mode == "human":
            self.render()
