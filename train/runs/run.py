"""What surrounds the training loop in every process: the opponents, the callbacks, and saving."""

from torch import Tensor, nn

from ...agents.base import Agent
from ...agents.networks.agent import NetworkAgent
from ...agents.networks.checkpoint import is_finite
from ...agents.networks.running import is_stateless
from ...support.checks import InputError
from ..sb3.base import SB3Model
from ..sb3.callbacks import Callbacks
from .generators import refuse_shared_draws
from .recorder import Recorder
from .state import Saver


class Run:
    """`opponents` are the named ones. Only rank 0 has a `recorder`, which evaluates and writes the folder."""

    def __init__(
        self, model: SB3Model, opponents: list[Agent], callbacks: Callbacks, saver: Saver, recorder: Recorder | None
    ) -> None:
        self.opponents, self.callbacks = opponents, callbacks
        self._model, self._saver, self._recorder = model, saver, recorder
        self._first_rollout = model.rollouts

    def start(self) -> None:
        self.callbacks.on_training_start()
        self._saver.restore_callbacks()
        self.after_update()

    def draw_opponents(self) -> list[Agent]:
        """The named opponents, and then a recent snapshot. Use the current network until a snapshot exists."""
        model = self._model
        if not model.settings.snapshot_share:
            return self.opponents
        file = model.workers.ranks.broadcast("a snapshot", lambda: self._recorder and self._recorder.draw_snapshot())
        network = self._saver.load_network(file).to(model.device) if file else model.agent_network()
        greedy = model.settings.greedy and not hasattr(model, "advantages")  # only PPO's logits are surely a policy
        return [*self.opponents, NetworkAgent("snapshot", network, greedy=greedy)]

    def after_update(self) -> None:
        """Check the weights. Then evaluate and save, if those are due."""
        model, recorder = self._model, self._recorder
        if self._saver.algorithm or self.callbacks.by_name or not is_stateless(model.network):
            refuse_shared_draws()
        if not is_finite(model.network) or not is_finite(model.agent_network()):
            raise InputError(
                f"The weights stopped being finite at {model.num_timesteps:,} decisions. "
                "The last good checkpoint is still in the run folder. Try a lower learning_rate."
            )
        _keep_in_sync(model)
        # Rank 0 decides, by its own clock.
        saves, model.seconds = model.workers.ranks.broadcast(
            "saving", lambda: (recorder and recorder.after_update(), model.seconds)
        )
        # The state is also taken if a callback may stop the next rollout, and early on, to refuse what cannot be saved.
        is_needed = saves or self.callbacks.by_name or model.rollouts <= self._first_rollout + 1
        self._before_rollout = self._saver.process_state() if is_needed else None
        if saves:
            self._save()
        if recorder and model.progress < 1 and not model.stopping:  # or `finish` shows it
            recorder.show_progress()

    def finish(self) -> None:
        self._save()
        if self._recorder:
            self._recorder.finish()
        self.callbacks.call("on_training_end")

    def _save(self) -> None:
        state = self._before_rollout or self._saver.process_state()
        states = self._model.workers.ranks.all_gather("the state", state, to_rank_0=True)
        if self._recorder:
            self._recorder.save(states)


def _keep_in_sync(model: SB3Model) -> None:
    """Take the buffers of rank 0's network, such as BatchNorm's statistics, and compare the ranks' weights."""
    ranks, buffers = model.workers.ranks, list(model.network.buffers())
    if ranks.count == 1:
        return
    for buffer, first in zip(buffers, ranks.broadcast("the buffers", lambda: [*map(Tensor.cpu, buffers)]), strict=True):
        buffer.data.copy_(first)
    owners = {"the network": model.network, "the optimiser's weights": model.policy.optimizer.param_groups}
    owners |= {f"self.{name}": value for name, value in model.added_attributes().items()}
    ranks.require_same({name: weights for name, owner in owners.items() if (weights := _weights_in(owner))})


def _weights_in(value: object, depth: int = 3) -> list[Tensor]:
    if isinstance(value, nn.Module):
        return list(value.parameters())
    if isinstance(value, dict | list | tuple) and depth:
        parts = value.values() if isinstance(value, dict) else value
        return [weight for part in parts for weight in _weights_in(part, depth - 1)]
    return [value] if isinstance(value, Tensor) and value.requires_grad and value.is_leaf else []
