import contextlib
import io
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numba

from ..agents.builtin.tabular import solve
from ..arena import evaluate, exploitability
from ..envs import Game, History, Rules, Tables, env
from ..envs.trees import tree
from ..support.checks import InputError
from ..support.compiled.cache import CacheWarning, folder_in_use
from ..support.jobs import Failure, Job, run_jobs
from .stderr import progress_bar


@dataclass(frozen=True)
class Options:
    """Compile every kernel, so that no later command or program waits: for an image, or a cluster's shared home.

    The kernels are kept for this kind of processor, in NUMBA_CACHE_DIR if that is set.
    """

    workers: int | None = None
    """How many processes compile at once. By default, one for each core."""


def main(options: Options, typed: set[str]) -> None:
    if numba.config.DISABLE_JIT:
        raise InputError("NUMBA_DISABLE_JIT is set, so nothing is compiled. Unset it.")
    folder = folder_in_use()
    if folder is None:
        raise InputError("No folder for the kernels can be written. Set NUMBA_CACHE_DIR to one that can.")
    started = time.monotonic()
    left = list(PARTS)
    with progress_bar() as show:
        show(0, f"left: {', '.join(left)}")
        for index, outcome in run_jobs([Job(_quietly, (use,)) for use in PARTS.values()], options.workers):
            if isinstance(outcome, Failure):
                raise InputError(f"Could not compile {[*PARTS][index]}: {outcome.reason}")
            left.remove([*PARTS][index])
            show(1 - len(left) / len(PARTS), f"left: {', '.join(left)}")
    print(f"Every kernel is ready, after {time.monotonic() - started:.0f} s. They are kept in {folder}")


def _quietly(use: Callable[[], object]) -> None:
    with contextlib.redirect_stderr(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("error", CacheWarning)
        use()


# A kernel is compiled for the types that it is called with, so each part is compiled by using it a little.


def _game() -> None:
    table = env()
    table.reset(seed=0)
    table.game.penalise_slip(1)
    while not table.game.over:
        table.step(int(table.observe(table.agent_selection)["action_mask"].argmax()))
    table.game.share_glasses([0, 0])
    history = History.parse(str(table.game.seen_by(0)))
    history.decisions()
    history.imagine(0)


def _tables() -> None:
    tables = Tables.from_games([Game(seed=0)])
    tables.reset()
    tables.history_arrays()
    tables.state()
    tables = Tables(seed=0)
    tables.reset()
    tables.abandon([0])
    evaluate("heuristic", "random", games=2)


def _networks() -> None:
    from ..agents.networks import Network
    from ..train.rollouts.feature_cache import FeatureCache

    evaluate("sample:ppo", "ppo-memory", games=2)
    cache = FeatureCache(1)
    cache.start(Network())
    cache.forward_and_keep(*Tables().reset()[:2], None)


def _small_decks() -> None:
    rules = Rules(deck=8)
    tree.build(rules)  # even if the tree is kept from before
    solve(tree.tree_of(rules), 1)
    exploitability("cfr-1", rules)


PARTS: dict[str, Callable[[], object]] = {  # those that others build on come first
    "the game": _game,
    "tables": _tables,
    "networks": _networks,
    "the search": partial(evaluate, "search-4@ppo-memory", "random", games=2, seed=0),
    "small decks": _small_decks,
    "montecarlo": partial(evaluate, "montecarlo-1", "random", games=2),
}
