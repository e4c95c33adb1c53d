"""How the project is put together: exports, the command, and the cache of compiled code."""

import importlib
import inspect
import os
import subprocess
import sys
import typing

import numba
import pytest
from numba.experimental import jitclass
from paths import ROOT


@pytest.mark.parametrize(
    ("package", "names"),
    [
        (
            "envs",
            "Game History InputError Rules Tables action_name action_number decode env load_record prompt rank_of "
            "read_move rules_text save_record suit_of",
        ),
        ("agents", "Agent AgentError Network load_agent mixture save_agent with_search"),
        ("arena", "compare dataset evaluate exploitability rate review tournament"),
        ("train", "DMC NFSP Decisions Rollout SelfPlay SelfPlayPPO Settings SingleSeatVecEnv sweep train"),
    ],
)
def test_the_promised_names_are_exported_and_no_others(package, names):
    module = importlib.import_module(f"chupate.{package}")
    assert sorted(module.__all__) == sorted(names.split())
    assert all(callable(getattr(module, name)) for name in module.__all__)


@pytest.mark.parametrize("package", ["envs", "agents", "arena", "train"])
def test_every_public_class_method_and_function_is_documented(package):
    module = importlib.import_module(f"chupate.{package}")
    public = {name: getattr(module, name) for name in module.__all__}
    for name, kind in list(public.items()):
        ours = [each for each in getattr(kind, "__mro__", ()) if each.__module__.startswith("chupate.")]
        members = {each for parent in ours for each in vars(parent) if not each.startswith("_")}
        public |= {f"{name}.{each}": getattr(kind, each) for each in members}
    kinds = {name: each for name, each in public.items() if callable(each) or isinstance(each, property)}
    assert [name for name, each in kinds.items() if not inspect.getdoc(each)] == []


@pytest.mark.parametrize("name", ["evaluate", "compare", "rate", "review", "tournament", "dataset"])
def test_annotations_that_name_an_agent_can_be_resolved(name):
    assert "return" in typing.get_type_hints(getattr(importlib.import_module("chupate.arena"), name))


def test_the_game_and_the_scripted_agents_need_no_torch(python):
    script = "import sys; from chupate.arena import evaluate; evaluate('heuristic', 'random', games=2)"
    assert python("-c", f"{script}; print('torch' in sys.modules)") == "False\n"


@pytest.mark.parametrize(
    "command",
    "train eval compare rate play tournament exploit sweep replay review dataset export agents".split(),  # noqa: SIM905
)
def test_every_command_has_help(chupate, command):
    assert command in chupate("--help").out
    outcome = chupate(command, "--help")
    assert (outcome.status, f"chupate {command}" in outcome.out) == (0, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("evaluate a b", "Did you mean 'eval'"),
        ("eval ppo", "two agents"),
        ("eval ppo random --games 0", "games=0"),
        ("eval ppo random --player 3", "--players"),
        ("eval ppo random --players 8", "deck=48"),
        ("eval ppo random --seed -1", "seed=-1"),
        ("tournament random", "2 to 64"),
        ("exploit nobody", "Unknown agent"),
        ("play --players 2 --opponents random random", "--players 3"),
        ("play --web --port 70000", "port=70000"),
        ("play --port 8001", "Add --web"),
        ("replay .", "is a folder"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(refused, words, message):
    assert message in refused(*words.split())


def test_the_script_says_what_to_install():
    done = subprocess.run([sys.executable, "-S", ROOT / "train" / "ppo.py"], capture_output=True, text=True)
    assert (done.returncode, "make train" in done.stderr) == (1, True)


WHOLE_GAMES = """
from chupate.agents import load_agent
from chupate.envs import Game, Rules, Tables

for name, rules in ("heuristic", Rules()), ("montecarlo-1", Rules(3, speech=True)), ("ppo", Rules(8, 48, True, True)):
    game, agent = Game(rules, seed=3), load_agent(name, seed=0)
    while not game.over:
        seen = game.resample(game.seat, seed=0).observe(game.seat)
        game.step(agent.act(*seen.values()))
        print(seen["observation"].tobytes().hex(), game.history[-1])
    tables = Tables(rules, 2, seed=0, reward="drinks")
    batch = tables.reset()
    for _ in range(30):
        batch = tables.step(batch.action_masks.argmax(1))
        print(tables.state().tobytes().hex(), batch.rewards.tolist())
"""


@pytest.mark.slow
def test_the_same_games_are_played_with_compiling_turned_off(python):
    plain = python("-W", "error::RuntimeWarning", "-c", WHOLE_GAMES, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert plain.splitlines() == python("-c", WHOLE_GAMES).splitlines()


def test_importing_us_leaves_other_peoples_compiling_alone():
    importlib.import_module("chupate.envs")

    @jitclass([("total", numba.int64)])
    class Counter:
        def __init__(self):
            self.total = 3

    assert Counter().total == 3
