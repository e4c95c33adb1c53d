"""The settings of a run: one class for Python, the command line and TOML files."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import tomli_w

from ..envs.core.rewards import REWARDS
from ..envs.rules import MAX_PLAYERS, Rules, smallest_deck
from ..support.checks import InputError, brief, flag, number, one_of, whole
from ..support.cores import MAX_THREADS
from ..support.files import check_version, read_toml
from ..support.seeds import MAX_SEED
from ..support.versions import versions

FORMAT_VERSION = 1
DEFAULT_MINUTES = 3.0
MAX_ROLLOUT = 4_000_000
MAX_LISTED = 64
OPTIONS = ("deck", "speech", "dos_on_dos", "rey_can_finish")
OPTIMIZERS = ("adam", "soap")

_WHOLE = {
    "steps": (1, 10**13),
    "seed": (0, MAX_SEED),
    "threads": (1, MAX_THREADS),
    "width": (8, 2048),
    "tables": (2, 100_000),
    "rollout_steps": (2, 4096),
    "batch_size": (2, MAX_ROLLOUT),
    "epochs": (1, 100),
    "snapshot_every": (1000, 10**13),
}
_REAL = {
    "minutes": (0.001, 1e6),
    "offence_cost": (0, 100),
    "opponent_share": (0, 1),
    "snapshot_share": (0, 1),
    "learning_rate": (1e-12, 1e30),
    "entropy": (0, 100),
    "gae_lambda": (0, 1),
    "clip_range": (0.001, 100),
}
_MAY_BE_NONE = ("minutes", "steps", "threads", "out", "init")


@dataclass(frozen=True)
class Settings:
    """Train an agent by self-play PPO. Several values for a rule make a mix of tables; repeat one to weight it."""

    players: int | Sequence[int] = (2,)
    """Table sizes, 2 to 8."""
    deck: int | Sequence[int] = (40,)
    """40 or 48 cards."""
    speech: bool | Sequence[bool] = (False,)
    """Saying "Dos" and not saying "¡Última!" are punished."""
    dos_on_dos: bool | Sequence[bool] = (False,)
    """A Dos may open a new debt on a Dos of another suit."""
    rey_can_finish: bool | Sequence[bool] = (False,)
    """A Rey as the last card wins."""
    max_steps: int = 1000
    """A game is cut off after this many actions."""
    reward: str = "win"
    """win, or drinks."""
    offence_cost: float = 0.0
    """With speech on, taken from the learner's reward for each offence, pointed out or not."""

    minutes: float | None = None
    """Train for this long, start-up not counted. Three minutes, unless steps are given."""
    steps: int | None = None
    """Train on this many of the learner's decisions instead. The same seed then gives the same weights."""
    seed: int = 0
    """Governs the first weights, the deals and every random choice."""
    out: str | os.PathLike[str] | None = None
    """The run folder, which must be new or empty. By default, a new one under runs/."""
    init: str | os.PathLike[str] | None = None
    """Start from these weights: a shipped agent, a checkpoint or a run folder."""

    opponents: Sequence[str] = ()
    """Agents to train against, by any name that load_agent takes."""
    opponent_share: float = 1.0
    """The share of the other seats that those agents play."""
    snapshot_share: float = 0.0
    """The share of the remaining seats that the run's past snapshots play. The learner plays the rest."""
    snapshot_every: int = 2_000_000
    """Decisions between snapshots."""

    width: int = 128
    """The width of the network's widest layers. With init, the checkpoint's own holds."""
    tables: int = 2048
    """Games played side by side."""
    rollout_steps: int = 32
    """Decisions at each table between updates."""
    batch_size: int = 2048
    """Decisions in a minibatch."""
    epochs: int = 1
    """Passes over each rollout."""
    optimizer: str = "adam"
    """adam, or soap, which learns more from each decision and takes a little longer over it."""
    learning_rate: float = 0.003
    """The first rate. It falls in a straight line to nothing."""
    entropy: float = 0.2
    """The weight of the entropy bonus."""
    gae_lambda: float = 0.5
    """How far along a seat's own decisions an advantage looks. There is no discount."""
    clip_range: float = 0.2
    """PPO's limit on the change of a probability."""

    threads: int | None = None
    """The most cores to use. By default two, which give the same weights as one."""
    device: str = "cpu"
    """Torch's device for the network. No GPU has been tested."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.name not in _MAY_BE_NONE:
                object.__setattr__(self, field.name, _checked(field.name, value))
        if self.minutes is not None and self.steps is not None:
            raise InputError("Give minutes or steps, not both.")
        if self.tables * self.rollout_steps > MAX_ROLLOUT:
            raise InputError(f"tables x rollout_steps may be {MAX_ROLLOUT:,} at most, which takes about 4 GB.")
        if self.tables < 2 * len(self.listed("players")):
            raise InputError(f"tables={self.tables} is too few for this mix. Give each size two tables at least.")
        for players in self.listed("players"):
            Rules(players, max(self.listed("deck")), max_steps=self.max_steps)

    def listed(self, name: str) -> tuple[Any, ...]:
        """The values of one rule."""
        return getattr(self, name)

    def mix(self, count: int, random: np.random.Generator) -> list[Rules]:
        """Rules for so many tables: the sizes in turn, and each option drawn from its list."""
        sizes = self.listed("players")
        drawn = zip(*(random.choice(self.listed(name), count).tolist() for name in OPTIONS), strict=True)
        return [self._rules(sizes[place % len(sizes)], options) for place, options in enumerate(drawn)]

    def first_rules(self) -> Rules:
        """The first value of every rule: the table at which the run is measured."""
        return self._rules(self.listed("players")[0], [self.listed(name)[0] for name in OPTIONS])

    def _rules(self, players: int, options: Sequence[Any]) -> Rules:
        deck, speech, dos_on_dos, rey_can_finish = options
        return Rules(players, max(deck, smallest_deck(players)), speech, dos_on_dos, rey_can_finish, self.max_steps)

    def spent(self, steps: float, seconds: float) -> float:
        """The share of the budget that so much training uses."""
        return steps / self.steps if self.steps else seconds / 60 / (self.minutes or DEFAULT_MINUTES)

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """These settings with some replaced by name. A new budget replaces the old, of either kind."""
        known = [field.name for field in dataclasses.fields(self)]
        named = {one_of("setting", name.replace("-", "_"), known): value for name, value in changes.items()}
        if len(named) < len(changes):
            raise InputError("A setting is given twice, once with dashes and once with underscores.")
        budget: dict[str, Any] = {"minutes": None, "steps": None} if named.keys() & {"minutes", "steps"} else {}
        return dataclasses.replace(self, **budget | named)

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> Self:
        """Read a settings file, such as a run folder's settings.toml."""
        found = read_toml(Path(path))
        check_version(found.pop("format_version", 1), FORMAT_VERSION, path)
        found.pop("versions", None)
        try:
            return cls().changed(found)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def as_dict(self) -> dict[str, Any]:
        """What shapes the run. Its folder is left out, so that repeating a run never collides with it."""
        return {name: value for name, value in vars(self).items() if value is not None and name != "out"}

    def as_toml(self) -> str:
        return tomli_w.dumps({"format_version": FORMAT_VERSION, **self.as_dict(), "versions": versions()})


def _checked(name: str, value: Any) -> Any:
    if name in _WHOLE:
        exact = int(value) if isinstance(value, float) and value.is_integer() else value  # people write 1e6
        return whole(name, exact, *_WHOLE[name])
    if name in _REAL:
        return number(name, value, *_REAL[name])
    if name == "players":
        return _each(name, value, lambda _, size: whole(name, size, 2, MAX_PLAYERS))
    if name == "deck":
        return _each(name, value, lambda _, cards: Rules(deck=cards).deck)
    if name in OPTIONS:
        return _each(name, value, flag)
    if name == "opponents":
        return _each(name, value, _text, fewest=0)
    if name in ("reward", "optimizer"):
        return one_of(name, value, REWARDS if name == "reward" else OPTIMIZERS)
    return Rules(max_steps=value).max_steps if name == "max_steps" else _text(name, value)


def _each(name: str, values: Any, check: Callable[[str, Any], Any], fewest: int = 1) -> tuple[Any, ...]:
    values = values if isinstance(values, list | tuple | range) else [values]
    if not fewest <= len(values) <= MAX_LISTED:
        raise InputError(f"{name} takes {fewest} to {MAX_LISTED} values, not {len(values)}.")
    return tuple(check(name, value) for value in values)


def _text(name: str, value: Any) -> str:
    if isinstance(value, os.PathLike):
        # A path that reads like a built-in name must still mean the folder.
        value = os.fspath(value) if len(Path(value).parts) > 1 or name == "out" else f"./{os.fspath(value)}"
    if not isinstance(value, str) or not value:
        raise InputError(f"{name}={brief(value)} must be a name or a path.")
    if not value.isprintable():
        raise InputError(f"{name}={brief(value)} holds a control character. In TOML, put a path in 'single quotes'.")
    return value
