"""SOAP (Vyas and others, 2024): Adam, run along the principal axes of each weight matrix's gradients."""

import inspect
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

WARM_UP, PRECONDITION_EVERY = 30, 40
_EARLY_REFRESHES = (1, 5, 10, 20)  # the first gradients say little about the axes
_SIDES = ("rows", "columns")

State = dict[str, Tensor]


class Soap(Optimizer):
    """A group's `lr`, `betas`, `eps` and `weight_decay` are as in AdamW. A weight that is no matrix gets Adam's step.

    Its state is plain tensors, as Adam's is, so that a run folder holds either.
    """

    # torch's own wrappers of these import its compiler, which takes a quarter of a run's start-up.
    add_param_group, zero_grad = inspect.unwrap(Optimizer.add_param_group), inspect.unwrap(Optimizer.zero_grad)
    state_dict = inspect.unwrap(Optimizer.state_dict)

    def __init__(self, weights: Iterable[Tensor], rate: float, momentum: float) -> None:
        super().__init__(weights, {"lr": rate, "betas": (momentum, 0.99), "eps": 1e-7, "weight_decay": 0.0})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            options = self.defaults | group  # a stored zip's groups have only `lr`
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                self.state[weight] = self.state[weight] or _first_state(weight)
                if options["weight_decay"]:
                    weight.mul_(1 - options["lr"] * options["weight_decay"])
                with torch.autocast(weight.device.type, enabled=False):  # a subclass may update under it
                    _step(weight, weight.grad, self.state[weight], options)


def _first_state(weight: Tensor) -> State:
    state = {"step": torch.zeros(()), "exp_avg": torch.zeros_like(weight), "exp_avg_sq": torch.zeros_like(weight)}
    for side, length in zip(_SIDES, weight.shape, strict=True) if weight.ndim == 2 else ():
        state[f"{side}_spread"] = weight.new_zeros(length, length)  # the gradients' covariance; the name is stored
        state[f"{side}_axes"] = torch.eye(length).to(weight)
    return state


def _step(weight: Tensor, gradient: Tensor, state: State, options: dict[str, Any]) -> None:
    step, (beta1, beta2) = int(state["step"].add_(1)), options["betas"]
    if weight.ndim == 2:
        state["rows_spread"].addmm_(gradient, gradient.T, beta=beta2, alpha=1 - beta2)
        state["columns_spread"].addmm_(gradient.T, gradient, beta=beta2, alpha=1 - beta2)
        if step in _EARLY_REFRESHES or step % PRECONDITION_EVERY == 0:
            _refresh_axes(state)
        if "exp_avg" in state:  # the momentum along the weight's own axes, as a refresh or an older run left it
            state["rotated_avg"] = _rotated(state.pop("exp_avg"), state)
        gradient = _rotated(gradient, state)
    mean = state["rotated_avg" if weight.ndim == 2 else "exp_avg"].lerp_(gradient, 1 - beta1)

    # Adam's bias corrections are folded into the rate and eps, which saves two passes.
    correction = (1 - beta2**step) ** 0.5
    rate = options["lr"] * min(step / WARM_UP, 1) * correction / (1 - beta1**step)
    scale = state["exp_avg_sq"].lerp_(gradient.square(), 1 - beta2).sqrt().add_(options["eps"] * correction)
    if weight.ndim == 2:
        weight.addmm_(state["rows_axes"] @ (mean / scale), state["columns_axes"].T, alpha=-rate)
    else:
        weight.addcdiv_(mean, scale, value=-rate)


def _rotated(matrix: Tensor, state: State) -> Tensor:
    return state["rows_axes"].T @ matrix @ state["columns_axes"]


def _refresh_axes(state: State) -> None:
    """One power iteration towards each covariance's eigenvectors, largest first. The moments follow their axes."""
    if "rotated_avg" in state:
        state["exp_avg"] = state["rows_axes"] @ state.pop("rotated_avg") @ state["columns_axes"].T
    for dimension, side in enumerate(_SIDES):
        axes = state[f"{side}_axes"]
        stretched = state[f"{side}_spread"] @ axes
        order = (axes * stretched).sum(0).argsort(descending=True, stable=True)
        state["exp_avg_sq"].copy_(state["exp_avg_sq"].index_select(dimension, order))
        axes.copy_(torch.linalg.qr(stretched[:, order].cpu().double()).Q.float())  # some devices have no doubles
