"""Collecting experience: the learner, its past selves and its opponents play at many tables."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from ..agents.base import Agent
from ..agents.network import infer, sample
from ..envs.core.cards import ACTIONS, SAY_DOS, SILENT, ULTIMA
from ..envs.core.observation import OBSERVATION_SIZE, STATE_SIZE
from ..envs.tables import Tables
from ..support.checks import InputError
from ..support.seeds import seed_from
from .advantages import seat_advantages
from .settings import Settings
from .streams import Branch, stream

LEARNER = -1
VALUE_UNITS = {"win": 1.0, "drinks": 8.0}  # returns are divided by these, so that one set of settings suits both

# Tables are dealt afresh after this many steps. A resumed run gets its games back by replaying the actions since.
STEPS_PER_DEAL = 512


class Lane:
    """A fixed part of the tables, with its own random streams and buffer, so that lanes can run side by side."""

    def __init__(self, settings: Settings, index: int, count: int, with_states: bool) -> None:
        self._settings, self._index, self._count = settings, index, count
        random = self._stream(Branch.SEATING, 0)
        self._rules = settings.mix(count, random)
        shape, width = (settings.rollout_steps, count), max(rules.players for rules in self._rules)

        # Who sits where: the learner, one of the opponents, or, after them, a snapshot. Seat 0 always learns.
        named = len(settings.opponents)
        self._sitters = np.where(random.random((count, width)) < settings.snapshot_share, named, LEARNER)
        if named:
            taken = random.random((count, width)) < settings.opponent_share
            self._sitters[taken] = random.integers(named, size=taken.sum())
        self._sitters[:, 0] = LEARNER

        self.observations = np.zeros((*shape, OBSERVATION_SIZE), np.uint8)
        self.states = np.zeros((*shape, STATE_SIZE), np.uint8) if with_states else None
        self.masks, self.rewards = np.zeros((*shape, ACTIONS), bool), np.zeros((*shape, width), np.float32)
        self.seats, self.actions = np.zeros(shape, np.int64), np.zeros(shape, np.int64)
        self.values, self.log_probs = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        self.ended, self.learner = np.zeros(shape, bool), np.zeros(shape, bool)
        self.restore(0, np.zeros((0, count), np.int8))

    def _stream(self, branch: Branch, number: int) -> np.random.Generator:
        return stream(self._settings.seed, branch, self._index, number)

    def restore(self, deal: int, actions: np.ndarray) -> None:
        """Go to the position after these actions, counted from the lane's given deal."""
        seed = seed_from(self._stream(Branch.DEALS, deal))
        self._tables = Tables(self._rules, self._count, seed, self._settings.reward)
        self.deal, self._since_deal, self._batch = deal, list(actions), self._tables.reset()
        for step in actions:
            self._batch = self._tables.step(step)

    def actions_since_deal(self) -> np.ndarray:
        return np.array(self._since_deal, np.int8).reshape(-1, self._count)

    def collect(self, network: nn.Module, others: Sequence[Agent], rollout: int, steps: int) -> None:
        """Fill the buffer's first steps, and set `advantages` and `rows`, the flat places to learn from."""
        if len(self._since_deal) >= STEPS_PER_DEAL:
            self.restore(self.deal + 1, np.zeros((0, self._count), np.int8))
        random = self._stream(Branch.CHOICES, rollout)
        others = [agent.fork(seed_from(random)) for agent in others]
        for step in range(steps):
            self._decide(network, others, step, random)
            self._batch = self._tables.step(self.actions[step])
            self._since_deal.append(self.actions[step].astype(np.int8))
            self.rewards[step] = self._batch.rewards
            self._charge_offences(step)
            self.rewards[step] /= VALUE_UNITS[self._settings.reward]
            self.ended[step] = self._batch.terminated | self._batch.truncated

        seats, values, rewards, ended = (each[:steps] for each in (self.seats, self.values, self.rewards, self.ended))
        self.advantages, usable = seat_advantages(seats, values, rewards, ended, self._settings.gae_lambda)
        self.rows = np.flatnonzero(usable & self.learner[:steps])

    def _charge_offences(self, step: int) -> None:
        actions = self.actions[step]
        offends = (actions == SAY_DOS) | ((actions == SILENT) & self.masks[step, :, ULTIMA])
        self.rewards[step, offends, self.seats[step, offends]] -= self._settings.offence_cost

    def _decide(self, network: nn.Module, others: Sequence[Agent], step: int, random: np.random.Generator) -> None:
        observations, masks, seats = self._batch[:3]
        sitters = self._sitters[np.arange(self._count), seats]
        self.observations[step], self.masks[step], self.seats[step] = observations, masks, seats
        self.learner[step] = sitters == LEARNER
        for place, agent in enumerate(others):
            rows = sitters == place
            self.actions[step, rows] = agent.act_batch(observations[rows], masks[rows])

        mine = slice(None) if self.learner[step].all() else self.learner[step]
        logits, values = infer(network, observations[mine], masks[mine])
        self.actions[step, mine], self.log_probs[step, mine] = sample(logits, masks[mine], random.random(len(values)))
        if self.states is not None and len(values):
            self.states[step] = self._tables.state()
            with torch.inference_mode():
                device = next(network.parameters()).device
                inputs = (torch.from_numpy(array).to(device) for array in (self.states[step, mine], values))
                values = network.critic(*inputs).cpu().numpy()  # type: ignore[operator]
            if values.shape != (len(logits),):
                raise InputError("critic(states, values) must return values of shape (rows,).")
        self.values[step, mine] = values
