"""One seat at each of many tables, as a native Gymnasium vector environment."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ..support.checks import InputError
from ..support.seeds import seed_from
from .aec import observation_box
from .core.cards import ACTIONS
from .core.observation import OBSERVATION_SIZE
from .opponents import Opponents
from .rules import Rules
from .single_seat import Forfeits
from .tables import Batch, Tables, whole_numbers

MAX_GAMES_SKIPPED = 100


class SingleSeatVectorEnv(VectorEnv):
    """The learner is seat 0 everywhere, and sees only real decisions. A finished game is replaced in the same step."""

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}  # noqa: RUF012 (Gymnasium's own declaration)

    def __init__(
        self,
        num_envs: int = 1,
        *,
        opponents: Any = None,
        reward: str = "win",
        on_illegal: str = "forfeit",
        **options: Any,
    ) -> None:
        self.rules = Rules.from_options(options, also=["opponents", "reward", "on_illegal"])
        self._reward, self._tables = reward, Tables(self.rules, num_envs, reward=reward)
        self._opponents, self._forfeits = Opponents(opponents), Forfeits(on_illegal, reward)
        self.num_envs = self._tables.count
        self.single_observation_space, self.single_action_space = observation_box(), spaces.Discrete(ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._masks = np.zeros((self.num_envs, ACTIONS), bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._opponents.reseed(self.np_random)
        self._tables = Tables(self.rules, self.num_envs, seed_from(self.np_random), self._reward)
        self._sitters = self._opponents.draw(self.num_envs, self.rules.players)
        self._unpaid = np.zeros(self.num_envs, np.float32)
        outcome = _Outcome(self.num_envs)
        outcome.terminated[:] = True  # no game of the learner's is going on
        self._play_others(np.arange(self.num_envs), self._tables.reset(), outcome)
        return outcome.observations, self._info()

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if not self._masks.any():
            raise InputError("No cards have been dealt yet. Call reset() first.")
        everywhere, actions = np.arange(self.num_envs), whole_numbers("actions", actions, self.num_envs)
        illegal = ~self._masks[everywhere, actions % ACTIONS] | (actions % ACTIONS != actions)
        illegal &= not self._forfeits.raises  # Tables then refuses the call

        outcome = _Outcome(self.num_envs)
        places = everywhere[~illegal]
        batch = self._tables.step(actions[places], places)
        outcome.rewards[:], self._unpaid = self._unpaid, np.zeros_like(self._unpaid)
        self._play_others(places, batch, outcome)
        if illegal.any():
            places = everywhere[illegal]
            outcome.rewards[places], outcome.terminated[places] = self._forfeits.charge(), True
            batch = self._tables.abandon(places)
            self._note_ended(places, outcome)
            self._play_others(places, batch, outcome)

        info, done = self._info(), outcome.terminated | outcome.truncated
        if done.any():
            final = {"won": outcome.won, "_won": done.copy(), "illegal_action": illegal, "_illegal_action": done.copy()}
            info |= {"final_obs": outcome.final, "_final_obs": done, "final_info": final, "_final_info": done.copy()}
        return outcome.observations, outcome.rewards, outcome.terminated, outcome.truncated, info

    def action_masks(self) -> np.ndarray:
        return self._masks.copy()

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self._masks.astype(np.int8), "_action_mask": np.ones(self.num_envs, bool)}

    def _note_ended(self, places: np.ndarray, outcome: "_Outcome") -> None:
        for place, seen in zip(places, self._tables.final_observations(places * 0, places), strict=True):
            outcome.final[place] = seen
        self._sitters[places] = self._opponents.draw(len(places), self.rules.players)

    def _play_others(self, places: np.ndarray, batch: Batch, outcome: "_Outcome") -> None:
        """Play on until the learner is to act at each of these tables, and account for what happens meanwhile."""
        skipped = np.zeros(self.num_envs, int)
        while True:
            # Once the learner's game has ended, rewards belong to the next, and are lost if it has no part in that.
            later = outcome.terminated[places] | outcome.truncated[places]
            ended = batch.terminated | batch.truncated
            outcome.rewards[places] += batch.rewards[:, 0] * ~later
            self._unpaid[places] = (self._unpaid[places] + batch.rewards[:, 0] * later) * ~ended
            skipped[places] += ended & later
            if skipped.max() > MAX_GAMES_SKIPPED:
                raise InputError(f"Game after game ends before the learner has a choice. Raise max_steps: {self.rules}")
            if (own := ended & ~later).any():
                outcome.terminated[places[own]] = batch.terminated[own]
                outcome.truncated[places[own]] = batch.truncated[own]
                outcome.won[places[own]] = batch.winners[own] == 0
                self._note_ended(places[own], outcome)

            mine, others = batch.seats == 0, batch.seats != 0
            outcome.observations[places[mine]] = batch.observations[mine]
            self._masks[places[mine]] = batch.action_masks[mine]
            if not others.any():
                return
            places = places[others]
            sitters = self._sitters[places, batch.seats[others]]
            actions = self._opponents.act(sitters, batch.observations[others], batch.action_masks[others])
            batch = self._tables.step(actions, places)


class _Outcome:
    """What one step will return, while it is being gathered."""

    def __init__(self, count: int) -> None:
        self.observations = np.empty((count, OBSERVATION_SIZE), np.uint8)
        self.rewards = np.zeros(count, np.float32)
        self.terminated, self.truncated, self.won = (np.zeros(count, bool) for _ in range(3))
        self.final = np.full(count, None, object)
