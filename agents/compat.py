"""What earlier releases named or stored differently."""

from ..support.moved import moved_modules

moved_modules(
    "chupate.agents",
    checkpoint="networks.checkpoint",
    foreign="adapters.plain",
    network="networks networks.agent networks.running",
    sb3="adapters.sb3",
)
