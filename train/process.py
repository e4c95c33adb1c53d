"""One process's part of a run: make the model, open the folder, learn, and stop cleanly."""

import contextlib
import functools
import signal
import threading
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from stable_baselines3.common.callbacks import EvalCallback, ProgressBarCallback
from torch import nn

from ..agents.base import Agent
from ..agents.loading import AgentSource
from ..agents.networks.agent import NetworkAgent
from ..agents.networks.checkpoint import as_class
from ..support.checks import InputError, brief, quoted
from ..support.files import FileCopy
from ..support.seeds import seed_from
from ..support.user_code.arguments import construct
from .distributed.launch import local_ranks
from .distributed.ranks import CURRENT_RANKS, RankLost, Ranks
from .dmc import DMC
from .nfsp import NFSP
from .ppo import SelfPlayPPO
from .runs import start
from .runs.folder import Progress, RunFolder, open_run
from .runs.generators import seed_generators, starting
from .runs.inputs import Inputs, with_class_defaults
from .runs.recorder import Recorder
from .runs.run import Run
from .runs.state import Saver, read_state
from .sb3.base import SB3Model
from .sb3.callbacks import Callbacks, as_callbacks
from .self_play import SelfPlay
from .settings import Settings, Stream, unused_by

# Schedulers warn of a time limit with these, and a closed terminal sends the last. Each would kill the process.
_FATAL_BY_DEFAULT = ("SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGHUP")


def run_processes(
    settings: Settings,
    inputs: Inputs,
    resume: bool,
    user_callbacks: object = (),
    progress: Progress | None = None,
    ranks: Ranks | None = None,
) -> Agent:
    """Train as one of the `ranks`. Without them, be rank 0, and start any other processes of the run.

    Only rank 0 has the folder, and whatever can be refused is refused before that is made.
    """
    every = as_callbacks(user_callbacks)
    shared = [callback for callback in every if not isinstance(callback, EvalCallback | ProgressBarCallback)]
    if ranks is None and settings.processes > 1:
        others = functools.partial(run_processes, settings, inputs, resume, shared, None)
        with local_ranks(settings.processes, others) as started:
            return run_processes(settings, inputs, resume, every, progress, started)
    ranks = ranks or Ranks()
    # Make glibc keep a minibatch's memory for the next one, rather than fault every page in again. It keeps up to
    # twice the largest block that has been freed, if that was under 32 MiB: see mallopt(3).
    np.empty(31 << 20, np.uint8)
    with contextlib.ExitStack() as stack:
        stack.callback(CURRENT_RANKS.reset, CURRENT_RANKS.set(ranks))
        if ranks.index:
            stack.enter_context(warnings.catch_warnings(action="ignore"))  # rank 0 gives them
        opponents = [source.load() for source in inputs.opponents]
        eval_opponent = None if ranks.index else inputs.eval_opponent.load()
        algorithm = _algorithm_class(inputs)
        algorithm_name = {SelfPlayPPO: None, DMC: "dmc", NFSP: "nfsp"}.get(algorithm, algorithm.__name__)
        settings = settings if resume else settings.for_algorithm(algorithm)
        folder = stack.enter_context(open_run(settings, resume)) if resume and not ranks.index else None
        saved = ranks.broadcast("resuming", lambda: read_state(folder, settings, algorithm_name) if folder else None)
        device = start.usable_device(settings.device, ranks)

        def make(settings: Settings, network: nn.Module) -> SB3Model:
            placed = settings.model_copy(update={"device": str(device)})
            return construct(algorithm, settings.algorithm_kwargs, placed, network.to(device))

        with starting(settings.seed, device, stack):
            learner = start.first_network(settings, inputs, saved)
            settings = with_class_defaults(settings, learner.kind, algorithm)
            model, derived = make(settings, learner.network), list[str]()
            if not resume:
                start.refuse_idle_settings(settings)
                for name, value in start.derived_settings(model, learner, make).items():
                    with contextlib.suppress(InputError):  # no settings file can hold a schedule's first value of 0
                        settings, derived = settings.changed({name: value}), [*derived, name]
                vars(model)["settings"] = settings.changed({"device": str(device)})
            if ranks.index:  # the first weights are the same on every rank, and later draws are not
                seed_generators(seed_from(settings.stream(Stream.RANKS, ranks.index)), model.device)
            callbacks = Callbacks(model, shared if ranks.index else every)
            saver = Saver(model, learner, algorithm_name, callbacks)
            saver.process_state()  # what cannot be saved is refused now
            if saved:
                saver.restore(saved)
            start.require_trainable(model, learner, saver)
            for agent in filter(None, (*opponents, eval_opponent, NetworkAgent("The learner", model.network))):
                agent.under(replace(settings.first_rules(), may_draw=any(settings.may_draw)))
        ranks.barrier("the first rollout")

        recorder = None
        if eval_opponent is not None:  # on rank 0
            folder = folder or stack.enter_context(open_run(settings, resume))
            named = {"network": learner.architecture.get("class"), "algorithm": algorithm_name}
            classes = {option: name for option, name in named.items() if name}
            folder.begin(settings, inputs, classes, derived, unused_by(algorithm))
            recorder = Recorder(model, folder, saver, eval_opponent, progress)
            stack.callback(recorder.close)
        path = ranks.broadcast("the folder", lambda: folder.path if folder else Path())
        run = Run(model, opponents, callbacks, saver, recorder)
        _stop_on_signals(model, stack)
        try:
            model.learn(run)  # type: ignore[arg-type]
            stopped = any(ranks.all_gather("leaving", model.stopping))  # none leaves while rank 0 is writing
        except RankLost as lost:
            lost.advice = _how_to_resume(path, inputs, callbacks)
            raise

    if stopped:
        raise KeyboardInterrupt(f"The run is saved. {_how_to_resume(path, inputs, callbacks)}")
    file, name = FileCopy(RunFolder(path).agent, saver.checkpoint()), str(path)
    return AgentSource(name, "checkpoint", name, settings.greedy, file, networks=(learner.kind,)).load(settings.seed)


def _algorithm_class(inputs: Inputs) -> type[SelfPlay]:
    kind = SelfPlayPPO if inputs.algorithm is None else as_class(inputs.algorithm)
    if not isinstance(kind, type) or not issubclass(kind, SelfPlay):
        raise InputError(f"algorithm takes a subclass of chupate.train.SelfPlayPPO or SelfPlay, and not {brief(kind)}.")
    return kind


def _how_to_resume(path: Path, inputs: Inputs, callbacks: Callbacks) -> str:
    if callbacks.steering:
        return f"Carry on with train(resume={str(path)!r}), and the same classes and callbacks."
    return f"Carry on with --resume {quoted(path)}{inputs.flags}"


def _stop_on_signals(model: SB3Model, undo: contextlib.ExitStack) -> None:
    """A signal ends the run once the update in hand is done and saved. A second Ctrl-C or SIGTERM does not wait.

    Among several processes a second SIGTERM does wait, since both a scheduler and torchrun may pass one on.
    """
    if threading.current_thread() is not threading.main_thread():
        return
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        is_urgent = number == signal.SIGINT or (number == signal.SIGTERM and model.settings.processes == 1)
        if number in received and is_urgent:
            raise KeyboardInterrupt
        received.append(number)
        model.stopping = True

    fatal = [getattr(signal, name) for name in _FATAL_BY_DEFAULT if hasattr(signal, name)]
    unhandled = [number for number in fatal if signal.getsignal(number) is signal.SIG_DFL]
    for number in (signal.SIGINT, signal.SIGTERM, *unhandled):
        usual = signal.signal(number, stop)
        undo.callback(signal.signal, number, usual)
