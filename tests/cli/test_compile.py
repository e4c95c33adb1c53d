"""After `chupate compile`, nothing compiles again."""

import re
from pathlib import Path

AFTERWARDS = """
import sys

from chupate.cli import compile, main
from chupate.support.compiled import cache

for use in compile.PARTS.values():
    use()
modules = [module for name, module in sys.modules.items() if name.startswith("chupate.")]
kernels = [each for module in modules for each in vars(module).values() if hasattr(each, "targetoptions")]
assert [each for each in kernels if each.targetoptions.get("nogil") and not each.signatures] == []

wanted, load = [], cache.load
cache.load = lambda name: wanted.append(name) or load(name)
for command in (
    "train --steps 600 --tables 8 --width 8 --eval-games 2 --architecture memory-1 --opponents heuristic --out run",
    "eval run montecarlo-2 --games 4 --players 4 --speech --out played --records 1",
    "review played/games/0001.json --seat 0 --agent search-4",
    "replay played/games/0001.json",
    "exploit ppo-memory --method search --deals 4 --games 2",
    "exploit cfr-1 --deck 8 --method exact",
):
    assert main(command.split()) == 0, command
assert [name for name in wanted if name.endswith(".kernel")] == []
"""


def test_it_uses_every_kernel_as_the_commands_do(python):
    python("-c", AFTERWARDS)


def test_it_says_where_the_kernels_are(chupate):
    outcome = chupate("compile", "--workers", 1)
    folder = re.fullmatch(r"Every kernel is ready, after \d+ s. They are kept in (.*)\n", outcome.out)[1]
    assert list(Path(folder).glob("likelihoods-*.kernel"))


def test_it_is_refused_where_nothing_can_be_kept(refused, monkeypatch):
    monkeypatch.setattr("chupate.cli.compile.folder_in_use", lambda: None)
    assert "Set NUMBA_CACHE_DIR" in refused("compile")
