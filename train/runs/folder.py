"""A run folder: who may write to it, and what lies in it."""

import contextlib
import csv
import hashlib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ...agents.base import OwnNetwork
from ...agents.loading import AGENT_FILE, SNAPSHOTS
from ...support.checks import InputError, quoted
from ...support.files import (
    LOCK,
    as_json,
    expand_home,
    locked,
    read_json,
    read_text,
    read_toml,
    unused_folder,
    write_file,
)
from ..settings import FORMAT_VERSION, Settings
from .inputs import Inputs, OwnAlgorithm, reader, source_files
from .migrations import upgraded_metrics

INPUTS_VERSION = 1
CODE = "code"
EXPLOITABILITIES = {"exploitability_greedy": "greedy", "exploitability_sampling": "sampling"}
"""The metrics under eval/ that a run on a small deck adds. eval/exploitability is the one for how its agent plays."""
MAX_METRICS_BYTES = 10**9
_PARTIAL = ".*.partial"
_MAY_CHANGE = ("minutes", "steps", "processes", "threads", "device", "out", "eval_every", "eval_games")

Rows = list[dict[str, float]]
Progress = Callable[[float, dict[str, float]], None]
"""Called with the share of the budget that is spent, and a row of metrics."""


class InputsRecord(BaseModel):
    """inputs.json: the hashes of the files that a run started with."""

    format_version: int
    working_folder: str
    agents: dict[str, str]
    code: dict[str, list[str]]
    derived_settings: list[str] = []
    """Those whose values came from the user's class or from `init`."""
    code_on_resuming: list[dict[str, list[str]]] = []
    """An entry for each resume before which the classes' files had changed."""


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings, self.inputs, self.agent = path / "settings.toml", path / "inputs.json", path / AGENT_FILE
        self.state, self.metrics, self.curve = path / "resume.safetensors", path / "metrics.csv", path / "curve.png"
        self.updates = path / "updates.csv"

    def read_metrics(self) -> Rows:
        try:
            rows = csv.DictReader(read_text(self.metrics, MAX_METRICS_BYTES).splitlines())
            needed = "steps", "eval/win_rate"
            numbers = [{name: float(row[name]) for name in (*needed, *filter(row.get, row))} for row in rows]
            return upgraded_metrics(numbers)
        except (KeyError, ValueError, TypeError, csv.Error):
            raise InputError(
                f"{self.metrics} has been changed. `chupate train --resume {quoted(self.path)}` writes it again."
            ) from None

    def has_state(self) -> bool:
        """False for a run that was killed before its first save. One whose state is lost cannot be resumed."""
        if self.state.exists():
            return True
        if any(path.exists() for path in (self.agent, self.metrics, self.path / SNAPSHOTS)):
            raise InputError(
                f"{self.state} is missing, so resuming would start again from nothing and overwrite the agent. "
                f"`chupate train --init {quoted(self.path)}` starts a new run from its weights."
            )
        return False

    def resumed_settings(self, chosen: Mapping[str, object]) -> Settings:
        """The settings to carry on with. Those `chosen` may differ from the run's own in budget and hardware only."""
        if not self.settings.is_file():
            raise InputError(f"{self.path} holds no {self.settings.name}, so there is no run to resume.")
        saved = Settings.from_toml(self.settings)
        asked = saved.changed(chosen)
        for name, value in asked:
            if name not in _MAY_CHANGE and value != getattr(saved, name):
                raise InputError(
                    f"A resumed run keeps its {name}={getattr(saved, name)}. "
                    f"To train on with other settings, start a new run with `chupate train --init {quoted(self.path)}`."
                )
        return asked.changed({"out": self.path})

    def recorded_inputs(self) -> InputsRecord | None:
        """Runs of version 1.0 have none."""
        if not self.inputs.exists():
            return None
        try:
            return InputsRecord(**read_json(self.inputs, INPUTS_VERSION))
        except ValidationError:
            raise InputError(f"{self.inputs} is damaged. Delete it to resume with the opponents unchecked.") from None

    def resumed_inputs(self, settings: Settings, networks: Sequence[OwnNetwork], algorithm: OwnAlgorithm) -> Inputs:
        """The files that the run started with: from its working folder then, or else from today's."""
        recorded = self.recorded_inputs()
        if self.has_state():  # then the file of `init` is no longer needed
            settings = settings.model_copy(update={"init": None})
        if recorded is None:
            return Inputs.read(settings, networks, algorithm, reader(networks))
        reasons = []
        for folder in filter(Path.is_dir, (Path(recorded.working_folder), Path())):
            try:
                inputs = Inputs.read(settings, networks, algorithm, reader(networks, folder))
            except InputError as error:
                reasons.append(str(error))
                continue
            changed = [name for name, digest in inputs.agent_hashes.items() if recorded.agents.get(name) != digest]
            if not changed:
                return inputs
            reasons.append(f"The file of {changed[0]} has changed since the run started.")
        raise InputError(
            f"{reasons[0]} Put it back as it was, or start a new run with `chupate train --init {quoted(self.path)}`."
        )

    def begin(
        self, settings: Settings, inputs: Inputs, classes: dict[str, str], derived: list[str], unused: set[str]
    ) -> None:
        """Write down what the run is. `classes` names any of the user's. The caller holds the lock."""
        for leftover in self.path.rglob(_PARTIAL):
            leftover.unlink()
        # A resumed run keeps its version, by which a sweep knows the defaults that it began with.
        version = (read_toml(self.settings) if self.settings.exists() else {}).get("format_version", FORMAT_VERSION)
        write_file(self.settings, settings.as_toml(classes, unused, version))
        for name, content in source_files([*inputs.networks, inputs.algorithm]):
            copy = self.path / CODE / name
            if copy.exists() and copy.read_bytes() != content:  # it has been edited since: keep both
                copy = copy.with_suffix(f".{hashlib.sha256(content).hexdigest()[:8]}.py")
            write_file(copy, content)
        record = self.recorded_inputs() or InputsRecord(
            format_version=INPUTS_VERSION,
            working_folder=str(inputs.working_folder),
            agents=inputs.agent_hashes,
            code=inputs.code_hashes,
            derived_settings=derived,
        )
        earlier = [record.code, *record.code_on_resuming][-1]
        if any(earlier.get(flag, hashes) != hashes for flag, hashes in inputs.code_hashes.items()):
            # Allowed, since the change may mend what stopped the run.
            warnings.warn(
                f"Your class's file has changed since this run last trained. {self.inputs} has both hashes.",
                stacklevel=4,
            )
            record.code_on_resuming.append(inputs.code_hashes)
        write_file(self.inputs, as_json(record.model_dump(exclude_defaults=True)))

    def require_unused(self) -> None:
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. The run needs a new or empty folder.")
        if any(not path.name.startswith(LOCK) and not path.match(_PARTIAL) for path in self.path.glob("*")):
            resume = f", or carry that run on with --resume {quoted(self.path)}" if self.settings.exists() else "."
            raise InputError(f"{self.path} is not empty, and a run never overwrites. Choose another --out{resume}")


@contextlib.contextmanager
def open_run(settings: Settings, resume: bool) -> Iterator[RunFolder]:
    """The run's folder, locked. Unless it is resumed, it is new or empty."""
    folder = RunFolder(expand_home(settings.out) if settings.out else unused_folder("runs"))
    if not resume and not folder.settings.exists():
        folder.require_unused()  # before a lock file is left in somebody's folder
    with locked(folder.path):
        if not resume:
            folder.require_unused()
        yield folder
