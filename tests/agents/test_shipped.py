"""The shipped agents keep their weights and their strength."""

import hashlib

import pytest
from paths import ROOT

from chupate.agents import load_agent
from chupate.arena import evaluate
from chupate.envs import Rules, Tables
from chupate.train import Settings

CHECKPOINTS = ROOT / "checkpoints"


@pytest.mark.parametrize(
    ("name", "digest", "reward"),
    [
        ("ppo-v1", "df8b7ac7056198fb", "win"),
        ("ppo-memory-v1", "81b4bb03be732501", "win"),
        ("ppo-house-v1", "538ca13c2fa83f22", "win"),
        ("ppo-sober-v1", "4ac1a308f78fef77", "drinks"),
    ],
)
def test_a_versioned_name_always_means_the_same_weights(name, digest, reward):
    content, settings = (CHECKPOINTS / f"{name}.safetensors").read_bytes(), CHECKPOINTS / f"{name}.toml"
    assert hashlib.sha256(content).hexdigest()[:16] == digest
    assert len(content) < 5e6
    assert (Settings.from_toml(settings).reward, Settings.from_toml(settings).opponents) == (reward, ())
    tables = Tables(count=500, seed=0)
    seen = *tables.reset()[:2], tables.history_arrays()
    assert (load_agent(name).act_batch(*seen) == load_agent(name.removesuffix("-v1")).act_batch(*seen)).all()


@pytest.mark.parametrize(
    ("rules", "least"),
    [(Rules(2), 0.608), (Rules(4), 0.287), (Rules(8, 48, speech=True, dos_on_dos=True, rey_can_finish=True), 0.13)],
)
def test_ppo_has_its_strength(rules, least):
    assert evaluate("ppo", "heuristic", rules, games=40_000, seed=1).win_rate > least


@pytest.mark.parametrize("players", [2, 4])
def test_ppo_minds_its_speech(players):
    said = evaluate("ppo", "heuristic", Rules(players, speech=True), games=6000).standings[0].style["says_ultima"]
    assert said["times"] > 0.99 * said["chances"] > 0


@pytest.mark.slow
def test_ppo_sober_drinks_less_than_ppo():
    usual, sober = (evaluate(name, "heuristic", games=40_000, seed=1).standings[0] for name in ("ppo", "ppo-sober"))
    assert sober.drinks_reward > usual.drinks_reward > 0
    assert sober.win_rate > 0.58
