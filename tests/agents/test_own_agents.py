"""Users' agents in the arena: what they are shown, what they may answer, and which of their files play."""

import hashlib
import io
import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from paths import STORED

from chupate.agents import Agent, AgentError, load_agent
from chupate.arena import evaluate
from chupate.envs import Rules
from chupate.train import Settings, train

# Each of these fails if, in a game of one deal, it can reach more than one seat's view.
SPIES = """
from chupate.agents import Agent

def look(array):
    while array.base is not None:
        array = array.base
    assert array.ndim == 1 or len(array) == 1, "two views of one deal"

def function(observation, mask):
    look(observation), look(mask)
    return mask.argmax()

class Batched:
    act = staticmethod(function)

    def act_batch(self, observations, masks):
        look(observations), look(masks)
        return masks.argmax(1)

class Subclass(Agent):
    def __init__(self):
        super().__init__("subclass")

    def _choose(self, observations, masks):
        return Batched().act_batch(observations, masks)
"""

NETWORKS = """
import torch

class Linear(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(40, 58)

    def forward(self, observations, action_masks):
        outputs = self.layer(observations[:, :40].float())
        return outputs[:, :57], outputs[:, 57]

class Other(Linear):
    pass
"""


@pytest.fixture(scope="module")
def own_runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "nets.py").write_text(NETWORKS)
    for name in ("Linear", "Other"):
        network = runpy.run_path(folder / "nets.py")[name]
        train(Settings(steps=100, eval_games=20, tables=8, out=folder / name.lower()), network=network)
    return folder


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


@pytest.mark.parametrize("players", [2, 4])
@pytest.mark.parametrize("spy", ["function", "Batched", "Subclass"])
def test_no_call_shows_a_bot_two_views_of_one_deal(spy, players):
    Path("spies.py").write_text(SPIES)
    made = runpy.run_path("spies.py")[spy]
    for agent in (f"spies.py:{spy}", made if spy == "function" else made()):
        for seed in range(3):
            assert evaluate("random", agent, Rules(players), games=1, seed=seed).games == players


def test_nor_in_a_tournament(chupate):
    Path("spies.py").write_text(SPIES)
    spies = [f"spies.py:{spy}" for spy in ("function", "Batched", "Subclass")]
    outcome = chupate("tournament", *spies, "--players", 3, "--games", 3, "--workers", 1)
    assert outcome.status == 0, outcome.err


@pytest.mark.parametrize("kind", ["own network", "sb3"])
def test_nor_a_users_network_which_still_gets_batches(own_runs, kind):
    if kind == "sb3":
        agent = load_agent(f"sb3:{STORED / 'sb3-v1-plain.zip'}")
    else:
        agent = load_agent(own_runs / "linear", network=runpy.run_path(own_runs / "nets.py")["Linear"])
    rows = []
    agent.network.register_forward_pre_hook(lambda _, inputs: rows.append(len(inputs[0])))
    for deals in (1, 50):
        evaluate("random", agent, Rules(4), games=4 * deals)
        assert deals / 2 < max(rows) <= deals


def test_the_built_in_agents_keep_their_figures_for_a_seed():
    def wins(*agents):
        return [round(each.win_rate * 1000) for each in evaluate(agents[0], agents[1:], games=1000, seed=1).standings]

    assert wins("heuristic", "random", "montecarlo-2", "sample:ppo") == [256, 158, 221, 365]
    assert wins(lambda _, mask: mask.argmax(), "random") == [534, 466]


class Answers(Agent):
    def __init__(self, change):
        super().__init__("answers")
        self.change = change

    def _choose(self, observations, masks):
        return self.change(masks.argmax(1))


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (lambda _, mask: float(mask.argmax()), r"returned \d+\.0, of type float, .* int\(action\)"),
        (lambda _, mask: None, "return statement missing"),
        (lambda _, mask: (mask.argmax(), None), "of type tuple"),
        (Answers(lambda actions: actions + 0.5), r"answers returned \d+\.5"),
        (Answers(lambda actions: actions + 256), "answers broke the rules"),
        (Answers(lambda actions: None), "one action for each row"),
    ],
)
def test_an_answer_that_is_no_action_says_what_it_is(agent, message):
    with pytest.raises(AgentError, match=message) as caught:
        evaluate(agent, "random", games=20)
    assert json.loads(caught.value.record)["names"]


def test_an_agent_that_writes_on_its_arrays_spoils_no_figure():
    class Scribbler(Answers):
        def _choose(self, observations, masks):
            actions = super()._choose(observations, masks)
            observations[:], masks[:] = 0, False
            return actions

    assert evaluate(Scribbler(np.array), "random", games=200) == evaluate(Answers(np.array), "random", games=200)


BOT = """
import pathlib, shutil
from parts import early

def play(observation, mask):
    if pathlib.Path("meddle").exists():
        pathlib.Path("meddle").unlink()
        MEDDLING
    import late
    return mask.nonzero()[0][early.PICK * late.PICK]
"""
MEDDLING = {
    "edited": "[path.write_text('?') for kind in ('*.py', 'agent.*') for path in pathlib.Path().rglob(kind)]",
    "renamed": "shutil.move('mine', 'moved'), shutil.move('run', 'elsewhere')",
}


@pytest.mark.parametrize("meddling", MEDDLING)
@pytest.mark.parametrize("command", [["eval"], ["tournament", "--workers", 1]], ids=lambda command: command[0])
def test_the_files_that_play_and_are_hashed_are_those_of_the_start(chupate, command, meddling):
    shutil.copytree(STORED / "run-v1", "run")
    Path("mine/parts").mkdir(parents=True)
    files = {"bot": BOT.replace("MEDDLING", MEDDLING[meddling]), "late": "PICK = 1"}
    files |= {"parts/early": "from .deep import PICK", "parts/deep": "PICK = -1"}
    for name, text in files.items():
        Path(f"mine/{name}.py").write_text(text)
    hashes = {f"mine/{name}.py": sha256(f"mine/{name}.py") for name in files if name != "bot"}
    hashes |= {"mine/bot.py:play": sha256("mine/bot.py"), "run": sha256("run/agent.safetensors")}
    words = [command[0], "mine/bot.py:play", "random", "run", *command[1:], "--games", 30, "--json"]
    undisturbed = json.loads(chupate(*words).out)
    Path("meddle").touch()
    assert json.loads(chupate(*words).out) == undisturbed
    assert (undisturbed["sha256"], Path("meddle").exists()) == (hashes, False)


def test_a_module_in_the_working_folder_is_read_once_and_hashed_too():
    Path("picks.py").write_text("PICK = 0")
    Path("some_bots.py").write_text("def play(_, mask):\n    import picks\n    return mask.nonzero()[0][picks.PICK]")
    agent, hashes = (
        load_agent("some_bots:play"),
        {"some_bots:play": sha256("some_bots.py"), "picks.py": sha256("picks.py")},
    )
    Path("picks.py").unlink()
    assert evaluate(agent, "random", games=10).sha256 == hashes


def test_one_name_for_two_files_keeps_both_hashes():
    agents, hashes = [], {}
    for version in (1, 2):
        Path("bot.py").write_text(f"def play(_, mask): return mask.argmax()  # {version}")
        agents.append(load_agent("bot.py:play"))
        hashes[f"bot.py:play ({version})"] = sha256("bot.py")
    assert evaluate(*agents, games=10).sha256 == hashes


@pytest.mark.parametrize("runs", [["linear"], ["linear", "other"]], ids=len)
def test_ones_own_networks_play_in_every_command(chupate, refused, own_runs, monkeypatch, runs):
    shutil.copytree(own_runs, ".", dirs_exist_ok=True)
    flags = [word for run in runs for word in ("--network", f"nets.py:{run.title()}")]
    report = json.loads(chupate("eval", *runs, "random", *flags, "--games", 60, "--json").out)
    agents = [load_agent(run, network=f"nets.py:{run.title()}") for run in runs]
    assert report["win_rate"] == evaluate(agents[0], [*agents[1:], "random"], games=60).win_rate
    assert report["sha256"]["nets.py"] == sha256("nets.py")
    rated = chupate("tournament", *runs, "random", *flags, "--games", 20, "--workers", 1, "--json")
    assert json.loads(rated.out)["agents"] == [*runs, "random"]
    monkeypatch.setattr("sys.stdin", io.StringIO())
    played = chupate("play", "--opponents", *runs, *flags, "--seed", 0)
    assert (played.status, runs[-1] in played.out) == (0, True)
    for command in (["eval"], ["tournament"], ["play", "--opponents"]):
        assert "--network FILE.py:CLASS" in refused(*command, *runs, "random")
        assert "has no effect" in refused(*command, "heuristic", "random", *flags)


def test_a_subclass_may_have_facts_of_its_own():
    agent = Answers(lambda actions: actions)
    agent.facts = ["a Sota is wild"]
    assert load_agent(agent) is agent
