"""This process's rollout workers together: their buffer, their threads, and their parts of each minibatch."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...agents.base import Agent
from ...agents.networks.running import is_stateless, run_network
from ...envs.core.cards import ACTIONS
from ...support.checks import InputError
from ...support.system import torch_threads
from ..distributed.ranks import Ranks
from ..settings import Settings
from .batches import Minibatch, empty_rollout
from .feature_cache import MAX_CACHED, inputs_checksum
from .worker import RolloutWorker

Play = Callable[[RolloutWorker], None]
Parts = dict[int, np.ndarray]
"""A minibatch of all the processes: each worker's rows, as indices in its process's flattened buffer."""


class BuiltIn(NamedTuple):
    """Which parts of a run are our own code. A user's is never called from two threads at once: it may keep state."""

    network: bool
    players: bool
    """The opponents, and what chooses the learner's actions."""
    loss: bool
    everything: bool
    """Nothing else can read or edit the rollout, so it need not hold the observations and the hands."""


class Workers:
    """Each worker has fixed tables and seeds, so the number of threads or processes does not change the weights."""

    def __init__(self, settings: Settings, history_length: int | None, whole_games: bool, ranks: Ranks) -> None:
        self.ranks, self.tables, self._workers = ranks, 0, list[RolloutWorker]()
        parts = np.array_split(np.arange(settings.tables), settings.workers)
        for index in np.split(np.arange(settings.workers), ranks.count)[ranks.index].tolist():
            columns = slice(self.tables, self.tables + len(parts[index]))
            self._workers.append(RolloutWorker(settings, index, columns, history_length, whole_games))
            self.tables = columns.stop
        self._layout = self.tables, max(settings.players), history_length
        self.buffer = empty_rollout(0, *self._layout)

    def __iter__(self) -> Iterator[RolloutWorker]:
        return iter(self._workers)

    @contextlib.contextmanager
    def running(self, threads: int, built_in: BuiltIn) -> Iterator[None]:
        """Give each worker a thread. With a user's network they take turns instead, and torch gets the threads."""
        count = min(threads, len(self._workers)) if built_in.network else 1
        per_worker = max(threads // len(self._workers), 1) if built_in.network else threads
        self._built_in = built_in
        self._pool = ThreadPoolExecutor(count, initializer=_limit_torch, initargs=(per_worker,)) if count > 1 else None
        with torch_threads(per_worker), self._pool or contextlib.nullcontext():
            yield

    def _map(self, on_threads: bool) -> Callable[..., Iterable[Any]]:
        return self._pool.map if self._pool and on_threads else map

    # Playing

    def collect(self, play: Play, network: nn.Module, steps: int, opponents: Sequence[Agent], rollout: int) -> None:
        """Fill the buffer with rollout number `rollout`, by calling `play` for each worker."""
        if self.buffer.buffer_size != steps:
            self.buffer = empty_rollout(steps, *self._layout)
        # The network is looked at again, since a callback may have replaced a layer.
        keeps_features = self._built_in.network and is_stateless(network) and self.buffer.seats.size <= MAX_CACHED
        is_lean = keeps_features and self._built_in.everything
        if is_lean:  # so that code which is added to ppo.py itself never reads zeros
            vars(self.buffer).update(observations=None, hands=None)
        for worker in self:
            worker.start(self.buffer, opponents, rollout, network, keeps_features)
        list(self._map(self._built_in.players)(play, self))
        may_go_stale = keeps_features and not is_lean
        self._as_collected = inputs_checksum(self.buffer) if may_go_stale else None, self.buffer.is_learner.copy()

    # Learning

    def start_update(self) -> None:
        """Gather what every process has to learn from, once a user's code has had its chance to edit the buffer."""
        buffer, (checksum, was_learner) = self.buffer, self._as_collected
        if checksum and (checksum != inputs_checksum(buffer) or (buffer.trainable & ~was_learner).any()):
            for worker in self:
                worker.cache.count = 0  # its features are not those of these rows
        indices = np.arange(buffer.trainable.size).reshape(buffer.trainable.shape)
        ours = [indices[:, worker.columns][buffer.trainable[:, worker.columns]] for worker in self]
        shares = self.ranks.all_gather("an update", [(rows, buffer.advantages.take(rows)) for rows in ours])
        self._rows, self._advantages = zip(*itertools.chain(*shares), strict=True)  # for each worker of every process

    def minibatches(self, size: int, min_rows: int, random: np.random.Generator) -> Iterator[tuple[Parts, np.ndarray]]:
        """One epoch, with each minibatch's advantages. Each has a part for each worker, so that cores can share it."""
        if count := math.ceil(sum(map(len, self._rows)) / size):
            splits = [np.array_split(random.permutation(len(rows)), count) for rows in self._rows]
            for parts in zip(*splits, strict=True):
                if kept := [(index, part) for index, part in enumerate(parts) if len(part) >= min_rows]:
                    advantages = np.concatenate([self._advantages[index][part] for index, part in kept])
                    yield {index: self._rows[index][part] for index, part in kept}, advantages

    def backward(self, loss_of: Callable[[Minibatch], tuple[Tensor, float]], parts: Parts, network: nn.Module) -> float:
        """Add up the gradients of this process's parts, and their statistics, in an order that threads do not change.

        Each part is weighted so that the mean over the processes is the mean over the minibatch's rows.
        """
        # A subclass may update under autocast, which holds for one thread, and keeps its casts of the old weights.
        on_threads = self._built_in.loss and self._pool is not None and not torch.is_autocast_enabled("cpu")
        torch.clear_autocast_cache()
        weights = [weight for weight in network.parameters() if weight.requires_grad]

        def differentiate(worker: RolloutWorker) -> tuple[Sequence[Tensor], float]:
            loss, statistic = loss_of(self._forward_with_grad(network, worker, parts[worker.index]))
            share = len(parts[worker.index]) / sum(map(len, parts.values())) * self.ranks.count
            if on_threads:
                return torch.autograd.grad(loss * share, weights, materialize_grads=True), statistic * share
            (loss * share).backward()  # a user's loss may also reach weights outside the network
            return (), statistic * share

        with_rows = [worker for worker in self if worker.index in parts]
        results = list(self._map(on_threads)(differentiate, with_rows))
        for gradients, _ in results:
            for weight, gradient in zip(weights, gradients, strict=on_threads):
                weight.grad = gradient.contiguous() if weight.grad is None else weight.grad + gradient
        if not self._built_in.loss:  # a user's loss may step an optimiser of its own
            self.ranks.barrier("the end of a minibatch")
        return sum(statistic for _, statistic in results)

    def _forward_with_grad(self, network: nn.Module, worker: RolloutWorker, rows: np.ndarray) -> Minibatch:
        buffer, device = self.buffer, next(network.parameters()).device
        steps, tables = np.divmod(rows, self.tables)

        def take(field: str) -> Tensor:
            if (array := getattr(buffer, field)) is None:
                raise InputError(f"Plain PPO keeps no {field}. Put code that reads them in a subclass of SelfPlayPPO.")
            return torch.from_numpy(array.reshape(-1, *array.shape[2:]).take(rows, 0)).to(device)

        masks, actions = take("action_masks"), take("actions")
        histories = None if buffer.histories is None else take("histories")
        legal = np.flatnonzero(masks.cpu().numpy())
        if worker.cache.count:
            logits, values = worker.cache.forward_with_grad(worker.cache_index.take(rows), legal)
        else:
            logits, values = run_network(network, take("observations"), masks, histories)
        log_probs, entropy = _log_probs_and_entropy(logits, legal, actions)
        return Minibatch(
            action_masks=masks,
            actions=actions,
            steps=torch.from_numpy(steps),
            tables=torch.from_numpy(tables),
            old_log_probs=take("log_probs"),
            old_values=take("values"),
            advantages=take("advantages"),
            returns=take("returns"),
            _take=take,
            histories=histories,
            logits=logits,
            values=values,
            log_probs=log_probs,
            entropy=entropy,
        )


def _log_probs_and_entropy(logits: Tensor, legal: np.ndarray, actions: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's log-probability of its action, and its entropy, by a softmax over the `legal` flat indices alone."""
    taken = np.flatnonzero(legal % ACTIONS == actions.cpu().numpy()[legal // ACTIONS])
    cells, rows, chosen = (torch.from_numpy(array).to(logits.device) for array in (legal, legal // ACTIONS, taken))
    scores, zeros = logits.reshape(-1).index_select(0, cells), logits.new_zeros(len(actions))
    scores = scores - zeros.scatter_reduce(0, rows, scores.detach(), "amax", include_self=False).index_select(0, rows)
    weights = scores.exp()
    totals = zeros.index_add(0, rows, weights)
    log_totals = totals.log()
    return scores.index_select(0, chosen) - log_totals, log_totals - zeros.index_add(0, rows, weights * scores) / totals


def _limit_torch(count: int) -> None:
    """A new thread takes the count that any thread set last, which may be another run's, on its first call to torch."""
    torch.get_num_threads()
    torch.set_num_threads(count)
