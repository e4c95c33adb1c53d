"""The processes of one run, and all that passes between them, over torch.distributed's default group.

Every rank must make the same calls in the same order. A run on one process is the only rank, and sends nothing.
"""

import contextlib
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


def pickled(value: Any) -> bytes:
    """Classes that a script or a notebook defines go by value, so the other processes never run that script."""
    try:
        return cloudpickle.dumps(value)
    except Exception as error:  # an object's own __reduce__ may raise anything
        raise InputError(
            f"Your classes and callbacks are copied to each process, and one cannot be: {error}. Open files and "
            "connections once training has started, where model.process_index is 0, or report through progress=."
        ) from error


class Ranks:
    def __init__(self, count: int = 1) -> None:
        self.count = count
        self.index = dist.get_rank() if count > 1 else 0
        self._has_averaged = False  # the gradients of the optimiser's next step

    def meet(self, purpose: str) -> None:
        """Wait for the others. Exchanges that do not match would hang, so each begins with this check."""
        self._has_averaged = False
        if self.count == 1:
            return
        code = zlib.crc32(purpose.encode())
        highest = torch.tensor([code, -code])
        _call(_all_reduce, highest, dist.ReduceOp.MAX)
        if highest.sum():
            raise InputError(
                f"The processes are out of step: this one came to {purpose}, and another did not. "
                "An optimiser of your own must take the same number of steps in each, whatever its share of the rows."
            )

    def share(self, purpose: str, value: Value) -> list[Value]:
        """Every rank's value, in order."""
        self.meet(purpose)
        values = [value] * self.count
        if self.count > 1:
            _call(dist.all_gather_object, values, value)
        return values

    def to_first(self, purpose: str, value: Value) -> list[Value]:
        """The same for rank 0. The others get an empty list."""
        self.meet(purpose)
        values = [] if self.index else [value] * self.count
        if self.count > 1:
            _call(dist.gather_object, value, values or None, 0)
        return values

    def from_first(self, purpose: str, make: Callable[[], Value]) -> Value:
        """What `make` returns on rank 0, which alone calls it."""
        if self.count == 1:
            return make()
        made: Any = None if self.index else make()
        message = [pickled(made)]
        self.meet(purpose)
        _call(dist.broadcast_object_list, message, 0)
        return cloudpickle.loads(message[0]) if self.index else made

    def average(self, weights: Sequence[Tensor], figure: float = 0.0) -> float:
        """Give some weights the mean of the ranks' gradients. Returns the mean of a `figure`, sent with them."""
        if self.count == 1:
            return figure
        weights = [weight for weight in weights if weight.requires_grad]
        gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
        notes = torch.tensor([figure, *(weight.grad is not None for weight in weights)], dtype=torch.float32)
        flat = torch.cat([*(gradient.reshape(-1).cpu() for gradient in gradients), notes])
        _call(_all_reduce, flat, dist.ReduceOp.SUM)
        *means, notes = flat.div_(self.count).split([*map(Tensor.numel, gradients), len(notes)])
        figure, *reached = notes.tolist()
        for weight, gradient, mean, is_reached in zip(weights, gradients, means, reached, strict=True):
            if is_reached:  # an optimiser passes over a weight that has no gradient
                weight.grad = gradient.copy_(mean.view(gradient.shape))
        self._has_averaged = True
        return figure

    def require_same(self, weights: dict[str, Iterable[Tensor]]) -> None:
        """Each group of weights, by its name, must be the same to the bit on every rank."""
        if self.count == 1:
            return
        first, *others = self.share(f"a check of {next(iter(weights))}", {k: _checksum(v) for k, v in weights.items()})
        for name in sorted({name for other in others for name, _ in first.items() ^ other.items()})[:1]:
            raise InputError(
                f"The processes have drifted apart: {name} is no longer the same in all of them. Change weights only "
                "through an optimiser, or by what is the same in each, and not by its own rows or random draws. "
                "Several machines need one kind of processor."
            )

    @contextlib.contextmanager
    def averaging_every_step(self) -> Iterator[None]:
        """Meanwhile any optimiser that this thread steps, such as a subclass's own, gets the ranks' mean gradient."""
        thread = threading.current_thread()

        def before_step(optimizer: Optimizer, *unused: Any) -> None:
            if threading.current_thread() is thread:
                if not self._has_averaged:
                    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
                    self.require_same({f"what your {type(optimizer).__name__} optimiser trains": weights})
                    self.average(weights)
                self._has_averaged = False

        with register_optimizer_step_pre_hook(before_step) if self.count > 1 else contextlib.nullcontext():
            yield


def _call(collective: Callable[..., Any], *arguments: Any) -> None:
    try:
        collective(*arguments)
    except RuntimeError as error:
        raise RankLost from error


def _all_reduce(tensor: Tensor, operation: Any) -> None:
    """Polls before it sleeps, as MPI does: a core that has gone idle wakes late, most of all on a virtual machine."""
    work = dist.all_reduce(tensor, operation, async_op=True)
    until = time.perf_counter() + _SECONDS_TO_POLL
    while not work.is_completed() and time.perf_counter() < until:
        os.sched_yield()  # to gloo's threads, or to another process
    work.wait()


def _checksum(tensors: Iterable[Tensor]) -> int:
    total = 0
    for tensor in tensors:
        total = zlib.crc32(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data, total)
    return total
