"""A run from start to end: its folder, its model, and stopping cleanly."""

import contextlib
import functools
import os
import signal
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback, EvalCallback, ProgressBarCallback
from stable_baselines3.common.logger import Logger

from ..agents.base import Agent
from ..agents.limits import NetworkClass
from ..agents.loading import AgentSource, own_class
from ..arena.evaluation import Result, evaluate
from ..support.arguments import construct
from ..support.checks import InputError, brief, quoted
from ..support.files import FileCopy, expand_home
from ..support.seeds import seed_from
from .ppo import SelfPlayPPO
from .rollouts.generators import seed_generators, starting
from .rollouts.pool import Pool
from .rollouts.ranks import RankLost, Ranks
from .rollouts.streams import Stream, stream
from .runs.callback import CheckpointAndEvalCallback, Progress
from .runs.folder import RunFolder, open_run
from .runs.in_step import FollowingCallback
from .runs.inputs import Inputs
from .runs.launch import started_here, under_torchrun
from .runs.notebook import notebook_progress
from .runs.own_classes import with_class_defaults
from .runs.reporting import Reports
from .runs.saving import Saver, read_state
from .runs.start import (
    algorithm_class,
    device_of_rank,
    first_network,
    require_trainable,
    tell_of_processes,
    usable_device,
    warn_of_idle_settings,
)
from .settings import Settings


def train(
    settings: Settings | None = None,
    *,
    resume: str | os.PathLike[str] | None = None,
    network: NetworkClass | str | None = None,
    algorithm: type[SelfPlayPPO] | str | None = None,
    callbacks: BaseCallback | Sequence[BaseCallback] = (),
    progress: Progress | None = None,
) -> Agent:
    """Train, write the run folder, and return the agent, which is named after that folder.

    Ctrl-C or SIGTERM saves the run, and then raises KeyboardInterrupt. Under torchrun every process calls this, and
    they make one run, from rank 0's files.

    Args:
        settings: By default `Settings()`, or those of the run to resume.
        resume: A run folder to carry on. It keeps what `settings` leaves out, and only its budget, hardware,
            `eval_every` and `eval_games` may change.
        network: One's own class of torch module, or `file.py:Class`. With `init`, it is given those weights.
        algorithm: One's own subclass of `SelfPlayPPO`, or `file.py:Class`.
        callbacks: One of SB3's callbacks, or a list of them.
        progress: Called before each rollout and at the end, with the share of the budget that is spent and a row of
            metrics. Its `train/` figures are those of `steps`, and the others are those of the latest evaluation, at
            `eval/steps`. By default a notebook shows a progress bar, and a script shows nothing.
    """
    if settings is not None and not isinstance(settings, Settings):
        raise InputError(f"train takes a Settings, such as Settings(minutes=3), not {brief(settings)}.")
    classes = [] if network is None else [own_class("network", network)], own_class("algorithm", algorithm)

    def read() -> tuple[Settings, Inputs]:
        if resume is None:
            return settings or Settings(), Inputs.read(settings or Settings(), *classes)
        folder = RunFolder(expand_home(resume))
        resumed = folder.resumed_settings(settings)
        return resumed, folder.resumed_inputs(resumed, *classes)

    with under_torchrun((settings or Settings()).chosen() | {"resume": resume is not None}) as ranks:
        chosen, inputs = ranks.from_first("the files", read)
        return run(chosen, inputs, resume is not None, callbacks, progress or notebook_progress(chosen), ranks)


def run(
    settings: Settings,
    inputs: Inputs,
    resume: bool,
    callbacks: BaseCallback | Sequence[BaseCallback] = (),
    progress: Progress | None = None,
    launched: Ranks | None = None,
) -> Agent:
    """`train`, for a caller that has read the inputs. It starts the other ranks, unless torchrun `launched` them."""
    given = callbacks if isinstance(callbacks, Iterable) else [callbacks] * (callbacks is not None)
    listed = [each if isinstance(each, BaseCallback) else ConvertCallback(each) for each in given]
    for_others = [each for each in listed if not isinstance(each, EvalCallback | ProgressBarCallback)]
    with contextlib.ExitStack() as stack:
        if launched and launched.count > 1:
            settings = settings.changed({"processes": launched.count})
        elif settings.processes > 1:
            follow = functools.partial(_run_rank, settings, inputs, resume, for_others, None)
            stack.enter_context(started_here(settings.processes, follow))
        return _run_rank(settings, inputs, resume, for_others if launched and launched.index else listed, progress)


def _run_rank(
    settings: Settings, inputs: Inputs, resume: bool, callbacks: Sequence[BaseCallback], progress: Progress | None
) -> Agent:
    """One process's part. Only rank 0 has the folder, and whatever can be refused is refused before that is made."""
    ranks = Ranks(settings.processes)
    _reuse_freed_memory()
    with contextlib.ExitStack() as stack:
        if ranks.index:
            stack.enter_context(warnings.catch_warnings(action="ignore"))  # rank 0 gives them
        opponents = [source.load() for source in inputs.opponents]
        eval_opponent = None if ranks.index else inputs.eval_opponent.load()
        algorithm = algorithm_class(inputs)
        warn_of_idle_settings(settings)
        folder = stack.enter_context(open_run(settings, resume)) if resume and not ranks.index else None
        saved = ranks.from_first("resuming", lambda: read_state(folder, settings, algorithm) if folder else None)
        device = device_of_rank(settings.device, ranks)
        with starting(settings.seed, usable_device(device), stack):
            learner = first_network(settings, inputs, saved)
            settings = with_class_defaults(settings, learner.kind, algorithm)
            placed = settings.changed({"device": device})
            model = construct(algorithm, settings.algorithm_kwargs, placed, learner.network.to(device))
            if ranks.index:  # the first weights are the same on every rank, and later draws are not
                seed_generators(seed_from(stream(settings.seed, Stream.RANKS, ranks.index)), model.device)
            saver = Saver(model, learner.architecture)
            if saved:
                saver.restore(saved)
            require_trainable(model, learner)
        ranks.meet("the first rollout")

        ours: BaseCallback = FollowingCallback(saver)
        model.set_logger(Logger(None, []))
        if eval_opponent is not None:
            folder = folder or stack.enter_context(open_run(settings, resume))
            classes = {"network": learner.architecture.get("class"), "algorithm": saver.algorithm}
            folder.begin(settings, inputs, {option: name for option, name in classes.items() if name})
            reports = stack.enter_context(contextlib.closing(Reports(folder)))
            model.set_logger(reports.logger)
            ours = CheckpointAndEvalCallback(folder, saver, reports, eval_opponent, progress)
            tell_of_processes(model)
        path = ranks.from_first("the folder", lambda: folder.path if folder else Path())
        carry_on = f"Carry on with --resume {quoted(path)}{inputs.flags}"
        try:
            with _stop_on_signals(model):
                model.learn_to_budget(Pool(placed, opponents, path, learner.kind), ours, callbacks)
                stopped = any(ranks.share("the end", model.stopping))  # none leaves while rank 0 is writing
        except RankLost as lost:
            lost.advice = carry_on
            raise

    if stopped:
        raise KeyboardInterrupt(f"The run is saved. {carry_on}")
    file, name = FileCopy(RunFolder(path).agent, saver.checkpoint()), str(path)
    return AgentSource(name, "checkpoint", name, settings.greedy, file, networks=(learner.kind,)).load(settings.seed)


def final_evaluation(agent: Agent, opponent: Any, settings: Settings, games: int) -> Result:
    """A run's result at its first table, on deals that it has never seen."""
    seed = seed_from(stream(settings.seed, Stream.FINAL_EVALUATION))
    return evaluate(agent, opponent, settings.first_rules(), games, seed, threads=settings.threads)


def _reuse_freed_memory() -> None:
    """glibc would give a minibatch's tensors back to the system, and fault every page in again for the next one.

    It keeps up to twice the largest block that has been freed, if that was under 32 MiB: see mallopt(3).
    """
    np.empty(31 << 20, np.uint8)


@contextlib.contextmanager
def _stop_on_signals(model: SelfPlayPPO) -> Iterator[None]:
    """Ctrl-C or SIGTERM ends the run once the update in hand is done. A second one does not wait.

    Among several processes a second SIGTERM does wait, since both a scheduler and torchrun may pass one on.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    received: list[int] = []

    def stop(number: int, frame: Any) -> None:
        if received and (number == signal.SIGINT or model.settings.processes == 1):
            raise KeyboardInterrupt
        received.append(number)
        model.stopping = True

    usual = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
