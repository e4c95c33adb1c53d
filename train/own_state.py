"""A subclass's attributes as tensors and JSON, so that they survive a resume with nothing pickled."""

import collections
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..agents.checkpoint import Tensors
from ..support.checks import InputError

_SEQUENCES = {"list": list, "tuple": tuple, "deque": collections.deque}
_PLAIN = bool | int | float | str | None

Outline = tuple[str, Any]
"""A kind, and what JSON holds of the value."""


def take_apart(value: Any, path: str, tensors: Tensors) -> Outline:
    """Move a value's tensors into `tensors`, under names that start with `path`, and return the rest."""
    if isinstance(value, Tensor):
        tensors[path] = value
        return "tensor", str(value.device)
    if _is_array(value):
        tensors[path] = torch.from_numpy(np.array(value))
        return "array", None if isinstance(value, np.ndarray) else "scalar"
    if isinstance(value, _PLAIN):
        return "plain", value
    if isinstance(value, np.random.Generator):
        return "numpy generator", take_apart(value.bit_generator.state, path, tensors)
    if isinstance(value, torch.Generator):
        return "torch generator", take_apart(value.get_state(), path, tensors)
    if hasattr(value, "load_state_dict") and not isinstance(value, type):
        return "stateful", take_apart(value.state_dict(), path, tensors)
    if isinstance(value, dict) and all(isinstance(key, _PLAIN) for key in value):
        return "dict", [(key, take_apart(each, f"{path}/{key!r}", tensors)) for key, each in value.items()]
    if type(value) in _SEQUENCES.values():
        return type(value).__name__, [take_apart(each, f"{path}/{at}", tensors) for at, each in enumerate(value)]
    # An object that holds arrays, such as SB3's RunningMeanStd.
    held = getattr(value, "__dict__", {})
    if any(isinstance(each, Tensor) or _is_array(each) for each in held.values()):
        own = {name: each for name, each in held.items() if isinstance(each, Tensor | _PLAIN) or _is_array(each)}
        return "object", take_apart(own, path, tensors)
    return "skipped", None


def put_together(outline: Outline, path: str, tensors: Tensors, fresh: Any) -> Any:
    """The value again. `fresh` is what `__init__` made in its place. It is filled in, as others may refer to it."""
    kind, held = outline
    if kind in ("plain", "skipped"):
        return held if kind == "plain" else fresh
    if kind == "array":
        return tensors[path].numpy()[()] if held else tensors[path].numpy()
    if kind == "tensor":
        if isinstance(fresh, Tensor) and fresh.requires_grad:
            fresh.data = tensors[path].to(fresh.device)
            return fresh
        return tensors[path].to(held if held == "cpu" or torch.accelerator.is_available() else "cpu")
    if kind == "dict":
        whole = fresh if isinstance(fresh, dict) else {}
        items = {key: put_together(each, f"{path}/{key!r}", tensors, whole.get(key)) for key, each in held}
        whole.clear()
        whole |= items
        return whole
    if kind in _SEQUENCES:
        made = dict(enumerate(fresh)) if type(fresh) in _SEQUENCES.values() else {}
        parts = [put_together(each, f"{path}/{at}", tensors, made.get(at)) for at, each in enumerate(held)]
        return collections.deque(parts, getattr(fresh, "maxlen", None)) if kind == "deque" else _SEQUENCES[kind](parts)

    if fresh is None:
        raise InputError(
            f"{path} cannot be put back, since __init__ does not make it. Make it there, and resume again."
        )
    state = put_together(held, path, tensors, None)
    if kind == "numpy generator":
        fresh.bit_generator.state = state
    elif kind == "torch generator":
        fresh.set_state(state)
    elif kind == "stateful":
        fresh.load_state_dict(state)
    else:
        vars(fresh).update(state)
    return fresh


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf"
