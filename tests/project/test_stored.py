"""Files saved by released versions still open, and still mean what they did. Never regenerate them."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from paths import STORED
from sb3_contrib import MaskablePPO

from chupate.agents import load_agent
from chupate.envs import Game, Rules, load_record
from chupate.envs.records import retrace
from chupate.train import Settings, train

POSITIONS = dict(np.load(STORED / "positions-v0.npz"))  # 320, from mid-game at every size and option
SEEN = POSITIONS["observations"], POSITIONS["action_masks"]


@pytest.mark.parametrize(
    ("name", "winner", "half_glasses", "everything_seen"),
    [
        ("two-players", 1, [12, 4], "1dc343f5820183e2"),
        ("four-with-speech", 3, [10, 18, 18, 26], "64a6246eae433872"),
        ("eight-players", 4, [3, 2, 6, 10, 0, 6, 2, 7], "93511e9e1565f8b5"),
    ],
)
def test_a_record_shows_any_change_to_the_rules_or_the_observation(name, winner, half_glasses, everything_seen):
    game, digest = load_record(STORED / f"record-v1-{name}.json").game, hashlib.sha256()
    for position in retrace(game):
        for seat in range(game.rules.players):
            digest.update(b"".join(array.tobytes() for array in position.observe(seat).values()))
    assert (game.winner, game.half_glasses, digest.hexdigest()[:16]) == (winner, half_glasses, everything_seen)


@pytest.mark.parametrize("kind", ["tables", "suits", "moves"])
def test_the_released_architecture_gets_the_features_that_it_did(kind):
    features = load_agent("ppo-v1").network.compute_features(*map(torch.from_numpy, SEEN))
    np.testing.assert_allclose(getattr(features, kind), POSITIONS[kind], atol=1e-5)


def test_ppo_v1_gives_the_logits_and_values_that_it_did():
    with torch.no_grad():
        logits, values = load_agent("ppo-v1").network(*map(torch.from_numpy, SEEN))
    np.testing.assert_allclose(logits.numpy()[SEEN[1]], POSITIONS["logits"], atol=1e-3)
    np.testing.assert_allclose(values.numpy(), POSITIONS["values"], atol=1e-4)


def test_a_checkpoint_judges_positions_as_it_did():
    agent = load_agent(STORED / "run-v1")
    assert agent.assess(*Game(Rules(3), seed=3).observe(0).values())[1] == pytest.approx(-0.02564, abs=1e-5)
    assert agent.act_batch(*SEEN)[:24].tolist() == [
        9,
        54,
        24,
        54,
        12,
        0,
        26,
        9,
        48,
        17,
        4,
        9,
        48,
        12,
        8,
        25,
        16,
        13,
        34,
        11,
        18,
        9,
        9,
        13,
    ]


def test_a_plain_sb3_model_plays_as_it_did():
    actions = load_agent(f"sb3:{STORED / 'sb3-v1-plain.zip'}").act_batch(*SEEN)
    assert actions[:12].tolist() == [9, 55, 24, 54, 20, 2, 26, 33, 49, 21, 9, 9]


def test_a_model_that_a_callback_saved_plays_as_it_did():
    model = MaskablePPO.load(STORED / "sb3-v1-callback.zip")
    actions, _ = model.predict(SEEN[0], action_masks=SEEN[1], deterministic=True)
    assert actions[:12].tolist() == [9, 54, 24, 54, 12, 0, 26, 9, 48, 17, 4, 9]
    assert model.settings.width == 8


def test_a_run_folder_resumes():
    shutil.copytree(STORED / "run-v1", "run")
    settings, curve = Settings.from_toml("run/settings.toml"), Path("run/metrics.csv").read_text()
    assert (settings.players, settings.snapshot_share) == ((2, 3), 0.5)
    train(settings.changed({"steps": 5000, "eval_games": 20}), resume="run")
    assert Path("run/metrics.csv").read_text().startswith(curve)
    assert Path("run/metrics.csv").read_text() != curve


def test_a_finished_sweep_is_summed_up_and_not_trained_again(chupate):
    shutil.copytree(STORED / "sweep-v1", "out")
    assert "46.0%" in chupate("sweep", STORED / "sweep-v1.toml", "--out", "out").out
    assert not list(Path("out").rglob("events.*"))
