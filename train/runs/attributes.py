"""A subclass's and a callback's attributes as tensors and JSON, so that they survive a resume with nothing unpickled.

A value that has no such form must be one that `__init__` makes, and that never changes. Any other is refused.
"""

import collections
import contextlib
import copy
import enum
import hashlib
import inspect
import io
import logging
import random
from collections.abc import Callable, Mapping
from typing import Any

import cloudpickle
import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from torch import Tensor

from ...agents.base import Agent, parts_of
from ...agents.networks.checkpoint import Tensors
from ...support.checks import InputError
from ..rollouts.batches import Rollout
from ..sb3.base import SB3Model

_SEQUENCES = {"list": list, "tuple": tuple, "set": set, "deque": collections.deque}
PLAIN = bool | int | float | str | None
_SKIPPED = "skipped", None
_SET_BY_SB3 = ("model", "parent", "locals", "globals")  # on a callback

# How to read and write the state of each kind of random generator.
_GENERATORS: dict[type, tuple[Callable[[Any], Any], Callable[[Any, Any], Any]]] = {
    np.random.Generator: (lambda rng: rng.bit_generator.state, lambda rng, to: setattr(rng.bit_generator, "state", to)),
    np.random.RandomState: (np.random.RandomState.get_state, np.random.RandomState.set_state),
    torch.Generator: (torch.Generator.get_state, torch.Generator.set_state),
    random.Random: (random.Random.getstate, random.Random.setstate),
}

Outline = tuple[str, Any]
"""A kind, and what JSON holds of the value."""


class Attributes:
    """Takes values apart and puts them together. Each has a path, such as "self.moments['mean']"."""

    def __init__(self, model: SB3Model) -> None:
        self._model = model
        self._made: set[str] = set()
        self._constants: dict[str, bytes | None] = {}
        self._copies: Tensors = {}
        self._is_noting = False

    def note(self, values: Mapping[str, object]) -> None:
        """Look at what `__init__` has made, since an object can be restored only into one that it makes again."""
        self._is_noting = True
        self.take_apart(values, {})
        self._is_noting = False

    def take_apart(self, values: Mapping[str, object], tensors: Tensors) -> dict[str, Outline]:
        """Add copies of the values' tensors to `tensors`, and return the rest."""
        model = self._model
        trainers = model, model.settings, model.policy, model.policy.optimizer, model.network, model.logger
        self._saved_apart = {*map(id, trainers), *map(id, values.values())}
        return {path: self._outline(value, path, tensors, set(map(id, trainers))) for path, value in values.items()}

    def _outline(self, value: Any, path: str, tensors: Tensors, within: set[int]) -> Outline:
        def inner(part: object, name: str = "") -> Outline:
            return self._outline(part, path + name, tensors, within | {id(value)})

        if isinstance(value, Tensor):
            last = self._copies.get(path)  # used again, since new memory for a replay buffer costs far more than a copy
            if last is None or (last.shape, last.dtype) != (value.shape, value.dtype):
                last = self._copies[path] = torch.empty_like(value, device="cpu", requires_grad=False)
            tensors[path] = last.copy_(value.detach())
            return "tensor", str(value.device)
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            tensors[path] = torch.from_numpy(np.array(value))
            return "array", isinstance(value, np.ndarray)
        if isinstance(value, PLAIN):
            return "plain", value
        if id(value) in within or isinstance(value, Rollout | io.IOBase | logging.Logger):
            return _SKIPPED  # a rollout lasts for one update, and the last two are only written to
        if isinstance(value, dict) and all(isinstance(key, PLAIN) for key in value):
            return "dict", [(key, inner(part, f"[{key!r}]")) for key, part in value.items()]
        if type(value) in _SEQUENCES.values():
            return type(value).__name__, [inner(part, f"[{at}]") for at, part in enumerate(value)]

        if self._is_noting:
            self._made.add(path)
        if path not in self._made and type(value) is type(self._model.network):
            frozen = not any(weight.requires_grad for weight in value.parameters())
            return "network", (inner(value.state_dict()), value.training, frozen)
        if path in self._made and not (inspect.isclass(value) or inspect.ismodule(value) or inspect.isroutine(value)):
            if type(value) in _GENERATORS:
                return "generator", inner(_GENERATORS[type(value)][0](value))
            if isinstance(value, Agent):
                return "agent", inner(_random_streams(value))
            if hasattr(value, "load_state_dict"):
                return "stateful", inner(value.state_dict())
            if getattr(value, "__dict__", None) and not isinstance(value, enum.Enum):
                excluded = getattr(value, "_excluded_save_params", tuple)
                left_out = (*_SET_BY_SB3, *excluded()) if isinstance(value, BaseCallback) else ()
                return "object", inner({name: part for name, part in vars(value).items() if name not in left_out}, ".")
        self._require_constant(value, path)
        return _SKIPPED

    def _require_constant(self, value: object, path: str) -> None:
        fingerprint = _fingerprint(value, self._saved_apart - {id(value)})
        if self._is_noting:
            self._constants[path] = fingerprint
        elif fingerprint is None or fingerprint != self._constants.get(path):
            shown = path.replace(".['", ".").replace("']", "") if ".['" in path else path
            raise InputError(
                f"{shown} cannot be saved, so a resumed run would differ. Keep state in numbers, tensors, arrays, "
                "lists and dictionaries, or in an object that __init__ makes, with state_dict and load_state_dict if "
                "need be. If training does not depend on this attribute, add its name to _excluded_save_params()."
            )

    def restored(self, outline: Outline, path: str, tensors: Tensors, fresh: Any) -> Any:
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
            was_elsewhere = fresh.device if isinstance(fresh, Tensor) else "cpu" if held == "cpu" else None
            return tensors[path].to(was_elsewhere or self._model.device)
        if kind == "dict":
            whole = fresh if isinstance(fresh, dict) else {}
            items = {key: self.restored(part, f"{path}[{key!r}]", tensors, whole.get(key)) for key, part in held}
            whole.clear()
            whole |= items
            return whole
        if kind in _SEQUENCES:
            made = dict(enumerate(fresh)) if type(fresh) in _SEQUENCES.values() else {}
            parts = [self.restored(part, f"{path}[{at}]", tensors, made.get(at)) for at, part in enumerate(held)]
            limit = {"maxlen": getattr(fresh, "maxlen", None)} if kind == "deque" else {}
            return _SEQUENCES[kind](parts, **limit)

        if kind == "network":
            held, training, frozen = held
            fresh = copy.deepcopy(self._model.network).train(training).requires_grad_(not frozen)
        if kind == "object":
            vars(fresh).update(self.restored(held, f"{path}.", tensors, dict(vars(fresh))))
        elif kind == "agent":
            self.restored(held, path, tensors, _random_streams(fresh))
        elif kind == "generator":
            _GENERATORS[type(fresh)][1](fresh, self.restored(held, path, tensors, None))
        else:
            fresh.load_state_dict(self.restored(held, path, tensors, None))
        return fresh


def _random_streams(agent: Agent) -> list[object]:
    """All that an agent keeps between calls."""
    return [vars(part).get("_random") for part in parts_of(agent)]


def _fingerprint(value: object, saved_apart: set[int]) -> bytes | None:
    """The hash of its pickle, less the objects with these ids, or None if it has no pickle."""

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, part: object) -> int | None:
            return id(part) if id(part) in saved_apart and not isinstance(part, PLAIN) else None

    with contextlib.suppress(Exception), io.BytesIO() as file:  # an object's own __reduce__ may raise anything
        Pickler(file).dump(value)
        return hashlib.sha256(file.getvalue()).digest()
    return None
