"""Keeping each decision until its game has ended, for an algorithm with `whole_games`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ...envs.tables import Batch

_ABSENT: Any = None


@dataclass(frozen=True)
class Decisions:
    """Some of the learner's decisions, a row for each. Index it as a tensor, to take rows of every field."""

    observations: Tensor
    """829 uint8."""
    action_masks: Tensor
    """57 bool."""
    seats: Tensor
    tables: Tensor
    """Each row's column in this process's rollout."""
    histories: Tensor | None = None
    """(length, 4) uint8, for a network that reads them."""
    game_noise: Tensor = _ABSENT
    """With `whole_games`: uniform in [0, 1), and drawn once for each seat and game, whatever the cards."""

    # Once the game has ended
    actions: Tensor = _ABSENT
    returns: Tensor = _ABSENT
    """All that the game paid the seat from this decision on."""
    dones: Tensor = _ABSENT
    """It is the seat's last decision in its game. If not, the next row of `rollout.finished` is the seat's next."""

    def __len__(self) -> int:
        return len(self.seats)

    def __getitem__(self, rows: Tensor | np.ndarray | slice) -> Self:
        return type(self)(**{name: field[rows] for name, field in vars(self).items() if field is not None})

    def to(self, device: torch.device) -> Self:
        """The same rows on a `device`."""
        return type(self)(**{name: field.to(device) for name, field in vars(self).items() if field is not None})

    @classmethod
    def cat(cls, parts: list[Self]) -> Self:
        """The rows of all the `parts`, in order."""
        names = [name for name, field in vars(parts[0]).items() if field is not None]
        return cls(**{name: torch.cat([getattr(part, name) for part in parts]) for name in names})


class UnfinishedGames:
    """The decisions at one worker's tables. A resumed run replays the tables into this, so it is never saved."""

    def __init__(self, shape: tuple[int, ...], random: np.random.Generator) -> None:
        self.noise, self._random = random.random(shape, np.float32), random  # (tables, players)
        self._playing = np.arange(shape[0])  # the number of the game at each table
        self._paid = np.zeros(shape, np.float32)  # to each seat so far, by the game's number
        self._parts: list[Decisions] = []
        self._games: list[np.ndarray] = []

    def add(self, seen: Decisions, at: np.ndarray, actions: np.ndarray, after: Batch) -> None:
        """Note one step: the decisions `at` some of the tables, and the batch that followed."""
        self._games.append(games := self._playing[at])
        known = {"actions": actions[at].astype(np.int64), "returns": -self._paid[games, seen.seats.numpy()]}
        self._parts.append(Decisions(**vars(seen) | {name: torch.from_numpy(part) for name, part in known.items()}))
        self._paid[self._playing, : after.rewards.shape[1]] += after.rewards
        ended = np.flatnonzero(after.terminated | after.truncated)
        self._playing[ended] = len(self._paid) + np.arange(len(ended))
        self._paid = np.pad(self._paid, ((0, len(ended)), (0, 0)))
        self.noise[ended] = self._random.random(self.noise[ended].shape, np.float32)

    def take_finished(self) -> Decisions:
        """Those of the games that have ended since the last call, by game and seat, and then in the order of play."""
        rows, games = Decisions.cat(self._parts), np.concatenate(self._games)
        goes_on, trajectories = np.isin(games, self._playing), games * self._paid.shape[1] + rows.seats.numpy()
        self._parts, self._games = [rows[goes_on]], [games[goes_on]]
        order = np.flatnonzero(~goes_on)[np.argsort(trajectories[~goes_on], kind="stable")]
        finished, trajectories = vars(rows[order]), trajectories[order]
        finished["returns"] += torch.from_numpy(self._paid.take(trajectories))
        return Decisions(**finished | {"dones": torch.from_numpy(np.diff(trajectories, append=-1) != 0)})
