"""What a run starts from: its device, its first weights and its algorithm."""

import os
import sys
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import torch
from torch import nn

from ...agents.limits import NetworkClass
from ...agents.networks import ARCHITECTURES, MemoryNetwork, Network
from ...agents.networks.checkpoint import (
    CUSTOM,
    as_class,
    build_network,
    load_weights,
    network_class,
    new_network,
    own_class_for,
    stated_arguments,
    try_out,
    unpack_tensors,
    weights_of,
)
from ...agents.networks.running import has_batch_norm, is_stateless, unwrapped
from ...support.checks import InputError, brief
from ...support.cores import thread_count
from ...support.signatures import parameters_of
from ...support.user_code import FILE_MODULE, UserCode
from ..ppo import SelfPlayPPO
from ..rollouts.ranks import Ranks
from ..settings import Settings
from .inputs import Inputs
from .saving import SavedState


class Learner(NamedTuple):
    network: nn.Module
    kind: NetworkClass
    architecture: dict[str, Any]
    """As its checkpoints state it."""


def first_network(settings: Settings, inputs: Inputs, saved: SavedState | None) -> Learner:
    """With the saved weights of a resumed run, else those of `init`, else new ones from torch's generator."""
    own = [as_class(each) for each in inputs.networks[:1]]
    if own and isinstance(inputs.networks[0], UserCode) and getattr(own[0], "__module__", "").startswith(FILE_MODULE):
        cloudpickle.register_pickle_by_value(sys.modules[own[0].__module__])  # or no other process could load a zip
    for spare in inputs.networks[1:]:
        opponents = *inputs.opponents, inputs.eval_opponent
        if spare not in [own_class_for(source.file, source.networks) for source in opponents]:
            raise InputError(
                f"--network {spare} has no effect: the first is trained, and no opponent is of this class."
            )
    if own and settings.architecture:
        raise InputError(f"architecture={settings.architecture} and --network both name the network. Give one of them.")
    asked, chosen = settings.chosen_width, ARCHITECTURES[settings.architecture] if settings.architecture else None
    if saved:
        stated = network_class(saved.architecture, own, saved.path)
        kind = own[0] if own else stated
        network, architecture = new_network(kind, stated_arguments(saved.architecture, kind, saved.path))
        if architecture["name"] != saved.architecture["name"]:
            how = "with its own --network" if saved.architecture["name"] == CUSTOM else "without --network"
            raise InputError(f"The run in {saved.path.parent} trains another network. Resume it {how}.")
        load_weights(network, saved.weights, saved.path)
        return Learner(network, kind, architecture)

    if inputs.init and (file := inputs.init.file):
        weights, about = unpack_tensors(file, "checkpoint")
        stated = network_class(about.get("architecture"), own, file.path)
        kind = own[0] if own else chosen or stated
        if chosen is Network and stated is MemoryNetwork:
            raise InputError(f"{file.path} is of the architecture memory-1, and shared-suits-1 cannot hold it.")
        arguments = stated_arguments(about["architecture"], kind, file.path) | settings.network_kwargs
        network, architecture = new_network(kind, arguments)
        load_weights(network, weights, file.path, may_add=True)
        reason = "With init, the checkpoint's own width holds"
    else:
        kind = own[0] if own else chosen or Network
        arguments = {"width": asked} if asked and "width" in parameters_of(kind) else {}
        arguments |= settings.network_kwargs
        network, architecture = new_network(kind, arguments)
        unsized = f"{type(network).__name__} takes no argument named width"
        reason = "That of network_kwargs holds" if arguments.get("width") else unsized
    if asked not in (None, Settings.width, arguments.get("width")):  # a saved run states the default
        warnings.warn(f"width={asked} has no effect. {reason}.", stacklevel=5)
    return Learner(network, kind, architecture)


def require_trainable(model: SelfPlayPPO, learner: Learner) -> None:
    """Refuse now what would otherwise fail in mid-run, or after the whole budget."""
    if torch.is_autocast_enabled(model.device.type):
        raise InputError("Autocast around train() would reach the optimiser too. Put it inside the network's forward.")
    if has_batch_norm(model.network) and model.batch_size < 2 * model.settings.workers:
        raise InputError(f"batch_size={model.batch_size} is too small: BatchNorm needs two rows for each worker.")
    agent = model.agent_network()
    if agent is not model.network and type(unwrapped(agent)) is not type(unwrapped(learner.network)):
        raise InputError(f"agent_network() must return a module of the trained class, not {type(agent).__name__}.")
    loaded = build_network(learner.architecture, weights_of(agent), [learner.kind], Path("this run's checkpoint"))
    try:
        try_out(unwrapped(loaded), rows=1)
    except (ValueError, RuntimeError, IndexError) as error:
        raise InputError(f"The network must also play one row at a time, in eval mode. {error}") from error


def warn_of_idle_settings(settings: Settings) -> None:
    if settings.opponent_share != Settings.opponent_share and not settings.opponents:
        warnings.warn("opponent_share has no effect without opponents.", stacklevel=5)
    if settings.eval_every and settings.eval_every < settings.tables * settings.rollout_steps / 2:
        warnings.warn(
            "eval_every is far less than a rollout, which gives one point at most. Lower tables.", stacklevel=5
        )
    if settings.offence_cost and not any(settings.listed("speech")):
        warnings.warn("offence_cost has no effect without speech.", stacklevel=5)


def tell_of_processes(model: SelfPlayPPO) -> None:
    settings, cores = model.settings, thread_count(None)
    is_users = type(model) is not SelfPlayPPO or not is_stateless(model.network)
    if is_users and settings.processes == 1 and settings.threads is None and cores > 1:
        print(
            f"Your own code runs on one thread at a time, and this machine has {cores} cores. "
            "To train on several, add --processes 2 or more, or in Python processes=2.",
            file=sys.stderr,
        )


def algorithm_class(inputs: Inputs) -> type[SelfPlayPPO]:
    kind = SelfPlayPPO if inputs.algorithm is None else as_class(inputs.algorithm)
    if not isinstance(kind, type) or not issubclass(kind, SelfPlayPPO):
        raise InputError(f"algorithm takes a subclass of chupate.train.SelfPlayPPO, and not {brief(kind)}.")
    return kind


def device_of_rank(name: str, ranks: Ranks) -> str:
    """With "cuda", the ranks of a machine take its GPUs in turn."""
    if name != "cuda" or ranks.count == 1 or not torch.cuda.is_available():
        return name
    index = int(os.environ.get("LOCAL_RANK", ranks.index)) % torch.cuda.device_count()
    torch.cuda.set_device(index)  # for a user's own .cuda()
    return f"cuda:{index}"


def usable_device(name: str) -> torch.device:
    try:
        torch.zeros(1, device=name).cpu()
    except Exception as error:  # each backend fails in its own way
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"device={brief(name)} cannot be used here: {reason}") from None
    return torch.device(name)
