"""What version 1.1 saved still opens, and its agents still make the same moves. Never regenerate stored/1.1."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from paths import STORED
from released import choices
from training import EachRollout, weights

from chupate.agents import load_agent
from chupate.train import train

FOLDER = STORED / "1.1"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


@pytest.fixture(autouse=True)
def in_the_users_folder(in_an_empty_folder, monkeypatch):
    shutil.copytree(FOLDER, ".", dirs_exist_ok=True)
    monkeypatch.syspath_prepend(Path.cwd())


@pytest.mark.parametrize("case", ANSWERS["moves"])
def test_an_agent_makes_the_moves_that_it_did(case):
    name, table = case.split()
    moves = load_agent(name, seed=1).act_batch(*choices(table, len(ANSWERS["moves"][case])))
    # Another processor rounds a network's sums differently, which can tip one close choice.
    assert (moves != ANSWERS["moves"][case]).sum() <= (0 if name in ("montecarlo", "cfr") else 1)


@pytest.mark.parametrize("case", ANSWERS["values"])
def test_a_search_gives_the_values_that_it_did(case):
    name, table = case.split()
    stored = ANSWERS["values"][case]
    found = load_agent(name, seed=1).estimates(choices(table, len(stored))[2])
    gaps = [
        np.abs(np.subtract([chance for _, chance in sorted(estimate.values.items())], chances)).max()
        for estimate, chances in zip(found, stored, strict=True)
    ]
    # One tipped choice changes a whole playout, so only most positions must agree closely.
    assert np.median(gaps) < 1e-3
    assert max(gaps) < 0.1


@pytest.mark.parametrize("table", ANSWERS["ppo-memory-v1"])
def test_ppo_memory_v1_gives_the_probabilities_and_values_that_it_did(table):
    agent, stored = load_agent("ppo-memory-v1"), ANSWERS["ppo-memory-v1"][table]
    for observation, mask, history, expected in zip(*choices(table, len(stored)), stored, strict=True):
        probabilities, value = agent.assess(observation, mask, history)
        np.testing.assert_allclose([*probabilities[mask], value], expected, atol=1e-3)


def test_a_half_trained_subclass_resumes_with_its_attributes():
    before, seen = weights("subclass-run"), []
    look = EachRollout(lambda model: seen.append((model.updates, model.num_timesteps)))
    train(resume="subclass-run", algorithm="my_study.py:Averaging", callbacks=look)
    assert [updates for updates, _ in seen] == list(range(4, 4 + len(seen)))
    assert 1500 < seen[0][1] < seen[-1][1] == 3072
    assert weights("subclass-run") != before


def test_a_half_trained_memory_run_resumes():
    before, seen = weights("memory-run"), []
    train(resume="memory-run", callbacks=EachRollout(lambda model: seen.append(model.num_timesteps)))
    assert seen == [1536, 2048]
    assert np.corrcoef(weights("memory-run"), before)[0, 1] > 0.9
    assert weights("memory-run") != before


def test_a_finished_sweep_is_summed_up_and_keeps_its_folder(chupate, refused):
    assert "48.5%" in chupate("sweep", "sweep.toml", "--out", "sweep").out
    assert not list(Path("sweep").rglob("events.*"))
    shutil.copy("sweep.toml", "other.toml")
    assert "holds the sweep of" in refused("sweep", "other.toml", "--out", "sweep")
