"""A network's outputs at fixed positions, which show whether its class still computes what it did.

Stored checkpoints hold these outputs, so the positions must never change.
"""

import contextlib
import random
from collections.abc import Iterator

import numpy as np
import torch
from torch import nn

from ...envs.rules import Rules
from ...envs.tables import Tables
from .running import forked_rng, infer, reads_history, unwrapped

PROBE_TABLES = {"two players": Rules(), "four players": Rules(4, deck=48, speech=True)}


def probe(network: nn.Module, rules: Rules, rows: int = 64, steps: int = 9) -> tuple[np.ndarray, np.ndarray]:
    """The legal actions' logits and the values, in eval mode, at `rows` tables after some `steps` of play."""
    tables = Tables(rules, rows, seed=0)
    batch = tables.reset()
    for _ in range(steps):
        batch = tables.step(batch.action_masks.argmax(1))
    histories = tables.history_arrays() if reads_history(network) else None
    modes, device = {module: module.training for module in network.modules()}, next(network.parameters()).device
    try:
        with torch.autocast(device.type, enabled=False):
            logits, values = infer(unwrapped(network).eval(), batch.observations, batch.action_masks.copy(), histories)
    finally:
        for module, training in modes.items():
            module.training = training
    return np.nan_to_num(logits[batch.action_masks], posinf=0, neginf=0), np.nan_to_num(values, posinf=0, neginf=0)


@contextlib.contextmanager
def forked_generators(network: nn.Module) -> Iterator[None]:
    """Leave every global generator that a user's class might draw from as it was, its device's too."""
    device = next(network.parameters()).device
    with forked_rng(), torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)
