"""The seats that the learner does not play: named opponents, and its own past."""

from typing import Any

from torch import nn

from ..agents.base import Agent
from ..agents.loading import NetworkClass, load_agent, snapshots
from ..agents.network import NetworkAgent
from .folder import RunFolder
from .settings import Settings
from .streams import Branch, stream

RECENT_SNAPSHOTS = 16


def load_opponents(settings: Settings, network: NetworkClass | None) -> list[Agent]:
    return [load_agent(name, network=network) for name in settings.opponents]


class Pool:
    """The past is the run folder's snapshots, so a resumed run finds its pool as it left it."""

    def __init__(
        self, settings: Settings, opponents: list[Agent], folder: RunFolder, network: NetworkClass | None
    ) -> None:
        self._settings, self._opponents, self._folder, self._network = settings, opponents, folder, network

    def draw(self, rollout: int, steps: int, present: nn.Module) -> list[Agent]:
        """The opponents, and then one recent snapshot for this rollout. The present stands in until there is one."""
        if not self._settings.snapshot_share:
            return self._opponents
        past = [path for taken, path in snapshots(self._folder.path) if taken <= steps][-RECENT_SNAPSHOTS:]
        if past:
            random = stream(self._settings.seed, Branch.SNAPSHOTS, rollout)
            snapshot: Any = load_agent(past[random.integers(len(past))], network=self._network)
            present = snapshot.network.to(self._settings.device)
        return [*self._opponents, NetworkAgent("snapshot", present, greedy=False)]
