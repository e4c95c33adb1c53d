"""Kept answers are replayed only for the agent that gave them, and a result says which agent that was."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from paths import STORED

from chupate.agents import Agent, Network, load_agent, mixture, save_agent, with_search
from chupate.arena import compare, evaluate, rate, tournament
from chupate.envs import InputError, Rules

QUESTIONS = {
    "evaluate": lambda bot: evaluate(bot, "random", games=4, resume="kept"),
    "opponent": lambda bot: evaluate("random", bot, games=4, resume="kept"),
    "compare": lambda bot: compare("heuristic", bot, games=4, resume="kept"),
    "tournament": lambda bot: tournament([bot, "random"], games=4, resume="kept"),
    "rate": lambda bot: rate(bot, games=2, judge="search-v1-1", resume="kept"),
    "mixture": lambda bot: evaluate(mixture([bot, "random"], [9, 1]), "random", games=4, resume="kept"),
}


def bot_that_plays(place, identity=None):
    def bot(observation, action_mask):
        bot.calls += 1
        return action_mask.nonzero()[0][place]

    bot.calls = 0
    if identity:
        bot.identity = identity
    return bot


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*.*")}


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_redefined_function_does_not_get_the_old_answers(question):
    QUESTIONS[question](bot_that_plays(0))
    kept = contents("kept")
    with pytest.raises(InputError, match=r"nothing shows that .*bot.* is the agent that did it"):
        QUESTIONS[question](bot_that_plays(-1))
    assert contents("kept") == kept


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_declared_agent_carries_on_until_its_identity_changes(question):
    QUESTIONS[question](bot_that_plays(0, "first card"))
    QUESTIONS[question](again := bot_that_plays(0, "first card"))
    assert again.calls == 0
    with pytest.raises(InputError, match="was 'first card', not 'last card'"):
        QUESTIONS[question](bot_that_plays(-1, "last card"))


class Bot:
    identity = "v1"

    def act(self, observation, action_mask):
        return action_mask.argmax()


class Subclass(Agent):
    def _choose(self, observations, masks):
        return masks.argmax(1)


class OwnNetwork(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(829, 58)

    def forward(self, observations, action_masks):
        outputs = self.layer(observations.float())
        return outputs[:, :57], outputs[:, 57]


def test_an_object_a_class_and_a_method_declare_it_too_and_it_is_read_at_each_call():
    bot = Bot()
    loaded = load_agent(bot)
    bot.identity = "v2"
    declared = [evaluate(agent, "random", games=2).standings[0].identity for agent in (Bot, bot, bot.act, loaded)]
    assert declared == ["v1", "v2", "v2", "v2"]


@pytest.mark.parametrize(
    "make", [lambda: Subclass("mine"), OwnNetwork, lambda: with_search(OwnNetwork(), 1)], ids=["agent", "net", "search"]
)
def test_other_code_in_memory_must_declare_itself_too(make):
    agent, table = make(), Rules(max_steps=4)
    evaluate(agent, "random", table, 2, resume="undeclared")
    with pytest.raises(InputError, match="nothing shows"):
        evaluate(agent, "random", table, 2, resume="undeclared")
    agent.identity = "v1"
    first, again = (evaluate(agent, "random", table, 2, resume="declared") for _ in range(2))
    assert (first, first.standings[0].identity) == (again, "v1")


def test_a_layer_called_identity_declares_nothing():
    network = OwnNetwork()
    network.identity = torch.nn.Identity()
    assert evaluate(network, "random", games=2).standings[0].identity is None


def test_our_own_network_in_memory_is_known_by_its_weights():
    network = Network(width=8)
    assert evaluate(network, "random", games=2, resume="kept") == evaluate(network, "random", games=2, resume="kept")
    with pytest.raises(InputError, match="has changed"):
        evaluate(Network(width=8), "random", games=2, resume="kept")


def test_an_installed_module_has_no_hash_to_show(monkeypatch):
    Path("site").mkdir()
    Path("site/installed_bot.py").write_text("def play(_, mask): return mask.argmax()")
    monkeypatch.syspath_prepend("site")
    evaluate("installed_bot:play", "random", games=2, resume="kept")
    with pytest.raises(InputError, match="nothing shows"):
        evaluate("installed_bot:play", "random", games=2, resume="kept")


@pytest.mark.parametrize("agent", ["load_agent('net.safetensors')", "mixture(['net.safetensors', 'random'])"])
def test_a_checkpoint_that_a_file_wraps_is_hashed_too(agent):
    Path("bot.py").write_text(f"from chupate.agents import *\nagent = {agent}")
    save_agent(Network(width=8), "net.safetensors")
    evaluate("bot.py:agent", "random", games=2, resume="kept")
    evaluate("bot.py:agent", "random", games=2, resume="kept")
    Path("net.safetensors").unlink()
    save_agent(Network(width=8), "net.safetensors")
    with pytest.raises(InputError, match=r"net\.safetensors has changed"):
        evaluate("bot.py:agent", "random", games=2, resume="kept")


def test_the_file_of_a_network_is_hashed_beside_its_weights():
    code = """
import torch
class Net(torch.nn.Module):
    def forward(self, observations, action_masks):
        return torch.relu(self.scores).expand(len(observations), 57), torch.zeros(len(observations))
net = Net()
net.scores = torch.nn.Parameter(torch.arange(57.0))
"""
    Path("net.py").write_text(code)
    evaluate("net.py:net", "random", games=2, resume="kept")
    Path("net.py").write_text(code.replace("relu", "cos"))
    with pytest.raises(InputError, match=r"net\.py has changed"):
        evaluate("net.py:net", "random", games=2, resume="kept")


@pytest.mark.parametrize(
    "command", ["eval BOT random", "compare BOT random", "tournament BOT random", "rate BOT --judge search-v1-1"]
)
def test_the_identity_is_saved_with_the_result(chupate, command):
    Path("bot.py").write_text("def play(_, mask): return mask.argmax()\nplay.identity = 'model 7'")
    chupate(*command.replace("BOT", "bot.py:play").split(), "--games", 2, "--concurrency", 1, "--out", "o")
    assert '"model 7"' in next(Path("o").glob("*.json")).read_text()


def test_a_mixture_in_a_file_keeps_its_identity():
    Path("bot.py").write_text("from chupate.agents import mixture\nboth = mixture(['random'])\nboth.identity = 'v1'")
    assert evaluate("bot.py:both", "random", games=2).standings[0].identity == "v1"


@pytest.mark.parametrize("command", ["eval", "tournament"])
def test_a_worker_cannot_play_another_agent_than_the_result_names(refused, command):
    Path("bot.py").write_text(
        "import os\ndef play(_, m): return m.argmax()\nplay.identity, play.slow = os.getpid(), True"
    )
    assert "in a worker" in refused(command, "bot.py:play", "random", "--games", 66, "--threads", 2)


@pytest.mark.parametrize("stored", ["unfinished-v1-file", "unfinished-v2"])
def test_stored_work_of_a_file_carries_on_and_its_other_settings_are_still_checked(stored):
    shutil.copytree(STORED / stored, ".", dirs_exist_ok=True)
    with pytest.raises(InputError, match="seed was 0, not 1"):
        evaluate("bot.py:play", "random", games=20, seed=1, concurrency=1, resume="kept")
    resumed, calls = (
        evaluate("bot.py:play", "random", games=20, concurrency=1, resume="kept"),
        Path("calls").read_text(),
    )
    assert resumed == evaluate("bot.py:play", "random", games=20, concurrency=1)
    assert 0 < len(calls) < len(Path("calls").read_text()) - len(calls)


def test_stored_work_of_a_function_is_refused_and_kept_until_the_user_vouches_for_it():
    shutil.copytree(STORED / "unfinished-v1", "kept")
    first, kept = bot_that_plays(0), contents("kept")
    first.__name__ = "first"
    with pytest.raises(InputError, match="nothing shows that first"):
        evaluate(first, "random", games=20, concurrency=1, resume="kept")
    first.identity = "first card"
    with pytest.raises(InputError, match="identity of first was None"):
        evaluate(first, "random", games=20, concurrency=1, resume="kept")
    assert contents("kept") == kept

    about = Path("kept/about.json")
    about.write_text(json.dumps(json.loads(about.read_text()) | {"identities": {"first": "first card"}}))
    resumed, calls = evaluate(first, "random", games=20, concurrency=1, resume="kept"), first.calls
    assert resumed == evaluate(first, "random", games=20, concurrency=1)
    assert 0 < calls < first.calls - calls
