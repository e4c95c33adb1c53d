"""What a run starts from: its device, its first weights and its model. Whatever cannot work is refused here."""

import copy
import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import cloudpickle
import torch
from torch import nn

from ...agents.base import NetworkClass
from ...agents.loading import read_agent
from ...agents.networks import ARCHITECTURES, MemoryNetwork, Network, checkpoint
from ...agents.networks.checkpoint import as_class, network_class, new_network, stated_arguments, unpack_tensors
from ...agents.networks.running import has_batch_norm, has_critic, unwrapped
from ...support.checks import InputError, brief
from ...support.files import FileCopy
from ...support.user_code.arguments import parameters_of
from ...support.user_code.references import FILE_MODULE, UserCode
from ..distributed.ranks import Ranks
from ..sb3.assignments import SETTING_OF
from ..sb3.base import SB3Model
from ..settings import TUNED, Settings
from .folder import RunFolder
from .generators import generators_kept
from .inputs import Inputs
from .state import Learner, SavedState, Saver


def first_network(settings: Settings, inputs: Inputs, saved: SavedState | None) -> Learner:
    """With the saved weights of a resumed run, else those of `init`, else new ones from torch's generator."""
    own = [as_class(code) for code in inputs.networks[:1]]
    if own and isinstance(inputs.networks[0], UserCode) and getattr(own[0], "__module__", "").startswith(FILE_MODULE):
        cloudpickle.register_pickle_by_value(sys.modules[own[0].__module__])  # or no other process could load a zip
    checkpoint.require_used(inputs.networks[1:], [*inputs.opponents, inputs.eval_opponent])
    if own and settings.architecture:
        raise InputError(f"architecture={settings.architecture} and --network both name the network. Give one of them.")
    return _resumed_network(saved, own) if saved else _fresh_network(settings, inputs, own)


def _resumed_network(saved: SavedState, own: list[NetworkClass]) -> Learner:
    stated = saved.facts.architecture
    kind = [*own, network_class(stated, own, saved.path)][0]
    network, architecture = new_network(kind, stated_arguments(stated, kind, saved.path))
    if architecture["name"] != stated["name"]:
        how = "with its own --network" if stated["name"] == checkpoint.CUSTOM else "without --network"
        raise InputError(f"The run in {saved.path.parent} trains another network. Resume it {how}.")
    checkpoint.load_weights(network, saved.under("network/"), saved.path)
    if own and (agent := RunFolder(saved.path.parent).agent).exists():
        read_agent(agent, networks=own).load()  # refuses a class that no longer computes what it did
    return Learner(network, kind, architecture)


def _fresh_network(settings: Settings, inputs: Inputs, own: list[NetworkClass]) -> Learner:
    width, named = settings.chosen().get("width"), ARCHITECTURES.get(settings.architecture or "")
    if inputs.init and (file := inputs.init.file):
        weights, about = unpack_tensors(file, "checkpoint")
        stated = network_class(about.get("architecture"), own, file.path)
        kind = own[0] if own else named or stated
        if named is Network and stated is MemoryNetwork:
            raise InputError(f"{file.path} is of the architecture memory-1, and shared-suits-1 cannot hold it.")
        arguments = stated_arguments(about["architecture"], kind, file.path) | settings.network_kwargs
        network, architecture = new_network(kind, arguments)
        checkpoint.load_initial_weights(network, weights, about["architecture"], settings.network_kwargs, file.path)
        reason = "with init, the network has the checkpoint's"
    else:
        kind = own[0] if own else named or Network
        gets_width = (width or not own) and "width" in parameters_of(kind)  # a user's class has its own default
        arguments = ({"width": settings.width} if gets_width else {}) | settings.network_kwargs
        network, architecture = new_network(kind, arguments)
        reason = "network_kwargs has its own" if "width" in arguments else f"{type(network).__name__} takes no width"
    if width not in (None, *TUNED["width"], arguments.get("width")):  # a stored settings file states its default
        raise InputError(f"width={width} has no effect: {reason}. Leave it out.")
    return Learner(network, kind, architecture)


def require_trainable(model: SB3Model, learner: Learner, saver: Saver) -> None:
    """Refuse now what would otherwise fail in mid-run, or after the whole budget."""
    if torch.is_autocast_enabled(model.device.type):
        raise InputError("Autocast around train() would reach the optimiser too. Put it inside the network's forward.")
    if has_batch_norm(model.network) and model.batch_size < 2 * model.settings.workers:
        raise InputError(f"batch_size={model.batch_size} is too small: BatchNorm needs two rows for each worker.")
    needs_ppo = has_critic(model.network) or hasattr(model.network, "auxiliary_loss_terms")
    if needs_ppo and not hasattr(model, "advantages"):
        raise InputError("This network has a critic or an auxiliary loss, as memory-1 does, and only PPO trains those.")
    agent = model.agent_network()
    if agent is not model.network and type(unwrapped(agent)) is not type(unwrapped(learner.network)):
        raise InputError(f"agent_network() must return a module of the trained class, not {type(agent).__name__}.")
    loaded = saver.load_network(FileCopy(Path("this run's checkpoint"), saver.checkpoint()))
    try:
        checkpoint.try_out(unwrapped(loaded), rows=1)
    except (ValueError, RuntimeError, IndexError) as error:
        raise InputError(f"The network must also play one row at a time, in eval mode. {error}") from error


def refuse_idle_settings(settings: Settings) -> None:
    if settings.opponent_share < 1 and not settings.opponents:
        raise InputError("opponent_share has no effect without opponents. Name some, or leave it out.")
    if settings.snapshot_share and settings.opponents and settings.opponent_share == 1:
        raise InputError(
            "snapshot_share has no effect while the opponents play every other seat. Lower opponent_share."
        )
    if settings.offence_cost and not any(settings.speech):
        raise InputError("offence_cost has no effect without speech. Turn that on, or leave it out.")
    if settings.eval_every and settings.eval_every < settings.tables * settings.rollout_steps / 2:
        warnings.warn(
            "eval_every is far less than a rollout, which gives one point at most. Lower tables.", stacklevel=1
        )


def derived_settings(
    model: SB3Model, learner: Learner, make: Callable[[Settings, nn.Module], SB3Model]
) -> dict[str, object]:
    """The true values of the settings that `init` or the algorithm has decided. One that was given is refused."""
    settings, used = model.settings, _assigned_settings(model)
    derived = {name: value for name, value in used.items() if value != getattr(settings, name)}
    in_class_body = {setting for attribute, setting in SETTING_OF.items() if hasattr(type(model), attribute)}
    if derived.keys() - in_class_body:
        # `__init__` may have computed the value from the setting. If so, another setting gives another value.
        with generators_kept(model.device):
            again = _assigned_settings(make(settings.model_copy(update=derived), copy.deepcopy(learner.network)))
        derived = {name: value for name, value in derived.items() if again.get(name) == value}
    for name in derived.keys() & settings.model_fields_set:
        raise InputError(
            f"{name}={getattr(settings, name)} has no effect, since {type(model).__name__} sets it to {derived[name]} "
            "itself. Leave one of the two out."
        )
    if settings.init and "width" in learner.architecture:
        derived["width"] = learner.architecture["width"]
    return derived


def _assigned_settings(model: SB3Model) -> dict[str, object]:
    """The settings whose attributes have been assigned. A schedule counts as its first value."""
    values = {SETTING_OF[name]: getattr(model, name) for name in model.assigned if name in SETTING_OF}
    return {name: value(1.0) if callable(value) else value for name, value in values.items()}


def usable_device(name: str, ranks: Ranks) -> torch.device:
    """With "cuda", the ranks of a machine take its GPUs in turn."""
    if name == "cuda" and ranks.count > 1 and torch.cuda.is_available():
        name = f"cuda:{int(os.environ.get('LOCAL_RANK', ranks.index)) % torch.cuda.device_count()}"
        torch.cuda.set_device(name)  # for a user's own .cuda()
    try:
        torch.zeros(1, device=name).cpu()
    except Exception as error:  # each backend fails in its own way
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"device={brief(name)} cannot be used here: {reason}") from None
    return torch.device(name)
