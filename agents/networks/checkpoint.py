"""Checkpoints: one safetensors file, described by its own metadata. Nothing in one is imported or unpickled."""

import inspect
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import nn

from ...envs.core.observation import OBSERVATION_VERSION
from ...envs.tables import Tables
from ...support.checks import InputError, brief, number, whole
from ...support.files import FileCopy, check_version, parse_json
from ...support.user_code import UserCode
from ..limits import MAX_WIDTH, MIN_WIDTH, NetworkClass, OwnNetwork
from . import ARCHITECTURES
from .running import infer, reads_history

FORMAT_VERSION = 1
CUSTOM = "custom"  # the architecture of a user's own class
_KEY = "chupate"  # one key, since safetensors writes several in no fixed order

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


def new_network(kind: NetworkClass, width: int | None = None) -> tuple[nn.Module, dict[str, Any]]:
    """A network, and the architecture that a checkpoint records for it. A class that takes a width is given it."""
    if isinstance(kind, nn.Module) or not callable(kind):
        raise InputError(f"network takes a class of torch module, and not {brief(kind)}.")
    arguments = {"width": width} if width is not None and "width" in inspect.signature(kind).parameters else {}
    network = kind(**arguments)
    if not isinstance(network, nn.Module):
        raise InputError(f"network takes a class of torch module, and {type(network).__name__} is not one.")
    for name, ours in ARCHITECTURES.items():
        if type(network) is ours:
            return network, {"name": name, "width": network.width}
    _try_out(network)
    return network, {"name": CUSTOM, "class": type(network).__qualname__, **arguments}


def _try_out(network: nn.Module) -> None:
    """One call checks a user's network, and lets it make what it makes on first use, such as lazy layers."""
    if not list(network.parameters()):
        raise InputError(f"{type(network).__name__} has no parameters.")
    modes = {module: module.training for module in network.modules()}
    tables = Tables(count=2, seed=0)
    observations, masks = tables.reset()[:2]
    with torch.random.fork_rng(devices=[]):
        infer(network.eval(), observations, masks, tables.history_arrays() if reads_history(network) else None)
    for module, training in modes.items():
        module.training = training


def load_network(file: FileCopy, own: Sequence[OwnNetwork] = ()) -> tuple[nn.Module, float]:
    """A checkpoint's network, and the reward that one unit of its value stands for."""
    weights, about = unpack_tensors(file, "checkpoint")
    network = build_network(about.get("architecture"), weights, own, file.path)
    return network, number(f"{file.path}: value_unit", about.get("value_unit"), 1e-6, 1e6)


def build_network(architecture: Any, weights: Tensors, own: Sequence[OwnNetwork], source: Path) -> nn.Module:
    """Find the class in the table of architectures, or among the user's `own`, and give it the weights."""
    kind = network_class(architecture, own, source)
    # A new module draws its first weights from torch's global stream, which must be left as it was.
    with torch.random.fork_rng(devices=[]):
        network, _ = new_network(kind, stated_width(architecture, source))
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
            "Name its file once with --network file.py:Class, or in Python pass the class as network=."
        )
    return fitting[0]


def stated_width(architecture: dict[str, Any], source: Path) -> int | None:
    width = architecture.get("width")
    return None if width is None else whole(f"{source}: width", width, MIN_WIDTH, MAX_WIDTH)


def load_weights(network: nn.Module, weights: Tensors, source: Path, may_add: bool = False) -> None:
    """Every weight must find its place. With `may_add`, the network may have others, which stay as they are."""
    try:
        unplaced = network.load_state_dict(weights, strict=not may_add).unexpected_keys
        if unplaced:
            raise RuntimeError(f"It has no {unplaced[0]}.")
    except RuntimeError as error:
        reason = str(error).strip().splitlines()[-1].strip()[:200]
        raise InputError(f"The weights in {source} do not fit {type(network).__name__}. {reason}") from None
    if not is_finite(network):
        raise InputError(f"{source} holds weights that are not finite.")


def as_class(own: Any) -> Any:
    return own.load() if isinstance(own, UserCode) else own


def class_name(own: Any) -> str:
    return own.name if isinstance(own, UserCode) else getattr(own, "__name__", "")


def is_finite(network: nn.Module) -> bool:
    return all(weights.isfinite().all() for weights in network.parameters())
