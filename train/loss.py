"""PPO's clipped objective, over the legal actions alone."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from ..agents.network import run_network
from ..envs.core.cards import ACTIONS
from .rollouts import Lane

if TYPE_CHECKING:
    from .learner import SelfPlayPPO

LOSS_METRICS = ("policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction")


def legal_log_softmax(logits: Tensor, masks: np.ndarray, actions: np.ndarray) -> tuple[Tensor, Tensor]:
    """The log-probability of each row's action, and the mean entropy. About three actions in 57 are legal."""
    legal = np.flatnonzero(masks)
    taken = np.searchsorted(legal, np.arange(len(masks)) * ACTIONS + actions)
    cells, rows, chosen = (torch.from_numpy(array).to(logits.device) for array in (legal, legal // ACTIONS, taken))
    scores = logits.reshape(-1).index_select(0, cells)
    highest = scores.new_empty(len(masks)).scatter_reduce_(0, rows, scores.detach(), "amax", include_self=False)
    scores = scores - highest.index_select(0, rows)
    totals = scores.new_zeros(len(masks)).index_add_(0, rows, scores.exp())
    log_probs = scores - totals.log().index_select(0, rows)
    return log_probs.index_select(0, chosen), -log_probs.exp().dot(log_probs) / len(masks)


def ppo_loss(
    model: "SelfPlayPPO", lane: Lane, rows: np.ndarray, centre: float, spread: float
) -> tuple[Tensor, np.ndarray]:
    """The loss on some rows of a lane's buffer, and its LOSS_METRICS. `centre` and `spread` normalise advantages."""

    def take(buffer: np.ndarray) -> np.ndarray:
        return buffer.reshape(-1, *buffer.shape[2:]).take(rows, 0)

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(model.device)

    masks, gains = take(lane.masks), take(lane.advantages)
    advantages, returns = tensor((gains - centre) / spread), tensor(gains + take(lane.values))
    logits, values = run_network(model.network, tensor(take(lane.observations)), tensor(masks))
    log_probs, entropy = legal_log_softmax(logits, masks, take(lane.actions))

    clip = model.clip_range(model._current_progress_remaining)  # type: ignore[operator]
    log_ratio = log_probs - tensor(take(lane.log_probs))
    ratio = log_ratio.exp()
    policy_loss = -torch.minimum(advantages * ratio, advantages * ratio.clamp(1 - clip, 1 + clip)).mean()
    value_loss = torch.nn.functional.mse_loss(values, returns)
    if lane.states is not None:
        informed = model.network.critic(tensor(take(lane.states)), values.detach())  # type: ignore[operator]
        value_loss = value_loss + torch.nn.functional.mse_loss(informed, returns)

    change, log_change = (each.detach().cpu().numpy() for each in (ratio, log_ratio))
    metrics = [policy_loss.item(), value_loss.item(), entropy.item(), (change - 1 - log_change).mean()]
    loss = policy_loss + model.vf_coef * value_loss - model.ent_coef * entropy
    return loss, np.array([*metrics, (abs(change - 1) > clip).mean()])
