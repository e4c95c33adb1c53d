"""A subclass's attributes as tensors and JSON, so that they survive a resume with nothing pickled."""

import collections
import copy
import os
import random
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...agents.base import Agent
from ...agents.networks.checkpoint import Tensors
from ..sb3.base import SelfPlayBase

_SEQUENCES = {"list": list, "tuple": tuple, "set": set, "deque": collections.deque}
_PLAIN = bool | int | float | str | None
_SKIPPED = "skipped", None

# How to read and write the state of each kind of random generator.
_GENERATORS: dict[type, tuple[Callable[[Any], Any], Callable[[Any, Any], Any]]] = {
    np.random.Generator: (lambda its: its.bit_generator.state, lambda its, to: setattr(its.bit_generator, "state", to)),
    np.random.RandomState: (np.random.RandomState.get_state, np.random.RandomState.set_state),
    torch.Generator: (torch.Generator.get_state, torch.Generator.set_state),
    random.Random: (random.Random.getstate, random.Random.setstate),
}

Outline = tuple[str, Any]
"""A kind, and what JSON holds of the value."""


class OwnState:
    """Made right after the model's `__init__`, since an object can only be restored into one that `__init__` makes."""

    def __init__(self, model: SelfPlayBase) -> None:
        self._model = model
        self._made: set[str] = set()
        self._warned: set[str] = set()
        self._is_first = True
        self.take_apart({})
        self._is_first = False

    def take_apart(self, tensors: Tensors) -> dict[str, Outline]:
        """Add the attributes' tensors to `tensors`, and return the rest. Warns once of each that cannot be saved."""
        outlines = {}
        for name, value in self._model.added_attributes().items():
            lost: list[str] = []
            outlines[name] = self._outline(value, f"self.{name}", tensors, lost, {id(self._model)})
            if lost and name not in self._warned:
                self._warned.add(name)
                warnings.warn(
                    f"{lost[0]} is not saved with the run: a resumed run has what __init__ makes.", stacklevel=1
                )
        return outlines

    def put_back(self, outlines: dict[str, Outline], tensors: Tensors) -> None:
        for name, outline in outlines.items():
            if outline[0] != "skipped":
                setattr(self._model, name, self._value(outline, f"self.{name}", tensors, vars(self._model).get(name)))

    def _outline(self, value: Any, path: str, tensors: Tensors, lost: list[str], within: set[int]) -> Outline:
        def inner(part: Any, name: str = "") -> Outline:
            return self._outline(part, path + name, tensors, lost, within | {id(value)})

        if isinstance(value, Tensor):
            tensors[path] = value
            return "tensor", str(value.device)
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            tensors[path] = torch.from_numpy(np.array(value))
            return "array", isinstance(value, np.ndarray)
        if isinstance(value, _PLAIN):
            return "plain", value
        is_stateful = hasattr(value, "load_state_dict") and not isinstance(value, type)
        if id(value) in within or isinstance(value, Agent | os.PathLike) or (callable(value) and not is_stateful):
            return _SKIPPED  # these hold nothing that changes
        if isinstance(value, dict) and all(isinstance(key, _PLAIN) for key in value):
            return "dict", [(key, inner(each, f"[{key!r}]")) for key, each in value.items()]
        if type(value) in _SEQUENCES.values():
            return type(value).__name__, [inner(each, f"[{at}]") for at, each in enumerate(value)]

        if self._is_first:
            self._made.add(path)
        if path not in self._made and type(value) is type(self._model.network):
            frozen = not any(weight.requires_grad for weight in value.parameters())
            return "network", (inner(value.state_dict()), value.training, frozen)
        if path in self._made and type(value) in _GENERATORS:
            return "generator", inner(_GENERATORS[type(value)][0](value))
        if path in self._made and is_stateful:
            return "stateful", inner(value.state_dict())
        if path in self._made and hasattr(value, "__dict__") and vars(value):
            # An object is saved whole or not at all: half of a file or a logger would do harm.
            its_tensors, its_lost = Tensors(), list[str]()
            outline = self._outline(vars(value), f"{path}.", its_tensors, its_lost, within | {id(value)})
            if not its_lost:
                tensors |= its_tensors
                return "object", outline
        lost.append(path)
        return _SKIPPED

    def _value(self, outline: Outline, path: str, tensors: Tensors, fresh: Any) -> Any:
        """`fresh` is what `__init__` made in the value's place. It is filled in, as others may refer to it."""
        kind, held = outline
        if kind in ("plain", "skipped"):
            return held if kind == "plain" else fresh
        if kind == "array":
            return tensors[path].numpy() if held else tensors[path].numpy()[()]
        if kind == "tensor" and isinstance(fresh, Tensor) and fresh.requires_grad:
            fresh.data = tensors[path].to(fresh.device)
            return fresh
        if kind == "tensor":
            return tensors[path].to("cpu" if held == "cpu" else self._model.device)
        if kind == "dict":
            whole = fresh if isinstance(fresh, dict) else {}
            items = {key: self._value(each, f"{path}[{key!r}]", tensors, whole.get(key)) for key, each in held}
            whole.clear()
            whole |= items
            return whole
        if kind in _SEQUENCES:
            made = dict(enumerate(fresh)) if type(fresh) in _SEQUENCES.values() else {}
            parts = [self._value(each, f"{path}[{at}]", tensors, made.get(at)) for at, each in enumerate(held)]
            return (
                collections.deque(parts, getattr(fresh, "maxlen", None)) if kind == "deque" else _SEQUENCES[kind](parts)
            )

        if kind == "network":
            held, training, frozen = held
            fresh = copy.deepcopy(self._model.network).train(training).requires_grad_(not frozen)
        if kind == "object":
            self._value(held, f"{path}.", tensors, vars(fresh))
        elif kind == "generator":
            _GENERATORS[type(fresh)][1](fresh, self._value(held, path, tensors, None))
        else:
            fresh.load_state_dict(self._value(held, path, tensors, None))
        return fresh
