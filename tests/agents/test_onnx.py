"""Agents that travel without their code."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from chupate.agents import Network, load_agent, save_agent
from chupate.arena import evaluate, exploitability
from chupate.envs import InputError, Rules
from chupate.train import Settings, train

LISTENER = """
from torch import nn

class Listener(nn.Module):
    history_length = 20

    def __init__(self):
        super().__init__()
        self.events, self.out = nn.Embedding(64, 4), nn.Linear(829 + 4, 58)

    def forward(self, observations, action_masks, histories):
        import torch
        out = self.out(torch.cat([observations.float(), self.events(histories.long()).mean((1, 2))], 1))
        return out[:, :57], out[:, 57]
"""


def build(name="highest.onnx", given="observations", kind=TensorProto.UINT8, rows="n", out="logits", width=57, **save):
    """A model that was never torch: it plays its highest legal action."""
    weights = {"w": np.zeros((829, width), "f4"), "b": np.arange(width, dtype="f4")}
    graph = helper.make_graph(
        [helper.make_node("Cast", [given], ["x"], to=TensorProto.FLOAT), helper.make_node("Gemm", [*"xwb"], [out])],
        "highest",
        [helper.make_tensor_value_info(given, kind, [rows, 829])],
        [helper.make_tensor_value_info(out, TensorProto.FLOAT, [rows, width])],
        [numpy_helper.from_array(array, key) for key, array in weights.items()],
    )
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)]), name, **save)
    return name


def highest(observation, action_mask):
    return action_mask.nonzero()[0][-1]


def test_a_model_that_was_never_torch_is_an_agent_everywhere(chupate, monkeypatch):
    name = build()
    assert evaluate(name, "random", games=200).win_rate == evaluate(highest, "random", games=200).win_rate
    assert exploitability(name, Rules(deck=8)).value == exploitability(highest, Rules(deck=8)).value
    assert evaluate(f"search-4@{name}", f"sample:{name}", games=2).games == 2
    train(Settings(steps=500, tables=32, eval_games=2, opponents=[name], out="run"))
    assert name in Path("run/inputs.json").read_text()
    monkeypatch.setattr("builtins.input", lambda _: "q")
    assert f"Toro ({name})" in chupate("play", "--opponents", name).out


def test_a_trained_network_with_histories_plays_the_same_games_without_its_code(chupate, monkeypatch):
    Path("mine.py").write_text(LISTENER)
    own = "--network", "mine.py:Listener"
    chupate("train", *own, "--steps", 2000, "--tables", 32, "--eval-games", 2, "--out", "run")
    assert chupate("export", "run", "away/mine.onnx", *own).status == 0
    words = "heuristic", "--players", 3, "--games", 300, "--json"
    expected = json.loads(chupate("eval", "run", *words, *own).out)["agents"][0]
    monkeypatch.chdir("away")
    assert json.loads(chupate("eval", "mine.onnx", *words).out)["agents"][0] == expected | {"name": "mine.onnx"}
    assert b"mine.py" not in Path("mine.onnx").read_bytes()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"given": "obs"}, "unknown input 'obs'"),
        ({"kind": TensorProto.FLOAT}, "observations must be uint8"),
        ({"rows": 1}, "any number of rows"),
        ({"out": "policy"}, "the output logits"),
        ({"width": 52}, "57"),
        ({"save_as_external_data": True}, "other files"),
    ],
)
def test_a_wrong_model_is_refused_by_name(fault, message):
    with pytest.raises(InputError, match=f"highest.onnx.*{message}"):
        load_agent(build(**fault))


def test_what_is_no_model_and_a_built_in_network_are_refused():
    Path("text.onnx").write_text("hello")
    with pytest.raises(InputError, match="no ONNX model"):
        load_agent("text.onnx")
    with pytest.raises(InputError, match="outside torch"):
        save_agent(type("Mine", (Network,), {})(width=8), "mine.onnx")
    assert not Path("mine.onnx").exists()


def test_without_the_extra_the_line_to_install_it_is_given(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.delitem(sys.modules, "chupate.agents.adapters.onnx", raising=False)
    assert "pip install 'chupate-dos[onnx]'" in refused("eval", build(), "random")
