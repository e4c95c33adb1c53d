"""Checkpoints: one safetensors file, described by its own metadata. Nothing in one is imported or unpickled."""

import contextlib
import copy
import hashlib
import json
import random
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch
from numpy.linalg import norm
from torch import nn

from ...envs.core.observation import OBSERVATION_VERSION
from ...envs.rules import Rules
from ...support.checks import InputError, brief, whole
from ...support.files import FileCopy, check_version, parse_json
from ...support.user_code.arguments import Arguments, construct, parameters_of, plain_arguments, takes, with_defaults
from ...support.user_code.references import UserCode, describe
from ..base import MAX_WIDTH, MIN_WIDTH, NetworkClass, OwnNetwork
from . import ARCHITECTURES
from .running import forked_generators, is_stateless, probe, unwrapped

FORMAT_VERSION = 1
CUSTOM = "custom"  # the architecture of a user's own class
_KEY = "chupate"  # one key, since safetensors writes several in no fixed order
_SETTING = "network_kwargs"
_JSON = ".json"  # ends the name of the bytes that hold a module's extra state
_CONTAINERS = {"list": list, "tuple": tuple, "dict": dict}
_PERTURBATION = 1e-4  # of a weight: more than processors differ by, and enough to move bfloat16's rounding
_PROBE_TABLES = {"two players": Rules(), "four players": Rules(4, deck=48, speech=True)}

Tensors = dict[str, torch.Tensor]
Facts = dict[str, Any]
"""JSON: a file's metadata, or a part of it such as its "architecture"."""


def pack_tensors(tensors: Mapping[str, torch.Tensor], kind: str, facts: Facts) -> bytes:
    metadata = {"format": kind, "format_version": FORMAT_VERSION, "observation_version": OBSERVATION_VERSION, **facts}
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    return safetensors.torch.save(copies, {_KEY: json.dumps(metadata)})


def pack_checkpoint(network: nn.Module, kind: NetworkClass, architecture: Facts, facts: Facts) -> bytes:
    """A network's checkpoint. `kind` is the class or function that builds it from its `architecture`.

    For a user's class it also holds "outputs", which loading checks. They come from a network built as loading builds
    it, so they do not depend on this one's device or on autocast, and this one is never called.
    """
    weights = weights_of(network)
    if architecture["name"] == CUSTOM:
        with forked_generators(network):
            # Loading draws other numbers, so a random constant that is not among the weights fails the check.
            for seed in (torch.default_generator.manual_seed, np.random.seed, random.seed):
                seed(20_261)
            rebuilt, _ = new_network(kind, stated_arguments(architecture, kind, Path()))
            architecture = architecture | {"outputs": _expected_outputs(rebuilt, copy.deepcopy(weights))}
    return pack_tensors(weights, "checkpoint", {**facts, "architecture": architecture})


def _expected_outputs(network: nn.Module, weights: Tensors) -> Facts:
    """For each table, the logits and the values. The tolerance of each is measured, by perturbing the weights."""
    before, expected = copy.deepcopy(weights_of(network)), {}
    perturbed = {
        name: tensor * (1 + max(_PERTURBATION, torch.finfo(tensor.dtype).eps) * torch.randn_like(tensor))
        for name, tensor in weights.items()
        if tensor.is_floating_point()
    }
    for table, rules in _PROBE_TABLES.items():
        with contextlib.suppress(Exception):  # a class may be made for other tables
            _load_state(network, weights | perturbed)
            near = probe(network, rules)
            _load_state(network, weights)
            exact = probe(network, rules)
            expected[table] = [
                {"numbers": part.tolist(), "tolerance": float(5 * norm(part - moved) + 1e-3 * norm(part) + 1e-5)}
                for part, moved in zip(exact, near, strict=True)
            ]
    _load_state(network, before)  # a function may have returned the very module that is in training
    return expected


def _require_same_outputs(network: nn.Module, weights: Tensors, architecture: Facts, source: Path) -> None:
    try:
        with forked_generators(network):
            for table, expected in architecture.get("outputs", {}).items():
                for part, saved in zip(probe(network, _PROBE_TABLES[table]), expected, strict=True):
                    if not norm(part - saved["numbers"]) <= saved["tolerance"]:
                        raise InputError("It gives other logits or values.")
                _load_state(network, weights)  # forward may have moved a buffer
    except Exception as error:
        raise InputError(
            f"{type(unwrapped(network)).__name__} does not compute what it did when {source} was saved. "
            f"{error if isinstance(error, InputError) else describe(error)} Use the class as it was, which a run "
            "keeps in its folder code/, and keep all that it depends on in its state_dict. To fine-tune a changed "
            "class with init, give it another name."
        ) from None


def unpack_tensors(file: FileCopy, kind: str) -> tuple[Tensors, Facts]:
    """The tensors and the metadata of one of our files. A cut or foreign one is refused as such."""
    path, content = file.path, file.content
    try:
        tensors = safetensors.torch.load(content)
    except (safetensors.SafetensorError, KeyError):  # the second is a type that torch lacks
        if not content or content[:9].endswith(b"{"):
            raise InputError(f"{path} is cut short or damaged. Copy it again, or use an earlier snapshot.") from None
        raise InputError(f"{path} is not a safetensors file, so it is not a Chúpate Dos {kind}.") from None
    # safetensors gives the metadata of files on disk alone. It is in the header, which has just been checked.
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    metadata = parse_json((header.get("__metadata__") or {}).get(_KEY, "{}"), f"The metadata of {path}")
    if metadata.get("format") != kind:
        raise InputError(f"{path} is a safetensors file, but not a Chúpate Dos {kind}.")
    check_version(metadata.get("format_version"), FORMAT_VERSION, path)
    if metadata.get("observation_version") != OBSERVATION_VERSION:
        raise InputError(f"{path} was trained on another layout of the observation. Upgrade chupate-dos.")
    return tensors, metadata


def weights_of(network: nn.Module) -> Tensors:
    """Its `state_dict`, under the names that it would have without `torch.compile`. Extra state becomes tensors."""
    weights = Tensors()
    for name, value in network.state_dict().items():
        if isinstance(value, torch.Tensor):
            weights[_uncompiled(name)] = value
        else:
            encoded = json.dumps(_encode_extra(value, _uncompiled(name), weights)).encode()
            weights[_uncompiled(name) + _JSON] = torch.frombuffer(bytearray(encoded), dtype=torch.uint8)
    return weights


def _encode_extra(value: object, name: str, tensors: Tensors) -> list[object]:
    """What `get_extra_state` returned, as JSON. Its tensors are added to `tensors`."""
    if isinstance(value, torch.Tensor):
        tensors[name] = value
        return ["tensor", name]
    if isinstance(value, list | tuple | dict) and type(value) in _CONTAINERS.values():
        parts = value.items() if isinstance(value, dict) else value
        return [type(value).__name__, [_encode_extra(part, f"{name}/{i}", tensors) for i, part in enumerate(parts)]]
    if not isinstance(value, int | float | str | None):
        raise InputError(
            f"A checkpoint cannot hold the {type(value).__name__} in {name.partition('/')[0]}. Let get_extra_state "
            "return tensors, numbers and text, or lists, tuples and dictionaries of those."
        )
    return ["plain", value]


def _decode_extra(encoded: list[Any], tensors: Tensors) -> object:
    """The inverse of `_encode_extra`, which takes its tensors out of `tensors`."""
    kind, held = encoded
    if kind in _CONTAINERS:
        return _CONTAINERS[kind](_decode_extra(part, tensors) for part in held)
    return tensors.pop(held).clone() if kind == "tensor" else held


def _uncompiled(name: str) -> str:
    return name.replace("_orig_mod.", "")


def describe_network(
    network: nn.Module, arguments: Arguments | None = None, made_by: NetworkClass | None = None
) -> Facts:
    """The "architecture" that a checkpoint records, and that `build_network` builds the module again from.

    `arguments` are those that its class was given, or else the function that it was `made_by`. Defaults are added.
    """
    kind = type(unwrapped(network))
    for name, built_in in ARCHITECTURES.items():
        if kind is built_in:
            return {"name": name, "width": network.width}
    recorded = with_defaults(_SETTING, made_by or kind, plain_arguments(_SETTING, arguments or {}))
    return {"name": CUSTOM, "class": kind.__qualname__, "arguments": recorded}


def new_network(kind: NetworkClass, arguments: Arguments) -> tuple[nn.Module, Facts]:
    if isinstance(kind, nn.Module) or not callable(kind):
        raise InputError(f"network takes a class of torch module, and not {brief(kind)}.")
    network = construct(kind, with_defaults(_SETTING, kind, arguments))
    if not isinstance(network, nn.Module):
        raise InputError(f"network takes a class of torch module, and {type(network).__name__} is not one.")
    if not is_stateless(network):
        try_out(network)
    return network, describe_network(network, arguments, kind)


def stated_arguments(architecture: Facts, kind: NetworkClass, source: Path) -> Arguments:
    stated = plain_arguments(f"{source}: arguments", architecture.get("arguments", {}))
    if "width" in architecture and "width" in parameters_of(kind):
        stated["width"] = whole(f"{source}: width", architecture["width"], MIN_WIDTH, MAX_WIDTH)
    return {name: value for name, value in stated.items() if takes(kind, name)}


def try_out(network: nn.Module, rows: int = 2) -> None:
    """One call checks a user's network, and lets it make what it makes on first use, such as lazy layers."""
    if not list(network.parameters()):
        raise InputError(f"{type(network).__name__} has no parameters.")
    with forked_generators():
        probe(network, Rules(), rows, steps=0)


def build_network(architecture: Any, weights: Tensors, own: Sequence[OwnNetwork], source: Path) -> nn.Module:
    """Find the class in the table of architectures, or among the user's `own`, give it the weights, and check it."""
    kind = network_class(architecture, own, source)
    arguments = stated_arguments(architecture, kind, source)
    if (dropped := architecture.get("arguments", {}).keys() - arguments.keys()) and not architecture.get("outputs"):
        raise InputError(f"{source} was built with the argument {min(dropped)!r}. Give the class that argument again.")
    with forked_generators():
        network, _ = new_network(kind, arguments)
    load_weights(network, weights, source)
    _require_same_outputs(network, weights, architecture, source)
    return network.eval()


def load_initial_weights(
    network: nn.Module, weights: Tensors, architecture: Facts, overrides: Arguments, source: Path
) -> None:
    """For `init`. The outputs are checked, unless the class, the set of weights or the arguments have changed."""
    fresh, given = weights_of(network), {name.partition("_extra_state")[0] for name in weights}
    added = {name: tensor for name, tensor in fresh.items() if name.partition("_extra_state")[0] not in given}
    load_weights(network, added | weights, source)  # a module's extra state, however many tensors, is replaced whole
    stated = architecture.get("arguments", {})
    is_same_class = type(unwrapped(network)).__name__ == str(architecture.get("class")).rpartition(".")[2]
    if is_same_class and stated | overrides == stated and fresh.keys() == weights.keys():
        _require_same_outputs(network, weights, architecture, source)


def network_class(architecture: Facts | None, own: Sequence[OwnNetwork], source: Path) -> NetworkClass:
    if not isinstance(architecture, dict) or architecture.get("name") not in (*ARCHITECTURES, CUSTOM):
        raise InputError(f"{source} has the unknown architecture {brief(architecture)}. Upgrade chupate-dos.")
    if architecture["name"] != CUSTOM:
        return ARCHITECTURES[architecture["name"]]
    return as_class(_matching_class(own, architecture, source))


def require_used(classes: Sequence[OwnNetwork], sources: Iterable[Any]) -> None:
    """Refuse a class that none of some `AgentSource`s is built with. Only a checkpoint's source holds `networks`."""
    stated = [(one, unpack_tensors(one.file, "checkpoint")[1].get("architecture")) for one in sources if one.networks]
    custom = [(one, facts) for one, facts in stated if isinstance(facts, dict) and facts.get("name") == CUSTOM]
    used = [_matching_class(one.networks, facts, one.file.path) for one, facts in custom]
    if unused := [code for code in classes if code not in used]:
        raise InputError(f"--network {unused[0]} has no effect: no agent that is loaded is a checkpoint of that class.")


def _matching_class(own: Sequence[OwnNetwork], architecture: Facts, source: Path) -> OwnNetwork:
    name = str(architecture.get("class")).rpartition(".")[2]
    # One class alone may have been renamed since. Several are told apart by their names.
    names = [kind.name if isinstance(kind, UserCode) else getattr(kind, "__name__", "") for kind in own]
    fitting = [kind for kind, known_as in zip(own, names, strict=True) if len(own) == 1 or known_as == name]
    if len(fitting) != 1:
        raise InputError(
            f"{source} holds a network of the class {brief(name)}, and a checkpoint never imports code. "
            "Name its file once with --network FILE.py:CLASS, or in Python pass the class as network=."
        )
    return fitting[0]


def load_weights(network: nn.Module, weights: Tensors, source: Path) -> None:
    """The network must have these weights, and no others."""
    try:
        _load_state(network, weights)
    except (RuntimeError, ValueError, KeyError, TypeError) as error:
        reason = str(error).strip().splitlines()[-1].strip()[:200]
        raise InputError(f"The weights in {source} do not fit {type(unwrapped(network)).__name__}. {reason}") from None
    if not is_finite(network):
        raise InputError(f"{source} holds weights that are not finite.")


def _load_state(network: nn.Module, weights: Tensors) -> None:
    """The inverse of `weights_of`."""
    state: dict[str, Any] = dict(weights)
    for name in weights:
        if name.endswith(f"_extra_state{_JSON}"):
            state[name.removesuffix(_JSON)] = _decode_extra(json.loads(state.pop(name).numpy().tobytes()), state)
    places = {_uncompiled(name): name for name in network.state_dict()}
    network.load_state_dict({places.get(_uncompiled(name), name): value for name, value in state.items()})


def as_class(own: OwnNetwork) -> NetworkClass:
    return own.load() if isinstance(own, UserCode) else own


def is_finite(network: nn.Module) -> bool:
    return all(weights.isfinite().all() for weights in network.parameters())


def sha256_of(weights: Iterable[object]) -> str:
    """Of the tensors among some weights. A `state_dict` may also hold extra state."""
    digest = hashlib.sha256()
    for tensor in filter(torch.is_tensor, weights):
        digest.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
