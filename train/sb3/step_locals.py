"""One step of a rollout, as the `locals` that SB3's callbacks read. Results are those of one learning `seat`."""

from typing import Any

import numpy as np
import torch

from ..rollouts.workers import Workers


def step_locals(workers: Workers, step: int, seat: int) -> dict[str, Any]:
    buffer = workers.buffer
    infos: list[dict[str, Any]] = [{} for _ in buffer.dones[step]]
    returns, lengths = (np.concatenate(each) for each in zip(*(its.episodes[step] for its in workers), strict=True))
    ended = np.flatnonzero(buffer.dones[step])
    for table, winner, total, length in zip(ended, buffer.winners[step, ended], returns, lengths, strict=True):
        infos[table] = {
            "episode": {"r": float(total), "l": int(length)},
            "is_success": bool(winner == seat),
            "TimeLimit.truncated": bool(winner < 0),
        }
    if step + 1 < len(buffer.dones):
        following = buffer.observations[step + 1]
    else:
        following = np.concatenate([worker.batch.observations for worker in workers])
    # Copies, since a callback may keep them and the buffer is used again.
    return {
        "n_steps": step,
        "n_rollout_steps": len(buffer.dones),
        "rollout_buffer": buffer,
        "obs_tensor": torch.tensor(buffer.observations[step]),
        "values": torch.tensor(buffer.values[step, :, None]),
        "log_probs": torch.tensor(buffer.log_probs[step]),
        **{name: getattr(buffer, name)[step].copy() for name in ("action_masks", "seats", "actions", "dones")},
        "rewards": buffer.rewards[step, :, seat].copy(),
        "new_obs": following.copy(),
        "infos": infos,
    }
