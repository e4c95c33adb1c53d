import csv
import json
import os
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from matplotlib.axes import Axes
from paths import ROOT, STORED
from scipy.stats import ttest_rel
from training import weights

from chupate.agents import load_agent
from chupate.arena import evaluate, exploitability
from chupate.envs import InputError, Rules
from chupate.support.jobs import Failure
from chupate.train import SelfPlayPPO, sweep
from chupate.train.sweeps.file import read_sweep
from chupate.train.sweeps.summary import summarise

SWEEP = """
seeds = [1, 2]
games = 1000
opponent = "bot.py:play"

[settings]
steps = 20_000
tables = 128
width = 16
eval_games = 20

[grid]
learning_rate = [0.003, 1e30]
"""
# The first process to play with this bot dies on the spot, as a killed worker does.
BOT = """
import os

def play(observation, action_mask):
    if os.path.exists({mark!r}):
        os.remove({mark!r})
        os.kill(os.getpid(), 9)
    return action_mask.argmax()
"""


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.fixture
def mark(tmp_path):
    Path("sweep.toml").write_text(SWEEP)
    Path("bot.py").write_text(BOT.format(mark=str(tmp_path / "mark")))
    return tmp_path / "mark"


def test_a_sweep_outlives_a_dead_worker_and_a_failed_run_and_skips_what_is_finished(chupate, refused, mark):
    mark.touch()
    outcome = chupate("sweep", "sweep.toml", "--out", "out")
    assert not mark.exists()
    assert (outcome.status, outcome.err.count("failed: The weights stopped being finite")) == (1, 2)
    good, bad = rows("out/summary.csv")
    rates = [float(row["win_rate"]) for row in rows("out/runs.csv")[:2]]
    assert float(good["win_rate_low"]) < float(good["win_rate"]) == pytest.approx(sum(rates) / 2)
    assert (good["seeds"], bad["seeds"], bad["failed"]) == ("2", "0", "2")
    assert Path("out/curves.png").exists()

    Path("sweep.toml").write_text(SWEEP.replace(", 1e30", ""))
    finished = Path("out/learning_rate=0.003/seed-1/agent.safetensors")
    written = finished.stat().st_mtime_ns
    Path("out/learning_rate=0.003/seed-2/result.json").unlink()
    assert chupate("sweep", "sweep.toml", "--out", "out").status == 0
    assert (finished.stat().st_mtime_ns, rows("out/summary.csv")) == (written, [good])

    Path("bot.py").write_text("def play(observation, mask):\n    return mask.nonzero()[0][-1]\n")
    chupate("sweep", "sweep.toml", "--out", "out")
    assert rows("out/summary.csv") != [good]

    Path("sweep.toml").write_text(SWEEP.replace("20_000", "10_000"))
    assert "steps has changed" in refused("sweep", "sweep.toml", "--out", "out")


def test_a_half_trained_run_does_not_carry_on_against_a_changed_opponent(chupate, refused):
    Path("sweep.toml").write_text("seeds = [1]\n[settings]\nsteps = 20_000\ntables = 32\nopponents = ['bot.py:play']")
    Path("bot.py").write_text("left = list(range(3000))\nplay = lambda _, mask: (left.pop(), mask.argmax())[1]")
    assert "pop from empty list" in refused("sweep", "sweep.toml", "--out", "out")
    Path("bot.py").write_text("play = lambda _, mask: mask.argmax()")
    assert "an opponent has changed" in refused("sweep", "sweep.toml", "--out", "out")


def test_two_sweep_files_of_one_name_do_not_share_a_folder(chupate, refused):
    stored = STORED
    shutil.copytree(stored / "sweep-v1", "sweeps/study")
    for folder in ("mine", "theirs"):
        Path(folder).mkdir(), shutil.copy(stored / "sweep-v1.toml", f"{folder}/study.toml")
    assert chupate("sweep", "mine/study.toml").status == 0
    assert "holds the sweep of" in refused("sweep", "theirs/study.toml")
    Path("mine").rename("moved")
    assert chupate("sweep", "moved/study.toml").status == 0


def finished_runs(rates, margin):
    finished = STORED / "sweep-v1/width=8/seed-1"
    for setting, by_seed in rates.items():
        for seed, rate in enumerate(by_seed, 1):
            if rate:
                (run := Path(f"out/{setting}/seed-{seed}")).mkdir(parents=True)
                shutil.copy(finished / "metrics.csv", run)
                result = json.loads((finished / "result.json").read_text())
                result |= {"win_rate": rate, "ci95": [rate - margin, rate + margin]}
                (run / "result.json").write_text(json.dumps(result))


def test_an_interval_is_no_narrower_than_the_games_allow_and_a_rate_stays_a_rate(chupate, monkeypatch):
    bands = []
    monkeypatch.setattr(
        Axes, "fill_between", lambda axes, steps, lows, highs, **_: bands.append(np.subtract(highs, lows))
    )
    finished_runs({"epochs=1": [0.603, 0.603], "epochs=2": [0.6, 0.6], "epochs=3": [0.3, 0.6]}, margin=0.01)
    Path("sweep.toml").write_text(
        "seeds = [1, 2]\nopponent = 'random'\ngames = 100\neval_seed = 3\n[grid]\nepochs = [1, 2, 3]"
    )
    printed = chupate("sweep", "sweep.toml", "--out", "out", "--format", "markdown").out
    assert "| 60.0% (59.0% to 61.0%) | -0.30 (-1.71 to +1.11) |" in printed
    assert "| 45.0% (0.0% to 100.0%) |" in printed
    assert np.min(bands) > 0.01  # every seed has the same curve


@pytest.mark.parametrize("seeds", [3, 5])
def test_intervals_hold_the_truth_when_the_seeds_play_alike(seeds):
    plan = read_sweep({"seeds": list(range(seeds)), "grid": {"epochs": [1, 2]}})
    random, margin, held = np.random.default_rng(0), 0.01, []
    for _ in range(500):
        runs = []
        for setting, truth in zip(plan.points, (0.55, 0.6), strict=True):
            # Nine tenths of the variance is the luck of the deals, which a setting's seeds share.
            luck = (random.normal(0, 0.9**0.5) + random.normal(0, 0.1**0.5, seeds)) * margin / 1.96
            runs += [
                {"setting": setting, "seed": seed, "error": None, "even_share": 0.5}
                | {"win_rate": rate, "win_rate_low": rate - margin, "win_rate_high": rate + margin}
                for seed, rate in enumerate(truth + luck)
            ]
        row = summarise(plan, runs)[0]
        truths = {"win_rate": 0.55, "difference": -0.05}
        held.append([row[f"{name}_low"] <= truth <= row[f"{name}_high"] for name, truth in truths.items()])
    assert np.mean(held, 0).min() >= 0.94


def test_each_setting_is_compared_with_the_best_of_its_table_seed_by_seed(chupate, monkeypatch):
    rates = {
        "players=2,gae-lambda=0.5": [0.50, 0.60, 0.70],
        "players=2,gae-lambda=0.9": [0.49, 0.58, 0.67],
        "players=4,gae-lambda=0.5": [0.20, None, 0.25],
        "players=4,gae-lambda=0.9": [0.30, 0.90, 0.31],
    }
    finished_runs(rates, margin=0)
    monkeypatch.setattr("chupate.train.sweeps.running.run_jobs", lambda *_: [(0, Failure("It broke."))])
    top = "opponent = 'random'\ngames = 100\neval_seed = 3\n"
    Path("sweep.toml").write_text(f"{top}[grid]\nplayers = [2, 4]\ngae-lambda = [0.5, 0.9]")
    printed = chupate("sweep", "sweep.toml", "--out", "out", "--format", "markdown").out

    summary = rows("out/summary.csv")
    swept = [("2", "0.5"), ("2", "0.9"), ("4", "0.5"), ("4", "0.9")]
    assert [(row["players"], row["gae_lambda"]) for row in summary] == swept
    assert [(row["players"], row["gae_lambda"]) for row in rows("out/runs.csv")[::3]] == swept
    assert [row["best"] for row in summary] == [summary[place]["setting"] for place in (0, 0, 3, 3)]
    assert [float(row["difference"]) for row in summary] == pytest.approx([0, -0.02, -0.08, 0])
    assert [row["shared_seeds"] for row in summary] == ["3", "3", "2", "3"]
    paired = ttest_rel([0.49, 0.58, 0.67], [0.50, 0.60, 0.70]).confidence_interval()
    assert [float(summary[1][f"difference_{end}"]) for end in ("low", "high")] == pytest.approx(paired)
    assert "| best |" in printed
    assert "| -2.00 (-4.48 to +0.48) |" in printed


def test_a_sweep_keeps_the_defaults_that_its_runs_started_with(chupate):
    settings = "seeds = [1]\ngames = 10\n[settings]\nsteps = 100\ntables = 8\ninit = 'ppo'\n"
    Path("sweep.toml").write_text(settings + "learning_rate = 0.003\nentropy = 0.2")  # as version 1.0 had them
    assert chupate("sweep", "sweep.toml").status == 0
    stored = Path("sweeps/sweep/settings/seed-1/settings.toml")
    stored.write_text(stored.read_text().replace("format_version = 2", "format_version = 1"))
    Path("sweep.toml").write_text(settings)
    assert chupate("sweep", "sweep.toml").status == 0


def test_variants_are_ranked_by_exploitability_and_carry_on_after_a_stop():
    def stop(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep(magnet_study(), "out", workers=1, progress=stop)
    (finished,) = Path("out").rglob("result.json")
    written = finished.with_name("agent.safetensors").stat().st_mtime_ns
    summary, runs = sweep(magnet_study(), "out")
    assert finished.with_name("agent.safetensors").stat().st_mtime_ns == written

    assert [(row["variant"], row["algorithm_kwargs.magnet"]) for row in summary] == [
        ("ppo", None),
        ("magnet", 0.1),
        ("magnet", 1.0),
    ]
    exact = np.reshape([run["exploitability"] for run in runs], (3, 2))
    assert len(set(exact.ravel())) == 6
    sampling = load_agent("out/magnet,algorithm_kwargs.magnet=1.0/seed-2", greedy=False)
    assert exact[2, 1] == pytest.approx(exploitability(sampling, Rules(deck=8)).value)
    best, worst = exact.mean(1).argmin(), exact.mean(1).argmax()
    assert {row["best"] for row in summary} == {summary[best]["setting"]}
    assert [row["difference"] for row in summary] == pytest.approx((exact - exact[best]).mean(1))
    paired = ttest_rel(exact[worst], exact[best]).confidence_interval()
    assert (summary[worst]["difference_low"], summary[worst]["difference_high"]) == pytest.approx(paired)
    assert [float(row["exploitability"]) for row in rows("out/runs.csv")] == exact.ravel().tolist()

    changed = magnet_study()
    changed["variants"]["magnet"]["algorithm_kwargs"] = {"rate": 0.5}
    with pytest.raises(InputError, match="algorithm_kwargs has changed"):
        sweep(changed, "out")


def magnet_study():
    study = tomllib.loads((ROOT / "examples/magnet.toml").read_text())
    study["settings"] |= {"steps": 2048, "width": 8, "eval_games": 2}
    study["variants"]["magnet"]["algorithm"] = f"{ROOT}/examples/magnet.py:Magnet"
    return study | {"seeds": range(1, 3), "games": 10}


@pytest.mark.slow
def test_a_script_may_sweep_at_its_top_level_and_hears_of_a_failure(python):
    study = {"seeds": [1], "settings": {"device": "abacus"}}
    script = f"import warnings\nfrom chupate.train import sweep\nwarnings.showwarning = print\nsweep({study}, 'out')"
    Path("study.py").write_text(script)
    assert "seed 1 failed: device='abacus'" in python("study.py")


def test_a_script_that_names_its_own_class_is_told_to_guard_its_sweep():
    study = {"settings": {"algorithm": "study.py:Mine"}}
    Path("study.py").write_text(f"from chupate.train import sweep\nclass Mine: ...\nsweep({study}, 'out')")
    with pytest.raises(InputError, match=r"study\.py names itself .* under `if __name__"):
        sweep(study, "out")


@pytest.mark.slow
def test_ray_gives_the_same_figures_and_tries_a_dead_workers_job_again(chupate, refused, python, mark):
    variants = "[variants.plain]\n[variants.own]\nalgorithm = 'magnet.py:Magnet'\nalgorithm_kwargs.magnet = 2"
    Path("sweep.toml").write_text(SWEEP.replace("[1, 2]", "[1]").partition("[grid]")[0] + variants)
    shutil.copy(ROOT / "examples/hand_prediction.py", "own.py")
    shutil.copy(ROOT / "examples/magnet.py", ".")
    network = ["--network", "own.py:Predictor"]
    command = ["sweep", "sweep.toml", *network]
    assert chupate(*command, "--out", "here").status == 0
    assert {"train/hand_loss", "train/magnet_kl"} < rows("here/own/seed-1/metrics.csv")[0].keys()
    assert "--algorithm or the file of one has changed" in refused(*command[:2], "--out", "here")
    mark.touch()
    loopback = os.environ | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    python("-m", "chupate.cli", *command, "--out", "there", "--ray", "local", env=loopback)
    assert not mark.exists()
    assert rows("there/runs.csv") == rows("here/runs.csv")
    assert weights("there/own/seed-1") == weights("here/own/seed-1") != weights("here/plain/seed-1")
    assert Path("there/own/seed-1/code/magnet.py").read_text() == Path("magnet.py").read_text()


def test_without_ray_the_message_says_what_to_install(refused, mark, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "[ray]" in refused("sweep", "sweep.toml", "--ray", "auto")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = [1]", "Did you mean 'seeds'"),
        ("entropy = 0.1", "belongs under [settings]"),
        ("[grid]\nentropi = [0.1]", "Did you mean 'entropy'"),
        ("[grid]\nentropy = 0.1", "must be a list"),
        ("[grid]\nentropy = [0.1, 0.1]", "listed twice"),
        ("[settings]\nseed = 1", "List the seeds"),
        ("opponent = 'heurstic'", "Did you mean 'heuristic'"),
        ("metric = 'exploitability'", "only on the small decks"),
        ("metric = 'winrate'", "Did you mean 'win_rate'"),
        ("[grid]\nalgorithm = ['a.py:A']", "[variants.NAME]"),
        ("[grid]\nentropy = [0.1]\n[variants.a]\nentropy = 0.3", "every variant sets it itself"),
        ("[settings]\nsteps = 9\n[variants.a]\nminutes = 1", "every variant sets it itself"),
        ("[variants.a]\n[variants.b]", "under two names"),
        ("[variants.'../a']", "letters, digits and dashes"),
        ("[variants.a]\nalgorithm_kwargs.magnet = 1", "takes no argument 'magnet'"),
        (
            "[grid]\nalgorithm_kwargs.magent = [1]\n[variants.a]\nalgorithm = 'magnet.py:Magnet'",
            "Did you mean 'magnet'",
        ),
        (f"seeds = {list(range(10_001))}", "limit is 10,000"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_sweep_is_refused_before_any_work(refused, text, message):
    Path("sweep.toml").write_text(text)
    shutil.copy(ROOT / "examples/magnet.py", ".")
    assert message in refused("sweep", "sweep.toml")
    assert not Path("sweeps").exists()


def test_a_dictionary_needs_a_folder_and_names_its_classes_by_their_files():
    with pytest.raises(InputError, match="needs a folder"):
        sweep({})
    with pytest.raises(InputError, match=r"file\.py:Class"):
        sweep({"variants": {"own": {"algorithm": SelfPlayPPO}}}, "out")


def test_a_sweep_of_algorithms_is_written_out_for_a_paper(chupate, refused):
    plan = """
    seeds = [1, 2]
    games = 200
    baseline = "PPO"
    settings = { steps = 512, tables = 16, width = 8, eval_games = 10, entropy = 0.1 }
    grid = { players = [2, 3], learning_rate = [0.001, 0.002] }
    variants.PPO = { players = 2 }
    variants.DMC = { algorithm = "dmc", label = "Deep Monte Carlo", learning_rate = 0.002 }
    """
    Path("paper.toml").write_text(plan.replace("[1, 2]", "[1]"))
    assert "A difference is from PPO" in chupate("sweep", "paper.toml").out
    tables = {
        name: list(csv.DictReader(Path(f"sweeps/paper/{name}.csv").read_text().splitlines()))
        for name in ("summary", "runs", "curves")
    }
    assert [row["best"] for row in tables["summary"]][:2] == ["PPO, learning_rate=0.001", "PPO, learning_rate=0.002"]
    assert [row["best"][:3] for row in tables["summary"]][2:] == ["PPO", ""]  # it has no run with three players
    assert tables["runs"][0]["folder"] == "PPO,learning_rate=0.001/seed-1"
    recorded = [Path("sweeps/paper", row["folder"], "settings.toml").read_text() for row in tables["runs"]]
    assert ["entropy = 0.1" in text for text in recorded] == [True, True, False, False]
    last = tables["curves"][-1]
    run = list(
        csv.DictReader(Path("sweeps/paper", tables["runs"][-1]["folder"], "metrics.csv").read_text().splitlines())
    )
    assert (last["label"], last["steps"], last["mean"]) == (
        "Deep Monte Carlo, players=3",
        "512",
        run[-1]["eval/win_rate"],
    )
    figure = Path("sweeps/paper/curves.pdf").read_bytes()
    assert b"/MediaBox [ 0 0 237.6 " in figure
    assert b"/Type3" not in figure
    assert b"/Subtype /Image" not in figure
    Path("paper.toml").write_text(plan.replace('baseline = "PPO"', 'baseline = "PO"'))
    assert "Choose from: PPO, DMC" in refused("sweep", "paper.toml")


def test_a_variant_keeps_the_folder_that_an_earlier_version_gave_it(chupate):
    Path("old.toml").write_text("seeds = [1]\ngames = 10\n[variants.PPO]\nsteps = 100\ntables = 8")
    assert chupate("sweep", "old.toml").status == 0
    Path("sweeps/old/PPO").rename("sweeps/old/_-19f8bd")
    assert chupate("sweep", "old.toml").status == 0
    assert not Path("sweeps/old/PPO").exists()


def test_every_run_is_also_tested_under_other_rules_and_new_ones_train_nothing(chupate):
    study = "seeds = [1]\ngames = 300\n[settings]\nsteps = 500\ntables = 16\nwidth = 8\neval_games = 2\n"
    study += "[variants.usual]\n[variants.free]\nmay_draw = true\n"
    Path("rules.toml").write_text(f"{study}[test_rules]\nmay_draw = [true]\n")
    assert "may_draw=true" in chupate("sweep", "rules.toml", "--workers", 1).out
    trained = Path("sweeps/rules/free/seed-1/agent.safetensors").read_bytes()
    Path("rules.toml").write_text(f"{study}[test_rules]\nmay_draw = [true]\ndraw = ['one']\n")
    usual, free = sweep("rules.toml", workers=1).summary
    assert free["win_rate[may_draw=true]"] == free["win_rate"] != usual["win_rate"]
    with pytest.warns(UserWarning, match="was trained with"):  # the rule that it trained on is back at its default
        alone = evaluate("sweeps/rules/free/seed-1", "heuristic", Rules(draw="one"), 300)
    assert free["win_rate[draw=one]"] == alone.win_rate
    assert Path("sweeps/rules/free/seed-1/agent.safetensors").read_bytes() == trained
    assert Path("sweeps/rules/test_rules.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match=r"\[test_rules\]: Unknown option 'drow'"):
        sweep({"test_rules": {"drow": ["one"]}}, out="other")
