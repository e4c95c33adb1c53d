"""What earlier releases named or stored differently."""

from typing import Any

from ..envs.answers import AgentError as AgentError
from ..support.moved import moved_modules
from .adapters.plain import PlainAgent

moved_modules(
    "chupate.agents",
    checkpoint="networks.checkpoint",
    foreign="compat",
    network="networks networks.agent networks.running",
    sb3="adapters.sb3",
)


class ForeignAgent(PlainAgent):
    """`PlainAgent`, as 1.0 and 1.1 pickled it."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_class": None, "_in_scope": state.get("_at_home")} | state)
        self._take(self._player)
