"""The PettingZoo AEC environment. The other adapters deal and render with its functions."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium import logger, spaces
from pettingzoo import AECEnv

from ...support.checks import InputError, brief, fixed, flag, one_of, whole
from ...support.seeds import seed_from, seed_or_fresh
from ..core.cards import ACTIONS
from ..core.engine import is_drinks
from ..core.observation import STATE_HIGHEST
from ..core.position import Position
from ..game import Game, position_of
from ..moves import is_legal, refusal
from ..observations import history_box, observation_box, scale
from ..render.scene import Scene
from ..rules import MAX_STEPS, RULE_NAMES, Rules
from ..tables import NOT_DEALT, states_of

RENDER_MODES = ["ansi", "human", "rgb_array"]
RENDER_FPS = 2

Frame = str | np.ndarray | None
Info = dict[str, Any]
Options = dict[str, Any]


def deal_options(rules: Rules, options: Options | None, also: Sequence[str] = ()) -> Options:
    """The "mano" and the "order" among a reset's `options`, checked against the `rules`. `also` lists other keys."""
    if options is None:
        return {}
    if not isinstance(options, Mapping):
        raise InputError(f"options={brief(options)} must be a dictionary, such as {{'mano': 0}}.")
    for name in options:
        one_of("reset option", name, ["mano", "order", *also])
    given = {name: options[name] for name in ("mano", "order") if options.get(name) is not None}
    game = Game(rules, 0, **given) if given else None
    return {name: getattr(game, name) for name in given}


def new_game(rules: Rules, random: np.random.Generator, deal: Options) -> Game:
    """The next game of a random stream, with the mano and the order that `deal` fixes."""
    seed, mano = divmod(seed_from(random), rules.players)
    return Game(rules, seed, deal.get("order"), deal.get("mano", mano))


def checked_render_mode(mode: str | None) -> str | None:
    return None if mode is None else one_of("render_mode", mode, RENDER_MODES)


def show(scene: Scene, mode: str | None) -> Frame:
    """A table: returned as text for "ansi", printed for "human", and drawn as (560, 800, 3) uint8 for "rgb_array"."""
    if mode == "ansi":
        return str(scene)
    if mode == "rgb_array":
        from ..render.picture import draw_table  # slow to import, and few programs draw

        return np.array(draw_table(scene))
    if mode == "human":
        print(scene, end="\n\n")
    elif checked_render_mode(mode) is None:  # it may have been assigned
        logger.warn(f"render() shows nothing without a render_mode. Pass one of {', '.join(RENDER_MODES)}.")
    return None


@fixed(RULE_NAMES | {"reward", "max_cycles"}, stored=("rules", "scaled", "history", "possible_agents"))
class ChupateDosEnv(AECEnv):
    """A PettingZoo AEC environment. It checks its own calls, so it needs none of PettingZoo's slow wrappers.

    The agents are "player_0", "player_1" and so on.

    Args:
        reward: "win" or "drinks".
        render_mode: "ansi", "human", "rgb_array" or None.
        scaled: Whether observations and states are float32 from 0 to 1, in place of uint8 counts.
        max_cycles: PettingZoo's limit. A cycle is as many actions as there are players, so this sets `max_steps`.
        history: Whether each observation has a "history" too, (128, 4) uint8, and each info the `History` itself.
        options: Any field of `Rules`.
    """

    metadata: ClassVar[dict[str, object]] = {
        "name": "chupate_dos_v0",
        "render_modes": RENDER_MODES,
        "render_fps": RENDER_FPS,
        "is_parallelizable": False,
    }

    def __init__(
        self,
        *,
        reward: str = "win",
        render_mode: str | None = None,
        scaled: bool = False,
        max_cycles: int | None = None,
        history: bool = False,
        **options: int | str,
    ) -> None:
        rules = Rules.from_options(options, also=["reward", "render_mode", "scaled", "max_cycles", "history"])
        if max_cycles not in (None, -1):
            steps = whole("max_cycles", max_cycles, 1, 10**9) * rules.players
            limit = rules.max_steps if "max_steps" in options else MAX_STEPS
            rules = dataclasses.replace(rules, max_steps=min(steps, limit))
        self.rules = rules
        self.render_mode, self.scaled = checked_render_mode(render_mode), flag("scaled", scaled)
        self._drinks, self.history = is_drinks(reward), flag("history", history)
        self.possible_agents = [f"player_{seat}" for seat in range(rules.players)]
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        mask = spaces.Box(0, 1, (ACTIONS,), np.int8)
        space = spaces.Dict(observation=observation_box(self.rules, self.scaled), action_mask=mask)
        if self.history:
            space["history"] = history_box()
        self.observation_spaces = {agent: copy.deepcopy(space) for agent in self.possible_agents}
        self.action_spaces: dict[str, spaces.Discrete] = {agent: spaces.Discrete(ACTIONS) for agent in self._seats}
        self.state_space = observation_box(self.rules, self.scaled, STATE_HIGHEST)
        self._random = np.random.default_rng()
        self._game: Game | None = None
        self._position: Position | None = None  # the game's, which is quicker to use at every step
        # The guards of `fixed` leave a key-sharing dictionary, on which Python reads every attribute slowly.
        self.__dict__ = dict(vars(self))

    @property
    def game(self) -> Game:
        """The game in progress. Read it freely, but act through `step`."""
        if self._game is None:
            raise InputError(NOT_DEALT)
        return self._game

    def observation_space(self, agent: str) -> spaces.Dict:
        """An agent's "observation", (829,), and its "action_mask", (57,) int8, and any "history"."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Discrete:
        """An agent's 57 actions."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Options | None = None) -> None:
        """Deal. A `seed` fixes this game and those after it. `options` may fix the "mano" and the deck's "order"."""
        deal = deal_options(self.rules, options, also=["options"])  # PettingZoo's api_test passes this key
        if seed is not None:
            self._random = np.random.default_rng(seed_or_fresh(seed))
        self._game = new_game(self.rules, self._random, deal)
        self._position = position_of(self._game)
        self.agents = list(self._seats)
        self.rewards, self.terminations = dict.fromkeys(self._seats, 0.0), dict.fromkeys(self._seats, False)
        self._cumulative_rewards, self.truncations = self.rewards.copy(), self.terminations.copy()
        self.agent_selection = self.agents[self._position.seat]
        self._skip_agent_selection = None
        self._rewarded = False
        self._drunk = 0
        self._set_infos([0] * len(self.agents))
        if self.render_mode == "human":
            self.render()

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        """What an agent knows, and its legal actions. The mask is empty unless it is to act."""
        if agent not in self._seats:
            one_of("agent", agent, self._seats)
        position = self._position or position_of(self.game)
        seen = position.observe(self._seats[agent])
        if self.history:
            seen["history"] = self.game.seen_by(self._seats[agent]).array()
        return seen | {"observation": scale(seen["observation"])} if self.scaled else seen

    def step(self, action: int | None) -> None:
        """Take the selected agent's action, or None once the game is over. An illegal one raises."""
        position = self._position or position_of(self.game)
        if not position.legal:
            if not self.agents:
                raise InputError("The game is over, and every agent has left. Call reset().")
            if action is not None:
                raise InputError(f"The game is over, so {self.agent_selection} leaves by step(None).")
            self._was_dead_step(action)
            return

        if self.agent_selection != (acting := self.possible_agents[position.seat]):
            raise InputError(f"{acting} is to act, and agent_selection cannot change that. Use reset's option 'mano'.")
        if action is None or not is_legal(action, position.legal):
            raise InputError(refusal(action, position.legal))  # type: ignore[arg-type]
        drunk = position.step(int(action))
        self._cumulative_rewards[acting] = 0.0
        self.agent_selection = self.possible_agents[position.seat]
        if self._rewarded:
            self.rewards, self._rewarded = dict.fromkeys(self.agents, 0.0), False
        if drunk != self._drunk or self.history:
            self._drunk = drunk
            self._set_infos(self.game.half_glasses)
            if self._drinks or not position.legal:  # a win costs the losers glasses too
                self.rewards = dict(zip(self.agents, position.take_rewards(self._drinks), strict=True))
                self._rewarded = True
                self._accumulate_rewards()
        if not position.legal:
            won = self.game.winner is not None
            self.terminations, self.truncations = dict.fromkeys(self.agents, won), dict.fromkeys(self.agents, not won)
        if self.render_mode == "human":
            self.render()

    def _set_infos(self, halves: list[int]) -> None:
        # New dictionaries, since a caller may have kept the last ones.
        self.infos: dict[str, Info] = {agent: {"half_glasses": halves[seat]} for agent, seat in self._seats.items()}
        if self.history:
            for agent, seat in self._seats.items():
                self.infos[agent]["history"] = self.game.seen_by(seat)

    def state(self) -> np.ndarray:
        """For critics, (1213,): the observation of the seat to act, followed by every hand."""
        return states_of(position_of(self.game).tables, np.array([0]), np.array([self.game.seat]), self.scaled)[0]

    def render(self) -> Frame:
        """The table as the agent to act sees it: text for "ansi", a picture for "rgb_array", printed for "human"."""
        return show(Scene.of_game(self.game, self._seats[self.agent_selection]), self.render_mode)

    def close(self) -> None:
        """There is nothing to release."""


env = ChupateDosEnv
