"""A torch module as an agent, and results that say what played."""

import copy
import io
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors
import torch
from paths import EXAMPLES, STORED

from chupate.agents import Network, load_agent, save_agent, with_search
from chupate.arena import evaluate, exploitability, review
from chupate.envs import Game, InputError, Rules

GAME = Game(seed=0)
SEEN = *GAME.observe(0).values(), GAME.seen_by(0)


def wins(agent, **options):
    return evaluate(agent, "heuristic", games=400, per_deal=True, **options).per_deal.wins.tolist()


class Dropping(torch.nn.Module):
    def __init__(self, hidden=8):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(829, hidden), torch.nn.BatchNorm1d(hidden), torch.nn.Dropout(), torch.nn.Linear(hidden, 58)
        )

    def forward(self, observations, action_masks):
        outputs = self.layers(observations.float())
        return outputs[:, :57], outputs[:, 57]


@pytest.mark.parametrize("name", ["ppo", "ppo-memory"])
def test_a_module_plays_as_its_checkpoint_does(name):
    module = load_agent(name).network
    assert wins(module) == wins(name) == wins(load_agent(load_agent(name)))
    assert wins(load_agent(module, greedy=False)) == wins(f"sample:{name}") != wins(name)
    assert wins(load_agent(load_agent(f"sample:{name}"), greedy=True)) == wins(f"greedy:{name}") == wins(name)


def test_a_module_is_measured_exactly():
    module, rules = Network(8), Rules(deck=8, max_steps=4)
    greedy, sampling = exploitability(module, rules), exploitability(load_agent(module, greedy=False), rules)
    assert (greedy.agent, greedy.fixed_choices) == ("Network", False)
    assert sampling.value == pytest.approx(exploitability("random", rules).value, abs=0.01)


def test_a_module_in_training_plays_as_in_evaluation_and_is_left_as_it_was():
    module = Dropping()
    before, state = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    assert wins(module) == wins(copy.deepcopy(module).eval())
    assert module.layers[2].training and torch.equal(state, torch.get_rng_state())
    assert all(torch.equal(before[name], value) for name, value in module.state_dict().items())


def test_a_module_in_a_file_is_a_network_too():
    Path("mine.py").write_text("from chupate.agents import load_agent\nnetwork = load_agent('ppo').network")
    assert (wins("mine.py:network"), wins("sample:mine.py:network")) == (wins("ppo"), wins("sample:ppo"))


def test_a_module_with_act_is_a_bot_and_one_with_another_forward_is_refused():
    class Bot(torch.nn.Module):
        def act(self, observation, action_mask):
            return int(action_mask.argmax())

    assert wins(Bot()) == wins(lambda _, mask: mask.argmax())
    with pytest.raises(InputError, match=r"Linear cannot play.*logits \(rows, 57\)"):
        load_agent(torch.nn.Linear(829, 57))


def test_loading_a_module_leaves_numpys_global_generator_alone():
    class Noisy(Dropping):
        def forward(self, observations, action_masks):
            return super().forward(observations + np.random.rand(), action_masks)  # noqa: NPY002

    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    load_agent(Noisy())
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


def test_the_search_goes_on_any_network():
    expected = load_agent("search-4", seed=1).action_values(SEEN[2])
    for under in ("ppo", load_agent("sample:ppo")):
        assert with_search(under, deals=4, seed=1).action_values(SEEN[2]) == expected
    # Nothing says what a bare module's value means, so its four playouts go on to the end.
    bare = with_search(load_agent("ppo").network, deals=4, seed=1).action_values(SEEN[2])
    assert set(bare.values()) <= {0, 0.25, 0.5, 0.75, 1}
    own = with_search(Dropping(), deals=4, seed=1)
    assert (own.name, own.action_values(SEEN[2]) != expected) == ("search-4@Dropping", True)
    assert review(GAME, 0, agent=own).advice.best in GAME.legal_actions()
    for other in ("heuristic", "search-4"):
        with pytest.raises(InputError, match="plays with one"):
            with_search(other)


@pytest.mark.parametrize(
    "name", ["ppo", "search-1", f"sb3:{STORED / 'sb3-v1-plain.zip'}"], ids=["ppo", "search", "sb3"]
)
def test_changed_weights_lose_their_files_hash(name):
    def hash_of(agent):
        return evaluate(agent, "random", games=2).sha256[name]

    agent = load_agent(name)
    hashes = [hash_of(name), hash_of(agent)]
    (player,) = agent.inner_agents or [agent]
    for _ in range(2):
        next(player.network.parameters()).data += 0.01
        hashes.append(hash_of(agent))
    assert hashes[0] == hashes[1] and len(set(hashes)) == 3


def test_two_modules_of_one_class_are_told_apart():
    hashes = evaluate(Network(8), Network(8), games=2).sha256
    assert (list(hashes), len(set(hashes.values()))) == (["Network (1)", "Network (2)"], 2)


@pytest.mark.parametrize("agent", ["search-16", "ppo", "random", lambda _, mask: 0])
def test_an_argument_that_changes_nothing_is_refused(agent):
    with pytest.raises(InputError, match="network= is for a checkpoint"):
        load_agent(agent, network=Dropping)
    for greedy in () if agent in ("search-16", "ppo") else (False, True):
        with pytest.raises(InputError, match="for a network"):
            load_agent(agent, greedy=greedy)


@pytest.mark.parametrize(("name", "greedy"), [("sample:ppo", True), ("greedy:ppo", False)])
def test_a_prefix_and_an_argument_must_agree(name, greedy):
    with pytest.raises(InputError, match=f"greedy={greedy} contradicts the prefix of {name}"):
        load_agent(name, greedy=greedy)
    assert load_agent(name, greedy=not greedy).greedy is not greedy


def test_the_prefix_greedy_never_names_a_module():
    Path("greedy.py").write_text("def play(_, mask): return mask.argmax()")
    assert (wins("greedy.py:play"), wins("greedy:ppo")) == (wins(lambda _, mask: mask.argmax()), wins("ppo"))
    with pytest.raises(InputError, match="Unknown agent 'play'"):
        load_agent("greedy:play")
    for name in ("greedy:heuristic", "sample:heuristic", "sample:greedy.py:play"):
        with pytest.raises(InputError, match="for a network"):
            load_agent(name)


def facts(path):
    with safetensors.safe_open(path, "pt") as file:
        return json.loads(file.metadata()["chupate"])


def test_a_saved_module_says_only_what_is_true_of_it():
    agent = load_agent("sample:ppo")
    save_agent(agent, "same.safetensors")
    assert wins("same.safetensors") == wins("sample:ppo") != wins("greedy:same.safetensors") == wins("ppo")
    assert "settings" in facts("same.safetensors")
    agent.network.move.bias.data += 0.5
    for changed in (agent, agent.network):
        save_agent(changed, "changed.safetensors", overwrite=True)
        assert wins("changed.safetensors") == wins(changed)
        told = {name for name in facts("changed.safetensors") if "version" not in name}
        assert told == {"format", "architecture", "value_unit", "greedy"}


def test_a_file_is_replaced_only_on_request():
    save_agent("ppo", "mine.safetensors")
    before = Path("mine.safetensors").read_bytes()
    with pytest.raises(InputError, match=r"mine\.safetensors exists.*overwrite=True"):
        save_agent(Network(8), "mine.safetensors")
    assert Path("mine.safetensors").read_bytes() == before
    save_agent(Network(8), "mine.safetensors", overwrite=True)
    assert load_agent("mine.safetensors").network.width == 8


def test_every_command_loads_a_saved_module(chupate, monkeypatch):
    save_agent(Network(8), "student.safetensors")
    monkeypatch.setattr("sys.stdin", io.StringIO())
    for command in (
        "eval search-1@S S --games 2",
        "exploit S --steps 100 --games 2",
        "train --init S --opponents S --steps 100 --tables 8 --eval-games 2",
        "play --opponents S",
    ):
        outcome = chupate(*command.replace("S", "student.safetensors").split())
        assert outcome.status == 0, outcome.err


class Squashed(Dropping):
    def __init__(self, hidden=8, squash=False):
        super().__init__(hidden)
        self.squash = squash

    def forward(self, observations, action_masks):
        logits, values = super().forward(observations, action_masks)
        return logits.sin() if self.squash else logits, values


def test_a_module_is_saved_only_with_the_arguments_that_build_it_again():
    for arguments in ({"hidden": 4}, {"squash": True}):
        module = Squashed(**arguments)
        for name in ("own", "again"):
            Path(f"{name}.safetensors").unlink(missing_ok=True)
        with pytest.raises(InputError, match="network_kwargs"):
            save_agent(module, "own.safetensors")
        save_agent(module, "own.safetensors", arguments)
        save_agent(load_agent("own.safetensors", network=Squashed), "again.safetensors")
        assert wins(load_agent("again.safetensors", network=Squashed)) == wins(module)


def test_what_cannot_be_saved_is_refused_and_no_run_is_overwritten():
    shutil.copytree(STORED / "run-v1", "run")
    for agent, path, message in (
        ("heuristic", "a.safetensors", "plays with one"),
        (f"sb3:{STORED / 'sb3-v1-plain.zip'}", "a.safetensors", "model.save"),
        ("ppo", "a.pt", "must end in"),
        ("ppo", "run/agent.safetensors", "never overwritten"),
        ("ppo", "run/resume.safetensors", "never overwritten"),
        ("ppo", "run/snapshots/1.safetensors", "never overwritten"),
    ):
        with pytest.raises(InputError, match=message):
            save_agent(agent, path, overwrite=True)
    assert not Path("a.safetensors").exists()
    for own in ("snapshots/1.safetensors", "run/student.safetensors"):
        save_agent("ppo", own)
        assert load_agent(own).greedy


@pytest.mark.parametrize(
    ("example", "smaller"),
    [
        ("behaviour_cloning", ("10_000, 2, 500", "600, 3, 100")),
        ("expert_iteration", ("4, 100, 16, 60, 4000", "1, 40, 8, 40, 1000")),
    ],
)
def test_an_example_saves_a_student_that_beats_random(example, smaller):
    code = (EXAMPLES / f"{example}.py").read_text()
    assert smaller[0] in code and len(code.splitlines()) < 60
    exec(code.replace(*smaller).replace("torch.set_num_threads(1)", ""), {})
    assert evaluate("student.safetensors", "random", games=2000, seed=99).ci95[0] > 0.5


def test_a_network_that_has_diverged_is_refused():
    network = Network(width=16)
    for weight in network.parameters():
        weight.data.fill_(float("nan"))
    with pytest.raises(InputError, match="gives NaN"):
        evaluate(network, "random", games=2)
