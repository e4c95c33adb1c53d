"""Checkpoints: one safetensors file, described by its own metadata. Nothing in one is imported or unpickled."""

import json
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import nn

from ...envs.core.observation import OBSERVATION_VERSION
from ...envs.tables import Tables
from ...support.arguments import Arguments, construct, plain_arguments, takes, with_defaults
from ...support.checks import InputError, brief, whole
from ...support.files import FileCopy, check_version, parse_json
from ...support.signatures import parameters_of
from ...support.user_code import UserCode
from ..limits import MAX_WIDTH, MIN_WIDTH, NetworkClass, OwnNetwork
from . import ARCHITECTURES
from .running import forked_rng, infer, is_stateless, reads_history, unwrapped

FORMAT_VERSION = 1
CUSTOM = "custom"  # the architecture of a user's own class
_KEY = "chupate"  # one key, since safetensors writes several in no fixed order
_SETTING = "network_kwargs"

Tensors = dict[str, torch.Tensor]


def pack_tensors(tensors: Mapping[str, torch.Tensor], kind: str, facts: Mapping[str, Any]) -> bytes:
    about = {"format": kind, "format_version": FORMAT_VERSION, "observation_version": OBSERVATION_VERSION, **facts}
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    return safetensors.torch.save(copies, {_KEY: json.dumps(about)})


def unpack_tensors(file: FileCopy, kind: str) -> tuple[Tensors, dict[str, Any]]:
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
    about = parse_json((header.get("__metadata__") or {}).get(_KEY, "{}"), f"The metadata of {path}")
    if about.get("format") != kind:
        raise InputError(f"{path} is a safetensors file, but not a Chúpate Dos {kind}.")
    check_version(about.get("format_version"), FORMAT_VERSION, path)
    if about.get("observation_version") != OBSERVATION_VERSION:
        raise InputError(f"{path} was trained on another layout of the observation. Upgrade chupate-dos.")
    return tensors, about


def weights_of(network: nn.Module) -> Tensors:
    """Its `state_dict`, under the names that it would have without `torch.compile`."""
    return {_uncompiled(name): weights for name, weights in network.state_dict().items()}


def _uncompiled(name: str) -> str:
    return name.replace("_orig_mod.", "")


def describe_network(
    network: nn.Module, arguments: Arguments | None = None, made_by: NetworkClass | None = None
) -> dict[str, Any]:
    """The "architecture" that a checkpoint records, and that `build_network` builds the module again from.

    `arguments` are those that its class was given, or else the function that it was `made_by`. Defaults are added.
    """
    kind = type(unwrapped(network))
    for name, ours in ARCHITECTURES.items():
        if kind is ours:
            return {"name": name, "width": network.width}
    recorded = with_defaults(_SETTING, made_by or kind, plain_arguments(_SETTING, arguments or {}))
    return {"name": CUSTOM, "class": kind.__qualname__, "arguments": recorded}


def new_network(kind: NetworkClass, arguments: Arguments) -> tuple[nn.Module, dict[str, Any]]:
    """A network, and its architecture."""
    if isinstance(kind, nn.Module) or not callable(kind):
        raise InputError(f"network takes a class of torch module, and not {brief(kind)}.")
    network = construct(kind, with_defaults(_SETTING, kind, arguments))
    if not isinstance(network, nn.Module):
        raise InputError(f"network takes a class of torch module, and {type(network).__name__} is not one.")
    if not is_stateless(network):
        try_out(network)
    return network, describe_network(network, arguments, kind)


def stated_arguments(architecture: dict[str, Any], kind: NetworkClass, source: Path) -> Arguments:
    """Those of an architecture's arguments that a class takes."""
    stated = plain_arguments(f"{source}: arguments", architecture.get("arguments", {}))
    if "width" in architecture and "width" in parameters_of(kind):
        stated["width"] = whole(f"{source}: width", architecture["width"], MIN_WIDTH, MAX_WIDTH)
    return {name: value for name, value in stated.items() if takes(kind, name)}


def try_out(network: nn.Module, rows: int = 2) -> None:
    """One call checks a user's network, and lets it make what it makes on first use, such as lazy layers."""
    if not list(network.parameters()):
        raise InputError(f"{type(network).__name__} has no parameters.")
    modes = {module: module.training for module in network.modules()}
    tables = Tables(count=rows, seed=0)
    observations, masks = tables.reset()[:2]
    with forked_rng():
        infer(network.eval(), observations, masks, tables.history_arrays() if reads_history(network) else None)
    for module, training in modes.items():
        module.training = training


def build_network(architecture: Any, weights: Tensors, own: Sequence[OwnNetwork], source: Path) -> nn.Module:
    """Find the class in the table of architectures, or among the user's `own`, and give it the weights."""
    kind = network_class(architecture, own, source)
    arguments = stated_arguments(architecture, kind, source)
    for name in architecture.get("arguments", {}).keys() - arguments.keys():
        warnings.warn(f"{source} was built with the argument {name!r}, which this class does not take.", stacklevel=1)
    with forked_rng():
        network, _ = new_network(kind, arguments)
    load_weights(network, weights, source)
    return network.eval()


def network_class(architecture: Any, own: Sequence[OwnNetwork], source: Path) -> NetworkClass:
    if not isinstance(architecture, dict) or architecture.get("name") not in (*ARCHITECTURES, CUSTOM):
        raise InputError(f"{source} has the unknown architecture {brief(architecture)}. Upgrade chupate-dos.")
    if architecture["name"] != CUSTOM:
        return ARCHITECTURES[architecture["name"]]
    return as_class(_among(own, architecture, source))


def own_class_for(file: FileCopy | None, own: Sequence[OwnNetwork]) -> OwnNetwork | None:
    """Which of the user's classes an agent is built with, if any. Only a checkpoint's source holds some."""
    architecture = unpack_tensors(file, "checkpoint")[1].get("architecture") if file and own else None
    is_custom = isinstance(architecture, dict) and architecture.get("name") == CUSTOM
    return _among(own, architecture, file.path) if is_custom else None  # type: ignore[arg-type, union-attr]


def _among(own: Sequence[OwnNetwork], architecture: dict[str, Any], source: Path) -> OwnNetwork:
    name = str(architecture.get("class")).rpartition(".")[2]
    # One class alone may have been renamed since. Several are told apart by their names.
    fitting = [each for each in own if len(own) == 1 or class_name(each) == name]
    if len(fitting) != 1:
        raise InputError(
            f"{source} holds a network of the class {brief(name)}, and a checkpoint never imports code. "
            "Name its file once with --network FILE.py:CLASS, or in Python pass the class as network=."
        )
    return fitting[0]


def load_weights(network: nn.Module, weights: Tensors, source: Path, may_add: bool = False) -> None:
    """Every weight must find its place. With `may_add`, the network may have others, which stay as they are."""
    places = {_uncompiled(name): name for name in network.state_dict()}
    placed = {places.get(_uncompiled(name), name): each for name, each in weights.items()}
    try:
        unplaced = network.load_state_dict(placed, strict=not may_add).unexpected_keys
        if unplaced:
            raise RuntimeError(f"It has no {unplaced[0]}.")
    except RuntimeError as error:
        reason = str(error).strip().splitlines()[-1].strip()[:200]
        raise InputError(f"The weights in {source} do not fit {type(unwrapped(network)).__name__}. {reason}") from None
    if not is_finite(network):
        raise InputError(f"{source} holds weights that are not finite.")


def as_class(own: Any) -> Any:
    return own.load() if isinstance(own, UserCode) else own


def class_name(own: Any) -> str:
    return own.name if isinstance(own, UserCode) else getattr(own, "__name__", "")


def is_finite(network: nn.Module) -> bool:
    return all(weights.isfinite().all() for weights in network.parameters())
