"""Writing a network in memory as a checkpoint, or as an ONNX file."""

import copy
import os

import numpy as np
from torch import nn

from ..envs.rules import Rules
from ..support.checks import InputError, flag
from ..support.files import expand_home, write_file
from ..support.user_code.arguments import Arguments
from ..support.user_code.references import describe
from .loading import AGENT_FILE, SNAPSHOTS, AgentLike, load_agent
from .networks.agent import network_agent_in
from .networks.checkpoint import build_network, describe_network, pack_checkpoint, weights_of
from .networks.running import forked_generators, probe, unwrapped


def save_agent(
    agent: AgentLike, path: str | os.PathLike[str], network_kwargs: Arguments | None = None, *, overwrite: bool = False
) -> None:
    """Write a file that every command loads. Its training metadata is kept only if the weights are unchanged.

    Args:
        agent: A torch module, or an agent that plays with one. One that samples loads as one that samples.
        path: A checkpoint, which ends in .safetensors. Or for a network of your own an .onnx, which needs no code.
        network_kwargs: For a checkpoint of your own class, the arguments that it was made with, as plain data.
        overwrite: Whether a file that is there may be replaced. One that belongs to a run never is.
    """
    player, path = network_agent_in(load_agent(agent), "save_agent"), expand_home(path)
    if path.suffix not in (".safetensors", ".onnx"):
        raise InputError(f"{path} must end in .safetensors or .onnx, as in student.safetensors.")
    real = path.resolve()
    part = real.parent if real.parent.name == SNAPSHOTS else real
    if part.name in (AGENT_FILE, SNAPSHOTS, "resume.safetensors") and part.with_name("settings.toml").exists():
        raise InputError(f"{path} belongs to a run, and a run is never overwritten. Choose another name.")
    if not flag("overwrite", overwrite) and path.exists():
        raise InputError(f"{path} exists already. Choose another name, or pass overwrite=True (--overwrite).")
    if player.loaded_from and player.loaded_from.kind in ("sb3", "onnx"):
        raise InputError(f"{player.name} is an SB3 or ONNX model, and no checkpoint. Use model.save, or copy it.")
    training_facts = player.facts if player.unsaved_sha256() is None else {}
    facts = {**training_facts, "value_unit": player.value_unit, "greedy": player.greedy}
    if path.suffix == ".onnx":
        from .adapters.onnx import export_onnx

        if network_kwargs:
            raise InputError("An ONNX file needs no class, so leave network_kwargs out.")
        facts.pop("architecture", None)
        return write_file(path, export_onnx(copy.deepcopy(player.network).cpu().eval(), facts))
    kind, weights = type(unwrapped(player.network)), weights_of(player.network)
    architecture = describe_network(player.network, network_kwargs)
    if network_kwargs and "class" not in architecture:
        raise InputError(f"network_kwargs is for a class of your own, and {kind.__name__} is built in.")
    if network_kwargs is None and player.facts.get("architecture", {}).get("class") == kind.__qualname__:
        architecture = {key: value for key, value in player.facts["architecture"].items() if key != "outputs"}
    try:
        with forked_generators(player.network):
            rebuilt = build_network(architecture, weights, [kind], path).to(next(player.network.parameters()).device)
        if not np.allclose(_outputs(rebuilt), _outputs(player.network), rtol=1e-3, atol=1e-3):
            raise InputError("It would play differently.")
    except Exception as error:
        fault = error if isinstance(error, InputError) else describe(error)
        raise InputError(
            f"A checkpoint could not build this {kind.__name__} again. {fault} Pass the arguments that it was made "
            "with as network_kwargs, and keep all its state in its state_dict."
        ) from None
    write_file(path, pack_checkpoint(player.network, kind, architecture, facts))


def _outputs(network: nn.Module) -> np.ndarray:
    with forked_generators(network):
        return np.concatenate(probe(network, Rules(), steps=0))
