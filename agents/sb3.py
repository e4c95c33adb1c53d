"""An SB3 model as an agent. Loading one runs its pickles, so the user must ask with "sb3:"."""

import io
import math
import pickle
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor, nn

from ..envs.core.cards import ACTIONS
from ..envs.core.observation import OBSERVATION_SIZE
from ..envs.scaling import as_bytes, is_scaled, scale
from ..support.checks import InputError
from ..support.files import FileCopy


class SB3Network(nn.Module):
    """SB3's policy behind our networks' interface. It gets its observations in the form that it was trained on.

    Args:
        model: The model whose policy plays.
        statistics: The VecNormalize that it was trained under. A model in training has its own.
    """

    scaled = False  # older pickles lack these
    statistics: VecNormalize | None = None

    def __init__(self, model: MaskablePPO, statistics: VecNormalize | None = None) -> None:
        super().__init__()
        self.policy, self.statistics = model.policy, statistics or model.get_vec_normalize_env()
        # The space cannot tell scaled=True from a user's own division, but the observations kept in the model can.
        seen: Any = model._last_original_obs if self.statistics else model._last_obs
        if seen is None:
            self.scaled = bool(np.max(getattr(model.observation_space, "high", np.inf)) <= 1)
        elif _is_unchanged(seen):
            self.scaled = bool(is_scaled(seen).all())
        else:
            raise InputError(
                "The model was trained on observations that a wrapper had changed, and sb3: cannot repeat that. Train "
                "with scaled=True, or write a bot that changes them and calls model.predict, and load file.py:bot."
            )

    def forward(self, observations: Tensor, action_masks: Tensor) -> tuple[Tensor, Tensor]:
        """From uint8 observations (rows, 829) to logits (rows, 57) and values (rows, 1). The caller applies masks."""
        inputs: Any = observations.cpu().numpy()
        inputs = scale(as_bytes(inputs)) if self.scaled else inputs
        inputs = self.statistics.normalize_obs(inputs) if self.statistics else inputs
        observations = torch.from_numpy(inputs).to(observations.device)
        logits = self.policy.get_distribution(observations).distribution.logits  # type: ignore[union-attr]
        return logits, self.policy.predict_values(observations)


def load_sb3(file: FileCopy, statistics: FileCopy | None = None) -> tuple[nn.Module, float]:
    """The network in a MaskablePPO zip, and the reward that one unit of its values stands for.

    Args:
        file: The zip.
        statistics: What `VecNormalize.save` wrote for that model, if it was found.
    """
    path = file.path
    # Left alone, SB3 would seed every global stream with the saved seed, and draw from torch's.
    try:
        with torch.random.fork_rng(devices=[]):
            model = MaskablePPO.load(io.BytesIO(file.content), device="cpu", custom_objects={"seed": None})
    except Exception as error:
        raise InputError(f"{path} is not a MaskablePPO model that can be loaded: {error}") from error
    if model.observation_space.shape != (OBSERVATION_SIZE,) or getattr(model.action_space, "n", 0) != ACTIONS:
        raise InputError(f"{path} was trained on another environment than chupate/ChupateDos-v0.")

    # A callback of our own trainer saves one of our networks, which needs no adapter.
    if any(kind.__module__.startswith("chupate.") for kind in type(model.policy).__mro__):
        return model.policy.get_submodule("network").eval(), getattr(vars(model).get("settings"), "value_unit", 1.0)

    wrapper = _load_statistics(statistics, model) if statistics else None
    if wrapper is None and model._last_original_obs is not None and not _is_unchanged(model._last_obs):
        raise InputError(
            f"{path} was trained under VecNormalize, and cannot play without its statistics. Save them beside it: "
            f"model.get_vec_normalize_env().save({str(path.with_name(f'{path.stem}_vecnormalize.pkl'))!r}), "
            "or CheckpointCallback(save_vecnormalize=True)."
        )
    unit = math.sqrt(wrapper.ret_rms.var + wrapper.epsilon) if wrapper and wrapper.norm_reward else 1.0
    try:
        return SB3Network(model, wrapper).eval(), unit
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _load_statistics(file: FileCopy, model: MaskablePPO) -> VecNormalize:
    try:
        wrapper = pickle.loads(file.content)
    except Exception as error:
        raise InputError(f"{file.path} cannot be loaded as VecNormalize's statistics: {error}") from error
    if not isinstance(wrapper, VecNormalize):
        raise InputError(f"{file.path} is not a file that VecNormalize.save wrote. Save the statistics there.")
    agrees = model._last_obs is None or wrapper.norm_obs != _is_unchanged(model._last_obs)
    if not agrees or wrapper.observation_space != model.observation_space:
        raise InputError(f"{file.path} holds the statistics of another model. Put this model's own in its place.")
    return wrapper


def _is_unchanged(observations: Any) -> bool:
    """Whether these are observations as one of our environments gave them, scaled or not."""
    try:
        return observations is not None and as_bytes(observations) is not None
    except InputError:
        return False
