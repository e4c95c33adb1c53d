"""The settings of a run: one class for Python, the command line and TOML files."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import tomli_w

from ..agents.limits import ARCHITECTURE_NAMES, MAX_WIDTH, MIN_WIDTH
from ..envs.core.rewards import REWARDS
from ..envs.rules import SMALL_DECKS, Rules, smallest_deck
from ..support.arguments import plain_arguments
from ..support.checks import InputError, brief, flag, one_of
from ..support.cores import MAX_THREADS
from ..support.files import check_version, read_toml
from ..support.options import Check, check_options, counts, numbers, option, words
from ..support.seeds import MAX_SEED
from ..support.versions import versions

FORMAT_VERSION = 1
DEFAULT_MINUTES = 3.0
MAX_ROLLOUT = 4_000_000
MAX_LISTED = 64
CLASSES = "classes"  # the table of a settings file that names, and never imports, the user's classes
ARGUMENTS = ("algorithm_kwargs", "network_kwargs")
LEARNER = "learner"  # in a line-up
VALUE_UNITS = {"win": 1.0, "drinks": 8.0}  # returns are divided by these, so that one set of settings suits both

# The defaults from new weights, and from trained ones, which the first would undo.
DEFAULTS_WITHOUT_AND_WITH_INIT = {"learning_rate": (0.003, 0.0001), "entropy": (0.2, 0.06)}

MIXED_RULES = tuple(name for name in vars(Rules()) if name != "max_steps")
"""The rules that take a list of values, to mix the tables."""


class _Default(float):
    """A number that the user has not chosen, and that therefore follows `init`."""


class _DefaultWidth(int):
    """A width that the user has not chosen, so that a class of their own keeps its own default."""


class _DefaultWorkers(int):
    """A number of workers that the user has not chosen, and that therefore follows `processes`."""


def _lists(check: Check, fewest: int = 1) -> Check:
    def check_each(name: str, values: Any) -> tuple[Any, ...]:
        values = values if isinstance(values, list | tuple | range) else [values]
        if not fewest <= len(values) <= MAX_LISTED:
            raise InputError(f"{name} takes {fewest} to {MAX_LISTED} values, not {len(values)}.")
        return tuple(check(name, value) for value in values)

    return check_each


def _text(name: str, value: Any) -> str:
    if isinstance(value, os.PathLike):
        # A path that reads like a built-in name must still mean the folder.
        value = os.fspath(value) if len(Path(value).parts) > 1 or name == "out" else f"./{os.fspath(value)}"
    if not isinstance(value, str) or not value:
        raise InputError(f"{name}={brief(value)} must be a name or a path.")
    if not value.isprintable():
        raise InputError(f"{name}={brief(value)} holds a control character. In TOML, put a path in 'single quotes'.")
    return value


def _arguments(help: str) -> Any:
    about = {"check": plain_arguments, "help": help}
    return dataclasses.field(default_factory=dict, hash=False, kw_only=True, metadata=about)


def _rule_setting(rule: Any) -> tuple[str, Any, Any]:
    check, help = rule.metadata["check"], rule.metadata["help"]
    if rule.name not in MIXED_RULES:
        return rule.name, rule.type, option(rule.default, check, help, rule.kw_only)
    return rule.name, rule.type | Sequence[rule.type], option((rule.default,), _lists(check), help, rule.kw_only)


_RuleSettings: Any = dataclasses.make_dataclass(
    "_RuleSettings", map(_rule_setting, dataclasses.fields(Rules)), frozen=True
)
PathLike = str | os.PathLike[str]


class _NotesWhatIsGiven:
    """`_given` names the keywords that an object was made with. As a slot, it stays out of `vars`."""

    __slots__ = ("_given",)
    _given: frozenset[str]

    def __new__(cls, *values: Any, **named: Any) -> Self:
        made = super().__new__(cls)
        object.__setattr__(made, "_given", frozenset(named))
        return made

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(type(self)()) | state)  # a pickle lacks the settings that were added after it


@dataclass(frozen=True)
class Settings(_RuleSettings, _NotesWhatIsGiven):
    """The settings of a run. Each field of `Rules` is one too, and several values for it make a mix of tables."""

    reward: str = option("win", words(REWARDS), "win, or drinks.")
    offence_cost: float = option(0.0, numbers(0, 100), "With speech on, taken from the reward for each offence.")

    minutes: float | None = option(None, numbers(0.001, 1e6), "Train for this long: by default, 3 minutes.")
    steps: int | None = option(None, counts(1, 10**13), "Train on this many decisions instead, which a seed repeats.")
    seed: int = option(0, counts(0, MAX_SEED), "Governs the first weights, the deals and every random choice.")
    out: PathLike | None = option(None, _text, "A new or empty folder. By default, one under runs/.")  # noqa: RUF009
    init: PathLike | None = option(None, _text, "Start from the weights of ppo, a checkpoint or a run.")  # noqa: RUF009

    opponents: Sequence[str] = option((), _lists(_text, fewest=0), "Agents to train against, by any name.")
    opponent_weights: Sequence[float] = option(
        (), _lists(numbers(0, 1e9), fewest=0), "How often each opponent is met. By default, equally.", kw_only=True
    )
    lineup: Sequence[str] = option(
        (), _lists(_text, fewest=0), "Who plays each seat at every table: learner, or an agent.", kw_only=True
    )
    opponent_share: float = option(1.0, numbers(0, 1), "The share of the other seats that those agents play.")
    snapshot_share: float = option(0.0, numbers(0, 1), "The share of the remaining seats that past snapshots play.")
    snapshot_every: int = option(2_000_000, counts(1000, 10**13), "Decisions between snapshots.")

    architecture: str | None = option(
        None, words(ARCHITECTURE_NAMES), "shared-suits-1, or memory-1, which reads the history.", kw_only=True
    )
    width: int = option(_DefaultWidth(128), counts(MIN_WIDTH, MAX_WIDTH), "Of the network's widest layers.")
    tables: int = option(2048, counts(2, 100_000), "Games played side by side.")
    rollout_steps: int = option(32, counts(2, 4096), "Decisions at each table between updates.")
    batch_size: int = option(2048, counts(2, MAX_ROLLOUT), "Decisions in a minibatch.")
    epochs: int = option(1, counts(1, 100), "Passes over each rollout.")
    optimizer: str = option("adam", words(("adam", "soap")), "adam, or soap, which learns more from each decision.")
    learning_rate: float = option(_Default(0.003), numbers(1e-12, 1e30), "It falls linearly to 0. With init, 0.0001.")
    entropy: float = option(_Default(0.2), numbers(0, 100), "The weight of the entropy bonus. With init, 0.06.")
    gae_lambda: float = option(0.5, numbers(0, 1), "GAE's lambda, along a seat's own decisions.")
    clip_range: float = option(0.2, numbers(0.001, 100), "PPO's limit on the change of a probability.")
    gamma: float = option(1.0, numbers(0, 1), "The discount, for each of a seat's own decisions.", kw_only=True)
    vf_coef: float = option(0.5, numbers(0, 100), "The weight of the value loss.", kw_only=True)
    max_grad_norm: float = option(0.5, numbers(1e-6, 1e9), "A longer gradient is scaled down to this.", kw_only=True)
    target_kl: float | None = option(None, numbers(1e-9, 100), "An update ends at 1.5 times this KL.", kw_only=True)

    algorithm_kwargs: dict[str, Any] = _arguments("Arguments for your own algorithm's __init__.")  # noqa: RUF009
    network_kwargs: dict[str, Any] = _arguments("Arguments for your own network's __init__.")  # noqa: RUF009

    greedy: bool = option(True, flag, "The agent plays its likeliest action. If not, it samples.", kw_only=True)
    eval_every: int | None = option(
        None, counts(1, 10**13), "Decisions between the curve's points. By default it grows with the run.", kw_only=True
    )
    eval_games: int = option(
        4000, counts(1, 10**6), "Games for each point. The command ends with ten times as many.", kw_only=True
    )
    eval_opponent: str = option("heuristic", _text, "The agent that the run is evaluated against.", kw_only=True)

    processes: int = option(1, counts(1, MAX_THREADS), "Processes to train on, which share the workers.", kw_only=True)
    workers: int = option(
        _DefaultWorkers(2),
        counts(1, MAX_THREADS),
        "Rollout workers, and by default no fewer than processes. Their number changes the weights.",
        kw_only=True,
    )
    threads: int | None = option(
        None, counts(1, MAX_THREADS), "The most cores a process uses. By default, one a worker."
    )
    device: str = option("cpu", _text, "Torch's device for the network. No GPU has been tested.")

    def __post_init__(self) -> None:
        unchosen, width, workers = self.following_init(), self.width, self.workers
        check_options(self)
        if isinstance(width, _DefaultWidth):
            object.__setattr__(self, "width", width)
        if isinstance(workers, _DefaultWorkers):
            object.__setattr__(self, "workers", _DefaultWorkers(max(Settings.workers, self.processes)))
        if self.workers % self.processes:
            raise InputError(
                f"processes={self.processes} cannot share workers={self.workers} equally. "
                "A run keeps the workers that it starts with, so start it with a multiple of processes."
            )
        for name in unchosen:
            object.__setattr__(self, name, _Default(DEFAULTS_WITHOUT_AND_WITH_INIT[name][self.init is not None]))
        if self.minutes is not None and self.steps is not None:
            raise InputError("Give minutes or steps, not both.")
        if self.tables * self.rollout_steps > MAX_ROLLOUT:
            raise InputError(f"tables x rollout_steps may be {MAX_ROLLOUT:,} at most, which takes about 5 GB.")
        if self.tables < self.workers * len(self.listed("players")):
            raise InputError(f"tables={self.tables} is too few. Each of {self.workers} workers needs one of each size.")
        for players in self.listed("players"):
            Rules(players, max(self.listed("deck")))
        for deck in SMALL_DECKS.keys() & self.listed("deck"):
            Rules(max(self.listed("players")), deck, any(self.listed("speech")))
        self._check_seating()

    def _check_seating(self) -> None:
        weights, seats = self.opponent_weights, len(self.lineup)
        if weights and len(weights) != len(self.opponents):
            raise InputError(
                f"opponent_weights needs a number for each agent in opponents, which has {len(self.opponents)}."
            )
        if weights and not any(weights):
            raise InputError("opponent_weights may not all be 0.")
        if not seats:
            return
        if self.opponents or self.snapshot_share:
            raise InputError("lineup fills every seat, so it goes without opponents and snapshot_share.")
        if set(self.listed("players")) != {seats}:
            raise InputError(f"lineup names who plays each seat, and it has {seats}. Set players={seats}.")
        if LEARNER not in self.lineup:
            raise InputError(f"lineup needs a seat for {LEARNER!r}.")

    @property
    def named_opponents(self) -> Sequence[str]:
        """The agents that the learner meets, by `opponents` or by `lineup`."""
        return self.opponents or [name for name in dict.fromkeys(self.lineup) if name != LEARNER]

    @property
    def learner_seat(self) -> int:
        """A seat that the learner plays at every table."""
        return self.lineup.index(LEARNER) if self.lineup else 0

    def following_init(self) -> list[str]:
        """The settings that were left at a default which depends on `init`."""
        return [name for name in DEFAULTS_WITHOUT_AND_WITH_INIT if isinstance(getattr(self, name), _Default)]

    @property
    def chosen_width(self) -> int | None:
        """The width, unless it was left to the network's class."""
        return None if isinstance(self.width, _DefaultWidth) else self.width

    @property
    def value_unit(self) -> float:
        """The reward that one unit of the network's value stands for."""
        return VALUE_UNITS[self.reward]

    def listed(self, name: str) -> tuple[Any, ...]:
        """The values of the rule of that name."""
        return getattr(self, name)

    def mix(self, count: int, random: np.random.Generator) -> list[Rules]:
        """Rules for `count` tables: the sizes in turn, and each other rule drawn from its list with `random`."""
        values = {name: random.choice(self.listed(name), count).tolist() for name in MIXED_RULES if name != "players"}
        values["players"] = np.resize(self.listed("players"), count).tolist()
        return [self._rules({name: its[table] for name, its in values.items()}) for table in range(count)]

    def first_rules(self) -> Rules:
        """The first value of every rule: the table at which the run is measured."""
        return self._rules({name: self.listed(name)[0] for name in MIXED_RULES})

    def _rules(self, values: dict[str, Any]) -> Rules:
        if values["deck"] not in SMALL_DECKS:
            values["deck"] = max(values["deck"], smallest_deck(values["players"]))
        return Rules(**values, max_steps=self.max_steps)

    def spent(self, steps: float, seconds: float) -> float:
        """The share of the budget that so many decisions, in so many seconds, have used."""
        return steps / self.steps if self.steps else seconds / 60 / (self.minutes or DEFAULT_MINUTES)

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """These settings with some replaced by name. A new budget replaces the old, of either kind.

        A name such as "algorithm_kwargs.magnet" sets one argument, and keeps the others.
        """
        named = {name.replace("-", "_"): value for name, value in changes.items()}
        if len(named) < len(changes):
            raise InputError("A setting is given twice, once with dashes and once with underscores.")
        for name in list(named):
            setting, _, key = name.partition(".")
            if key and setting in ARGUMENTS:
                others = plain_arguments(setting, named.get(setting, getattr(self, setting)))
                named[setting] = others | {key: named.pop(name)}
            else:
                one_of("setting", name, vars(self))
        budget: dict[str, Any] = {"minutes": None, "steps": None} if named.keys() & {"minutes", "steps"} else {}
        made = dataclasses.replace(self, **budget | named)
        object.__setattr__(made, "_given", self._given | named.keys())
        return made

    def chosen(self) -> dict[str, Any]:
        """The settings that were given, as against left at their defaults, in the form that `changed` takes."""
        usual = vars(type(self)())
        found = {name: value for name, value in vars(self).items() if name in self._given or value != usual[name]}
        for setting in ARGUMENTS:
            found |= {f"{setting}.{key}": value for key, value in found.pop(setting, {}).items()}
        unchosen = _Default | _DefaultWidth | _DefaultWorkers
        return {name: value for name, value in found.items() if not isinstance(value, unchosen)}

    @classmethod
    def from_toml(cls, path: PathLike) -> Self:
        """Read the settings file at `path`, such as a run folder's settings.toml."""
        found = read_toml(Path(path))
        check_version(found.pop("format_version", 1), FORMAT_VERSION, path)
        found.pop("versions", None)
        found.pop(CLASSES, None)
        try:
            return cls().changed(found)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def as_dict(self) -> dict[str, Any]:
        """What shapes the run. Its folder is left out, so that repeating a run never collides with it."""
        left_out = ("out", "processes") if self.processes == 1 else ("out",)  # a stated 1 would overrule torchrun
        return {name: value for name, value in vars(self).items() if value not in (None, {}) and name not in left_out}

    def as_toml(self, classes: Mapping[str, str] | None = None) -> str:
        """The text of a settings file. `classes` names the run's own "network" and "algorithm", if it has any."""
        written = {"format_version": FORMAT_VERSION, **self.as_dict(), **({CLASSES: classes} if classes else {})}
        if classes and "network" in classes and self.chosen_width is None:
            del written["width"]
        return tomli_w.dumps(written | {"versions": versions()})
