"""Checkpoints: one safetensors file, described by its own metadata. Nothing in one is imported or unpickled."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import nn

from ..envs.checks import InputError, brief, number
from ..envs.files import check_version, parse_json
from ..envs.observation import OBSERVATION_VERSION
from .network import Network

FORMAT_VERSION = 1
ARCHITECTURE = "shared-suits-1"
MAX_BYTES = 2 * 10**9
_KEY = "chupate"  # one key, since safetensors writes several in no fixed order

NetworkClass = Callable[[], nn.Module]


def pack_tensors(tensors: Mapping[str, torch.Tensor], kind: str, facts: Mapping[str, Any]) -> bytes:
    about = {"format": kind, "format_version": FORMAT_VERSION, "observation_version": OBSERVATION_VERSION, **facts}
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    return safetensors.torch.save(copies, {_KEY: json.dumps(about)})


def read_tensors(path: Path, kind: str) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    """The tensors and the metadata of one of our files. A missing, cut or foreign one is refused as such."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is too large: the limit for a {kind} is {MAX_BYTES // 10**9} GB.")
    with path.open("rb") as raw:
        start = raw.read(9)
    try:
        with safetensors.safe_open(path, "pt") as file:
            about = parse_json((file.metadata() or {}).get(_KEY, "{}"), f"The metadata of {path}")
            if about.get("format") != kind:
                raise InputError(f"{path} is a safetensors file, but not a Chúpate Dos {kind}.")
            check_version(about.get("format_version"), FORMAT_VERSION, path)
            if about.get("observation_version") != OBSERVATION_VERSION:
                raise InputError(f"{path} was trained on another layout of the observation. Upgrade chupate-dos.")
            return {name: file.get_tensor(name).clone() for name in file.keys()}, about  # noqa: SIM118 (no dict)
    except safetensors.SafetensorError:
        if not start or start.endswith(b"{"):
            raise InputError(f"{path} is cut short or damaged. Copy it again, or use an earlier snapshot.") from None
        raise InputError(f"{path} is not a safetensors file, so it is not a Chúpate Dos {kind}.") from None


def architecture(network: nn.Module) -> dict[str, Any]:
    if type(network) is Network:
        return {"name": ARCHITECTURE, "width": network.width}
    return {"name": "custom", "class": type(network).__qualname__}


def checkpoint_bytes(network: nn.Module, facts: Mapping[str, Any]) -> bytes:
    """`facts` are the rules, settings, seed, steps and value_unit of the run."""
    return pack_tensors(network.state_dict(), "checkpoint", {"architecture": architecture(network), **facts})


def load_network(path: Path, network: NetworkClass | None = None) -> tuple[nn.Module, float]:
    """A checkpoint's network, and the reward that one unit of its value stands for."""
    weights, about = read_tensors(path, "checkpoint")
    module = build_network(about.get("architecture"), weights, network, path)
    return module, number(f"{path}: value_unit", about.get("value_unit"), 1e-6, 1e6)


def build_network(
    shape: Any, weights: Mapping[str, torch.Tensor], network: NetworkClass | None, source: Path
) -> nn.Module:
    if not isinstance(shape, dict) or shape.get("name") not in (ARCHITECTURE, "custom"):
        raise InputError(f"{source} has the unknown architecture {brief(shape)}. Upgrade chupate-dos.")
    if shape["name"] == "custom" and network is None:
        raise InputError(
            f"{source} holds a network of the class {brief(shape.get('class'))}. "
            "Load it from Python, passing that class as network=."
        )
    # A new module draws its first weights from torch's global stream, which must be left as it was.
    with torch.random.fork_rng(devices=[]):
        try:
            module = network() if network and shape["name"] == "custom" else Network(shape.get("width", 0))
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
    try:
        module.load_state_dict(weights)
    except RuntimeError:
        raise InputError(f"The weights in {source} do not fit {type(module).__name__}.") from None
    if not is_finite(module):
        raise InputError(f"{source} holds weights that are not finite.")
    return module.eval()


def is_finite(network: nn.Module) -> bool:
    return all(weights.isfinite().all() for weights in network.parameters())
