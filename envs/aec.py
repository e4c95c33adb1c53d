"""The PettingZoo AEC environment."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import logger, spaces
from pettingzoo import AECEnv

from ..support.checks import InputError, one_of
from ..support.jit import jit_entry
from ..support.seeds import seed_from, seed_or_fresh
from .core.cards import ACTIONS
from .core.observation import HIGHEST, STATE_HIGHEST, STATE_SIZE
from .core.rewards import is_drinks, pay
from .game import Game
from .rules import Rules
from .tables import show_states
from .text import render

RENDER_MODES = ["ansi", "human"]


def observation_box(highest: np.ndarray = HIGHEST) -> spaces.Box:
    return spaces.Box(np.zeros_like(highest), highest, dtype=np.uint8)


class ChupateDosEnv(AECEnv):
    """Chúpate Dos for 2 to 8 agents. It checks its own calls, so it needs none of PettingZoo's slow wrappers."""

    metadata: ClassVar[dict[str, Any]] = {
        "name": "chupate_dos_v0",
        "render_modes": RENDER_MODES,
        "render_fps": 2,
        "is_parallelizable": False,
    }

    def __init__(self, *, reward: str = "win", render_mode: str | None = None, **options: Any) -> None:
        super().__init__()
        self.rules = Rules.from_options(options, also=["reward", "render_mode"])
        self.render_mode = None if render_mode is None else one_of("render_mode", render_mode, RENDER_MODES)
        self._drinks = is_drinks(reward)
        self.possible_agents = [f"player_{seat}" for seat in range(self.rules.players)]
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self.observation_spaces = {
            agent: spaces.Dict(observation=observation_box(), action_mask=spaces.Box(0, 1, (ACTIONS,), np.int8))
            for agent in self.possible_agents
        }
        self.action_spaces: dict[str, spaces.Discrete] = {each: spaces.Discrete(ACTIONS) for each in self._seats}
        self.state_space = observation_box(STATE_HIGHEST)
        self._random = np.random.default_rng()
        self._game: Game | None = None
        self._earned = np.zeros(self.rules.players)

    @property
    def game(self) -> Game:
        """The game in progress. Read it freely, but act through `step`."""
        if self._game is None:
            raise InputError("No cards have been dealt yet. Call reset() first.")
        return self._game

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Discrete:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Deal. `options` may fix the "mano" and the "order" of the deck."""
        random = self._random if seed is None else np.random.default_rng(seed_or_fresh(seed))
        options, before = options or {}, random.bit_generator.state
        deal, mano = divmod(seed_from(random), self.rules.players)
        try:
            self._game = Game(self.rules, deal, options.get("order"), options.get("mano", mano))
        except InputError:
            random.bit_generator.state = before
            raise
        self._random = random
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}
        self.agent_selection = self.agents[self._game.seat]
        self._skip_agent_selection = None
        self._just_paid = False
        if self.render_mode == "human":
            self.render()

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        if agent not in self._seats:
            one_of("agent", agent, self._seats)
        return self.game.observe(self._seats[agent])

    def step(self, action: int | None) -> None:
        game = self.game
        if game.over:
            if not self.agents:
                raise InputError("The game is over, and every agent has left. Call reset().")
            if action is not None:
                raise InputError(f"The game is over, so {self.agent_selection} leaves by step(None).")
            self._was_dead_step(action)
            return

        game.step(action)  # type: ignore[arg-type]
        self._cumulative_rewards[self.agent_selection] = 0.0
        self.agent_selection = self.possible_agents[game.seat]
        if self._just_paid:
            self.rewards = dict.fromkeys(self.agents, 0.0)
        self._just_paid = (self._drinks or game.over) and _pay(game._tables, self._drinks, self._earned)
        if self._just_paid:
            self.rewards = dict(zip(self.agents, self._earned.tolist(), strict=True))
            self._accumulate_rewards()
        if game.over:
            self.terminations = dict.fromkeys(self.agents, game.winner is not None)
            self.truncations = dict.fromkeys(self.agents, game.winner is None)
            for agent, halves in zip(self.agents, game.half_glasses, strict=True):
                self.infos[agent] = {"half_glasses": halves}
        if self.render_mode == "human":
            self.render()

    def state(self) -> np.ndarray:
        """For critics: the observation of the seat to act, followed by every hand."""
        states = np.zeros((1, STATE_SIZE), np.uint8)
        show_states(self.game._tables, states)
        return states[0]

    def render(self) -> str | None:
        """The table as the agent to act sees it: returned for "ansi", printed for "human"."""
        if self.render_mode is None:
            logger.warn("render() shows nothing without a render_mode. Pass render_mode='ansi' or 'human'.")
            return None
        text = render(self.game, self._seats[self.agent_selection])
        if self.render_mode == "ansi":
            return text
        print(text, end="\n\n")
        return None

    def close(self) -> None:
        """There is nothing to release."""


def env(*, reward: str = "win", render_mode: str | None = None, **options: Any) -> ChupateDosEnv:
    """A PettingZoo AEC environment. Every field of `Rules` is a keyword."""
    return ChupateDosEnv(reward=reward, render_mode=render_mode, **options)


@jit_entry
def _pay(tables: np.ndarray, drinks: bool, rewards: np.ndarray) -> bool:
    return pay(tables[0], drinks, rewards)
