import csv
import json
from pathlib import Path

import numpy as np
import pytest
from paths import STORED
from scipy.special import expit
from table import card

from chupate.agents import load_agent
from chupate.arena import evaluate
from chupate.arena.habits import HABITS, count_habits
from chupate.arena.stats import ELO, Moments, bootstrap_ratings, bradley_terry
from chupate.envs import Game, InputError, Rules, load_record
from chupate.envs.rules import match_winners


@pytest.mark.parametrize(("players", "games"), [(2, 100), (4, 200)])
def test_intervals_hold_the_truth_about_95_times_in_100(players, games):
    sample = evaluate("heuristic", "random", Rules(players), 400 * games, per_deal=True)
    by_deal = sample.per_deal.wins[:, 0]
    assert sample.ci95 == pytest.approx(Moments.of(by_deal).rate_interval())
    intervals = [Moments.of(deals).rate_interval() for deals in by_deal.reshape(400, -1)]
    assert 0.92 <= np.mean([low <= sample.win_rate <= high for low, high in intervals]) <= 0.98


def test_ratings_recover_known_strengths_and_their_intervals_hold_them():
    truth, random, held = np.array([-150.0, -10, 10, 150]), np.random.default_rng(0), []
    for seed in range(100):
        won = np.triu(random.binomial(20, expit((truth[:, None] - truth) / ELO), (100, 4, 4)), 1)
        blocks = won + np.tril(20 - won.swapaxes(1, 2), -1)
        ratings, intervals = bootstrap_ratings(blocks, seed, resamples=300)
        assert ratings == pytest.approx(truth, abs=20)
        held += list((intervals[:, 0] <= truth) & (truth <= intervals[:, 1]))
    assert 0.91 <= np.mean(held) <= 0.98


def test_an_agent_that_never_wins_has_a_finite_rating_and_an_honest_interval():
    ratings = bradley_terry(np.array([[0, 500, 1000], [500, 0, 1000], [0, 0, 0]]))
    assert ratings[0] == pytest.approx(ratings[1])
    assert -2000 < ratings[2] < -500
    (rating, _), ((low, high), _) = bootstrap_ratings(np.tile([[0, 0], [5, 0]], (200, 1, 1)), seed=0)
    assert low + 50 < rating < high - 50 < -300
    result = evaluate("heuristic", "random", Rules(max_steps=2), games=1000)
    assert (result.win_rate, result.cut_off, result.ci95[0]) == (0, 1000, 0)
    assert 0 < result.ci95[1] < 0.01


def test_an_agent_against_itself_shows_no_difference(chupate):
    report = json.loads(chupate("eval", "ppo", "ppo", "--games", 2000, "--json").out)
    assert report["ci95"][0] < report["win_rate"] == report["par"] == 0.5 < report["ci95"][1]
    assert report["verdict"].startswith("No real difference")


def test_each_deal_is_played_with_the_agent_in_every_seat():
    result = evaluate("heuristic", "random", Rules(3), games=4, keep=6)
    assert result.games == 6
    assert [names.index("heuristic") for _, names in result.kept] == [0, 1, 2, 0, 1, 2]
    assert len({game.seed for game, _ in result.kept[:3]}) == 1
    assert result.win_rate == np.mean([names[game.winner] == "heuristic" for game, names in result.kept])


@pytest.mark.parametrize("agent", ["sample:ppo", "montecarlo-2"])
def test_a_seed_gives_the_same_figures_whatever_the_threads(agent):
    one, three = (evaluate(load_agent(agent), "random", Rules(3), 2400, seed=1, threads=count) for count in (1, 3))
    assert one == three != evaluate(agent, "random", Rules(3), 2400, seed=2)


def test_a_mixed_table_shares_all_the_wins_and_drinks_out():
    result = evaluate("heuristic", ["random", "ppo", "random"], games=4000)
    assert sum(each.win_rate for each in result.standings) == pytest.approx(1)
    assert sum(each.drinks_reward for each in result.standings) == pytest.approx(0)
    assert result.standings[1].ci95[1] < result.par < result.standings[2].ci95[0]
    assert np.mean(result.standings[0].by_position) == pytest.approx(result.win_rate)
    with pytest.raises(InputError, match="one agent for each seat"):
        evaluate("heuristic", ["random", "random"], Rules(4))


def test_matches_are_scored_as_the_rules_say():
    result, shares = evaluate("heuristic", "random", Rules(3), matches=30, keep=90), []
    for start in range(0, 90, 9):
        for match in range(3):
            wins, glasses = np.zeros(3), np.zeros(3)
            for deal in range(3):
                game, names = result.kept[start + 3 * deal + (match - deal) % 3]
                chairs = (np.arange(3) - names.index("heuristic")) % 3
                wins[chairs[game.winner]] += 1
                glasses[chairs] += game.half_glasses
            takers = match_winners(wins, glasses)
            shares.append(takers[0] / takers.sum())
    assert (result.matches, result.standings[0].match_rate) == (30, pytest.approx(np.mean(shares)))


@pytest.mark.parametrize(
    ("hands", "follows", "ignores", "habit"),
    [
        (["2o 3o 4e", "1c"], "3o", "2o", "keeps_dos"),
        (["10b 3o 4e", "1c"], "3o", "10b", "keeps_sota"),
        (["12o 12c 6c", "1c"], "12o", "6c", "rey_chain"),
        (["7o 3o 4e", "1c", "1b 3b"], "7o", "3o", "blocks_leader"),
    ],
)
def test_a_habit_is_counted_out_of_its_chances(hands, follows, ignores, habit):
    seen, counts = Game.position(hands, "6o").observe(0), np.zeros((len(HABITS), 2), np.int64)
    rows = np.tile(seen["observation"], (3, 1)), np.tile(seen["action_mask"] > 0, (3, 1))
    count_habits(*rows, np.array([card(follows), card(ignores), card(follows)]), counts)
    assert {name: pair for name, pair in zip(HABITS, counts.tolist(), strict=True) if pair[1]} == {habit: [2, 3]}


def test_the_profile_shows_the_heuristics_known_habits():
    own, other = (each.style for each in evaluate("heuristic", "random", Rules(speech=True), 2000).standings)
    for habit in ("stacks_dos", "keeps_sota", "says_ultima", "calls_out"):
        assert own[habit]["times"] == own[habit]["chances"] > 0
    assert other["stacks_dos"]["times"] < 0.7 * other["stacks_dos"]["chances"]


def test_saved_results_hold_what_repeats_them_and_are_never_overwritten(chupate, refused):
    Path("=bot.py").write_text("def play(observation, mask):\n    return mask.argmax()\n")
    command = ["eval", "=bot.py:play", "ppo", "--players", 3, "--speech", "--games", 300, "--seed", 7]
    assert "The difference is real" in chupate(*command, "--out", "año uno", "--records", 2).out
    report = json.loads(Path("año uno/result.json").read_text())
    again = evaluate(*(each["name"] for each in report["agents"]), Rules(**report["rules"]), 300, report["seed"])
    assert (again.win_rate, list(again.ci95)) == (report["win_rate"], report["ci95"])
    assert set(report["sha256"]) == {"=bot.py:play", "ppo"}
    row = next(csv.DictReader(Path("año uno/result.csv").read_text().splitlines()))
    assert (row["agent"], float(row["win_rate"])) == ("'=bot.py:play", again.win_rate)
    assert load_record("año uno/games/0002.json").names == ["ppo", "=bot.py:play", "ppo"]
    assert "never overwritten" in refused(*command, "--out", "año uno")


def test_a_tournament_ranks_agents_whatever_the_workers(chupate):
    command = ["tournament", "random", "montecarlo-30", "heuristic", "--games", 1000, "--json"]
    one, two = (json.loads(chupate(*command, "--workers", count, "--out", count).out) for count in (1, 2))
    assert one == two
    assert np.argsort(one["ratings"]).tolist() == [0, 2, 1]
    assert one["win_rates"][2][0] == pytest.approx(0.668, abs=0.04) == 1 - one["win_rates"][0][2]
    assert Path("1/tournament.png").read_bytes().startswith(b"\x89PNG")


def test_a_run_folder_alone_is_rated_over_its_training(chupate, short_run):
    table = chupate("tournament", short_run, "--games", 400, "--workers", 1).out
    assert table.count("short at 0.") == len(list((short_run / "snapshots").iterdir())) > 2


def test_an_agent_at_a_table_that_it_was_never_trained_on_is_pointed_out(chupate):
    run = STORED / "run-v1"
    with pytest.warns(UserWarning, match=r"ppo was trained with deck=40 or 48, and plays here with deck=8\."):
        evaluate("ppo", "random", Rules(deck=8), games=2)
    outcome = chupate("eval", run, "random", "--players", 7, "--games", 7)
    assert [line for line in outcome.err.splitlines() if "Warning" in line and "here with players=7" in line]
    assert "Warning" not in chupate("eval", "ppo", "random", "--players", 7, "--speech", "--games", 7).err


def test_the_interval_of_the_glasses_does_not_go_below_none():
    result = evaluate("heuristic", "random", games=4, per_deal=True)
    low, high = Moments.of(result.per_deal.glasses[:, 0]).interval()
    assert low < 0
    assert result.standings[0].glasses_ci95 == pytest.approx((0, high))
