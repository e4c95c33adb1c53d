"""The one-seat vector environment, in the shape that SB3 expects."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from ..envs.vector import SingleSeatVectorEnv


class SingleSeatVecEnv(VecEnv):
    """One seat at each of `num_envs` tables, for stock MaskablePPO. Keywords are those of the Gymnasium environment."""

    def __init__(self, num_envs: int, **options: Any) -> None:
        self._env = SingleSeatVectorEnv(num_envs, **options)
        super().__init__(self._env.num_envs, self._env.single_observation_space, self._env.single_action_space)
        self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, int)

    def reset(self) -> np.ndarray:
        observations, _ = self._env.reset(seed=self._seeds[0])
        self._reset_seeds()
        self._returns[:] = self._lengths[:] = 0
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self._env.step(self._actions)
        done = terminated | truncated
        self._returns += rewards
        self._lengths += 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for place in np.flatnonzero(done).tolist():
            infos[place] = {
                "terminal_observation": info["final_obs"][place],
                "TimeLimit.truncated": bool(truncated[place]),
                "illegal_action": bool(info["final_info"]["illegal_action"][place]),
                # With these two, SB3 logs the mean reward and the win rate without a Monitor.
                "episode": {"r": float(self._returns[place]), "l": int(self._lengths[place])},
                "is_success": bool(info["final_info"]["won"][place]),
            }
        self._returns[done] = self._lengths[done] = 0
        return observations, rewards, done, infos

    def action_masks(self) -> np.ndarray:
        return self._env.action_masks()

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        answer = getattr(self._env, method_name)(*args, **kwargs)
        return [answer[place] if method_name == "action_masks" else answer for place in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._env, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self._env, attr_name, value)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        self._env.close()
