"""One seat at each of many tables, as a native Gymnasium vector environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from ...support.checks import InputError, brief, fixed, one_of, whole
from ...support.seeds import seed_from, seed_or_fresh
from ..core.cards import ACTIONS
from ..core.observation import OBSERVATION_SIZE
from ..history import History
from ..observations import refuse_normalised
from ..render.scene import Scene
from ..tables import MAX_REDEALS, MAX_TABLES, Batch, Integers, Tables, whole_numbers
from .aec import RENDER_MODES, Frame, Info, Options, deal_options, show
from .single_seat import FIXED, Observation, OneSeat

MAX_GAMES_SKIPPED = 100
_OWN_KEYWORDS = ("num_envs", "autoreset_mode", "max_episode_steps")
VECTOR_FIXED = FIXED.union(_OWN_KEYWORDS)

Seeds = int | Sequence[int | None] | None


class _Outcome:
    """What one step does to the learner's episode at each table."""

    def __init__(self, count: int) -> None:
        self.rewards = np.zeros(count, np.float32)
        self.terminated, self.truncated, self.won, self.illegal = (np.zeros(count, bool) for _ in range(4))
        self.final = np.full(count, None, object)  # the last observation, where the episode has ended
        self.histories: dict[int, History] = {}  # the same for `render`, by table
        self.skipped = np.zeros(count, np.int64)  # games that ended before the learner had a choice

    @property
    def done(self) -> np.ndarray:
        return self.terminated | self.truncated


@fixed((), stored=_OWN_KEYWORDS)
class SingleSeatVectorEnv(OneSeat, VectorEnv):
    """The learner is seat 0 at every table, and sees only real decisions: forced moves are played inside.

    Args:
        num_envs: The number of tables.
        autoreset_mode: An `AutoresetMode` or its value. "SameStep" replaces a finished game at once, "NextStep" on the
            following step, and "Disabled" when `reset` is called with a "reset_mask".
        max_episode_steps: Truncates an episode after so many of the learner's decisions. None or -1 sets no limit.
        keywords: Those of `OneSeat`.
    """

    metadata = OneSeat.metadata | {"autoreset_mode": AutoresetMode.SAME_STEP}
    _KEYWORDS = (*OneSeat._KEYWORDS, *_OWN_KEYWORDS)  # noqa: SLF001 (its own base class)

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        max_episode_steps: int | None = None,
        **keywords: Any,
    ) -> None:
        self.num_envs = whole("num_envs", num_envs, 1, MAX_TABLES)
        super().__init__(self.num_envs, **keywords)
        name = autoreset_mode.value if isinstance(autoreset_mode, AutoresetMode) else autoreset_mode
        self.autoreset_mode = AutoresetMode(one_of("autoreset_mode", name, [mode.value for mode in AutoresetMode]))
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode, "render_modes": list(RENDER_MODES)}
        is_endless = max_episode_steps in (None, -1)
        self.max_episode_steps = None if is_endless else whole("max_episode_steps", max_episode_steps, 1, 10**9)
        self.single_observation_space = self._observation_space()
        self.single_action_space = spaces.Discrete(ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

        # In every mode the next game is dealt as soon as one ends, and these describe the game on the table.
        self._masks = np.zeros((self.num_envs, ACTIONS), bool)
        self._observations = np.zeros((self.num_envs, OBSERVATION_SIZE), np.uint8)
        self._pending_rewards = np.zeros(self.num_envs, np.float32)  # earned before the learner's first decision
        self._episode_steps = np.zeros(self.num_envs, np.int64)
        self._held = _Outcome(self.num_envs)  # ended games that are still shown in place of the next ones

    def reset(self, *, seed: Seeds = None, options: Options | None = None) -> tuple[Observation, Info]:
        """Deal new games. Returns the observations, (num_envs, 829), and an info as `step` does.

        Args:
            seed: One seed for the whole environment, or a list with a seed or None for each table.
            options: "reset_mask", (num_envs,) bool, deals only some tables; one seed then gives table i `seed + i`.
                "mano" and "order" fix these deals, and not those that follow.
        """
        indices = self._tables_to_reset((options or {}).get("reset_mask"))
        deal = deal_options(self.rules, options, also=["reset_mask"])
        seed, seeds = self._split_seed(seed, indices)
        refuse_normalised()

        everywhere = len(indices) == self.num_envs
        afresh = everywhere and not (seeds and self._masks.any())  # a table that a list gives None keeps its stream
        super().reset(seed=seed)
        self._opponents.use_stream(self.np_random)
        if afresh:
            self._tables = Tables(self.rules, self.num_envs, seed_from(self.np_random), self._reward)
            batch = self._tables.reset()
        if seeds:
            if everywhere:
                self.np_random = np.random.default_rng(list(seeds.values()))
                self._opponents.use_stream(self.np_random)
            self._opponents.seed_tables(seeds)
            self._tables.abandon(list(seeds), seeds=list(seeds.values()))

        self._held.terminated[indices] = self._held.truncated[indices] = False
        if afresh and not seeds and not deal:
            self._start_episodes(indices, batch)
        else:
            self._deal_again(indices, deal)
        return self._observe(), self._info(_Outcome(self.num_envs))

    def step(self, actions: Integers) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, Info]:
        """Take `actions`, (num_envs,), and play the other seats until the learner must choose at every table.

        Returns the observations, rewards, terminations, truncations and info, each with a row for every table.
        """
        self._require_dealt()
        everywhere, actions = np.arange(self.num_envs), whole_numbers("actions", actions, self.num_envs)
        playing = ~self._held.done
        if self.autoreset_mode == AutoresetMode.DISABLED and not playing.all():
            raise InputError(
                f"The game at table {playing.argmin()} is over, and autoreset is disabled. "
                "Call reset(options={'reset_mask': terminated | truncated})."
            )
        illegal = playing & (~self._masks[everywhere, actions % ACTIONS] | (actions % ACTIONS != actions))
        illegal &= not self._raises  # Tables then refuses the call

        outcome, indices = _Outcome(self.num_envs), everywhere[playing & ~illegal]
        batch = self._tables.step(actions[indices], indices)
        outcome.rewards[playing], self._pending_rewards[playing] = self._pending_rewards[playing], 0
        self._play_others(indices, batch, outcome)
        if illegal.any():
            outcome.rewards[illegal] = self._forfeit_reward()
            outcome.terminated[illegal] = outcome.illegal[illegal] = True
            self._abandon(everywhere[illegal], outcome)
        self._episode_steps += playing
        if self.max_episode_steps and (late := ~outcome.done & (self._episode_steps >= self.max_episode_steps)).any():
            outcome.truncated[late] = True
            self._abandon(everywhere[late], outcome)
        self._episode_steps[outcome.done] = 0
        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            self._held = outcome
        flags = outcome.terminated.copy(), outcome.truncated.copy()
        return self._observe(), outcome.rewards, *flags, self._info(outcome)

    def action_masks(self) -> np.ndarray:
        """The legal actions, (num_envs, 57) bool. A row is empty while its table shows a game that has ended."""
        masks = self._masks.copy()
        masks[self._held.done] = False
        return masks

    def render(self, tables: Sequence[int] | None = None) -> tuple[Frame, ...]:  # type: ignore[override]
        """Each table, or each of `tables`, as the learner sees it: text, a picture, or None once it is printed."""
        self._require_dealt()
        shown = range(self.num_envs) if tables is None else tables
        return tuple(show(self._scene(table), self.render_mode) for table in shown)

    def _scene(self, table: int) -> Scene:
        held = self._held.histories.get(table) if self._held.done[table] else None
        history = held or self._tables.histories([0], [table])[0]
        return Scene.of_game(history.imagine(0), 0)  # what the seat sees is the same in every imagined game

    def _require_dealt(self) -> None:
        if not self._masks.any():
            raise InputError("No cards have been dealt yet. Call reset() for all the tables first.")

    def _tables_to_reset(self, reset_mask: np.ndarray | None) -> np.ndarray:
        mask = np.ones(self.num_envs, bool) if reset_mask is None else np.asarray(reset_mask)
        if mask.shape != (self.num_envs,) or mask.dtype != bool or not mask.any():
            raise InputError(f"reset_mask={brief(reset_mask)} must be {self.num_envs} booleans, at least one true.")
        if not mask.all():
            self._require_dealt()
        return np.flatnonzero(mask)

    def _split_seed(self, seed: Any, indices: np.ndarray) -> tuple[int | None, dict[int, int]]:
        """The seed of the whole environment, and those of single tables by their number. At most one is given."""
        if seed is None:
            return None, {}
        if not isinstance(seed, Sequence) and np.ndim(seed) == 0:
            if len(indices) == self.num_envs:
                return whole("seed", seed, 0, 2**128), {}
            seed = range(seed_or_fresh(seed), int(seed) + self.num_envs)
        if len(seed) != self.num_envs:
            raise InputError(
                f"seed={brief(seed)} must be one number, or a list of {self.num_envs}: one for each table."
            )
        return None, {index: seed_or_fresh(seed[index]) for index in indices.tolist() if seed[index] is not None}

    def _observe(self) -> Observation:
        """The observations that `reset` and `step` return. In "human" mode this also prints the tables."""
        if self.render_mode == "human":
            self.render()
        shown = self._formatted(self._observations.copy(), self._tables.history_arrays() if self.history else None)
        for index in np.flatnonzero(self._held.done):
            final = self._held.final[index]
            if self.history:
                shown["observation"][index], shown["history"][index] = final["observation"], final["history"]
            else:
                shown[index] = final
        return shown

    def _info(self, outcome: _Outcome) -> Info:
        """The keys are always the same. Those that start with _ say at which tables a value holds."""
        done, illegal = outcome.done, outcome.illegal
        ending = {"won": outcome.won, "_won": done.copy(), "illegal_action": illegal, "_illegal_action": done.copy()}
        info = {"action_mask": self.action_masks().view(np.int8), "_action_mask": np.ones(self.num_envs, bool)}
        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            return info | ending
        return info | {"final_obs": outcome.final, "_final_obs": done, "final_info": ending, "_final_info": done.copy()}

    def _deal_again(self, indices: np.ndarray, deal: Options) -> None:
        for _ in range(MAX_REDEALS):
            # A skipped game is followed by a random deal, so ask again at those tables.
            indices = self._start_episodes(indices, self._tables.abandon(indices, **deal))
            if not deal or not len(indices):
                return
        raise self._unplayable(deal)

    def _start_episodes(self, indices: np.ndarray, batch: Batch) -> np.ndarray:
        """Play new deals up to the learner's first decision. Returns the tables whose deal ended before that."""
        self._opponents.draw_lineups(indices)
        self._pending_rewards[indices] = self._episode_steps[indices] = 0
        outcome = _Outcome(self.num_envs)
        outcome.terminated[:] = True  # no game of the learner's is going on
        self._play_others(indices, batch, outcome)
        return np.flatnonzero(outcome.skipped)

    def _abandon(self, indices: np.ndarray, outcome: _Outcome) -> None:
        batch = self._tables.abandon(indices)
        self._end_episodes(indices, outcome)
        self._play_others(indices, batch, outcome)

    def _end_episodes(self, indices: np.ndarray, outcome: _Outcome) -> None:
        seats = np.zeros_like(indices)
        histories = self._tables.history_arrays(seats, indices, ended=True) if self.history else None
        finals = self._formatted(self._tables.final_observations(seats, indices), histories)
        for index, final in zip(indices, iterate(self.single_observation_space, finals), strict=True):
            outcome.final[index] = final
        if self.render_mode:
            outcome.histories.update(zip(indices, self._tables.histories(seats, indices, ended=True), strict=True))
        self._opponents.finish(self._tables, indices)
        self._opponents.draw_lineups(indices)

    def _play_others(self, indices: np.ndarray, batch: Batch, outcome: _Outcome) -> None:
        """Play on until the learner is to act at each of these tables, and account for what happens meanwhile."""
        while True:
            # After the learner's episode has ended, rewards are kept for the next one, unless that game is skipped.
            next_game = outcome.terminated[indices] | outcome.truncated[indices]
            ended = batch.terminated | batch.truncated
            outcome.rewards[indices] += batch.rewards[:, 0] * ~next_game
            self._pending_rewards[indices] = (self._pending_rewards[indices] + batch.rewards[:, 0] * next_game) * ~ended
            outcome.skipped[indices] += ended & next_game
            if outcome.skipped.max() > MAX_GAMES_SKIPPED:
                raise InputError(f"Game after game ends before the learner has a choice. Raise max_steps: {self.rules}")
            if (own := ended & ~next_game).any():
                outcome.terminated[indices[own]] = batch.terminated[own]
                outcome.truncated[indices[own]] = batch.truncated[own]
                outcome.won[indices[own]] = batch.winners[own] == 0
                self._end_episodes(indices[own], outcome)

            mine, others = batch.seats == 0, batch.seats != 0
            self._observations[indices[mine]] = batch.observations[mine]
            self._masks[indices[mine]] = batch.action_masks[mine]
            if not others.any():
                return
            indices, seen = indices[others], (batch.observations[others], batch.action_masks[others])
            actions = self._opponents.act(self._tables, indices, batch.seats[others], *seen)
            batch = self._tables.step(actions, indices)
