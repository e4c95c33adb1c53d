"""A run from start to end: its folder, its model, and stopping cleanly."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback

from ..agents.base import Agent
from ..agents.limits import NetworkClass
from ..agents.loading import AgentSource, own_class
from ..arena.evaluation import Result, evaluate
from ..support.arguments import construct
from ..support.checks import InputError, brief, quoted
from ..support.files import FileCopy, expand_home
from ..support.seeds import seed_from
from .ppo import SelfPlayPPO
from .rollouts.generators import starting
from .rollouts.pool import Pool
from .rollouts.streams import Stream, stream
from .runs.callback import CheckpointAndEvalCallback, Progress
from .runs.folder import RunFolder, open_run
from .runs.inputs import Inputs
from .runs.notebook import notebook_progress
from .runs.own_classes import with_class_defaults
from .runs.reporting import Reports
from .runs.saving import Saver, read_state
from .runs.start import algorithm_class, first_network, require_trainable, usable_device, warn_of_idle_settings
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

    Ctrl-C or SIGTERM saves the run, and then raises KeyboardInterrupt.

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
    if resume is None:
        settings = settings or Settings()
        inputs = Inputs.read(settings, *classes)
    else:
        folder = RunFolder(expand_home(resume))
        settings = folder.resumed_settings(settings)
        inputs = folder.resumed_inputs(settings, *classes)
    return run(settings, inputs, resume is not None, callbacks, progress or notebook_progress(settings))


def run(
    settings: Settings,
    inputs: Inputs,
    resume: bool,
    callbacks: BaseCallback | Sequence[BaseCallback] = (),
    progress: Progress | None = None,
) -> Agent:
    """`train`, for a caller that has read the inputs. Whatever can be refused is refused before a folder is made."""
    opponents = [source.load() for source in inputs.opponents]
    eval_opponent = inputs.eval_opponent.load()
    algorithm = algorithm_class(inputs)
    warn_of_idle_settings(settings)
    given = callbacks if isinstance(callbacks, Iterable) else [callbacks] * (callbacks is not None)
    listed = [each if isinstance(each, BaseCallback) else ConvertCallback(each) for each in given]
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(open_run(settings, resume)) if resume else None
        saved = read_state(folder, settings, algorithm) if folder else None
        with starting(settings.seed, usable_device(settings.device), stack):
            learner = first_network(settings, inputs, saved)
            settings = with_class_defaults(settings, learner.kind, algorithm)
            model = construct(algorithm, settings.algorithm_kwargs, settings, learner.network.to(settings.device))
            saver = Saver(model, learner.architecture)
            if saved:
                saver.restore(saved)
            require_trainable(model, learner)

        folder = folder or stack.enter_context(open_run(settings, resume))
        classes = {"network": learner.architecture.get("class"), "algorithm": saver.algorithm}
        folder.begin(settings, inputs, {option: name for option, name in classes.items() if name})
        reports = stack.enter_context(contextlib.closing(Reports(folder)))
        model.set_logger(reports.logger)
        ours = CheckpointAndEvalCallback(folder, saver, reports, eval_opponent, progress)
        with _stop_on_signals(model):
            model.learn_to_budget(Pool(settings, opponents, folder.path, learner.kind), ours, listed)

    if model.stopping:
        raise KeyboardInterrupt(f"The run is saved. Carry on with --resume {quoted(folder.path)}{inputs.flags}")
    file, name = FileCopy(folder.agent, saver.checkpoint()), str(folder.path)
    return AgentSource(name, "checkpoint", name, settings.greedy, file, networks=(learner.kind,)).load(settings.seed)


def final_evaluation(agent: Agent, opponent: Any, settings: Settings, games: int) -> Result:
    """A run's result at its first table, on deals that it has never seen."""
    seed = seed_from(stream(settings.seed, Stream.FINAL_EVALUATION))
    return evaluate(agent, opponent, settings.first_rules(), games, seed, threads=settings.threads)


@contextlib.contextmanager
def _stop_on_signals(model: SelfPlayPPO) -> Iterator[None]:
    """Ctrl-C or SIGTERM ends the run once the update in hand is done. A second one does not wait."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def stop(number: int, frame: Any) -> None:
        if model.stopping:
            raise KeyboardInterrupt
        model.stopping = True

    usual = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
