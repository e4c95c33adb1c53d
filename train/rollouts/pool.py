"""The seats that the learner does not play: named opponents, and its own past."""

from collections.abc import Callable
from pathlib import Path

from torch import nn

from ...agents.base import Agent
from ...agents.limits import MAX_WEIGHTS_BYTES, NetworkClass
from ...agents.loading import snapshots
from ...agents.networks.agent import NetworkAgent
from ...support.files import FileCopy
from ..settings import Settings
from .ranks import Ranks
from .streams import Stream, stream

RECENT_SNAPSHOTS = 16


class Pool:
    """The past is the run folder's snapshots, so a resumed run finds its pool as it left it. Rank 0 reads them."""

    def __init__(self, settings: Settings, opponents: list[Agent], folder: Path, network: NetworkClass) -> None:
        self._settings, self._opponents, self._folder, self._network = settings, opponents, folder, network

    def draw(self, rollout: int, steps: int, present: Callable[[], nn.Module]) -> list[Agent]:
        """The opponents, and then one recent snapshot for this rollout. The present stands in until there is one."""
        if not self._settings.snapshot_share:
            return self._opponents
        file = Ranks(self._settings.processes).from_first("a snapshot", lambda: self._snapshot(rollout, steps))
        if file is None:
            return [*self._opponents, NetworkAgent("snapshot", present(), greedy=False)]
        network = NetworkAgent.from_checkpoint("snapshot", file, [self._network], seed=0, greedy=False).network
        return [*self._opponents, NetworkAgent("snapshot", network.to(self._settings.device), greedy=False)]

    def _snapshot(self, rollout: int, steps: int) -> FileCopy | None:
        past = [path for taken, path in snapshots(self._folder) if taken <= steps][-RECENT_SNAPSHOTS:]
        random = stream(self._settings.seed, Stream.SNAPSHOTS, rollout)
        return FileCopy.read(past[random.integers(len(past))], MAX_WEIGHTS_BYTES) if past else None
