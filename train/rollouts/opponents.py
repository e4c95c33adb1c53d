"""The seats that the learner does not play: named opponents, and snapshots of its own past."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from torch import nn

from ...agents.base import Agent
from ...agents.limits import MAX_WEIGHTS_BYTES, NetworkClass
from ...agents.loading import snapshots
from ...agents.networks.agent import NetworkAgent
from ...support.files import FileCopy
from ..distributed.ranks import Ranks
from ..settings import Settings
from .streams import Stream, stream

RECENT_SNAPSHOTS = 16


@dataclass(frozen=True)
class Opponents:
    """The snapshots are those in the run's folder, so a resumed run finds them as it left them. Rank 0 reads them."""

    named: list[Agent]
    settings: Settings
    folder: Path
    network_class: NetworkClass
    ranks: Ranks

    def draw(self, rollout: int, steps: int, current: Callable[[], nn.Module]) -> list[Agent]:
        """The named opponents, and then a recent snapshot. Use the `current` network until a snapshot exists."""
        if not self.settings.snapshot_share:
            return self.named
        file = self.ranks.broadcast("a snapshot", lambda: self._snapshot(rollout, steps))
        if file is None:
            return [*self.named, NetworkAgent("snapshot", current(), greedy=False)]
        network = NetworkAgent.from_checkpoint("snapshot", file, [self.network_class], seed=0, greedy=False).network
        return [*self.named, NetworkAgent("snapshot", network.to(self.settings.device), greedy=False)]

    def _snapshot(self, rollout: int, steps: int) -> FileCopy | None:
        past = [path for taken_at, path in snapshots(self.folder) if taken_at <= steps][-RECENT_SNAPSHOTS:]
        random = stream(self.settings.seed, Stream.SNAPSHOTS, rollout)
        return FileCopy.read(past[random.integers(len(past))], MAX_WEIGHTS_BYTES) if past else None
