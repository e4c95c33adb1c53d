"""What earlier releases named or stored differently."""

from ..support.moved import moved_modules

moved_modules(
    "chupate.envs",
    chance_nodes="trees.chance_nodes",
    decoding="observations.decoding",
    rendering="render.modes",
    scaling="observations.scaling",
    scene="render.scene",
    spaces="observations.spaces",
    text="render.text",
    tree="trees.tree",
)
