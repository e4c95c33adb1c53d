"""Files saved by released versions still open, and still mean what they did. Never regenerate them."""

import hashlib
import shutil
from pathlib import Path

import pytest

from chupate.agents import load_agent
from chupate.envs import Game, Rules, load_record
from chupate.envs.records import retrace
from chupate.train import Settings, train

STORED = Path(__file__).with_name("stored")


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


def test_a_checkpoint_judges_a_position_as_it_did():
    chances, value = load_agent(STORED / "run-v1").assess(*Game(Rules(3), seed=3).observe(0).values())
    assert [*chances[chances > 0], value] == pytest.approx([0.5, 0.5, -0.02564], abs=1e-5)


def test_a_run_folder_resumes():
    shutil.copytree(STORED / "run-v1", "run")
    settings, curve = Settings.from_toml("run/settings.toml"), Path("run/metrics.csv").read_text()
    assert (settings.players, settings.snapshot_share) == ((2, 3), 0.5)
    train(settings.changed({"steps": 5000}), resume="run")
    assert Path("run/metrics.csv").read_text().startswith(curve)
    assert Path("run/metrics.csv").read_text() != curve


def test_a_finished_sweep_is_summed_up_and_not_trained_again(chupate):
    shutil.copytree(STORED / "sweep-v1", "out")
    assert "46.0%" in chupate("sweep", STORED / "sweep-v1.toml", "--out", "out").out
    assert not list(Path("out").rglob("events.*"))
