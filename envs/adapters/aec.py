"""The PettingZoo AEC environment."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from ...support.attributes import fixed
from ...support.checks import InputError, brief, flag, one_of, whole
from ...support.seeds import seed_from, seed_or_fresh
from ..core.cards import ACTIONS
from ..core.observation import STATE_HIGHEST, STATE_SIZE
from ..core.rewards import is_drinks
from ..game import Game, position_of
from ..observations.scaling import scale
from ..observations.spaces import history_box, observation_box
from ..render.modes import RENDER_FPS, RENDER_MODES, checked_render_mode, show
from ..render.scene import Scene
from ..rules import MAX_STEPS, RULE_NAMES, Rules
from ..tables import show_states

DEAL_OPTIONS = ("mano", "order")


def deal_options(rules: Rules, options: Mapping[str, Any] | None, also: Sequence[str] = ()) -> dict[str, Any]:
    """The "mano" and the "order" among a reset's `options`, checked against the `rules`. `also` may be there too."""
    if options is None:
        return {}
    if not isinstance(options, Mapping):
        raise InputError(f"options={brief(options)} must be a dictionary, such as {{'mano': 0}}.")
    for name in options:
        one_of("reset option", name, [*DEAL_OPTIONS, *also])
    given = {name: options[name] for name in DEAL_OPTIONS if options.get(name) is not None}
    game = Game(rules, 0, **given) if given else None
    return {name: getattr(game, name) for name in given}


def _glasses_view(game: Game) -> np.ndarray:
    """Every step looks at the glasses, and a view is far quicker to read than the game's property."""
    return position_of(game).tables["half_glasses"][0]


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

    metadata: ClassVar[dict[str, Any]] = {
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
        **options: Any,
    ) -> None:
        super().__init__()
        rules = Rules.from_options(options, also=["reward", "render_mode", "scaled", "max_cycles", "history"])
        if max_cycles not in (None, -1):
            steps = whole("max_cycles", max_cycles, 1, 10**9) * rules.players
            limit = rules.max_steps if "max_steps" in options else MAX_STEPS
            rules = dataclasses.replace(rules, max_steps=min(steps, limit))
        self.rules = rules
        self.render_mode, self.scaled = checked_render_mode(render_mode), flag("scaled", scaled)
        self._drinks, self.history = is_drinks(reward), flag("history", history)
        self.possible_agents = [f"player_{seat}" for seat in range(self.rules.players)]
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self.observation_spaces = {agent: self._new_observation_space() for agent in self.possible_agents}
        self.action_spaces: dict[str, spaces.Discrete] = {each: spaces.Discrete(ACTIONS) for each in self._seats}
        self.state_space = observation_box(self.rules, self.scaled, STATE_HIGHEST)
        self._random = np.random.default_rng()
        self._game: Game | None = None
        self._earned = np.zeros(self.rules.players)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state
        self._half_glasses: list[int] = []
        if self._game:
            self._glasses_view = _glasses_view(self._game)  # its copy is no view

    def _new_observation_space(self) -> spaces.Dict:
        space = spaces.Dict(
            observation=observation_box(self.rules, self.scaled), action_mask=spaces.Box(0, 1, (ACTIONS,), np.int8)
        )
        if self.history:
            space["history"] = history_box()
        return space

    @property
    def game(self) -> Game:
        """The game in progress. Read it freely, but act through `step`."""
        if self._game is None:
            raise InputError("No cards have been dealt yet. Call reset() first.")
        return self._game

    def observation_space(self, agent: str) -> spaces.Dict:
        """An agent's "observation", (829,), and its "action_mask", (57,) int8, and any "history"."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Discrete:
        """An agent's 57 actions."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Deal. A `seed` fixes this game and those after it. `options` may fix the "mano" and the deck's "order"."""
        asked = deal_options(self.rules, options, also=["options"])  # PettingZoo's api_test passes this key
        random = self._random if seed is None else np.random.default_rng(seed_or_fresh(seed))
        deal, mano = divmod(seed_from(random), self.rules.players)
        self._game = Game(self.rules, deal, asked.get("order"), asked.get("mano", mano))
        self._random = random
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.agent_selection = self.agents[self._game.seat]
        self._skip_agent_selection = None
        self._just_paid = False
        self._glasses_view = _glasses_view(self._game)
        self._give_infos()
        if self.render_mode == "human":
            self.render()

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        """What an agent knows, and its legal actions. The mask is empty unless it is to act."""
        if agent not in self._seats:
            one_of("agent", agent, self._seats)
        seen = self.game.observe(self._seats[agent])
        if self.history:
            seen["history"] = self.game.seen_by(self._seats[agent]).array()
        return seen | {"observation": scale(seen["observation"])} if self.scaled else seen

    def step(self, action: int | None) -> None:
        """Take the selected agent's action, or None once the game is over. An illegal one raises."""
        game = self.game
        position = position_of(game)  # its fields are quicker to read than the game's properties
        if not position.legal:
            if not self.agents:
                raise InputError("The game is over, and every agent has left. Call reset().")
            if action is not None:
                raise InputError(f"The game is over, so {self.agent_selection} leaves by step(None).")
            self._was_dead_step(action)
            return

        if self.agent_selection != (acting := self.possible_agents[position.seat]):
            raise InputError(f"{acting} is to act, and agent_selection cannot change that. Use reset's option 'mano'.")
        game.step(action)  # type: ignore[arg-type]
        self._cumulative_rewards[self.agent_selection] = 0.0
        self.agent_selection = self.possible_agents[position.seat]
        if self._just_paid:
            self.rewards = dict.fromkeys(self.agents, 0.0)
        self._just_paid = (self._drinks or not position.legal) and position.pay(self._drinks, self._earned)
        if self._just_paid:
            self.rewards = dict(zip(self.agents, self._earned.tolist(), strict=True))
            self._accumulate_rewards()
        if not position.legal:
            self.terminations = dict.fromkeys(self.agents, game.winner is not None)
            self.truncations = dict.fromkeys(self.agents, game.winner is None)
        if self._glasses_view.tolist() != self._half_glasses or self.history:
            self._give_infos()
        if self.render_mode == "human":
            self.render()

    def earned(self, agent: str) -> float:
        """An agent's reward since it last acted, which is what `last()` gives when it is selected."""
        return self._cumulative_rewards[agent]

    def _give_infos(self) -> None:
        # New dictionaries, since a caller may have kept the last ones.
        self._half_glasses = halves = self._glasses_view.tolist()
        self.infos = {agent: {"half_glasses": halves[seat]} for agent, seat in self._seats.items()}
        for agent, seat in self._seats.items() if self.history else ():
            self.infos[agent]["history"] = self.game.seen_by(seat)

    def state(self) -> np.ndarray:
        """For critics, (1213,): the observation of the seat to act, followed by every hand."""
        states = np.zeros((1, STATE_SIZE), np.uint8)
        show_states(position_of(self.game).tables, states)
        return scale(states[0]) if self.scaled else states[0]

    def render(self) -> Any:
        """The table as the agent to act sees it: text for "ansi", a picture for "rgb_array", printed for "human"."""
        return show(lambda: Scene.of_game(self.game, self._seats[self.agent_selection]), self.render_mode)

    def close(self) -> None:
        """There is nothing to release."""


env = ChupateDosEnv
