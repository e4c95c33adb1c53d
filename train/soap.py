"""SOAP (Vyas and others, 2024): Adam, run along the principal axes of each weight matrix's gradients."""

from collections.abc import Iterable

import torch
from torch import Tensor

BETA1, BETA2, EPSILON = 0.9, 0.99, 1e-7
WARM_UP, PRECONDITION_EVERY = 30, 40
_EARLY_REFRESHES = (1, 5, 10, 20)  # the first gradients say little about the axes
_SIDES = ("rows", "columns")

State = dict[str, Tensor]


class Soap(torch.optim.Optimizer):
    """Its state is plain tensors, as Adam's is, so that a run folder holds either. Other shapes get Adam's step."""

    def __init__(self, weights: Iterable[Tensor], rate: float) -> None:
        super().__init__(weights, {"lr": rate})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    self.state[weight] = self.state[weight] or _first_state(weight)
                    weight.sub_(_direction(weight.grad, self.state[weight]), alpha=group["lr"])


def _first_state(weight: Tensor) -> State:
    state = {"step": torch.zeros(()), "exp_avg": torch.zeros_like(weight), "exp_avg_sq": torch.zeros_like(weight)}
    for side, length in zip(_SIDES, weight.shape, strict=True) if weight.ndim == 2 else ():
        state[f"{side}_spread"] = weight.new_zeros(length, length)  # the gradients' covariance; the name is stored
        state[f"{side}_axes"] = torch.eye(length).to(weight)
    return state


def _direction(gradient: Tensor, state: State) -> Tensor:
    step = int(state["step"].add_(1))
    mean = state["exp_avg"].lerp_(gradient, 1 - BETA1)
    if gradient.ndim != 2:
        return _adam(gradient, mean, state, step)
    state["rows_spread"].addmm_(gradient, gradient.T, beta=BETA2, alpha=1 - BETA2)
    state["columns_spread"].addmm_(gradient.T, gradient, beta=BETA2, alpha=1 - BETA2)
    if step in _EARLY_REFRESHES or step % PRECONDITION_EVERY == 0:
        _refresh_axes(state)
    left, right = state["rows_axes"], state["columns_axes"]
    return left @ _adam(left.T @ gradient @ right, left.T @ mean @ right, state, step) @ right.T


def _adam(gradient: Tensor, mean: Tensor, state: State, step: int) -> Tensor:
    squares = state["exp_avg_sq"].lerp_(gradient * gradient, 1 - BETA2) / (1 - BETA2**step)
    return mean / squares.sqrt_().add_(EPSILON) * (min(step / WARM_UP, 1) / (1 - BETA1**step))


def _refresh_axes(state: State) -> None:
    """One power iteration towards each covariance's eigenvectors, largest first. The squares follow their axes."""
    for dimension, side in enumerate(_SIDES):
        axes = state[f"{side}_axes"]
        stretched = state[f"{side}_spread"] @ axes
        order = (axes * stretched).sum(0).argsort(descending=True, stable=True)
        state["exp_avg_sq"].copy_(state["exp_avg_sq"].index_select(dimension, order))
        axes.copy_(torch.linalg.qr(stretched[:, order].cpu().double()).Q.float())  # some devices have no doubles
