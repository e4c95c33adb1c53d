"""The processes of one run, and all that passes between them.

They have a gloo group of their own, so a script's default group may be anything. Every rank must make the same calls in
the same order. A run on one process is the only rank, and sends nothing.
"""

import contextlib
import contextvars
import os
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import cloudpickle
import torch
import torch.distributed as dist
from torch import Tensor
from torch.optim.optimizer import Optimizer, register_optimizer_step_pre_hook

from ...agents.networks.checkpoint import sha256_of
from ...support.checks import InputError

Value = TypeVar("Value")

# About as long as one rank lags another in a minibatch. The ranks sleep through a longer wait, such as an evaluation.
_SECONDS_TO_POLL = 0.02 if hasattr(os, "sched_yield") else 0


class RankLost(InputError):
    """An exchange failed, because another process has ended."""

    cause = "Another of the run's processes has ended, or cannot be reached."
    advice = ""

    def __str__(self) -> str:
        return f"{self.cause.rstrip()}\n{self.advice}".rstrip()


def pickled(value: object) -> bytes:
    """Classes that a script or a notebook defines go by value, so the other processes never run that script."""
    try:
        return cloudpickle.dumps(value)
    except Exception as error:  # an object's own __reduce__ may raise anything
        raise InputError(
            f"Your classes and callbacks are copied to each process, and one cannot be: {error}. Open files and "
            "connections once training has started, where model.process_index is 0, or report through progress=."
        ) from error


class Ranks:
    """Each exchange names its `purpose`, by which ranks that are out of step fail rather than hang."""

    def __init__(self, group: Any = None) -> None:
        self._group = group
        self.index: int = group.rank() if group else 0
        self.count: int = group.size() if group else 1
        self._has_averaged = False  # the gradients of the optimiser's next step

    def barrier(self, purpose: str, size: int = 0) -> int:
        """Wait for the others. Returns the largest `size` that any gave."""
        self._has_averaged = False
        if self.count == 1:
            return size
        code = zlib.crc32(purpose.encode())
        highest = torch.tensor([code, -code, size])
        _wait(self._group.allreduce, [highest], dist.ReduceOp.MAX)
        if highest[:2].sum():
            raise InputError(
                f"The processes are out of step: this one came to {purpose}, and another did not. "
                "An optimiser of your own must take the same number of steps in each, whatever its share of the rows."
            )
        return int(highest[2])

    def all_gather(self, purpose: str, value: Value, to_rank_0: bool = False) -> list[Value]:
        """Every rank's value, in order. With `to_rank_0`, the others get an empty list."""
        if self.count == 1:
            return [value]
        message = self._padded(purpose, value)
        messages = [] if to_rank_0 and self.index else [torch.empty_like(message) for _ in range(self.count)]
        _wait(self._group.gather if to_rank_0 else self._group.allgather, [messages] if messages else [], [message])
        return [cloudpickle.loads(received.numpy().data) for received in messages]

    def broadcast(self, purpose: str, make: Callable[[], Value]) -> Value:
        """What `make` returns on rank 0, which alone calls it."""
        value: Any = None if self.index else make()
        if self.count > 1:
            message = self._padded(purpose, value)
            _wait(self._group.broadcast, [message])
        return cloudpickle.loads(message.numpy().data) if self.index else value

    def _padded(self, purpose: str, value: object) -> Tensor:
        """A pickle, as long as the longest of any rank. torch's own functions for objects need a default group."""
        content = bytearray(pickled(value))
        return torch.frombuffer(content.ljust(self.barrier(purpose, len(content))), dtype=torch.uint8)

    def average_gradients(self, weights: Sequence[Tensor], statistic: float = 0.0) -> float:
        """Give some weights the mean of the ranks' gradients. Returns the mean of a `statistic`, sent with them."""
        if self.count == 1:
            return statistic
        weights = [weight for weight in weights if weight.requires_grad]
        gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
        extras = torch.tensor([statistic, *(weight.grad is not None for weight in weights)], dtype=torch.float32)
        flat = torch.cat([*(gradient.reshape(-1).cpu() for gradient in gradients), extras])
        _wait(self._group.allreduce, [flat], dist.ReduceOp.SUM)
        *means, extras = flat.div_(self.count).split([*map(Tensor.numel, gradients), len(extras)])
        statistic, *have_gradients = extras.tolist()
        for weight, gradient, mean, has_gradient in zip(weights, gradients, means, have_gradients, strict=True):
            if has_gradient:  # an optimiser skips a weight that has none
                weight.grad = gradient.copy_(mean.view(gradient.shape))
        self._has_averaged = True
        return statistic

    def require_same(self, weights: dict[str, Iterable[Tensor]]) -> None:
        """Each group of weights, by its name, must be the same to the bit on every rank."""
        checksums = {name: sha256_of(group) for name, group in weights.items()}
        first, *others = self.all_gather(f"a check of {next(iter(weights))}", checksums)
        if differing := {name for other in others for name, _ in first.items() ^ other.items()}:
            raise InputError(
                f"The processes have drifted apart: {min(differing)} is no longer the same in all of them. Change "
                "weights only through an optimiser, or by what is the same in each, and not by its own rows or random "
                "draws. Several machines need one kind of processor."
            )

    @contextlib.contextmanager
    def averaging_every_step(self) -> Iterator[None]:
        """Give the ranks' mean gradient to any optimiser that this thread steps, such as a subclass's own."""
        thread = threading.current_thread()

        def before_step(optimizer: Optimizer, *unused: object) -> None:
            if threading.current_thread() is thread:
                if not self._has_averaged:
                    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
                    self.require_same({f"what your {type(optimizer).__name__} optimiser trains": weights})
                    self.average_gradients(weights)
                self._has_averaged = False

        with register_optimizer_step_pre_hook(before_step) if self.count > 1 else contextlib.nullcontext():
            yield


CURRENT_RANKS = contextvars.ContextVar[Ranks]("ranks")
"""Set while a model is made, since a subclass's `__init__` passes only the settings and the network on."""


def _wait(collective: Callable[..., dist.Work], *arguments: object) -> None:
    """Polls before it sleeps, as MPI does: a core that has gone idle wakes late, most of all on a virtual machine."""
    try:
        work, until = collective(*arguments), time.perf_counter() + _SECONDS_TO_POLL
        while not work.is_completed() and time.perf_counter() < until:
            os.sched_yield()  # to gloo's threads, or to another process
        work.wait()
    except RuntimeError as error:
        raise RankLost from error
