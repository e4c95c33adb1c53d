"""chupate train, and python train/ppo.py"""

import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.constructors import PrimitiveConstructorSpec

from ..arena.reports import percent
from ..envs.rules import Rules
from ..support.checks import InputError, one_of, quoted
from ..train.exploit import examine
from ..train.folder import RunFolder
from ..train.settings import DEFAULT_MINUTES, OPTIONS, Settings
from .eval import table_in_words
from .output import Count, given, parse, progress_bar

FINAL_GAMES = 40_000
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


@dataclass(frozen=True)
class Options(Settings):
    """Train an agent by self-play PPO. Several values for a rule make a mix of tables; repeat one to weight it."""

    players: tuple[int, ...] = (2,)
    deck: tuple[int, ...] = (40,)
    speech: Switch = (False,)
    dos_on_dos: Switch = (False,)
    rey_can_finish: Switch = (False,)
    steps: Count | None = None
    out: str | None = None
    init: str | None = None
    opponents: tuple[str, ...] = ()
    config: Path | None = None
    """Read settings from a TOML file, such as a run's settings.toml. Flags win over it."""
    resume: Path | None = None
    """Carry on the run in this folder. --minutes or --steps then sets a new total."""

    def __post_init__(self) -> None:
        """Checked once the flags have been laid over the file's settings."""


def main(arguments: Sequence[str]) -> None:
    options = parse(Options, "train", arguments)
    flags = {name: value for name, value in vars(options).items() if name in given(arguments) - {"config", "resume"}}
    if options.resume and (options.config or options.out):
        raise InputError(
            "--resume takes its settings and its folder from the run, so it goes without --config and --out."
        )
    if options.resume:
        settings = RunFolder(options.resume).resumed_settings()
    else:
        settings = Settings.from_toml(options.config) if options.config else Settings()
    settings = settings.changed(flags)

    folder = train_with_progress(settings, options.resume)
    rules = settings.first_rules()
    result = examine(folder, "heuristic", settings, FINAL_GAMES)
    print(
        f"Against heuristic ({table_in_words(rules)}) the agent wins {percent(result.win_rate, result.ci95)} "
        f"of {result.games:,} fresh games. Par is {result.par:.1%}.\n"
        f"The run and its learning curve, curve.png, are in {folder}.\n\n"
        f"Evaluate it:      {_command()} eval {quoted(folder)} heuristic {_flags(rules, 'max_steps')}\n"
        f"Play against it:  {_command()} play --opponents {quoted(folder)} {_flags(rules)} --web"
    )


def train_with_progress(settings: Settings, resume: Path | None = None) -> str:
    """Train, and return the run folder as an agent's name."""
    from ..train.ppo import train

    budget = f"{settings.steps:,} decisions" if settings.steps else f"{settings.minutes or DEFAULT_MINUTES:g} min"
    print(f"Training for {budget} in all. Ctrl-C saves and stops.", file=sys.stderr)
    with progress_bar() as show:

        def watch(share: float, row: dict[str, float]) -> None:
            show(share, f"{row['steps'] / 1e6:.1f}M decisions, wins {row['eval/win_rate']:.1%} against heuristic")

        path = Path(train(settings, resume=resume, progress=watch).name)
    return str(path) if len(path.parts) > 1 else f"./{path}"  # a bare name could be that of a built-in agent


def _flags(rules: Rules, *also: str) -> str:
    words = [f"--players {rules.players}"]
    for name in (*OPTIONS, *also):
        value, option = getattr(rules, name), f"--{name.replace('_', '-')}"
        if value != getattr(Rules(), name):
            words.append(option if value is True else f"{option} {value}")
    return " ".join(words)


def _command() -> str:
    """`chupate`, or the way to it when its environment is not activated, as under `make train`."""
    beside = Path(sys.executable).with_name("chupate")
    if not beside.exists() or shutil.which("chupate") == str(beside):
        return "chupate"
    return quoted(beside.relative_to(Path.cwd()) if beside.is_relative_to(Path.cwd()) else beside)
