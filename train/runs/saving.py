"""Writing a model to its run folder, and bringing it back. Nothing here is pickled."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ...agents.networks.checkpoint import Tensors, load_weights, pack_tensors, unpack_tensors, weights_of
from ...envs.rules import Rules
from ...support.checks import InputError, number, quoted, whole
from ...support.files import FileCopy, write_file
from ..compat import FACTS_THAT_OLD_STATES_LACK, upgraded_metrics
from ..ppo import SelfPlayPPO
from ..rollouts.generators import generator_states, set_generator_states
from ..settings import Settings
from .folder import Rows, RunFolder
from .own_state import OwnState

MAX_STATE_BYTES = 16 * 10**9
_KIND = "training state"
# The format's names for the tensors of the optimiser, whichever it is, and for each rollout worker's actions.
_OPTIMIZER, _WORKER = "adam", "lane"


@dataclass(frozen=True)
class SavedState:
    path: Path
    tensors: Tensors
    facts: dict[str, Any]

    @property
    def architecture(self) -> Any:
        return self.facts.get("architecture")

    @property
    def weights(self) -> Tensors:
        return self.under("network/")

    @property
    def way_out(self) -> str:
        own = " --network FILE.py:CLASS" * (isinstance(self.architecture, dict) and "class" in self.architecture)
        return f"`chupate train --init {quoted(self.path.parent)}{own}` starts a new run from its weights."

    def of_rank(self, rank: int) -> tuple[Tensors, dict[str, Any]] | None:
        """A process's own tensors, and the outline of its attributes. Rank 0's lie where those of a lone one do."""
        outlines = [self.facts["own"], *self.facts["others"]]
        return None if rank >= len(outlines) else (self.under(_prefix(rank)), outlines[rank])

    def under(self, prefix: str) -> Tensors:
        return {name.removeprefix(prefix): each for name, each in self.tensors.items() if name.startswith(prefix)}


def read_state(folder: RunFolder, settings: Settings, algorithm: type[SelfPlayPPO]) -> SavedState | None:
    """The state to resume with these settings. A run that was killed before its first save has none."""
    if not folder.has_state():
        return None
    tensors, facts = unpack_tensors(FileCopy.read(folder.state, MAX_STATE_BYTES), _KIND)
    saved = SavedState(folder.state, tensors, FACTS_THAT_OLD_STATES_LACK | facts)
    steps, seconds = (number(f"{saved.path}: {name}", saved.facts.get(name), 0, 1e15) for name in ("steps", "seconds"))
    before = Settings.from_toml(folder.settings)
    # A new budget that is spent already would change nothing but the record of the run.
    if (settings.minutes, settings.steps) != (before.minutes, before.steps) and settings.spent(steps, seconds) >= 1:
        raise InputError(
            f"{folder.path} has had {steps:,.0f} decisions in {seconds / 60:.1f} minutes already. "
            "On resuming, minutes or steps is the new total, so give a larger one."
        )
    if (name := saved.facts["algorithm"]) != algorithm_name(algorithm):
        how = f"with --algorithm FILE.py:{name}" if name else "without --algorithm"
        raise InputError(f"This run trains {name or 'SelfPlayPPO'}. Resume it {how}. {saved.way_out}")
    return saved


def algorithm_name(kind: type[SelfPlayPPO]) -> str | None:
    return None if kind is SelfPlayPPO else kind.__name__


def _numbers(rows: Any) -> Rows:
    return [{name: value + 0 for name, value in row.items()} for row in rows]


def _prefix(rank: int) -> str:
    return f"rank/{rank}/" if rank else ""


def _generator(device: torch.device | None) -> str:
    return "torch_stream" if device is None else f"torch_stream/{device.type}"


class _UnmovableError(InputError):
    """A sound state, which needs the number of processes that saved it."""


class Saver:
    """Writes one model's checkpoints and state. It is made right after the model, as `OwnState` must be."""

    def __init__(self, model: SelfPlayPPO, architecture: dict[str, Any]) -> None:
        self._model = model
        self._own = OwnState(model)
        self.architecture = architecture
        self.algorithm = algorithm_name(type(model))
        self.rows: Rows = []
        """The metrics at each evaluation so far."""
        self.updates: Rows = []
        """Those of the updates that have been kept."""

    def checkpoint(self) -> bytes:
        settings = self._model.settings.as_dict()
        facts = self._facts() | {
            "rules": {name: settings[name] for name in vars(Rules())},
            "settings": settings,
            "seed": settings["seed"],
            "value_unit": self._model.settings.value_unit,
            "greedy": settings["greedy"],
        }
        return pack_tensors(weights_of(self._model.agent_network()), "checkpoint", facts)

    def _facts(self) -> dict[str, Any]:
        return {"architecture": self.architecture, "algorithm": self.algorithm, "steps": self._model.num_timesteps}

    def collect(self) -> list[tuple[Tensors, Tensors, dict[str, Any]]]:
        """On rank 0, what each rank alone holds: its workers' games, its own tensors, and its attributes' outline."""
        model = self._model
        games = {f"{_WORKER}/{each.index}": torch.from_numpy(each.actions_since_deal()) for each in model.workers}
        own = {_generator(device): state for device, state in generator_states(model.device).items()}
        outline = self._own.take_apart(own)
        own = {name: each.detach().cpu() for name, each in own.items()}
        return model.workers.ranks.to_first("the state", (games, own, outline))

    def save(self, folder: RunFolder) -> None:
        """The state is one file, so a kill cannot leave its parts out of step. The checkpoint follows from it."""
        model = self._model
        tensors = {f"network/{name}": weights for name, weights in weights_of(model.network).items()}
        for index, moments in model.policy.optimizer.state_dict()["state"].items():
            kept = {name: each for name, each in moments.items() if each is not None}
            tensors |= {f"{_OPTIMIZER}/{index}/{name}": torch.as_tensor(each) for name, each in kept.items()}
        outlines = []
        for rank, (games, own, outline) in enumerate(self.collect()):
            tensors |= games | {_prefix(rank) + name: each for name, each in own.items()}
            outlines.append(outline)
        facts = self._facts() | {
            "optimizer": model.settings.optimizer,
            "rollouts": model.rollouts,
            "seconds": model.seconds,
            "deal": next(iter(model.workers)).deal,
            "metrics": self.rows,
            "updates": self.updates,
            "assigned": model.assigned_settings(),
            "own": outlines[0],
            "others": outlines[1:],
        }
        write_file(folder.state, pack_tensors(tensors, _KIND, facts))
        write_file(folder.agent, self.checkpoint())

    def restore(self, saved: SavedState) -> None:
        model, facts = self._model, saved.facts
        try:
            self._require_movable(saved)
            model.num_timesteps = whole("steps", facts["steps"], 0, 10**15)
            model.rollouts = whole("rollouts", facts["rollouts"], 0, 10**15)
            model.seconds = number("seconds", facts["seconds"], 0, 1e12)
            load_weights(model.network, saved.weights, saved.path)  # again, in case a subclass's __init__ changed them
            self._restore_optimizer(saved)
            deal = whole("deal", facts["deal"], 0, 10**15)
            for worker in model.workers:
                worker.restore(deal, saved.tensors[f"{_WORKER}/{worker.index}"].numpy())
            for name, value in facts["assigned"].items():
                setattr(model, name, value)
            own, outline = saved.of_rank(model.process_index) or ({}, None)  # a new rank starts as a copy of rank 0
            self._own.put_back(outline or facts["own"], own or saved.tensors)
            now = generator_states(model.device)  # a run that moves to another device has no state for that
            set_generator_states({each: own.get(_generator(each), state) for each, state in now.items()})
            self.rows = upgraded_metrics(_numbers(facts["metrics"]))
            self.updates = _numbers(facts["updates"])
        except _UnmovableError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
            raise InputError(
                f"{saved.path} does not fit this run: it is damaged, or the settings or the code have changed since. "
                f"{saved.way_out} ({error})"
            ) from None

    def _require_movable(self, saved: SavedState) -> None:
        """A subclass's state moves to another number of processes only if it owes nothing to a share of the tables."""
        before, fresh = 1 + len(saved.facts["others"]), Tensors()
        if before == self._model.settings.processes:
            return
        self._own.take_apart(fresh)
        bound = [name for name, each in fresh.items() if each.shape != saved.tensors.get(name, each).shape]
        for rank, outline in enumerate(saved.facts["others"], 1):
            bound += [f"self.{name}" for name, its in saved.facts["own"].items() if its != outline.get(name)]
            own = {name: each for name, each in saved.under(_prefix(rank)).items() if name.startswith("self.")}
            bound += [name for name, each in own.items() if not each.equal(saved.tensors.get(name, each))]
        if bound:
            raise _UnmovableError(
                f"{bound[0]} depends on a process's share of the tables. Resume with processes={before}."
            )

    def _restore_optimizer(self, saved: SavedState) -> None:
        if saved.facts["optimizer"] != self._model.settings.optimizer:
            raise InputError("It was saved by another optimiser.")
        optimizer = self._model.policy.optimizer
        state = optimizer.state_dict()
        for index, weights in enumerate(each for group in optimizer.param_groups for each in group["params"]):
            if moments := saved.under(f"{_OPTIMIZER}/{index}/"):
                if any(moments[name].shape != weights.shape for name in moments.keys() & {"exp_avg", "exp_avg_sq"}):
                    raise InputError("The optimiser does not fit the network.")
                state["state"][index] = moments
        optimizer.load_state_dict(state)
