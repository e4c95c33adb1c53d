from dataclasses import dataclass
from pathlib import Path

import tyro

from ..agents.saving import save_agent
from ..support.checks import quoted
from .options import Networks, OneAgent, read_agents


@dataclass(frozen=True)
class Options:
    """Write a network of your own as an ONNX file, which anybody can play without your code."""

    agent: OneAgent
    """A run folder or a checkpoint, with --network, or file.py:module."""
    file: tyro.conf.Positional[Path]
    """The new file, such as mine.onnx."""
    network: Networks = ()
    overwrite: bool = False
    """Replace the file if it exists."""


def main(options: Options, typed: set[str]) -> None:
    save_agent(read_agents([options.agent], options.network)[0], options.file, overwrite=options.overwrite)
    print(f"Wrote it, and checked that it plays alike. Try: chupate eval {quoted(options.file)} heuristic")
