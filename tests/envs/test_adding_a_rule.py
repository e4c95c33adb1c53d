"""The recipe for a house rule in docs/architecture.md, followed on a copy of the source."""

import os
import shutil
from pathlib import Path

from paths import ROOT

FIELD = '    calm_caballo: bool = option(False, flag, "A Caballo skips nobody.")\n'
EDITS = [
    ("envs/rules.py", "\n    def __post_init__", f"{FIELD}\n    def __post_init__"),
    ("envs/core/engine.py", "rank == CABALLO:", "rank == CABALLO and not table.calm_caballo:"),
]
WITH_THE_RULE = """
import numpy as np

from chupate.agents import load_agent
from chupate.agents.loading import BUILT_IN
from chupate.cli import main
from chupate.envs import *
from chupate.envs.seating.seated import SeatedAgent
from chupate.envs.trees import tree
from chupate.train import Settings

rules = Settings(calm_caballo=[True, False]).first_rules()
tables = Tables(rules, seed=0)
tables.reset()
save_record(Game(rules), "game.json")
assert tables.histories()[0].rules == load_record("game.json").game.rules == Rules(calm_caballo=True)
assert History.parse(str(Game(rules).seen_by(0))).rules == rules
assert rules_text(rules).endswith("skips nobody.") and "skips nobody" not in rules_text(Rules())
for command in ("train", "eval", "tournament", "exploit", "play"):
    main([command, "--help"])


def seated(name):
    return SeatedAgent(load_agent(f"{name}-4" if name.startswith(("search", "montecarlo")) else name, seed=0))


# Without its skip, the Caballo lets the other seat win, and only the Dos does not.
known = [action_number(name) for name in ("11o", "2o", "11c", "6o")]
rest = [card for card in range(48) if card % 12 not in (7, 8) and card not in known]
for name in ("montecarlo", "search"):
    games = [Game.position(["11o 2o", "11c"], "6o", discards=rest, calm_caballo=calm) for calm in (False, True)]
    assert [action_name(seated(name).act_in(game)) for game in games] == ["Caballo de oros", "2 de oros"], name

# Plain Python is slow, so cfr's game has one deal. Its mano must begin with the Caballo, and seat 1 then has a choice.
order = [action_number(name) for name in "11o 11c 12c 12o 2c 2o 7o 10o 10c 7c".split()]
tree._orders = lambda rules: np.array([order], np.uint8)
tree._DEALS_PER_CALL = 1
for name in BUILT_IN:
    game, agent = Game(Rules(deck=10, calm_caballo=True), 0, order), seated(name)
    while not game.over:
        game.step(agent.act_in(game))
    assert game.history[0].action == action_number("11o") and game.history[1].seat == 1, name
"""


def test_a_new_house_rule_touches_two_files_and_every_agent_plays_by_it(python):
    for folder in ("support", "envs", "agents", "arena", "train", "play", "cli", "checkpoints"):
        shutil.copytree(ROOT / folder, f"chupate/{folder}", ignore=shutil.ignore_patterns("__pycache__"))
    Path("chupate/__init__.py").touch()
    for name, old, new in EDITS:
        file = Path("chupate", name)
        file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")
    plain = os.environ | {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(Path("cache").resolve())}
    assert python("-c", WITH_THE_RULE, env=plain).count("A Caballo skips nobody.") == 5
