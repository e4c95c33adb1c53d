"""Writing a model to its run folder, and bringing it back. Nothing here is pickled."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

import torch
from pydantic import BaseModel, JsonValue, NonNegativeFloat, NonNegativeInt
from torch import nn

from ...agents.base import NetworkClass
from ...agents.networks import checkpoint
from ...agents.networks.agent import NetworkAgent
from ...agents.networks.checkpoint import Tensors, load_weights, pack_tensors, unpack_tensors, weights_of
from ...envs.rules import Rules
from ...support.checks import InputError, quoted
from ...support.files import FileCopy, write_file
from ..sb3.assignments import SCHEDULE
from ..sb3.base import SB3Model
from ..sb3.callbacks import Callbacks
from ..settings import ALGORITHMS, Settings
from .attributes import PLAIN, Attributes, Outline
from .folder import Rows, RunFolder
from .generators import generator_states, set_generator_states
from .migrations import upgraded_metrics

MAX_STATE_BYTES = 16 * 10**9
_KIND = "training state"
# The format's names for the tensors of the optimiser, whichever it is, and for each rollout worker's actions.
_OPTIMIZER, _WORKER = "adam", "lane"


class Learner(NamedTuple):
    network: nn.Module
    kind: NetworkClass
    architecture: dict[str, Any]
    """As its checkpoints state it."""


class ProcessState(NamedTuple):
    """All that one process alone holds: its games, torch's generators, and the model's and callbacks' attributes."""

    games: Tensors
    reseeds: int
    tensors: Tensors
    outlines: dict[str, Outline]
    """By an attribute's name, or by that of a callback that has steered the run, which ends in brackets."""
    assigned: dict[str, JsonValue]


class Facts(BaseModel):
    """The metadata of a saved state. A field with a default is one that older states lack."""

    architecture: dict[str, JsonValue]
    algorithm: str | None = None
    optimizer: str = "adam"
    steps: NonNegativeInt
    rollouts: NonNegativeInt
    n_updates: NonNegativeInt = 0
    seconds: NonNegativeFloat
    deal: NonNegativeInt
    """How often the tables have been seeded anew."""
    metrics: list[dict[str, int | float]]
    updates: list[dict[str, int | float]] = []
    assigned: dict[str, JsonValue] = {}
    callbacks: list[str] = []
    """Those that have steered the run."""
    own: dict[str, Outline] = {}
    """Of rank 0's `ProcessState`."""
    others: list[dict[str, Outline]] = []
    """The same for each other rank."""


class SavedState:
    def __init__(self, folder: RunFolder) -> None:
        self.path = folder.state
        self.tensors, facts = unpack_tensors(FileCopy.read(self.path, MAX_STATE_BYTES), _KIND)
        has_own_network = isinstance(facts.get("architecture"), dict) and "class" in facts["architecture"]
        flag = " --network FILE.py:CLASS" * has_own_network
        self.way_out = f"`chupate train --init {quoted(folder.path)}{flag}` starts a new run from its weights."
        with self.explaining_misfits():
            self.facts = Facts.model_validate(facts)

    @contextlib.contextmanager
    def explaining_misfits(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
            raise InputError(
                f"{self.path} does not fit this run: it is damaged, or the settings or the code have changed since. "
                f"{self.way_out} ({error})"
            ) from None

    def of_rank(self, rank: int) -> tuple[Tensors, dict[str, Outline]]:
        """A process's own tensors and outlines. A new one starts as a copy of rank 0, with its own generators."""
        outlines = [self.facts.own, *self.facts.others]
        if rank < len(outlines):
            return self.under(_prefix(rank)), outlines[rank]
        return {name: part for name, part in self.tensors.items() if not name.startswith(_generator(None))}, outlines[0]

    def under(self, prefix: str) -> Tensors:
        return {name.removeprefix(prefix): part for name, part in self.tensors.items() if name.startswith(prefix)}


def read_state(folder: RunFolder, settings: Settings, algorithm: str | None) -> SavedState | None:
    """The state to resume with these settings. A run that was killed before its first save has none."""
    if not folder.has_state():
        return None
    saved = SavedState(folder)
    steps, seconds = saved.facts.steps, saved.facts.seconds
    before = Settings.from_toml(folder.settings)
    # A new budget that is spent already would change nothing but the record of the run.
    if (settings.minutes, settings.steps) != (before.minutes, before.steps) and settings.spent(steps, seconds) >= 1:
        raise InputError(
            f"{folder.path} has had {steps:,.0f} decisions in {seconds / 60:.1f} minutes already. "
            "On resuming, minutes or steps is the new total, so give a larger one."
        )
    if (name := saved.facts.algorithm) != algorithm:
        how = f"with --algorithm FILE.py:{name}" if name and name not in ALGORITHMS else "without --algorithm"
        raise InputError(f"This run trains {name or 'SelfPlayPPO'}. Resume it {how}. {saved.way_out}")
    return saved


def _prefix(rank: int) -> str:
    return f"rank/{rank}/" if rank else ""


def _is_callback(name: str) -> bool:
    return name.endswith(")")


def _generator(device: torch.device | None) -> str:
    return "torch_stream" if device is None else f"torch_stream/{device.type}"


def _lost_schedule(name: str, progress_remaining: float) -> NoReturn:
    raise InputError(
        f"This run had a schedule for {name}, which cannot be saved. Assign it again when training starts."
    )


class Saver:
    """Writes one model's checkpoints and state. It is made right after the model, to note what `__init__` made.

    `algorithm` is the name of the user's class, if any.
    """

    def __init__(self, model: SB3Model, learner: Learner, algorithm: str | None, callbacks: Callbacks) -> None:
        self._model, self._learner, self.algorithm, self._callbacks = model, learner, algorithm, callbacks
        self._attributes = Attributes(model)
        self._attributes.note(self._own_values())
        # What a callback was made with is left as the caller gives it on a resume, unless the callback has changed it.
        self._arguments = {
            name: {key: ("plain", value) for key, value in vars(callback).items() if isinstance(value, PLAIN)}
            for name, callback in callbacks.by_name.items()
        }
        self._resumed: SavedState | None = None
        self._saved_at: tuple[int, int] | None = None
        self.rows: Rows = []
        """The metrics at each evaluation so far."""
        self.updates: Rows = []
        """Those of the updates that have been kept."""

    def _own_values(self) -> dict[str, object]:
        steering = {name: self._callbacks.by_name[name] for name in sorted(self._callbacks.steering)}
        return {f"self.{name}": value for name, value in self._model.added_attributes().items()} | steering

    def checkpoint(self) -> bytes:
        settings = self._model.settings.as_dict()
        facts = {
            "algorithm": self.algorithm,
            "steps": self._model.num_timesteps,
            "rules": {name: settings[name] for name in vars(Rules())},
            "settings": settings,
            "seed": settings["seed"],
            "value_unit": self._model.settings.value_unit,
            "greedy": settings["greedy"],
        }
        _, kind, architecture = self._learner
        return checkpoint.pack_checkpoint(self._model.agent_network(), kind, architecture, facts)

    def load_network(self, file: FileCopy) -> nn.Module:
        return NetworkAgent.from_checkpoint("learner", file, [self._learner.kind], seed=0).network

    def process_state(self) -> ProcessState:
        tensors = {_generator(device): state for device, state in generator_states(self._model.device).items()}
        outlines = self._attributes.take_apart(self._own_values(), tensors)
        for name in outlines.keys() & self._arguments.keys():
            _, (_, fields) = outlines[name]
            fields[:] = [(key, part) for key, part in fields if part != self._arguments[name].get(key)]
        named = {path.removeprefix("self."): outline for path, outline in outlines.items()}
        workers = list(self._model.workers)
        games = {f"{_WORKER}/{worker.index}": torch.from_numpy(worker.actions_since_seeding()) for worker in workers}
        return ProcessState(games, workers[0].reseeds, tensors, named, self._model.assigned.copy())

    def save(self, folder: RunFolder, states: list[ProcessState]) -> None:
        """The state is one file, so a kill cannot leave its parts out of step. The checkpoint follows from it."""
        model = self._model
        tensors = {f"network/{name}": weights for name, weights in weights_of(model.network).items()}
        for index, moments in model.policy.optimizer.state_dict()["state"].items():
            kept = {name: moment for name, moment in moments.items() if moment is not None}
            tensors |= {f"{_OPTIMIZER}/{index}/{name}": torch.as_tensor(moment) for name, moment in kept.items()}
        for rank, state in enumerate(states):
            tensors |= state.games | {_prefix(rank) + name: part for name, part in state.tensors.items()}
        facts = Facts.model_construct(
            architecture=self._learner.architecture,
            algorithm=self.algorithm,
            optimizer=model.settings.optimizer,
            steps=model.num_timesteps,
            rollouts=model.rollouts,
            n_updates=vars(model)["_n_updates"],
            seconds=model.seconds,
            deal=states[0].reseeds,
            metrics=self.rows,
            updates=self.updates,
            assigned=states[0].assigned,
            callbacks=sorted({name for state in states for name in state.outlines if _is_callback(name)}),
            own=states[0].outlines,
            others=[state.outlines for state in states[1:]],
        )
        if self._saved_at != (model.rollouts, len(self.rows)):  # a finished run may be opened without its callbacks
            write_file(folder.state, pack_tensors(tensors, _KIND, dict(facts)))
        write_file(folder.agent, self.checkpoint())

    def restore(self, saved: SavedState) -> None:
        model, facts = self._model, saved.facts
        model.num_timesteps, model.rollouts, model.seconds = facts.steps, facts.rollouts, facts.seconds
        vars(model)["_n_updates"] = facts.n_updates
        self.rows, self.updates = upgraded_metrics(facts.metrics), facts.updates
        if (before := 1 + len(facts.others)) != model.settings.processes and (bound := self._per_process_state(saved)):
            raise InputError(f"{bound[0]} depends on a process's share of the tables. Resume with processes={before}.")
        if (missing := set(facts.callbacks) - self._callbacks.by_name.keys()) and model.progress < 1:
            raise InputError(
                f"The callback {min(missing)} has changed how this run trains, so the run needs it to carry on: "
                f"train(resume={str(saved.path.parent)!r}, callbacks=...). {saved.way_out}"
            )
        with saved.explaining_misfits():
            load_weights(model.network, saved.under("network/"), saved.path)  # an __init__ may have edited them
            self._restore_optimizer(saved)
            for worker in model.workers:
                worker.restore(facts.deal, saved.tensors[f"{_WORKER}/{worker.index}"].numpy())
            self._restore_own_state(saved)
        self._resumed, self._saved_at = saved, (model.rollouts, len(self.rows))

    def _restore_own_state(self, saved: SavedState) -> None:
        model = self._model
        for name, value in saved.facts.assigned.items():
            if value != SCHEDULE or model.assigned.get(name) != SCHEDULE:
                setattr(model, name, functools.partial(_lost_schedule, name) if value == SCHEDULE else value)
        tensors, outlines = saved.of_rank(model.process_index)
        for name, outline in outlines.items():
            if outline[0] != "skipped" and not _is_callback(name):
                setattr(model, name, self._attributes.restored(outline, f"self.{name}", tensors, vars(model).get(name)))
        now = generator_states(model.device)  # a run that moves to another device has no state for that
        set_generator_states({device: tensors.get(_generator(device), state) for device, state in now.items()})

    def restore_callbacks(self) -> None:
        """Called once they have started, since many make their state only then."""
        callbacks, saved = self._callbacks.by_name, self._resumed
        self._attributes.note(callbacks)
        if saved:
            self._callbacks.steering |= callbacks.keys() & saved.facts.callbacks
            tensors, outlines = saved.of_rank(self._model.process_index)
            with saved.explaining_misfits():
                for name in callbacks.keys() & outlines.keys():
                    self._attributes.restored(outlines[name], name, tensors, callbacks[name])
        self._resumed = None

    def _per_process_state(self, saved: SavedState) -> list[str]:
        """The paths of a user's state whose shape follows the number of processes, or whose value follows the rank."""
        fresh, stored, first = self.process_state().tensors, saved.tensors, saved.facts.own
        paths = [name for name, part in fresh.items() if part.shape != stored.get(name, part).shape]
        for rank, outlines in enumerate(saved.facts.others, 1):
            differing = [name for name, outline in first.items() if outline != outlines.get(name, outline)]
            paths += [name if _is_callback(name) else f"self.{name}" for name in differing]
            for name, part in saved.under(_prefix(rank)).items():
                if not name.startswith(_generator(None)) and not part.equal(stored.get(name, part)):
                    paths.append(name)
        return paths

    def _restore_optimizer(self, saved: SavedState) -> None:
        if saved.facts.optimizer != self._model.settings.optimizer:
            raise InputError("It was saved by another optimiser.")
        optimizer = self._model.policy.optimizer
        state = optimizer.state_dict()
        for index, weights in enumerate(weight for group in optimizer.param_groups for weight in group["params"]):
            if moments := saved.under(f"{_OPTIMIZER}/{index}/"):
                if any(moments[name].shape != weights.shape for name in moments.keys() & {"exp_avg", "exp_avg_sq"}):
                    raise InputError("The optimiser does not fit the network.")
                state["state"][index] = moments
        optimizer.load_state_dict(state)
