import csv
import io
import json
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.torch
from paths import ROOT
from stable_baselines3.common.callbacks import ConvertCallback
from training import TINY, EachRollout, weights

from chupate.agents import load_agent
from chupate.arena import evaluate
from chupate.envs import InputError, Rules, Tables, decode
from chupate.train import Settings, train


def test_a_short_run_learns(short_run):
    assert evaluate(short_run, "heuristic", games=10_000, seed=5).ci95[0] > 0.54


@pytest.mark.slow
def test_four_players_learn_to_drink_less():
    agent = train(Settings(players=4, reward="drinks", steps=300_000, eval_games=20, tables=512))
    assert evaluate(agent, "random", Rules(4), games=8000).standings[0].drinks_reward_ci95[0] > 0.5


def test_a_run_folder_describes_itself(short_run):
    with safetensors.safe_open(short_run / "agent.safetensors", "pt") as file:
        about = json.loads(file.metadata()["chupate"])
    assert (about["format_version"], about["observation_version"], about["seed"]) == (1, 0, 1)
    assert (about["rules"]["players"], about["settings"]["tables"], about["architecture"]["width"]) == ([2], 512, 96)
    rows = list(csv.DictReader((short_run / "metrics.csv").read_text().splitlines()))
    assert int(rows[-1]["steps"]) == about["steps"] >= 400_000
    assert len(rows) > 4  # a short run gets a curve too, and not only its ends
    assert tomllib.loads((short_run / "settings.toml").read_text())["versions"]["torch"].startswith("2.")
    assert (short_run / "curve.png").exists()
    assert list(short_run.glob("events.out.tfevents.*"))


def test_a_loaded_agent_acts_as_the_learner_did():
    learners, batch = [], Tables(count=500, seed=0).reset()
    train(Settings(**TINY, out="run"), callbacks=EachRollout(learners.append))
    expected, _ = learners[-1].predict(batch.observations, deterministic=True, action_masks=batch.action_masks)
    assert (load_agent("run").act_batch(*batch[:2]) == expected).all()


def test_a_seed_and_steps_give_the_same_weights_on_any_threads_and_from_the_settings_file(chupate):
    train(Settings(**TINY, players=[2, 3], seed=4, threads=2, out="first"))
    assert chupate("train", "--config", "first/settings.toml", "--threads", 1, "--out", "again").status == 0
    train(Settings(**TINY, players=[2, 3], seed=5, out="other"))
    assert weights("first") == weights("again") != weights("other")


def test_workers_shape_a_run_and_threads_do_not():
    for name, workers, threads in (("three", 3, 1), ("again", 3, 2), ("one", 1, 1)):
        train(Settings(**TINY, workers=workers, threads=threads, out=name))
    assert weights("three") == weights("again") != weights("one")


def test_progress_is_told_the_decisions_so_far_and_at_last_the_final_row():
    told = []
    train(Settings(**TINY, out="run"), progress=lambda share, row: told.append((share, row)))
    assert [share for share, _ in told] == [min(row["steps"] / 20_000, 1) for _, row in told]
    assert len({share for share, _ in told}) > 4
    last = list(csv.DictReader(Path("run/metrics.csv").read_text().splitlines()))[-1]
    assert told[-1] == (1, {name: float(value) for name, value in last.items()} | {"eval/steps": int(last["steps"])})


def test_init_brings_gentler_defaults_unless_others_are_chosen():
    usual, tuning = Settings(), Settings().changed({"init": "ppo"})
    assert tuning == Settings(init="ppo")
    assert (tuning.learning_rate < usual.learning_rate, tuning.entropy < usual.entropy) == (True, True)
    assert Settings(learning_rate=0.01).changed({"init": "ppo"}).learning_rate == 0.01 == usual.learning_rate
    assert evaluate(train(Settings(init="ppo", steps=130_000, eval_games=20)), "ppo", games=20_000).win_rate > 0.496


def test_the_script_ends_with_commands_that_work(python, chupate, monkeypatch):
    script = ROOT / "train" / "ppo.py"
    said = python(script, "--players", 3, "--speech", "--steps", 10_000, "--eval-games", 20, "--out", "mi año")
    assert "of 201 fresh games" in said
    monkeypatch.setattr("sys.stdin", io.StringIO())
    exam, game = (shlex.split(line.partition(":")[2])[1:] for line in said.splitlines()[-2:])
    assert "3 players, speech" in chupate(*exam).out
    assert "Toro (./mi año)" in chupate(*(word for word in game if word != "--web")).out


def test_one_network_trains_on_a_mix_of_tables():
    seen = set()

    def look(model):
        tables = map(decode, model.rollout_buffer.observations[0])
        seen.update((each.players, each.deck, each.speech) for each in tables)

    train(Settings(**TINY, players=[2, 8], deck=[40, 48], speech=[False, True]), callbacks=EachRollout(look))
    assert seen == {(*table, speech) for table in [(2, 40), (2, 48), (8, 48)] for speech in (False, True)}


def test_only_the_learners_own_decisions_are_learned_from(short_run):
    learned = []
    settings = Settings(**TINY, players=3, opponents=["heuristic", short_run])
    train(
        settings,
        callbacks=EachRollout(lambda model: learned.append(model.rollout_buffer.seats[model.rollout_buffer.trainable])),
    )
    assert set(np.concatenate(learned)) == {0}
    assert 0.8 * 20_000 < len(np.concatenate(learned)) < 20_200


BOTS = "lowest = lambda _, mask: mask.argmax()\nhighest = lambda _, mask: mask.nonzero()[0][-1]"


def test_opponents_are_met_by_their_weights():
    Path("bots.py").write_text(BOTS)
    shares = []

    def look(model):
        buffer = model.rollout_buffer
        if model.rollouts == 1:
            shares.append((buffer.actions == buffer.action_masks.argmax(2))[~buffer.is_learner].mean())

    short = TINY | {"steps": 2000, "tables": 1000, "opponents": ["bots.py:lowest", "bots.py:highest"]}
    for chosen in ([9, 1], [], [0, 0.5]):
        train(Settings(**short, opponent_weights=chosen), callbacks=EachRollout(look))
    assert shares == [pytest.approx(0.9, abs=0.05), pytest.approx(0.5, abs=0.07), 0]


def test_a_lineup_pins_each_player_to_its_seats(chupate):
    Path("bots.py").write_text(BOTS)
    lineup = "bots.py:lowest learner bots.py:highest learner"
    command = f"train --players 4 --lineup {lineup} --steps 1 --tables 64 --eval-games 1 --out run"
    assert chupate(*command.split()).status == 0
    steps = []
    keep = ConvertCallback(lambda found, _: steps.append(dict(found)) or True)
    train(Settings(steps=1000), resume="run", callbacks=keep)
    buffer = steps[-1]["rollout_buffer"]
    for found in steps:
        lowest = found["actions"] == found["action_masks"].argmax(1)
        assert lowest[found["seats"] == 0].all() and not lowest[found["seats"] == 2].any()
        ended = [(info["is_success"], info["episode"]["r"]) for info in found["infos"] if info]
        assert ended == [(reward == 1, reward) for reward in found["rewards"][found["dones"]]]
    assert (buffer.is_learner == buffer.seats % 2).all()
    assert steps[-1]["rewards"].tolist() == buffer.rewards[-1, :, 1].tolist()
    assert any(steps[0]["self"].ep_success_buffer)


def test_init_starts_from_a_checkpoints_weights(short_run):
    train(Settings(steps=2000, eval_games=20, tables=64, init=short_run, learning_rate=1e-6, out="run"))
    assert weights("run") == pytest.approx(weights(short_run), abs=1e-4)
    assert weights("run") != weights(short_run)


@pytest.mark.parametrize("spare", [1, 2])
def test_a_row_left_over_from_the_minibatches_leaves_the_weights_finite(spare):
    def trim(model):
        trainable = model.rollout_buffer.trainable.reshape(-1)
        trainable[np.flatnonzero(trainable)[model.batch_size + spare :]] = False

    train(Settings(**TINY | {"batch_size": 2}, out="run"), callbacks=EachRollout(trim))
    assert np.isfinite(weights("run")).all()


@pytest.mark.parametrize("optimizer", ["adam", "soap"])
def test_weights_that_turn_non_finite_stop_the_run_and_the_last_good_ones_stay(optimizer):
    with pytest.raises(InputError, match="stopped being finite"):
        train(Settings(**TINY, optimizer=optimizer, learning_rate=1e30, out="run"))
    assert np.isfinite(weights("run")).all()


def test_a_best_response_beats_a_weak_agent_and_says_what_that_shows(chupate):
    said = chupate("exploit", "random", "--steps", 100_000, "--games", 4000, "--out", "run").out
    assert "lower bound" in said
    assert json.loads(Path("run/result.json").read_text())["ci95"][0] > 0.58


def test_a_best_response_starts_from_its_targets_weights(chupate, short_run):
    chupate("exploit", short_run, "--steps", 2000, "--games", 100, "--out", "run")
    assert weights("run") == pytest.approx(weights(short_run), abs=0.03)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--players 8", "deck=48"),
        ("--minutes 1 --steps 5", "not both"),
        ("--minutes nan", "minutes=nan"),
        ("--tables 1000000000", "tables=1000000000"),
        ("--opponents heuristc", "Did you mean 'heuristic'"),
        ("--opponents random --opponent-weights 0.9 0.1", "opponents, which has 1"),
        ("--opponents random --opponent-weights 0", "not all be 0"),
        ("--lineup learner random random", "Set players=3"),
        ("--lineup lerner random", "a seat for 'learner'"),
        ("--lineup learner random --opponents random", "goes without opponents"),
        ("--lineup learner heuristc", "Did you mean 'heuristic'"),
        ("--optimizer sop", "Did you mean 'soap'"),
        ("--init heuristic", "has no weights"),
        ("--init search-8", "has no weights"),
        ("--device abacus", "device='abacus'"),
        ("--resume nowhere", "no run to resume"),
        ("--config nothing.toml", "no file nothing.toml"),
        ("--speech maybe", "maybe"),
    ],
)
def test_a_mistake_is_refused_before_a_folder_is_made(refused, flags, message):
    assert message in refused("train", *flags.split())
    assert not list(Path().iterdir())
