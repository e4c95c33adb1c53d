"""`train()`: read what a run needs, and hand it to the run's processes. torch is imported only after that."""

import contextlib
import html
import os
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..agents.base import Agent, NetworkClass
from ..support.checks import InputError, brief
from ..support.files import expand_home, read_toml
from ..support.user_code.references import read_class
from .runs.folder import Progress, RunFolder
from .runs.inputs import Inputs, read_algorithm, reader
from .settings import ALGORITHMS, CLASSES, Settings

if TYPE_CHECKING:
    from stable_baselines3.common.callbacks import BaseCallback

    from .distributed.ranks import Ranks
    from .self_play import SelfPlay

REFRESH_SECONDS = 0.25


def train(
    settings: Settings | None = None,
    *,
    resume: str | os.PathLike[str] | None = None,
    network: NetworkClass | str | None = None,
    algorithm: "type[SelfPlay] | str | None" = None,
    callbacks: "BaseCallback | Sequence[BaseCallback]" = (),
    progress: Progress | None = None,
) -> Agent:
    """Train, write the run folder, and return the agent, which is named after that folder.

    Ctrl-C, SIGTERM or a scheduler's warning saves the run, and then raises KeyboardInterrupt. Under torchrun every
    process calls this, and they make one run, from rank 0's files.

    Args:
        settings: By default `Settings()`, or those of the run to resume.
        resume: A run folder to carry on. It keeps what `settings` leaves out, and only its budget, hardware,
            `eval_every` and `eval_games` may change.
        network: One's own class of torch module, or `file.py:Class`. With `init`, it is given those weights.
        algorithm: "ppo", "dmc", "nfsp", one's own subclass of `SelfPlayPPO` or `SelfPlay`, or `file.py:Class`.
        callbacks: One of SB3's callbacks, or a list of them. A resumed run needs those that have changed its training.
        progress: Called before each rollout and at the end, with the share of the budget that is spent and a row of
            metrics. Its `train/` figures are those of `steps`, and the others are those of the latest evaluation, at
            `eval/steps`. By default a notebook shows a progress bar, and a script shows nothing.
    """
    if settings is not None and not isinstance(settings, Settings):
        raise InputError(f"train takes a Settings, such as Settings(minutes=3), not {brief(settings)}.")
    folder = None if resume is None else expand_home(resume)
    request = Request((settings or Settings()).chosen(), [] if network is None else [network], algorithm, folder)
    with request.read_on_rank_0() as (used, inputs, ranks):
        from .process import run_processes

        return run_processes(used, inputs, bool(folder), callbacks, progress or notebook_progress(used), ranks)


@dataclass(frozen=True)
class Request:
    """What `train()` or a command asks for. Its files have not been read, since only rank 0 need have them."""

    chosen: dict[str, object]
    """Settings, as `Settings.changed` takes them. They are laid over those of `resume` or `config`."""
    networks: Sequence[NetworkClass | str] = ()
    algorithm: type | str | None = None
    resume: Path | None = None
    config: Path | None = None

    @contextlib.contextmanager
    def read_on_rank_0(self) -> Iterator[tuple[Settings, Inputs, "Ranks | None"]]:
        """What `read` gives, and the ranks that torchrun has started, if any. Train inside this block."""
        is_launched = {"RANK", "WORLD_SIZE", "MASTER_ADDR"} <= os.environ.keys()  # by torchrun, or as it would be
        if not is_launched or int(os.environ["WORLD_SIZE"]) <= 1 or self.chosen.get("processes") == 1:
            yield *self.read(), None
            return
        from .distributed.launch import torchrun_ranks

        named = {"network": [name for name in self.networks if isinstance(name, str)], "resume": bool(self.resume)}
        with torchrun_ranks(self.chosen | named) as ranks:
            settings, inputs = ranks.broadcast("the files", self.read)
            yield settings.changed({"processes": ranks.count}), inputs, ranks

    def read(self) -> tuple[Settings, Inputs]:
        networks = [read_class("--network", network) for network in self.networks]
        stored = RunFolder(self.resume).settings if self.resume else self.config
        named = read_toml(stored).get(CLASSES) if stored and stored.is_file() else None
        named = named if isinstance(named, dict) else {}
        built_in = str(named.get("algorithm")) if str(named.get("algorithm")) in ALGORITHMS else None
        algorithm = read_algorithm(built_in if self.algorithm is None else self.algorithm)
        if self.resume:
            folder = RunFolder(self.resume)
            settings = folder.resumed_settings(self.chosen)
            return settings, folder.resumed_inputs(settings, networks, algorithm)
        settings = (Settings.from_toml(self.config) if self.config else Settings()).changed(self.chosen)
        for option, given in (("network", networks), ("algorithm", algorithm or self.algorithm)):
            if option in named and not given:
                raise InputError(
                    f"{self.config} is of a run with its own {option}, which a file never imports. "
                    f"Add --{option} FILE.py:CLASS, or take that line out of [{CLASSES}]."
                )
        return settings.for_network(bool(networks)), Inputs.read(settings, networks, algorithm, reader(networks))


def notebook_progress(settings: Settings) -> Progress | None:
    """A bar that is redrawn in place, if this process is a notebook's kernel. It needs no widgets."""
    ipython = sys.modules.get("IPython")  # a kernel has imported it, and we do not depend on it
    if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
        return None
    handle = ipython.display.display({"text/plain": ""}, raw=True, display_id=True)
    shown_at = -float("inf")

    def show(share: float, row: dict[str, float]) -> None:
        nonlocal shown_at
        if share < 1 and time.monotonic() - shown_at < REFRESH_SECONDS:
            return
        text = (
            f"{share:.0%}: {row['steps']:,.0f} decisions in {row['time/seconds']:,.0f} s. "
            f"Last won {row['eval/win_rate']:.1%} ({row['eval/ci95_low']:.1%} to {row['eval/ci95_high']:.1%}) "
            f"of {settings.eval_games:,} games against {settings.eval_opponent}."
        )
        forms = {"text/plain": text, "text/html": f'<progress value="{share:.3f}"></progress> {html.escape(text)}'}
        handle.update(forms, raw=True)
        shown_at = time.monotonic()

    return show
