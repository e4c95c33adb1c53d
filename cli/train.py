"""chupate train, and python train/ppo.py"""

import ast
import contextlib
import functools
import gc
import shutil
import sys
import tomllib
import warnings
from collections.abc import Sequence
from dataclasses import Field, dataclass, field, fields, make_dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import tyro
from tyro.constructors import PrimitiveConstructorSpec

from ..arena.evaluation import Result
from ..arena.reports import par_in_words, percent, table_in_words
from ..envs.rules import SMALL_DECKS, Rules
from ..support.checks import InputError, brief, one_of, quoted
from ..support.cores import torchrun_processes
from ..support.files import expand_home, read_toml
from ..support.user_code import UserCode, read_class
from ..train.runs.folder import EXPLOITABILITIES, RunFolder
from ..train.runs.inputs import Inputs
from ..train.settings import ARGUMENTS, CLASSES, DEFAULT_MINUTES, PathLike, Settings
from .agent_options import Networks
from .parsing import given, parse
from .progress import asides, progress_bar

if TYPE_CHECKING:
    from ..train.rollouts.ranks import Ranks

FINAL_GAMES_FACTOR = 10  # times eval_games
_ANSWERS = {"on": True, "off": False, "true": True, "false": False}

Switch = Annotated[
    tuple[bool, ...],
    PrimitiveConstructorSpec(
        nargs="*",
        metavar="[{on,off} ...]",
        instance_from_str=lambda words: tuple(_ANSWERS[one_of("value", w.lower(), _ANSWERS)] for w in words or ["on"]),
        is_instance=lambda value: isinstance(value, tuple),
        str_from_instance=lambda values: ["on" if value else "off" for value in values],
    ),
]
Assignments = Annotated[
    tyro.conf.UseAppendAction[tuple[tuple[str, ...], ...]],
    tyro.conf.arg(metavar="NAME=VALUE [...]", help_behavior_hint=""),
]
OwnNetworks = Annotated[
    Networks, tyro.conf.arg(help="Train your own class of network. Repeat the flag for classes that opponents hold.")
]
OwnAlgorithm = Annotated[
    str | None,
    tyro.conf.arg(metavar="FILE.py:CLASS", help="Train with your own subclass of SelfPlayPPO.", help_behavior_hint=""),
]


def _flag(setting: Field[Any]) -> tuple[str, Any, Any]:
    """A setting as a command line takes it: lists as several words, and paths as text."""
    kind = setting.type
    if setting.name in ARGUMENTS:
        return setting.name, Assignments, field(default=(), metadata=setting.metadata)
    if isinstance(setting.default, tuple):
        each = type(setting.default[0]) if setting.default else get_args(kind)[0]
        kind = Switch if each is bool else tuple[each, ...]  # type: ignore[valid-type]
    elif kind == PathLike | None:
        kind = str | None
    return setting.name, kind, field(default=setting.default, metadata=setting.metadata)


_Flags: Any = make_dataclass("_Flags", map(_flag, fields(Settings)), frozen=True)


@dataclass(frozen=True)
class Options(_Flags):
    """Train an agent by self-play PPO. Several values for a rule make a mix of tables; repeat one to weight it."""

    network: OwnNetworks = ()
    algorithm: OwnAlgorithm = None
    config: Path | None = None
    """Read settings from a TOML file, such as a run's settings.toml. Flags win over it."""
    resume: Path | None = None
    """Carry on the run in this folder. --minutes or --steps then sets a new total."""


def main(arguments: Sequence[str]) -> None:
    options = parse(Options, "train", arguments, no_flags=True)
    typed = {name.removeprefix("no_") for name in given(arguments)}
    flags = {name: getattr(options, name) for name in typed & vars(Settings()).keys()}
    for setting in ARGUMENTS:
        flags |= dict(_assignment(setting, word) for words in flags.pop(setting, ()) for word in words)
    if options.resume and options.config:
        raise InputError("--resume takes its settings from the run, so it goes without --config.")
    with contextlib.ExitStack() as stack:
        ranks = None
        if torchrun_processes() > 1:
            from ..train.run import run  # these import torch, which a refusal need not wait for
            from ..train.runs.launch import under_torchrun

            named = {"resume": bool(options.resume), "network": options.network, "algorithm": options.algorithm}
            ranks = stack.enter_context(under_torchrun(flags | named))
        read = functools.partial(_read, options, flags)
        settings, inputs = ranks.from_first("the files", read) if ranks else read()
        if ranks and ranks.index:
            run(settings, inputs, bool(options.resume), launched=ranks)
            return
        games = FINAL_GAMES_FACTOR * settings.eval_games
        result = train_and_evaluate(settings, inputs, bool(options.resume), inputs.eval_opponent, games, ranks)

    folder, rules = result.standings[0].name, result.rules
    own = "".join(f" --network {quoted(each)}" for each in options.network[:1] if each != "chupate.agents:Network")
    opponent = settings.eval_opponent
    small = rules.deck in SMALL_DECKS
    print(
        f"Against {opponent} ({table_in_words(rules)}) the agent wins {percent(result.win_rate, result.ci95)} "
        f"of {result.games:,} fresh games. {par_in_words(result.par, result.even_share)}\n"
        f"{_exploitabilities(Path(folder)) if small else ''}"
        f"The run and its learning curve, curve.png, are in {folder}.\n\n"
        f"Evaluate it:      {_command()} eval {quoted(folder)} {quoted(opponent)} {_rule_flags(rules)}{own}\n"
        f"Play against it:  {_command()} play --opponents {quoted(folder)} {_rule_flags(rules)}{own}"
        f"{'' if small else ' --web'}"
    )


def _read(options: Options, flags: dict[str, Any]) -> tuple[Settings, Inputs]:
    if options.resume:
        return resumed(options.resume, flags, *own_classes(options))
    settings = (Settings.from_toml(options.config) if options.config else Settings()).changed(flags)
    named = read_toml(options.config).get(CLASSES) if options.config else None
    for option in [each for each in ("network", "algorithm") if isinstance(named, dict) and each in named]:
        if not getattr(options, option):
            raise InputError(
                f"{options.config} is of a run with its own {option}, which a file never imports. "
                f"Add --{option} FILE.py:CLASS, or take that line out of [{CLASSES}]."
            )
    return settings, Inputs.read(settings, *own_classes(options))


def _assignment(setting: str, word: str) -> tuple[str, Any]:
    """NAME=VALUE. The value is read as in TOML or Python, and otherwise it is text."""
    name, is_assigned, text = word.partition("=")
    if not name or not is_assigned:
        raise InputError(f"--{setting.replace('_', '-')} takes NAME=VALUE, as in layers=3, and not {brief(word)}.")
    with contextlib.suppress(ValueError, RecursionError):
        return f"{setting}.{name}", tomllib.loads(f"value = {text}")["value"]
    with contextlib.suppress(ValueError, TypeError, SyntaxError, RecursionError):
        return f"{setting}.{name}", ast.literal_eval(text)
    return f"{setting}.{name}", text


def _exploitabilities(folder: Path) -> str:
    with contextlib.suppress(InputError):  # a run goes on when its metrics cannot be written
        if found := RunFolder(folder).last_exploitabilities():
            figures = " and ".join(f"{value:.4f} {EXPLOITABILITIES[name]}" for name, value in found.items())
            return f"Its exact exploitability is {figures}.\n"
    return ""


def own_classes(options: Any) -> tuple[list[UserCode], UserCode | None]:
    """The code behind --network and --algorithm."""
    algorithm = None if options.algorithm is None else read_class("--algorithm", options.algorithm)
    return [read_class("--network", each) for each in options.network], algorithm


def resumed(
    run: Path, flags: dict[str, Any], networks: Sequence[UserCode], algorithm: UserCode | None
) -> tuple[Settings, Inputs]:
    """A run's own settings, with the flags laid over them, and its own files."""
    if expand_home(flags.get("out", run)).resolve() != run.resolve():
        raise InputError("--resume carries a run on in its own folder, so it goes without --out.")
    folder = RunFolder(run)
    settings = folder.resumed_settings(folder.resumed_settings().changed(flags))
    return settings, folder.resumed_inputs(settings, networks, algorithm)


def train_and_evaluate(
    settings: Settings, inputs: Inputs, resume: bool, opponent: Any, games: int, launched: "Ranks | None" = None
) -> Result:
    """Train with a progress bar. In the result, the agent's name is its run folder."""
    if "torch" not in sys.modules:
        gc.disable()  # its import makes a great many lasting objects, which the collector need not go over
    from ..train.run import final_evaluation, run

    if not gc.isenabled():
        gc.freeze()
        gc.enable()

    budget = f"{settings.steps:,} decisions" if settings.steps else f"{settings.minutes or DEFAULT_MINUTES:g} min"
    begun = False
    with progress_bar() as show, asides(), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(f"Warning: {message}", file=sys.stderr)

        def watch(share: float, row: dict[str, float]) -> None:
            nonlocal begun
            if not begun:  # until now the run could be refused, and there was nothing to save
                start = f"Resuming at {row['steps']:,} decisions, to train" if resume else "Training"
                print(f"{start} for {budget} in all. Ctrl-C saves and stops.", file=sys.stderr)
                begun = True
            show(
                share,
                f"{row['steps']:,} decisions, last won {row['eval/win_rate']:.1%} against {settings.eval_opponent}",
            )

        agent = run(settings, inputs, resume, progress=watch, launched=launched)
        if len(Path(agent.name).parts) == 1:
            agent = replace(agent.loaded_from, name=f"./{agent.name}").load()  # or it may be a built-in's
        return final_evaluation(agent, opponent, settings, games)


def _rule_flags(rules: Rules) -> str:
    words = []
    for name, value in vars(rules).items():
        if name == "players" or value != getattr(Rules(), name):
            words.append(f"--{name.replace('_', '-')}" + ("" if value is True else f" {value}"))
    return " ".join(words)


def _command() -> str:
    """`chupate`, or the way to it when its environment is not activated, as under `make train`."""
    beside = Path(sys.executable).with_name("chupate")
    if not beside.exists() or shutil.which("chupate") == str(beside):
        return "chupate"
    return quoted(beside.relative_to(Path.cwd()) if beside.is_relative_to(Path.cwd()) else beside)
