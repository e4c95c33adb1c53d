"""What a run starts from: its settings, its device and its first weights."""

import os
from pathlib import Path

import torch
from torch import nn

from ..agents.checkpoint import build_network
from ..agents.loading import NetworkClass, load_agent, read_agent
from ..agents.network import Network
from ..support.checks import InputError, brief
from . import saving
from .folder import RunFolder
from .settings import Settings


def settings_for(settings: Settings | None, resume: str | os.PathLike[str] | None) -> Settings:
    """The settings given, or those of the run to resume."""
    if settings is not None and not isinstance(settings, Settings):
        raise InputError(f"train takes a Settings, such as Settings(minutes=3), not {brief(settings)}.")
    if resume is None:
        return settings or Settings()
    folder = RunFolder(Path(resume).expanduser())
    saved, asked = folder.resumed_settings(), folder.resumed_settings(settings)
    if (asked.minutes, asked.steps) != (saved.minutes, saved.steps) and folder.state.exists():
        saving.require_unspent(folder, asked)
    return asked


def first_network(settings: Settings, network: NetworkClass | None, resume: bool) -> nn.Module:
    """The saved weights of a resumed run, else those of `init`, else new ones from torch's stream."""
    try:
        torch.zeros(1, device=settings.device).cpu()
    except Exception as error:  # each backend fails in its own way
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"device={brief(settings.device)} cannot be used here: {reason}") from None
    if isinstance(network, nn.Module):
        raise InputError("network takes a class, which is made with no arguments, and not an instance.")
    if resume and (folder := RunFolder(Path(settings.out or ""))).state.exists():
        return build_network(*saving.saved_network(folder), [network] if network else [], folder.state)
    if settings.init is not None:
        if read_agent(str(settings.init)).file is None:
            raise InputError(f"{settings.init} has no weights to start from. Name ppo, a checkpoint or a run folder.")
        return load_agent(settings.init, network=network).network  # type: ignore
    return network() if network else Network(settings.width)
