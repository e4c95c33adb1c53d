"""The one-seat vector environment, in the shape that SB3 expects."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import iterate
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from ...envs.adapters.aec import RENDER_FPS, checked_render_mode, deal_options
from ...envs.adapters.vector import VECTOR_FIXED, SingleSeatVectorEnv
from ...support.checks import InputError, brief, fixed, whole

_SHARED = ("opponents", "render_mode")  # assigned here, they belong to the environment underneath
_NOT_ENDED: dict[str, object] = {"TimeLimit.truncated": False, "illegal_action": False, "is_success": False}


@fixed(VECTOR_FIXED, stored=["num_envs"])
class SingleSeatVecEnv(VecEnv):
    """One seat at each of many tables, for sb3-contrib's MaskablePPO.

    Where a method takes `indices`, that is a table's number, a list of them, or None for all.

    Args:
        num_envs: The number of tables.
        options: The keywords of `gymnasium.make_vec("chupate/ChupateDos-v0")`. Train with `scaled=True`.
    """

    def __init__(self, num_envs: int, **options: Any) -> None:
        self._env = SingleSeatVectorEnv(num_envs, **options)
        if self._env.autoreset_mode != AutoresetMode.SAME_STEP:
            raise InputError("SB3 always resets in the same step. Leave autoreset_mode out, or use gymnasium.make_vec.")
        self._attributes: dict[str, dict[int, object]] = {}  # a caller's own, by name and table
        super().__init__(self._env.num_envs, self._env.single_observation_space, self._env.single_action_space)
        self.metadata["render_fps"] = RENDER_FPS  # type: ignore[assignment]
        self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, int)
        super().__setattr__("opponents", self._env.opponents)  # our own __setattr__ would seat them again

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _SHARED:
            setattr(self._env, name, checked_render_mode(value) if name == "render_mode" else value)
        super().__setattr__(name, self._env.opponents if name == "opponents" else value)

    def set_options(self, options: list[dict] | dict | None = None) -> None:
        """Fix the "mano" and the "order" for the next `reset`: one dictionary for all the tables, or one for each."""
        if options is None or isinstance(options, dict):
            super().set_options(deal_options(self._env.rules, options))
        elif len(options) == self.num_envs:
            super().set_options([deal_options(self._env.rules, one) for one in options])
        else:
            raise InputError(f"options={brief(options)} must be one dictionary, or a list of {self.num_envs}.")

    def reset(self) -> np.ndarray:
        """Deal at every table, as `seed` and `set_options` have asked. Returns the observations, (num_envs, 829)."""
        seed, options = self._seeds[0], self._options
        self._reset_seeds()
        self._reset_options()
        alike: dict[str, list[int]] = {}
        for table, deal in enumerate(options):
            alike.setdefault(repr(deal), []).append(table)
        observations = self._deal(list(range(self.num_envs)), seed, options[0] if len(alike) == 1 else None)
        for tables in alike.values():
            if len(alike) > 1 and options[tables[0]]:
                observations = self._deal(tables, None, options[tables[0]])
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        """Keep `actions`, (num_envs,), for `step_wait`."""
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, object]]]:
        """Take the actions. Returns the observations, rewards, dones and infos; a finished game is replaced at once."""
        observations, rewards, terminated, truncated, info = self._env.step(self._actions)
        done = terminated | truncated
        self._returns += rewards
        self._lengths += 1
        infos: list[dict[str, object]] = [_NOT_ENDED.copy() for _ in range(self.num_envs)]
        for table in np.flatnonzero(done).tolist():
            self.reset_infos[table] = {"action_mask": info["action_mask"][table].copy()}
            infos[table] = {
                "terminal_observation": info["final_obs"][table],
                "TimeLimit.truncated": bool(truncated[table]),
                "illegal_action": bool(info["final_info"]["illegal_action"][table]),
                # With these two, SB3 logs the mean reward and the win rate without a Monitor.
                "episode": {"r": float(self._returns[table]), "l": int(self._lengths[table])},
                "is_success": bool(info["final_info"]["won"][table]),
            }
        self._returns[done] = self._lengths[done] = 0
        return observations, rewards, done, infos

    def action_masks(self) -> np.ndarray:
        """The legal actions, (num_envs, 57) bool."""
        return self._env.action_masks()

    def get_images(self) -> list[np.ndarray]:
        """A picture of each table, under `render_mode="rgb_array"`."""
        if self.render_mode != "rgb_array":
            raise InputError(f"Pictures need render_mode='rgb_array', not {self.render_mode!r}.")
        return self.env_method("render")

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        """Call "action_masks", "render" or "reset" at some tables, with `args` and `kwargs`. Returns each answer."""
        tables = self._get_indices(indices)
        match method_name:
            case "action_masks":
                masks = self.action_masks(*args, **kwargs)
                return [masks[table] for table in tables]
            case "render":
                return list(self._env.render(tables, *args, **kwargs))
            case "reset":
                return self._reset_tables(tables, *args, **kwargs)
        raise InputError(
            f"The tables are one environment, so env_method cannot call {method_name!r}. "
            "It calls action_masks, render and reset. For the rest, use step, get_attr or set_attr."
        )

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """An attribute's value at some tables. The spaces are those of one table."""
        own = self._attributes.get(attr_name, {})
        name = f"single_{attr_name}" if attr_name in ("observation_space", "action_space") else attr_name
        return [own[table] if table in own else getattr(self._env, name) for table in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        """Give an attribute of your own a `value` at some tables, or the `opponents` or `render_mode` of all."""
        tables = self._get_indices(indices)
        if attr_name in _SHARED:
            if len(set(tables)) < self.num_envs:
                raise InputError(f"{attr_name} belongs to all the tables together. Leave indices out.")
            setattr(self, attr_name, value)
        elif attr_name in VECTOR_FIXED or hasattr(self._env, attr_name):
            raise InputError(f"{attr_name} is fixed when the tables are made. Make a new SingleSeatVecEnv.")
        else:
            self._attributes.setdefault(attr_name, {}).update(dict.fromkeys(tables, value))

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """False for each table, whatever the `wrapper_class`: they have no Gymnasium wrappers."""
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        """There is nothing to release."""

    def _get_indices(self, indices: VecEnvIndices) -> list[int]:
        count = self.num_envs
        if indices is None:
            return list(range(count))
        listed = [indices] if isinstance(indices, int | np.integer) else indices
        return [whole("an index", index, -count, count - 1) % count for index in listed]

    def _reset_tables(self, tables: list[int], *, seed: int | None = None, options: Any = None) -> list[Any]:
        observations = self._deal(tables, [seed] * self.num_envs, options)
        rows = list(iterate(self._env.observation_space, observations))
        return [(rows[table], self.reset_infos[table]) for table in tables]

    def _deal(self, tables: list[int], seed: Any, options: dict[str, Any] | None) -> np.ndarray:
        mask = np.zeros(self.num_envs, bool)
        mask[tables] = True
        observations, info = self._env.reset(seed=seed, options={**(options or {}), "reset_mask": mask})
        self._returns[mask] = self._lengths[mask] = 0
        for table in tables:
            self.reset_infos[table] = {"action_mask": info["action_mask"][table]}
        return observations
