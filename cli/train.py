import ast
import contextlib
import gc
import importlib
import itertools
import shutil
import sys
from dataclasses import dataclass, field, make_dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import tyro
from pydantic.fields import FieldInfo
from tyro.constructors import PrimitiveConstructorSpec

from ..arena.evaluation import Result, evaluate
from ..arena.reports import par_in_words, percent, table_in_words
from ..envs.rules import SMALL_DECKS, Rules
from ..support.checks import InputError, brief, one_of, quoted
from ..support.files import expand_home, parse_toml
from ..support.seeds import seed_from
from ..train.runs.folder import EXPLOITABILITIES
from ..train.settings import ARGUMENTS, DEFAULT_MINUTES, FINE_TUNING, TUNED, Settings, Stream
from ..train.training import Request
from .options import Networks
from .stderr import progress_bar, stdout_to_stderr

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
    tyro.conf.arg(
        metavar="{ppo,dmc,nfsp,FILE.py:CLASS}", help="The algorithm: by default, ppo.", help_behavior_hint=""
    ),
]


def _flag(name: str, setting: FieldInfo) -> tuple[str, Any, Any]:
    """A setting as a command line takes it. A default that depends on other settings is told in its help."""
    kind, default = _plain_type(setting.annotation), setting.default
    if name in ARGUMENTS:
        kind, default = Assignments, ()
    elif setting.default_factory:
        hint = "(default: {}, or {} with adam)".format(*TUNED[name]) if name in TUNED else ""
        hint += f" (with init: {FINE_TUNING[name]})" if name in FINE_TUNING else ""
        kind, default = Annotated[kind | None, tyro.conf.arg(help_behavior_hint=hint)], None
    elif kind == tuple[bool, ...]:
        kind = Switch
    return name, kind, field(default=default, metadata={"help": setting.description})


def _plain_type(kind: Any) -> Any:
    """Without pydantic's annotations."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _plain_type(parts[0])
    if origin is Literal:  # so that a wrong word gets our message, which offers the nearest
        return Annotated[str, tyro.conf.arg(metavar=f"{{{','.join(parts)}}}")]
    return origin[tuple(map(_plain_type, parts))] if origin in (tuple, Union) else kind


_Flags: Any = make_dataclass("_Flags", itertools.starmap(_flag, Settings.model_fields.items()), frozen=True)


@dataclass(frozen=True)
class Options(_Flags):
    """Train an agent by self-play. Several values for a rule make a mix of tables; repeat one to weight it."""

    network: OwnNetworks = ()
    algorithm: OwnAlgorithm = None
    config: Path | None = None
    """Read settings from a TOML file, such as a run's settings.toml. Flags win over it."""
    resume: Path | None = None
    """Carry on the run in this folder. --minutes or --steps then sets a new total."""


def main(options: Options, typed: set[str]) -> None:
    flags = {name: getattr(options, name) for name in typed & Settings.model_fields.keys()}
    for setting in ARGUMENTS:
        flags |= dict(_assignment(setting, word) for words in flags.pop(setting, ()) for word in words)
    if options.resume and options.config:
        raise InputError("--resume takes its settings from the run, so it goes without --config.")
    result, metrics = train_and_evaluate(request_for(flags, options, options.config))

    folder, rules = result.standings[0].name, result.rules
    own = "".join(f" --network {quoted(name)}" for name in options.network[:1] if name != "chupate.agents:Network")
    opponent = result.standings[1].name
    exact = {way: metrics[f"eval/{name}"] for name, way in EXPLOITABILITIES.items() if f"eval/{name}" in metrics}
    figures = " and ".join(f"{value:.4f} {way}" for way, value in exact.items())
    exploitability = f"Its exact exploitability is {figures}.\n" if exact else ""
    print(
        f"Against {opponent} ({table_in_words(rules)}) the agent wins {percent(result.win_rate, result.ci95)} "
        f"of {result.games:,} fresh games. {par_in_words(result.par, result.even_share)}\n"
        f"{exploitability}The run and its learning curve, curve.png, are in {folder}.\n\n"
        f"Evaluate it:      {_command()} eval {quoted(folder)} {quoted(opponent)} {_rule_flags(rules)}{own}\n"
        f"Play against it:  {_command()} play --opponents {quoted(folder)} {_rule_flags(rules)}{own}"
        f"{'' if rules.deck in SMALL_DECKS else ' --web'}"
    )


def _assignment(setting: str, word: str) -> tuple[str, Any]:
    """NAME=VALUE. The value is read as in TOML or Python, and otherwise it is text."""
    name, is_assigned, text = word.partition("=")
    if not name or not is_assigned:
        raise InputError(f"--{setting.replace('_', '-')} takes NAME=VALUE, as in layers=3, and not {brief(word)}.")
    with contextlib.suppress(ValueError, RecursionError):
        return f"{setting}.{name}", parse_toml(f"value = {text}", setting)["value"]
    with contextlib.suppress(ValueError, TypeError, SyntaxError, RecursionError):
        return f"{setting}.{name}", ast.literal_eval(text)
    return f"{setting}.{name}", text


def request_for(flags: dict[str, Any], options: Any, config: Path | None = None) -> Request:
    """From the settings that were typed, and the flags --network, --algorithm and --resume."""
    if options.resume and expand_home(flags.get("out", options.resume)).resolve() != options.resume.resolve():
        raise InputError("--resume carries a run on in its own folder, so it goes without --out.")
    return Request(flags, options.network, options.algorithm, options.resume, config)


def train_and_evaluate(request: Request, response_games: int | None = None) -> tuple[Result, dict[str, float]]:
    """Train with a progress bar, and play the run's first table on fresh deals, with the agent named after its folder.

    Returns that result, and each metric's latest value. A best response plays `response_games` against its target.
    Under torchrun, every rank but 0 exits after training.
    """
    with request.read_on_rank_0() as (settings, inputs, ranks):
        _import_torch()
        from ..train.process import run_processes

        if ranks and ranks.index:
            run_processes(settings, inputs, bool(request.resume), ranks=ranks)
            sys.exit(0)
        budget = f"{settings.steps:,} decisions" if settings.steps else f"{settings.minutes or DEFAULT_MINUTES:g} min"
        metrics: dict[str, float] = {}

        def progress(share: float, row: dict[str, float]) -> None:
            if not metrics:  # until now the run could be refused, and there was nothing to save
                start = f"Resuming at {row['steps']:,} decisions, to train" if request.resume else "Training"
                print(f"{start} for {budget} in all. Ctrl-C saves and stops.", file=sys.stderr)
            metrics.update(row)
            won = f"{row['eval/win_rate']:.1%} against {settings.eval_opponent}"
            show(share, f"{row['steps']:,} decisions, last won {won}")

        with progress_bar() as show, stdout_to_stderr():
            agent = run_processes(settings, inputs, bool(request.resume), (), progress, ranks)
            if len(Path(agent.name).parts) == 1:
                agent = replace(agent.loaded_from, name=f"./{agent.name}").load()  # or it may be a built-in's
            opponent = inputs.opponents[0] if response_games else inputs.eval_opponent
            games = response_games or FINAL_GAMES_FACTOR * settings.eval_games
            seed = seed_from(settings.stream(Stream.FINAL_EVALUATION))
            return evaluate(agent, opponent, settings.first_rules(), games, seed, threads=settings.threads), metrics


def _import_torch() -> None:
    """It makes a great many lasting objects, which the garbage collector need not go over."""
    if "torch" not in sys.modules:
        gc.disable()
        importlib.import_module("..train.process", __package__)
        gc.freeze()
        gc.enable()


def _rule_flags(rules: Rules) -> str:
    words = []
    for name, value in vars(rules).items():
        if name == "players" or value != getattr(Rules(), name):
            flag = f"--{'no-' * (value is False)}{name.replace('_', '-')}"
            words.append(flag if isinstance(value, bool) else f"{flag} {value}")
    return " ".join(words)


def _command() -> str:
    """`chupate`, or the way to it when its environment is not activated, as under `make train`."""
    beside = Path(sys.executable).with_name("chupate")
    if not beside.exists() or shutil.which("chupate") == str(beside):
        return "chupate"
    return quoted(beside.relative_to(Path.cwd()) if beside.is_relative_to(Path.cwd()) else beside)
