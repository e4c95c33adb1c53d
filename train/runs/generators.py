"""Torch's global generators. A run seeds them for a user's code, saves them, and gives the caller's back.

Our own code draws from them only for the first weights, under a lock, so runs on several threads repeat.
"""

import contextlib
from collections.abc import Iterator
from typing import ClassVar

import torch
from torch import Tensor

from ...agents.networks.running import GENERATOR_LOCK
from ...support.checks import InputError

States = dict[torch.device | None, Tensor]
"""By device. None is the CPU."""


class _Runs:
    """Those going on in this process."""

    count = 0
    callers: ClassVar[States] = {}
    left_at = torch.get_rng_state()
    """The CPU's generator, as a run last set it."""


def generator_states(device: torch.device) -> States:
    """Those of the CPU's generator, and of the device's if it has one."""
    with GENERATOR_LOCK:
        states: States = {None: torch.get_rng_state()}
        if hasattr(backend := torch.get_device_module(device), "get_rng_state"):
            states[device] = backend.get_rng_state(device)
        return states


def refuse_shared_draws() -> None:
    with GENERATOR_LOCK:
        if _Runs.count > 1 and not torch.get_rng_state().equal(_Runs.left_at):
            raise InputError(
                "Your code draws from torch's global generator, as dropout does, while several runs share it on "
                "threads. Their seeds would not repeat them. Give each run a process of its own."
            )


def set_generator_states(states: States) -> None:
    with GENERATOR_LOCK:
        for device, state in states.items():
            if device is None:
                torch.set_rng_state(state)
                _Runs.left_at = state
            else:
                torch.get_device_module(device).set_rng_state(state, device)


@contextlib.contextmanager
def generators_kept(device: torch.device) -> Iterator[None]:
    """Undo whatever is drawn in this block."""
    states = generator_states(device)
    yield
    set_generator_states(states)


def seed_generators(seed: int, device: torch.device) -> None:
    """Not torch.manual_seed, which seeds every GPU."""
    devices = generator_states(device)
    set_generator_states({name: torch.Generator(name or "cpu").manual_seed(seed).get_state() for name in devices})


@contextlib.contextmanager
def starting(seed: int, device: torch.device, run: contextlib.ExitStack) -> Iterator[None]:
    """Seed the generators, and keep other runs off them during this block. They are given back when `run` closes."""
    with GENERATOR_LOCK:
        _Runs.callers = generator_states(device) | _Runs.callers
        _Runs.count += 1
        run.callback(_leave)
        seed_generators(seed, device)
        try:
            yield
        finally:
            _Runs.left_at = torch.get_rng_state()


def _leave() -> None:
    with GENERATOR_LOCK:
        _Runs.count -= 1
        if not _Runs.count:
            set_generator_states(_Runs.callers)
            _Runs.callers = {}
