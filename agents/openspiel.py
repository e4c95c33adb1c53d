"""Our agents in OpenSpiel, and OpenSpiel's policies and bots at our tables."""

import functools
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ..envs.core.cards import ACTIONS
from ..envs.game import position_of
from ..envs.history import History
from ..envs.moves import require_going
from ..envs.openspiel import ChupateDosGame, ChupateDosState, pyspiel
from ..envs.seating.seated import SeatedAgent
from ..support.checks import InputError, brief
from ..support.seeds import seed_from, seed_or_fresh
from .adapters.plain import PlainAgent
from .base import Agent
from .loading import AgentLike, load_agent
from .policies import AgentPolicy

# isort: split
# Last, so that a missing OpenSpiel is explained above.
from open_spiel.python.policy import Policy
from open_spiel.python.rl_agent import AbstractAgent
from open_spiel.python.rl_agent_policy import RLAgentPolicy

__all__ = ["as_bot", "as_policy", "from_openspiel"]

Player: TypeAlias = Policy | pyspiel.Bot | AbstractAgent


def as_bot(agent: AgentLike, seed: int | None = None) -> pyspiel.Bot:
    """An OpenSpiel bot, for any seat. It is shown only what its seat has witnessed.

    Args:
        agent: Anything that `evaluate` takes.
        seed: Governs its random choices.
    """
    return _Bot(load_agent(agent), seed)


def as_policy(game: ChupateDosGame, agent: AgentLike) -> Policy:
    """An OpenSpiel policy, for all the seats.

    Args:
        game: From `pyspiel.load_game("chupate_dos")`.
        agent: Anything that `exploitability` takes. If it offers no probabilities, the action that it takes gets 1.
    """
    return _Policy(_checked_game(game), load_agent(agent))


def from_openspiel(
    game: ChupateDosGame, player: Player | Sequence[Player], name: str | None = None, seed: int | None = None
) -> Agent:
    """An agent for our arena and environments. `player` is shown states whose hidden cards are guesses.

    Args:
        game: The game that `player` is for. The agent refuses other rules.
        player: A policy, which has `action_probabilities(state)`. Or a bot, which has `step(state)` and needs no other
            call. Or an RL agent, which is asked in evaluation mode. Or a list of one kind, with one for each seat
            from the mano on.
        name: What results call the agent. By default, the name of the player's class.
        seed: Governs the guesses, and the sampling from a policy. A bot keeps its own random stream.
    """
    seats = _checked_game(game).num_players()
    players = list(player) if isinstance(player, Sequence) else [player] * seats
    default_name = type(players[0]).__name__ if players else ""
    for seat, given in enumerate(players):
        if isinstance(given, pyspiel.ISMCTSBot):
            raise InputError("OpenSpiel's C++ ISMCTSBot crashes on games in Python. Use algorithms.ismcts.ISMCTSBot.")
        built_for = getattr(given, "_player_id", getattr(given, "player_id", None))  # OpenSpiel has no one name for it
        is_shared_cpp_bot = type(given) is pyspiel.Bot and players.count(given) > 1
        if is_shared_cpp_bot or (isinstance(built_for, int) and built_for != seat):
            raise InputError(f"This bot may be bound to one player. Pass a list of {seats}, with a bot for each seat.")
        if isinstance(given, AbstractAgent):  # its `step` takes a time step, and not a state
            players[seat] = RLAgentPolicy(game, given, seat, use_observation=False)
    for method, kind in (("step", _Player), ("action_probabilities", _PolicyPlayer)):
        if len(players) == seats and all(hasattr(given, method) for given in players):
            return PlainAgent(name or default_name, kind(game, players), seed)
    raise InputError(f"player={brief(player)} must be an OpenSpiel policy or bot, or a list of {seats} of one kind.")


def _checked_game(game: pyspiel.Game) -> ChupateDosGame:
    if not isinstance(game, ChupateDosGame):
        raise InputError(f"game={brief(game)} must come from pyspiel.load_game('chupate_dos').")
    return game


class _Bot(pyspiel.Bot):
    def __init__(self, agent: Agent, seed: int | None) -> None:
        super().__init__()
        self._agent, self._random = agent, np.random.default_rng(seed_or_fresh(seed))
        self.restart()

    def restart(self) -> None:
        self._seated = SeatedAgent(self._agent).reseed(seed_from(self._random))

    def restart_at(self, state: ChupateDosState) -> None:
        self.restart()  # an agent with a memory catches up from the history

    def step(self, state: ChupateDosState) -> int:
        game = state.node.settled_game()
        require_going(position_of(game))
        legal = game.legal_actions()
        return legal[0] if len(legal) == 1 else self._seated.act_in(game)


class _Policy(Policy):
    def __init__(self, game: ChupateDosGame, agent: Agent) -> None:
        super().__init__(game, list(range(game.num_players())))
        self._policy = AgentPolicy(agent)
        self._cached = functools.lru_cache(maxsize=1 << 16)(self._ask)  # holds all the states of 8 cards

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.game, self._policy.agent)  # without the cache, which cannot be pickled

    def action_probabilities(self, state: ChupateDosState, player_id: int | None = None) -> dict[int, float]:
        legal = state.legal_actions() if player_id is None else state.legal_actions(player_id)
        if len(legal) <= 1:
            return dict.fromkeys(legal, 1.0)
        return dict(zip(legal, self._cached(state.seen_by(state.current_player())), strict=True))

    def _ask(self, history: History) -> list[float]:
        observations, masks = (array[None] for array in history.observe().values())
        masks = masks.astype(bool)
        return self._policy(observations, masks, [history] if self._policy.history_form else None)[masks].tolist()


class _Player:
    def __init__(self, game: ChupateDosGame, players: list[Player]) -> None:
        self._game, self._players = game, players
        self.reseed(None)

    def reseed(self, seed: int | None) -> None:
        self._random = np.random.default_rng(seed)

    def _player_and_state(self, history: History) -> tuple[Player, ChupateDosState]:
        state = self._game.state_from(history, seed_from(self._random))
        return self._players[state.current_player()], state

    def act(self, observation: np.ndarray, action_mask: np.ndarray, history: History) -> int:
        bot, state = self._player_and_state(history)
        return bot.step(state)


class _PolicyPlayer(_Player):
    def action_probabilities(self, observations: np.ndarray, masks: np.ndarray, histories: list[History]) -> np.ndarray:
        probabilities = np.zeros((len(histories), ACTIONS))
        for row, history in zip(probabilities, histories, strict=True):
            policy, state = self._player_and_state(history)
            offered, legal = policy.action_probabilities(state), state.legal_actions()
            row[legal] = [float(offered.get(action, 0)) for action in legal]
        # Deep CFR's network, for one, spreads some of its weight over the illegal actions.
        return probabilities / probabilities.sum(1, keepdims=True)

    def act(self, observation: np.ndarray, action_mask: np.ndarray, history: History) -> int:
        (weights,) = self.action_probabilities(observation[None], action_mask[None], [history])
        return int(self._random.choice(ACTIONS, p=weights))
