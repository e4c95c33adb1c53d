"""The state of a model in training, in the form that SB3's callbacks, logger and zips expect."""

import collections
import contextlib
import inspect
import math
import numbers
import os
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NoReturn

import numpy as np
from pydantic import JsonValue
from sb3_contrib import MaskablePPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import FloatSchedule, LinearSchedule
from torch import Tensor, nn
from torch.optim import Optimizer

from ...agents.base import Agent
from ...agents.networks.running import has_critic, history_length, is_stateless
from ...support.checks import InputError
from ...support.system import thread_count
from ..distributed.ranks import CURRENT_RANKS, Ranks
from ..rollouts.batches import Rollout
from ..rollouts.workers import BuiltIn, Workers
from ..settings import Settings
from .assignments import ASSIGNABLE, SCHEDULE, checked_assignment, class_body_assignments
from .policy import NetworkPolicy
from .vec_env import SingleSeatVecEnv

_OUR_MODULES = ("chupate.train.ppo", "chupate.train.self_play", __name__, "stable_baselines3.", "sb3_contrib.")


class SB3Model(BaseAlgorithm):
    """What `SelfPlay` holds, apart from its loop."""

    whole_games = False
    """Whether to keep each decision until its game ends, for `rollout.finished`."""
    uses: tuple[str, ...] = ()
    """Those of PPO's own settings that this algorithm reads too, such as "gamma". The others are refused."""
    defaults: ClassVar[dict[str, object]] = {}
    """Its own defaults for some settings."""
    policy: NetworkPolicy
    predict, dump_logs = MaskablePPO.predict, MaskablePPO.dump_logs

    def __init__(self, settings: Settings, network: nn.Module) -> None:
        self.settings, self.value_unit = settings, settings.value_unit  # SB3's zips hold the unit, and no settings
        length = history_length(network)
        self.workers = Workers(settings, length, self.whole_games, CURRENT_RANKS.get(Ranks()))
        # It tells callbacks the spaces and the number of tables, and is never stepped: the workers play.
        rules = vars(settings.first_rules())
        placeholder = SingleSeatVecEnv(self.workers.tables, reward=settings.reward, history=bool(length), **rules)
        super().__init__(
            NetworkPolicy,
            placeholder,
            settings.learning_rate,
            {"network": network, "optimizer": settings.optimizer, "momentum": settings.momentum},
            device=settings.device,
            support_multi_env=True,
            seed=settings.seed,
        )
        self._setup_model()
        self.n_steps, self.batch_size = settings.rollout_steps, settings.batch_size
        self.max_grad_norm = settings.max_grad_norm
        self.threads = _threads(settings) if self.device.type != "mps" else 1  # MPS must never be used from two
        self.rollouts = 0
        self.seconds = 0.0
        self.stopping = False
        """Set this to save and end the run after the update in hand, as Ctrl-C does."""
        self.assigned: dict[str, JsonValue] = {}
        """What a subclass or a callback has given each of SB3's attributes, in the order of the last assignments."""
        self.assignment_count = 0
        self._has_privileged_critic = has_critic(network)
        self._metrics: dict[str, list[float]] = collections.defaultdict(list)
        self._built_in_attributes = {*vars(self), "_built_in_attributes"}
        for name, value in class_body_assignments(type(self)).items():
            setattr(self, name, value)

    def _setup_model(self) -> None:
        self.lr_schedule = FloatSchedule(LinearSchedule(self.settings.learning_rate, 0, 1))
        self.policy = NetworkPolicy(self.observation_space, self.action_space, self.lr_schedule, **self.policy_kwargs)
        self.policy.to(self.device)
        self._last_obs = np.zeros(0)  # or SB3 would reset the placeholder
        self.set_logger(Logger(None, []))

    def __setattr__(self, name: str, value: Any) -> None:
        if "_built_in_attributes" not in vars(self):
            return super().__setattr__(name, value)
        super().__setattr__(name, checked_assignment(self, name, value))
        if name == "learning_rate":
            vars(self)["lr_schedule"] = FloatSchedule(value)
        if name in ASSIGNABLE:
            self.assigned.pop(name, None)
            is_number = isinstance(value, numbers.Real | np.bool_ | None)
            self.assigned[name] = np.asarray(value).item() if is_number else SCHEDULE
        if name not in ("stopping", "settings", "verbose"):  # these change no update
            vars(self)["assignment_count"] += 1

    def added_attributes(self) -> dict[str, object]:
        """The attributes that a subclass or a callback has added, less those that it excludes from saving."""
        left_out = {*self._built_in_attributes, *self._excluded_save_params()}
        return {name: value for name, value in vars(self).items() if name not in left_out}

    @property
    def network(self) -> nn.Module:
        """The module that is being trained."""
        return self.policy.get_submodule("network")

    def agent_network(self) -> nn.Module:
        """The module that every checkpoint, snapshot and evaluation gets. It must be built as `network` is."""
        return self.network

    @property
    def rollout_buffer(self) -> Rollout[np.ndarray]:
        """The latest rollout of this process's tables."""
        return self.workers.buffer

    @property
    def progress(self) -> float:
        """The share of the budget that is spent, from 0 to 1."""
        return min(self.settings.spent(self.num_timesteps, self.seconds), 1.0)

    @property
    def process_index(self) -> int:
        """This process's rank among the run's `settings.processes`. Rank 0 writes the run folder."""
        return self.workers.ranks.index

    def log(self, name: str, value: float | Tensor) -> None:
        """Note a `value` of a metric. Their mean over the update is logged as `train/` and the `name`."""
        self._metrics[name].append(value.item() if isinstance(value, Tensor) else float(value))

    def _record_metrics(self) -> None:
        """Hand the logger the means of this update so far, over all the processes."""
        shares = self.workers.ranks.all_gather("the metrics", self._metrics)
        for name in {name for share in shares for name in share}:
            values = [value for share in shares for value in share.get(name, ())]
            self.logger.record(f"train/{name}", float(np.mean(sorted(values))))  # threads add them in any order

    @contextlib.contextmanager
    def _learning(self, opponents: Sequence[Agent], has_callbacks: bool) -> Iterator[None]:
        """Start SB3's clocks and the workers' threads, which get only the parts of this run that are thread-safe."""
        self._setup_learn((self.settings.steps or math.inf) - self.num_timesteps, [], reset_num_timesteps=False)  # type: ignore[arg-type]
        hooks = [name for name in dir(type(self)) if inspect.isfunction(getattr(type(self), name))]
        modules = {name: str(getattr(getattr(self, name), "__module__", "")) for name in hooks}
        overridden = {name for name, module in modules.items() if not module.startswith(_OUR_MODULES)}
        is_ours = is_stateless(self.network)
        opponents_are_ours = all(agent.contract.thread_safe for agent in opponents)
        built_in = BuiltIn(
            network=is_ours,
            players="act" not in overridden and is_stateless(self.agent_network()) and opponents_are_ours,
            loss=not overridden & {"loss", "log"},
            everything=is_ours and not (overridden or has_callbacks or history_length(self.network)),
        )
        with self.workers.running(self.threads, built_in), self.workers.ranks.averaging_every_step():
            yield

    def _sync_ranks(self, purpose: str, message: object = None) -> list[Any]:
        """Give every rank the hyperparameters that rank 0 has been assigned. Returns each rank's `message`."""
        messages, assigned = zip(*self.workers.ranks.all_gather(purpose, (message, self.assigned)), strict=True)
        for name, value in assigned[0].items() if self.process_index else ():
            if value != SCHEDULE and (name, value) not in self.assigned.items():
                setattr(self, name, value)
        return list(messages)

    def _update_learning_rate(self, optimizers: list[Optimizer] | Optimizer) -> None:
        """A group of weights that a subclass added with its own rate keeps that rate's ratio to the network's."""
        self._sync_ranks("the learning rate")  # and whatever else has been assigned since the rollout
        optimizer = self.policy.optimizer
        for group in optimizer.param_groups[1:]:
            group.setdefault("lr_ratio", group["lr"] / optimizer.defaults["lr"])
        super()._update_learning_rate(optimizers)
        for group in optimizer.param_groups[1:]:
            group["lr"] = optimizer.param_groups[0]["lr"] * group["lr_ratio"]

    def save(self, *arguments: Any, **options: Any) -> None:
        """Write a zip that `MaskablePPO.load` opens. Only rank 0 does, since all would write to one path."""
        if not self.process_index:
            super().save(*arguments, **options)

    @classmethod
    def load(cls, *arguments: object, **options: object) -> NoReturn:
        """Refused: a zip does not hold the tables."""
        raise InputError("A zip loads with MaskablePPO.load or sb3:, and a run carries on with train(resume=folder).")

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "policy.optimizer"], []

    def _excluded_save_params(self) -> list[str]:
        """The attributes that neither a zip nor the run folder holds. A subclass may add its own."""
        return [*super()._excluded_save_params(), "settings", "workers", "_metrics", "_built_in_attributes"]


def _threads(settings: Settings) -> int:
    """By default one for each of this process's workers, as far as its share of the cores goes."""
    on_this_machine = min(settings.processes, int(os.environ.get("LOCAL_WORLD_SIZE", settings.processes)))
    cores = thread_count(None) // on_this_machine
    return settings.threads or max(min(cores, settings.workers // settings.processes), 1)
