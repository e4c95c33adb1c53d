"""The `chupate` command. Each subcommand is imported only when it is run, so that help is instant."""

import atexit
import difflib
import importlib
import io
import os
import sys
from collections.abc import Sequence

_COMMANDS = {
    "train": "Train an agent by self-play PPO",
    "eval": "Play agents head to head, with intervals",
    "compare": "Say whether A does better than B against a third agent, on the same deals",
    "rate": "Estimate an agent's strength from its moves, or a person's, in few games",
    "play": "Play a match against bots, in the terminal or a browser",
    "tournament": "Play all pairs of some agents, and rate them",
    "exploit": "Train or search for a best response, to see how far an agent can be beaten",
    "sweep": "Train a grid of settings over several seeds",
    "replay": "Tell a recorded game move by move, or draw it as an animation",
    "review": "Find what each choice of a game cost, or advise on the next",
    "dataset": "Write whole games as Parquet, for offline RL and language models",
    "export": "Write a network as an ONNX file, which plays without its code",
    "compile": "Compile everything now, so that no later command waits for it",
    "agents": "List the built-in agents",
}
_HELP = "\n".join(
    [
        "usage: chupate COMMAND [OPTIONS]\n\nReinforcement learning on Chúpate Dos, a Spanish shedding game.\n",
        *(f"  {name:12}{purpose}" for name, purpose in _COMMANDS.items()),
        "\n`chupate COMMAND --help` lists a command's options, and `chupate --version` gives the version.",
    ]
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and stream.errors != "replace":
            stream.reconfigure(errors="replace")  # lose an accent that the encoding lacks, and not the whole result
    name, *rest = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help"):
        print(_HELP)
        return 0
    if name == "--version":
        from importlib import metadata

        print("chupate", metadata.version("chupate-dos"))
        return 0
    if name not in _COMMANDS:
        nearest = difflib.get_close_matches(name, _COMMANDS, n=1, cutoff=0.5)
        advice = f"Did you mean {nearest[0]!r}?" if nearest else "`chupate --help` lists them."
        print(f"chupate: Unknown command {name!r}. {advice}", file=sys.stderr)
        return 2
    try:
        from .stderr import divert_output, run_and_explain

        status = run_and_explain(name, lambda: _run(name, rest))
        if sys.stdout:
            sys.stdout.flush()  # so that a closed pipe raises here, and not as Python exits
        if arguments is None:
            atexit.register(divert_output)  # runs first, so what a bot prints at exit stays out of the result
        return status
    except KeyboardInterrupt as interrupt:
        print(f"\nStopped. {interrupt}".rstrip(), file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def _run(name: str, arguments: Sequence[str]) -> int | None:
    """Each command's module has its `Options`, and a `main` that takes them with the names of those that were typed."""
    from .options import parse

    command = importlib.import_module(f".{name}", __name__)
    return command.main(*parse(command.Options, name, arguments))
