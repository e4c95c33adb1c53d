"""One seat at each of many tables, as a native Gymnasium vector environment."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ...support.attributes import fixed
from ...support.checks import InputError, brief, flag, one_of, whole
from ...support.seeds import seed_from, seed_or_fresh
from ..core.cards import ACTIONS
from ..core.observation import OBSERVATION_SIZE
from ..observations.scaling import scale
from ..observations.spaces import one_seat_space, refuse_normalised
from ..render.modes import RENDER_FPS, RENDER_MODES, checked_render_mode, scene_of_seat_0, show
from ..rules import Rules
from ..seating.opponents import Opponents
from ..tables import MAX_REDEALS, Batch, Tables, whole_numbers
from .aec import deal_options
from .single_seat import FIXED, KEYWORDS, Forfeits, never_the_learners_turn

MAX_GAMES_SKIPPED = 100
VECTOR_KEYWORDS = (*KEYWORDS, "autoreset_mode", "max_episode_steps")
VECTOR_FIXED = FIXED | {"autoreset_mode", "max_episode_steps", "num_envs"}


@fixed(VECTOR_FIXED, stored=("rules", "scaled", "history", "autoreset_mode", "max_episode_steps", "num_envs"))
class SingleSeatVectorEnv(VectorEnv):
    """The learner is seat 0 at every table, and sees only real decisions: forced moves are played inside.

    Args:
        num_envs: The number of tables.
        autoreset_mode: An `AutoresetMode` or its value. "SameStep" replaces a finished game at once, "NextStep" on the
            following step, and "Disabled" when `reset` is called with a "reset_mask".
        max_episode_steps: Truncates an episode after so many of the learner's decisions. None or -1 sets no limit.
        opponents, reward, on_illegal, render_mode, scaled, history, options: As for `SingleSeatEnv`, but that the info
            holds no `History` objects.
    """

    metadata = {  # noqa: RUF012 (Gymnasium's own declaration)
        "autoreset_mode": AutoresetMode.SAME_STEP,
        "render_modes": RENDER_MODES,
        "render_fps": RENDER_FPS,
    }

    def __init__(
        self,
        num_envs: int = 1,
        *,
        opponents: Any = None,
        reward: str = "win",
        on_illegal: str = "forfeit",
        render_mode: str | None = None,
        scaled: bool = False,
        history: bool = False,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        self.rules = Rules.from_options(options, also=VECTOR_KEYWORDS)
        self._reward, self._tables = reward, Tables(self.rules, num_envs, reward=reward)
        self._opponents, self._forfeits = Opponents(opponents), Forfeits(on_illegal, reward)
        self.render_mode, self.scaled = checked_render_mode(render_mode), flag("scaled", scaled)
        mode = autoreset_mode.value if isinstance(autoreset_mode, AutoresetMode) else autoreset_mode
        self.autoreset_mode = AutoresetMode(one_of("autoreset_mode", mode, [each.value for each in AutoresetMode]))
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode, "render_modes": list(RENDER_MODES)}
        is_endless = max_episode_steps in (None, -1)
        self.max_episode_steps = None if is_endless else whole("max_episode_steps", max_episode_steps, 1, 10**9)
        self.num_envs = self._tables.count
        self.history = flag("history", history)
        self.single_observation_space = one_seat_space(self.rules, self.scaled, self.history)
        self.single_action_space = spaces.Discrete(ACTIONS)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

        # In every mode the next game is dealt as soon as one ends, and these describe the game on the table.
        self._masks = np.zeros((self.num_envs, ACTIONS), bool)
        self._observations = np.zeros((self.num_envs, OBSERVATION_SIZE), np.uint8)
        self._lineups = np.zeros((self.num_envs, self.rules.players), np.int64)
        self._pending_rewards = np.zeros(self.num_envs, np.float32)  # earned before the learner's first decision
        self._episode_steps = np.zeros(self.num_envs, np.int64)
        self._held = _Outcome(self.num_envs)  # ended games that are still shown in place of the next ones

    @property
    def opponents(self) -> tuple[Any, ...]:
        """The agents that play the other seats. Assigned ones take over at once, in the games in progress too."""
        return self._opponents.given

    @opponents.setter
    def opponents(self, agents: Any) -> None:
        self._opponents.seat(agents)
        self._lineups = self._opponents.draw_lineups(np.arange(self.num_envs), self.rules.players)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Deal new games. Returns the observations, (num_envs, 829), and an info as `step` does.

        Args:
            seed: One seed for the whole environment, or a list with a seed or None for each table.
            options: "reset_mask", (num_envs,) bool, deals only some tables; one seed then gives table i `seed + i`.
                "mano" and "order" fix these deals, and not those that follow.
        """
        places = self._tables_to_reset((options or {}).get("reset_mask"))
        deal = deal_options(self.rules, options, also=["reset_mask"])
        seed, seeds = self._split_seed(seed, places)
        refuse_normalised()

        everywhere = len(places) == self.num_envs
        afresh = everywhere and not (seeds and self._masks.any())  # a table that a list gives None keeps its stream
        super().reset(seed=seed)
        self._opponents.follow(self.np_random)
        if afresh:
            self._tables = Tables(self.rules, self.num_envs, seed_from(self.np_random), self._reward)
            batch = self._tables.reset()
        if seeds:
            if everywhere:
                self.np_random = np.random.default_rng(list(seeds.values()))
                self._opponents.reseed(self.np_random)
            self._opponents.seed_tables(seeds)
            self._tables.abandon(list(seeds), seeds=list(seeds.values()))

        self._held.terminated[places] = self._held.truncated[places] = False
        if afresh and not seeds and not deal:
            self._start_episodes(places, batch)
        else:
            self._deal_again(places, deal)
        return self._present(), self._info(_Outcome(self.num_envs), np.zeros(self.num_envs, bool))

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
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
        illegal &= not self._forfeits.raises  # Tables then refuses the call

        outcome, places = _Outcome(self.num_envs), everywhere[playing & ~illegal]
        batch = self._tables.step(actions[places], places)
        outcome.rewards[playing], self._pending_rewards[playing] = self._pending_rewards[playing], 0
        self._play_others(places, batch, outcome)
        if illegal.any():
            outcome.rewards[illegal], outcome.terminated[illegal] = self._forfeits.charge(), True
            self._abandon(everywhere[illegal], outcome)
        self._episode_steps += playing
        if self.max_episode_steps and (late := ~outcome.done & (self._episode_steps >= self.max_episode_steps)).any():
            outcome.truncated[late] = True
            self._abandon(everywhere[late], outcome)
        done = outcome.done
        self._episode_steps[done] = 0

        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            self._held = outcome
        elif self.scaled or self.history:
            for place in everywhere[done]:
                outcome.final[place] = self._as_given(outcome.final[place], outcome.final_histories.get(place))
        flags = outcome.terminated.copy(), outcome.truncated.copy()
        return self._present(), outcome.rewards, *flags, self._info(outcome, illegal)

    def action_masks(self) -> np.ndarray:
        """The legal actions, (num_envs, 57) bool. A row is empty while its table shows a game that has ended."""
        masks = self._masks.copy()
        masks[self._held.done] = False
        return masks

    def render(self, tables: Sequence[int] | None = None) -> tuple[Any, ...]:
        """Each table, or each of `tables`, as the learner sees it: text, a picture, or None once it is printed."""
        self._require_dealt()
        observations, masks, cut_off = self._shown_observations(), self.action_masks(), self._held.truncated
        return tuple(
            show(partial(scene_of_seat_0, observations[table], masks[table], cut_off[table]), self.render_mode)
            for table in (range(self.num_envs) if tables is None else tables)
        )

    def _require_dealt(self) -> None:
        if not self._masks.any():
            raise InputError("No cards have been dealt yet. Call reset() for all the tables first.")

    def _tables_to_reset(self, reset_mask: Any) -> np.ndarray:
        mask = np.ones(self.num_envs, bool) if reset_mask is None else np.asarray(reset_mask)
        if mask.shape != (self.num_envs,) or mask.dtype != bool or not mask.any():
            raise InputError(f"reset_mask={brief(reset_mask)} must be {self.num_envs} booleans, at least one true.")
        if not mask.all():
            self._require_dealt()
        return np.flatnonzero(mask)

    def _split_seed(self, seed: Any, places: np.ndarray) -> tuple[int | None, dict[int, int]]:
        """The seed of the whole environment, and those of single tables by their number. At most one is given."""
        if seed is None:
            return None, {}
        if not isinstance(seed, Sequence) and np.ndim(seed) == 0:
            if len(places) == self.num_envs:
                return whole("seed", seed, 0, 2**128), {}
            seed = range(seed_or_fresh(seed), int(seed) + self.num_envs)
        if len(seed) != self.num_envs:
            raise InputError(
                f"seed={brief(seed)} must be one number, or a list of {self.num_envs}: one for each table."
            )
        return None, {place: seed_or_fresh(seed[place]) for place in places.tolist() if seed[place] is not None}

    def _shown_observations(self) -> np.ndarray:
        observations = self._observations.copy()
        for place in np.flatnonzero(self._held.done):
            observations[place] = self._held.final[place]
        return observations

    def _present(self) -> Any:
        """The observations that `reset` and `step` return. In "human" mode they also print the tables."""
        if self.render_mode == "human":
            self.render()
        histories = self._tables.history_arrays() if self.history else None
        for place in np.flatnonzero(self._held.done) if self.history else ():
            histories[place] = self._held.final_histories[place]  # type: ignore[index]
        return self._as_given(self._shown_observations(), histories)

    def _as_given(self, observations: np.ndarray, histories: np.ndarray | None) -> Any:
        observations = scale(observations) if self.scaled else observations
        return {"observation": observations, "history": histories} if self.history else observations

    def _info(self, outcome: "_Outcome", illegal: np.ndarray) -> dict[str, Any]:
        """The keys are always the same. Those that start with _ say at which tables a value holds."""
        done = outcome.done
        ending = {"won": outcome.won, "_won": done.copy(), "illegal_action": illegal, "_illegal_action": done.copy()}
        info = {"action_mask": self.action_masks().view(np.int8), "_action_mask": np.ones(self.num_envs, bool)}
        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            return info | ending
        return info | {"final_obs": outcome.final, "_final_obs": done, "final_info": ending, "_final_info": done.copy()}

    def _deal_again(self, places: np.ndarray, deal: dict[str, Any]) -> None:
        for _ in range(MAX_REDEALS):
            # The game that follows a skipped one is not dealt as asked.
            places = self._start_episodes(places, self._tables.abandon(places, **deal))
            if not deal or not len(places):
                return
        raise never_the_learners_turn(deal, self.rules)

    def _start_episodes(self, places: np.ndarray, batch: Batch) -> np.ndarray:
        """Play new deals up to the learner's first decision. Returns the tables whose deal ended before that."""
        self._lineups[places] = self._opponents.draw_lineups(places, self.rules.players)
        self._pending_rewards[places] = self._episode_steps[places] = 0
        outcome = _Outcome(self.num_envs)
        outcome.terminated[:] = True  # no game of the learner's is going on
        self._play_others(places, batch, outcome)
        return np.flatnonzero(outcome.skipped)

    def _abandon(self, places: np.ndarray, outcome: "_Outcome") -> None:
        batch = self._tables.abandon(places)
        self._end_episodes(places, outcome)
        self._play_others(places, batch, outcome)

    def _end_episodes(self, places: np.ndarray, outcome: "_Outcome") -> None:
        for place, seen in zip(places, self._tables.final_observations(places * 0, places), strict=True):
            outcome.final[place] = seen
        if self.history:
            outcome.final_histories |= zip(
                places, self._tables.history_arrays(places * 0, places, ended=True), strict=True
            )
        self._opponents.finish(self._tables, places, self._lineups[places])
        self._lineups[places] = self._opponents.draw_lineups(places, self.rules.players)

    def _play_others(self, places: np.ndarray, batch: Batch, outcome: "_Outcome") -> None:
        """Play on until the learner is to act at each of these tables, and account for what happens meanwhile."""
        while True:
            # Once the learner's game has ended, rewards belong to the next, and are lost if it has no part in that.
            later = outcome.terminated[places] | outcome.truncated[places]
            ended = batch.terminated | batch.truncated
            outcome.rewards[places] += batch.rewards[:, 0] * ~later
            self._pending_rewards[places] = (self._pending_rewards[places] + batch.rewards[:, 0] * later) * ~ended
            outcome.skipped[places] += ended & later
            if outcome.skipped.max() > MAX_GAMES_SKIPPED:
                raise InputError(f"Game after game ends before the learner has a choice. Raise max_steps: {self.rules}")
            if (own := ended & ~later).any():
                outcome.terminated[places[own]] = batch.terminated[own]
                outcome.truncated[places[own]] = batch.truncated[own]
                outcome.won[places[own]] = batch.winners[own] == 0
                self._end_episodes(places[own], outcome)

            mine, others = batch.seats == 0, batch.seats != 0
            self._observations[places[mine]] = batch.observations[mine]
            self._masks[places[mine]] = batch.action_masks[mine]
            if not others.any():
                return
            places = places[others]
            agents = self._lineups[places, batch.seats[others]]
            actions = self._opponents.act(
                self._tables, places, agents, batch.observations[others], batch.action_masks[others]
            )
            batch = self._tables.step(actions, places)


class _Outcome:
    """What one step does to the learner's episode at each table."""

    def __init__(self, count: int) -> None:
        self.rewards = np.zeros(count, np.float32)
        self.terminated, self.truncated, self.won = (np.zeros(count, bool) for _ in range(3))
        self.final = np.full(count, None, object)  # the last observation, where the episode has ended
        self.final_histories: dict[int, np.ndarray] = {}
        self.skipped = np.zeros(count, np.int64)  # games that ended before the learner had a choice

    @property
    def done(self) -> np.ndarray:
        return self.terminated | self.truncated
