"""The settings of a run: one class for Python, the command line and TOML files."""

import dataclasses
import enum
import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import tomli_w
from pydantic import Field, create_model, model_validator

from ..agents.base import ARCHITECTURE_NAMES, MAX_WIDTH, MIN_WIDTH
from ..envs.rules import SMALL_DECKS, Rules, smallest_deck
from ..support.checks import InputError, brief, errors_at, one_of
from ..support.files import check_version, read_toml
from ..support.seeds import MAX_SEED
from ..support.system import MAX_THREADS, versions
from ..support.user_code.arguments import plain_arguments
from ..support.validation import Count, Flag, Model, Number, checked_by, listed

FORMAT_VERSION = 2
DEFAULT_MINUTES = 3.0
MAX_ROLLOUT, MAX_DECISIONS = 4_000_000, 10**13
CLASSES = "classes"  # the table of a settings file that names, and never imports, the user's classes
ARGUMENTS = ("algorithm_kwargs", "network_kwargs")
LEARNER = "learner"  # in a line-up
PPO_SETTINGS = ("entropy", "gamma", "gae_lambda", "clip_range", "vf_coef", "target_kl", "epochs", "offence_cost")
ALGORITHMS = {"ppo": None, "dmc": "chupate.train:DMC", "nfsp": "chupate.train:NFSP"}
VALUE_UNITS = {"win": 1.0, "drinks": 8.0}  # returns are divided by these, so that one set of settings suits both

TUNED = {
    "width": (96, 128),
    "tables": (1024, 2048),
    "batch_size": (4096, 2048),
    "learning_rate": (0.01, 0.003),
    "momentum": (0.6, 0.9),
    "entropy": (0.2, 0.2),
    "gae_lambda": (0.3, 0.5),
}
"""The defaults for SOAP from new weights, and for all else."""
FINE_TUNING = {"learning_rate": 0.0001, "entropy": 0.06}  # with `init`, whose weights the usual ones would undo
_OF_AN_ALGORITHM = (*PPO_SETTINGS, "greedy", "tables", "rollout_steps", "batch_size", "learning_rate", "momentum")
VERSION_1 = {"optimizer": "adam", "momentum": 0.9}  # what a file of that format means by leaving these out
MAX_SOAP_WIDTH = 256  # by default, since its work grows with the cube of the width

MIXED_RULES = tuple(name for name in vars(Rules()) if name != "max_steps")
"""The rules that take a list of values, to mix the tables."""

_Default = _DefaultWidth = _DefaultWorkers = float  # SB3 zips from versions 1.1 and 1.2 name these


class Stream(enum.IntEnum):
    """The uses of a run's seed."""

    SEATING = 0
    DEALS = 1
    CHOICES = 2
    SHUFFLES = 3
    SNAPSHOTS = 4
    EVALUATIONS = 5
    FINAL_EVALUATION = 6  # no part of training sees these deals
    RANKS = 7  # torch's generators in every process but the first
    GAME_NOISE = 8


def unused_by(algorithm: object) -> set[str]:
    return {*PPO_SETTINGS} - {*getattr(algorithm, "uses", PPO_SETTINGS)}


def _text(name: str, value: object) -> str:
    if isinstance(value, os.PathLike):
        # A path that reads like a built-in name must still mean the folder.
        value = os.fspath(value) if len(Path(value).parts) > 1 or name == "out" else f"./{os.fspath(value)}"
    if not isinstance(value, str) or not value:
        raise InputError(f"{name}={brief(value)} must be a name or a path.")
    if not value.isprintable():
        raise InputError(f"{name}={brief(value)} holds a control character. In TOML, put a path in 'single quotes'.")
    return value


def _tuned(name: str, **bounds: Any) -> Any:
    """A field whose default follows `optimizer` and `init`."""

    def default(given: dict[str, Any]) -> float:
        for_soap, usual = TUNED[name]
        if given.get("init"):
            return FINE_TUNING.get(name, usual)
        return for_soap if given.get("optimizer") == "soap" else usual

    return Field(default_factory=default, **bounds)


def _rule_setting(rule: Any) -> tuple[Any, Any]:
    kind, default = Annotated[rule.type, checked_by(rule.metadata["check"])], rule.default
    if rule.name in MIXED_RULES:
        kind, default = Annotated[tuple[kind, ...], listed(fewest=1)], (default,)  # type: ignore[valid-type]
    return kind, Field(default, description=rule.metadata["help"])


Name = Annotated[str, checked_by(_text)]
Arguments = Annotated[dict[str, Any], checked_by(plain_arguments)]
_rules: Any = {rule.name: _rule_setting(rule) for rule in dataclasses.fields(Rules)}
_RuleSettings: Any = create_model("_RuleSettings", __base__=Model, **_rules)


class Settings(_RuleSettings):
    """The settings of a run. Each field of `Rules` is one too, and several values for it make a mix of tables."""

    reward: Literal["win", "drinks"] = "win"
    """What the learner plays for."""
    offence_cost: Number = Field(0.0, ge=0, le=100)
    """With speech on, taken from the reward for each offence."""

    minutes: Number | None = Field(None, ge=0.001, le=1e6)
    """Train for this long: by default, 3 minutes."""
    steps: Count | None = Field(None, ge=1, le=MAX_DECISIONS)
    """Train on this many decisions instead, which a seed repeats."""
    seed: Count = Field(0, ge=0, le=MAX_SEED)
    """Governs the first weights, the deals and every random choice."""
    out: Name | None = None
    """A new or empty folder. By default, one under runs/."""
    init: Name | None = None
    """Start from the weights of ppo, a checkpoint or a run."""

    opponents: Annotated[tuple[Name, ...], listed()] = ()
    """Agents to train against, by any name."""
    opponent_weights: Annotated[tuple[Annotated[Number, Field(ge=0, le=1e9)], ...], listed()] = ()
    """How often each opponent is met. By default, equally."""
    lineup: Annotated[tuple[Name, ...], listed()] = ()
    """Who plays each seat at every table: learner, or an agent."""
    opponent_share: Number = Field(1.0, ge=0, le=1)
    """The share of the other seats that the opponents play."""
    snapshot_share: Number = Field(0.0, ge=0, le=1)
    """The share of the remaining seats that past snapshots play."""
    snapshot_every: Count = Field(2_000_000, ge=1000, le=MAX_DECISIONS)
    """Decisions between snapshots."""

    architecture: Literal[ARCHITECTURE_NAMES] | None = None  # type: ignore[valid-type]
    """By default shared-suits-1, or that of init. memory-1 reads the history."""
    optimizer: Literal["soap", "adam"] = Field(default_factory=lambda given: "adam" if given.get("init") else "soap")
    """By default soap, or adam with init, a network of your own or a width over 256. Other defaults follow it."""
    width: Count = _tuned("width", ge=MIN_WIDTH, le=MAX_WIDTH)
    """Of the network's widest layers."""
    tables: Count = _tuned("tables", ge=2, le=100_000)
    """Games played side by side."""
    rollout_steps: Count = Field(32, ge=2, le=4096)
    """Decisions at each table between updates."""
    batch_size: Count = _tuned("batch_size", ge=2, le=MAX_ROLLOUT)
    """Decisions in a minibatch."""
    epochs: Count = Field(1, ge=1, le=100)
    """Passes over each rollout."""
    learning_rate: Number = _tuned("learning_rate", ge=1e-12, le=1e30)
    """It falls linearly to 0."""
    momentum: Number = _tuned("momentum", ge=0, le=0.9999)
    """The optimiser's first beta."""
    entropy: Number = _tuned("entropy", ge=0, le=100)
    """The weight of the entropy bonus."""
    gae_lambda: Number = _tuned("gae_lambda", ge=0, le=1)
    """GAE's lambda, along a seat's own decisions."""
    clip_range: Number = Field(0.2, ge=0.001, le=100)
    """PPO's limit on the change of a probability."""
    gamma: Number = Field(1.0, ge=0, le=1)
    """The discount, for each of a seat's own decisions."""
    vf_coef: Number = Field(0.5, ge=0, le=100)
    """The weight of the value loss."""
    max_grad_norm: Number = Field(0.5, ge=1e-6, le=1e9)
    """A longer gradient is scaled down to this."""
    target_kl: Number | None = Field(None, ge=1e-9, le=100)
    """An update ends at 1.5 times this KL."""

    algorithm_kwargs: Arguments = Field(default_factory=dict)
    """Arguments for your own algorithm's __init__."""
    network_kwargs: Arguments = Field(default_factory=dict)
    """Arguments for your own network's __init__."""

    greedy: Flag = True
    """The agent plays its likeliest action. If not, it samples."""
    eval_every: Count | None = Field(None, ge=1, le=MAX_DECISIONS)
    """Decisions between the curve's points. By default it grows with the run."""
    eval_games: Count = Field(4000, ge=1, le=10**6)
    """Games for each point. The command ends with ten times as many."""
    eval_opponent: Name = "heuristic"
    """The agent that the run is evaluated against."""

    processes: Count = Field(1, ge=1, le=MAX_THREADS)
    """Processes to train on, which share the workers."""
    workers: Count = Field(default_factory=lambda given: max(given.get("processes", 1), 2), ge=1, le=MAX_THREADS)
    """Rollout workers: by default 2, or processes if that is more. Their number changes the weights."""
    threads: Count | None = Field(None, ge=1, le=MAX_THREADS)
    """The most cores a process uses. By default, one a worker."""
    device: Name = "cpu"
    """Torch's device for the network."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.workers % self.processes:
            raise InputError(
                f"processes={self.processes} cannot share workers={self.workers} equally. "
                "A run keeps the workers that it starts with, so start it with a multiple of processes."
            )
        if self.minutes is not None and self.steps is not None:
            raise InputError("Give minutes or steps, not both.")
        if self.tables * self.rollout_steps > MAX_ROLLOUT:
            raise InputError(f"tables x rollout_steps may be {MAX_ROLLOUT:,} at most, which takes about 5 GB.")
        if self.tables < self.workers * len(self.players):
            raise InputError(f"tables={self.tables} is too few. Each of {self.workers} workers needs one of each size.")
        for players in self.players:
            Rules(players, max(self.deck), cards_dealt=min(self.cards_dealt))
        Rules(min(self.players), max(self.deck), cards_dealt=max(self.cards_dealt))
        for deck, cards in itertools.product(SMALL_DECKS.keys() & self.deck, self.cards_dealt):
            Rules(max(self.players), deck, any(self.speech), cards_dealt=cards)
        self._check_seating()
        return self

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
        if set(self.players) != {seats}:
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

    @property
    def value_unit(self) -> float:
        """The reward that one unit of the network's value stands for."""
        return VALUE_UNITS[self.reward]

    def stream(self, use: Stream, *spawn_key: int) -> np.random.Generator:
        """A generator for one `use` of the seed. Each rollout has its own `spawn_key`, so none has state to save."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(use.value, *spawn_key)))

    def mix(self, count: int, random: np.random.Generator) -> list[Rules]:
        """Rules for `count` tables: the sizes in turn, and each other rule drawn from its list with `random`."""
        values = {name: random.choice(getattr(self, name), count).tolist() for name in MIXED_RULES if name != "players"}
        values["players"] = np.resize(self.players, count).tolist()
        return [self._rules({name: drawn[table] for name, drawn in values.items()}) for table in range(count)]

    def first_rules(self) -> Rules:
        """The first value of every rule: the table at which the run is measured."""
        return self._rules({name: getattr(self, name)[0] for name in MIXED_RULES})

    def _rules(self, values: dict[str, Any]) -> Rules:
        if values["deck"] not in SMALL_DECKS:  # a large table takes the larger deck, and then smaller hands
            most = max(cards for cards in self.cards_dealt if cards * values["players"] < max(self.deck))
            values["cards_dealt"] = min(values["cards_dealt"], most)
            values["deck"] = max(values["deck"], smallest_deck(values["players"], values["cards_dealt"]))
        return Rules(**values, max_steps=self.max_steps)

    def spent(self, steps: float, seconds: float) -> float:
        """The share of the budget that so many decisions, in so many seconds, have used."""
        return steps / self.steps if self.steps else seconds / 60 / (self.minutes or DEFAULT_MINUTES)

    def changed(self, changes: Mapping[str, object]) -> Self:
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
        replaced = {"minutes", "steps"} if named.keys() & {"minutes", "steps"} else set()
        return type(self)(**{name: getattr(self, name) for name in self.model_fields_set - replaced} | named)

    def for_network(self, is_own: bool) -> Self:
        """These settings with Adam, unless an optimiser was chosen, if the network may be too wide for SOAP."""
        return self.changed({"optimizer": "adam"} | self.chosen()) if is_own or self.width > MAX_SOAP_WIDTH else self

    def for_algorithm(self, algorithm: object) -> Self:
        """These settings over a class's own defaults. One that it does not use is refused."""
        for name in unused_by(algorithm) & self.model_fields_set:
            raise InputError(f"{name} is PPO's setting. Leave it out, or if your algorithm reads it, add it to `uses`.")
        defaults = getattr(algorithm, "defaults", {})
        for name in defaults:
            one_of("setting for `defaults`", name, _OF_AN_ALGORITHM)
        kept = {name: value for name, value in defaults.items() if not (self.init and name in FINE_TUNING)}
        return self.changed(kept | self.chosen())

    def chosen(self) -> dict[str, object]:
        """The settings that were given, as against left at their defaults, in the form that `changed` takes."""
        given = {name: value for name, value in self if name in self.model_fields_set}
        for setting in ARGUMENTS:
            given |= {f"{setting}.{key}": value for key, value in given.pop(setting, {}).items()}
        return given

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> Self:
        """Read the settings file at `path`, such as a run folder's settings.toml."""
        values = read_toml(Path(path))
        check_version(version := values.pop("format_version", FORMAT_VERSION), FORMAT_VERSION, path)
        if version == 1:
            values = VERSION_1 | values
        values.pop("versions", None)
        values.pop(CLASSES, None)
        with errors_at(path):
            return cls().changed(values)

    def as_dict(self) -> dict[str, Any]:
        """What shapes the run. Its folder is left out, so that repeating a run never collides with it."""
        left_out = ("out", "processes") if self.processes == 1 else ("out",)  # a stated 1 would overrule torchrun
        return {name: value for name, value in self if value not in (None, {}) and name not in left_out}

    def as_toml(
        self, classes: Mapping[str, str] | None = None, unused: Iterable[str] = (), version: object = FORMAT_VERSION
    ) -> str:
        """The text of a settings file, less the `unused`. `classes` names any "network" and "algorithm" of its own."""
        written = {"format_version": version, **self.as_dict(), **({CLASSES: classes} if classes else {})}
        for name in [*unused, *["width"] * ("network" in (classes or {}) and "width" not in self.model_fields_set)]:
            written.pop(name, None)
        return tomli_w.dumps(written | {"versions": versions()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        """SB3 zips up to version 1.2 hold the settings as a plain dictionary."""
        super().__setstate__(state if "__dict__" in state else self.model_construct(**state).__getstate__())
