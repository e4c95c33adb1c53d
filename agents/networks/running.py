"""Running a network, and choosing from its logits."""

import contextlib
import functools
import math
import random
import threading
from collections.abc import Callable, Iterator
from inspect import Signature

import numpy as np
import torch
from torch import Tensor, nn

from ...envs.core.cards import ACTIONS
from ...envs.core.replay import ARRAY_ROWS
from ...envs.rules import Rules
from ...envs.seating.contract import history_parameter
from ...envs.tables import Tables
from ...support.checks import InputError
from ...support.compiled.jit import jit_entry
from ...support.user_code.arguments import parameters_of
from . import ARCHITECTURES

_ROWS_PER_PASS = 1024  # keeps the activations in the CPU's cache

GENERATOR_LOCK = threading.RLock()
"""Held while our code sets torch's global generator or draws from it, since all threads share that."""


@contextlib.contextmanager
def forked_generators(network: nn.Module | None = None) -> Iterator[None]:
    """Leave the global generators as they were, that of a `network`'s device too. A new module draws from them."""
    device = torch.device("cpu") if network is None else next(network.parameters()).device
    devices = [] if device.type == "cpu" else [device]
    with GENERATOR_LOCK, torch.random.fork_rng(devices, device_type=device.type), contextlib.ExitStack() as undo:
        undo.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        undo.callback(random.setstate, random.getstate())
        yield


def unwrapped(network: nn.Module) -> nn.Module:
    """The module itself, if `torch.compile` has wrapped it."""
    return getattr(network, "_orig_mod", network)


def is_stateless(network: nn.Module) -> bool:
    """Whether two threads may call it at once. Another class may keep state as it runs, as SB3's policies do."""
    is_hooked = any(part._forward_hooks or part._forward_pre_hooks for part in network.modules())  # noqa: SLF001
    has_our_layers = all(type(layer) is nn.Linear for layer in network.children())
    return type(network) in ARCHITECTURES.values() and has_our_layers and not is_hooked


def has_critic(network: nn.Module) -> bool:
    """Whether it has `critic(states, values)`, and not an ordinary layer or method that has the same name."""
    critic = getattr(network, "critic", None)
    if not callable(critic) or type(critic).__module__.startswith("torch."):
        return False
    signature = Signature([*parameters_of(critic.forward if isinstance(critic, nn.Module) else critic).values()])

    def takes(count: int) -> bool:
        with contextlib.suppress(TypeError):
            return bool(signature.bind(*range(count)))
        return False

    return takes(2) and not (isinstance(critic, nn.Module) and takes(1))


def has_batch_norm(network: nn.Module) -> bool:
    base = nn.modules.batchnorm._BatchNorm  # noqa: SLF001 (they have no public base class)
    return any(isinstance(module, base) for module in network.modules())


def run_critic(network: nn.Module, states: Tensor, values: Tensor) -> Tensor:
    informed = network.critic(states, values)  # type: ignore[operator]
    if getattr(informed, "shape", None) not in (values.shape, (*values.shape, 1)):
        raise InputError("critic(states, values) must return values of shape (rows,).")
    return informed.view(-1).float()


def history_length(network: nn.Module) -> int | None:
    """The events in each history that it takes, if any. By this attribute, a network asks for more or for none."""
    return getattr(network, "history_length", ARRAY_ROWS) if _history_name(type(unwrapped(network)).forward) else None


@functools.cache
def _history_name(forward: Callable[..., object]) -> str | None:
    parameter = history_parameter(forward)
    return parameter.name if parameter else None


def run_network(
    network: nn.Module, observations: Tensor, masks: Tensor, histories: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """A network's logits and values, with their shapes checked: the class may be a user's."""
    kind = type(unwrapped(network))
    name = _history_name(kind.forward)
    if name and histories is None and history_length(network):
        raise InputError(f"{kind.__name__} reads histories, and none were given. Use history=True to get them.")
    outputs, count = network(observations, masks, **{name: histories} if name else {}), len(masks)
    shapes = [tuple(getattr(output, "shape", ())) for output in outputs] if isinstance(outputs, tuple) else None
    if shapes not in ([(count, ACTIONS), (count,)], [(count, ACTIONS), (count, 1)]):
        raise InputError(
            f"{kind.__name__}.forward(observations, action_masks) must return logits of shape "
            f"(rows, {ACTIONS}) and values of shape (rows,)."
        )
    return outputs[0].float(), outputs[1].reshape(-1).float()  # autocast gives bfloat16


def infer(
    network: nn.Module, observations: np.ndarray, masks: np.ndarray, histories: np.ndarray | None, as_is: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Logits and values as arrays, without gradients. Unless `as_is`, the network is in eval mode for this call."""
    training = [] if as_is else [module for module in network.modules() if module.training]
    device = next(network.parameters()).device
    arrays = (observations, masks) if histories is None else (observations, masks, histories)
    logits, values = np.empty(masks.shape, np.float32), np.empty(len(masks), np.float32)
    with torch.no_grad(), contextlib.ExitStack() as undo:  # not inference mode, whose tensors could not be trained on
        for module in training:
            undo.callback(setattr, module, "training", True)
        if training:
            network.eval()  # not each module's: the network's own may keep a layer on, as in MC dropout
        for start in range(0, len(masks), _ROWS_PER_PASS):
            part = slice(start, start + _ROWS_PER_PASS)
            inputs = (torch.from_numpy(array[part]).to(device) for array in arrays)
            logits[part], values[part] = (output.float().cpu().numpy() for output in run_network(network, *inputs))
    return logits, values


def probe(network: nn.Module, rules: Rules, rows: int = 64, steps: int = 9) -> tuple[np.ndarray, np.ndarray]:
    """The legal actions' logits and the values, at `rows` tables after some `steps` of play.

    Stored checkpoints hold these outputs, so the positions must never change.
    """
    tables = Tables(rules, rows, seed=0)
    batch = tables.reset()
    for _ in range(steps):
        batch = tables.step(batch.action_masks.argmax(1))
    length = history_length(network)
    histories = None if length is None else tables.history_arrays(length=length)
    with torch.autocast(next(network.parameters()).device.type, enabled=False):
        logits, values = infer(unwrapped(network), batch.observations, batch.action_masks.copy(), histories)
    return np.nan_to_num(logits[batch.action_masks], posinf=0, neginf=0), np.nan_to_num(values, posinf=0, neginf=0)


@jit_entry
def sample(logits: np.ndarray, masks: np.ndarray, uniforms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A legal action from each row's softmax, picked by a number in [0, 1), and its log-probability."""
    actions, log_probs = np.zeros(len(masks), np.int64), np.zeros(len(masks), np.float32)
    legal, weights = np.zeros(ACTIONS, np.int64), np.zeros(ACTIONS)
    for row in range(len(masks)):
        count, highest, total = 0, -math.inf, 0.0
        for action in range(ACTIONS):
            legal[count] = action
            count += masks[row, action]
        for choice in range(count):
            highest = max(highest, logits[row, legal[choice]])
        for choice in range(count):
            total += math.exp(logits[row, legal[choice]] - highest)
            weights[choice] = total
        choice = 0
        while choice < count - 1 and weights[choice] <= uniforms[row] * total:
            choice += 1
        actions[row] = legal[choice]
        log_probs[row] = logits[row, legal[choice]] - highest - math.log(total)
    return actions, log_probs


def pick(logits: np.ndarray, masks: np.ndarray, greedy: bool, rng: np.random.Generator) -> np.ndarray:
    if greedy:
        return np.where(masks, np.nan_to_num(logits, copy=False), -np.inf).argmax(1)
    return sample(logits, masks, rng.random(len(masks)))[0]
