"""Writing a learner to its run folder, and bringing it back. Nothing here is pickled."""

from typing import Any

import torch

from ..agents.checkpoint import pack_tensors, unpack_tensors
from ..agents.limits import MAX_WEIGHTS_BYTES
from ..agents.networks import Network
from ..support.checks import InputError, number, quoted, whole
from ..support.files import FileCopy, csv_text, write_file
from .folder import RunFolder
from .learner import SelfPlayPPO
from .rollouts import VALUE_UNITS
from .settings import OPTIONS, Settings

_KIND = "training state"

Rows = list[dict[str, float]]


def architecture(network: torch.nn.Module) -> dict[str, Any]:
    if type(network) is Network:
        return {"name": "shared-suits-1", "width": network.width}
    return {"name": "custom", "class": type(network).__qualname__}


def agent_bytes(model: SelfPlayPPO) -> bytes:
    settings = model.settings.as_dict()
    facts = {
        "rules": {name: settings[name] for name in ("players", *OPTIONS, "max_steps")},
        "settings": settings,
        "seed": model.settings.seed,
        "steps": model.num_timesteps,
        "value_unit": VALUE_UNITS[model.settings.reward],
    }
    return pack_tensors(
        model.network.state_dict(), "checkpoint", {"architecture": architecture(model.network), **facts}
    )


def save(model: SelfPlayPPO, rows: Rows, folder: RunFolder) -> None:
    """The state is one file, so a kill cannot leave its parts out of step. The other two follow from it."""
    tensors = {f"network/{name}": weights for name, weights in model.network.state_dict().items()}
    for index, moments in model.policy.optimizer.state_dict()["state"].items():
        tensors |= {f"adam/{index}/{name}": moment for name, moment in moments.items()}
    tensors |= {f"lane/{index}": torch.from_numpy(lane.actions_since_deal()) for index, lane in enumerate(model.lanes)}
    tensors["torch_stream"] = torch.get_rng_state()  # a user's network may draw from it
    facts = {
        "architecture": architecture(model.network),
        "optimizer": model.settings.optimizer,
        "steps": model.num_timesteps,
        "rollouts": model.rollouts,
        "seconds": model.seconds,
        "deal": model.lanes[0].deal,
        "metrics": rows,
    }
    write_file(folder.state, pack_tensors(tensors, _KIND, facts))
    write_file(folder.agent, agent_bytes(model))
    write_file(folder.metrics, csv_text(rows))


def saved_network(folder: RunFolder) -> tuple[Any, dict[str, torch.Tensor]]:
    """The architecture and weights in a folder's state."""
    tensors, facts = unpack_tensors(FileCopy.read(folder.state, MAX_WEIGHTS_BYTES), _KIND)
    return facts.get("architecture"), _under("network/", tensors)


def require_unspent(folder: RunFolder, settings: Settings) -> None:
    """A new budget that is spent already would change nothing but the record of the run."""
    facts = unpack_tensors(FileCopy.read(folder.state, MAX_WEIGHTS_BYTES), _KIND)[1]
    steps, seconds = (number(f"{folder.state}: {name}", facts.get(name), 0, 1e15) for name in ("steps", "seconds"))
    if settings.spent(steps, seconds) >= 1:
        raise InputError(
            f"{folder.path} has had {steps:,.0f} decisions in {seconds / 60:.1f} minutes already. "
            "On resuming, minutes or steps is the new total, so give a larger one."
        )


def restore(model: SelfPlayPPO, folder: RunFolder) -> Rows:
    """Put back everything but the weights, and return the metrics so far."""
    tensors, facts = unpack_tensors(FileCopy.read(folder.state, MAX_WEIGHTS_BYTES), _KIND)
    try:
        model.num_timesteps, model.rollouts = (whole(name, facts[name], 0, 10**15) for name in ("steps", "rollouts"))
        model.seconds = number("seconds", facts["seconds"], 0, 1e12)
        if facts.get("optimizer", "adam") != model.settings.optimizer:
            raise InputError("It was saved by another optimiser.")
        optimizer = model.policy.optimizer.state_dict()
        for index, weights in enumerate(model.network.parameters()):
            if moments := _under(f"adam/{index}/", tensors):
                if not weights.shape == moments["exp_avg"].shape == moments["exp_avg_sq"].shape:
                    raise InputError("The optimiser does not fit the network.")
                optimizer["state"][index] = moments
        model.policy.optimizer.load_state_dict(optimizer)
        for index, lane in enumerate(model.lanes):
            lane.restore(whole("deal", facts["deal"], 0, 10**15), tensors[f"lane/{index}"].numpy())
        torch.set_rng_state(tensors["torch_stream"])
        return [{name: value + 0 for name, value in row.items()} for row in facts["metrics"]]
    except (ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(
            f"{folder.state} is damaged, or {folder.settings.name} has been edited since. "
            f"--init {quoted(folder.path)} starts a new run from its weights. ({error})"
        ) from None


def _under(prefix: str, tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
