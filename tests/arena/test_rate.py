"""Rating an agent, or a person, from the moves."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from table import card, finished_game

from chupate.agents import load_agent
from chupate.arena import evaluate, rate, rating
from chupate.arena.stats import Moments, best_weight, by_cluster
from chupate.envs import Game, InputError, Rules, load_record, save_record
from chupate.envs.records import Record

QUICK = "search-v1-8"


@pytest.mark.filterwarnings("ignore:ppo.* was trained with deck")
@pytest.mark.parametrize("rules", [Rules(), Rules(4, speech=True), Rules(8, 48), Rules(deck=8)], ids=str)
def test_ppo_is_rated_exactly_zero(rules):
    found = rate("ppo", rules, games=40)
    assert (found.gain, found.ci95, found.moves, found.games) == (0, (0, 0), [], 40)
    assert found.choices > 20


def test_the_gain_is_what_many_played_games_show():
    found = rate("heuristic", games=200, judge="search-v1-16")
    low, high = found.ci95
    assert low < -0.116 < high  # ppo wins 61.6% against it
    assert high - low < 0.6 * np.ptp(found.win_rate_ci95)
    assert (found.win_rate, *found.win_rate_ci95) == pytest.approx((found.result.win_rate, *found.result.ci95))
    mix = [np.mean(found.by_game), found.win_rate - found.par]
    assert found.gain == pytest.approx(np.average(mix, weights=[1 - found.weight_of_wins, found.weight_of_wins]))


def test_a_win_that_is_thrown_away_is_the_costliest_move():
    # The Rey first, and the 4 goes out on it. The other way round, the other seat goes out on the 4.
    game = Game.position(["12o 4o", "4c"], "6o")
    game.step(card("4o"))
    game.step(card("4c"))
    found = rate([Record(game, ["Ana", "Bot"])], name="Ana")
    ((_, number, action, baseline, gain),) = found.costliest
    assert (number, action, baseline, found.win_rate) == (1, card("4o"), card("12o"), 0)
    assert found.gain == gain < -0.3
    assert found.ci95[0] < gain < found.ci95[1]


def test_games_that_a_seat_cannot_tell_apart_are_charged_the_same():
    charged = []
    for seed in range(4):
        game = finished_game(Rules(3), seed)
        twin = game.seen_by(0).imagine(1)
        assert [twin.hand(seat) for seat in range(3)] != [game.hand(seat) for seat in range(3)]
        one, other = (rate([Record(each, ["Ana", "", ""])], name="Ana", judge=QUICK) for each in (game, twin))
        assert one == other
        charged += one.moves
    assert any(move.gain for move in charged)


def test_a_search_does_not_judge_itself_on_its_own_guesses(monkeypatch):
    from chupate.agents.search import values

    first_draws = []

    def watched(history, plan, random):
        first_draws.append((history, random.bit_generator.state["state"]["state"]))
        return read_table(history, plan, random)

    read_table = values.read_table
    monkeypatch.setattr(values, "read_table", watched)
    rate("search-v1-2", games=20, judge="search-v1-2", threads=1)
    assert len(set(first_draws)) > len({history for history, _ in first_draws})
    assert len(set(first_draws)) == len(first_draws)


def test_a_seed_gives_one_rating_on_any_number_of_cores(monkeypatch):
    monkeypatch.setattr("chupate.arena.rating._PIECES_WORTH_PROCESSES", 0)
    told = []
    alone = rate("heuristic", games=20, judge=QUICK, threads=1, progress=lambda *done: told.append(done))
    assert rate("heuristic", games=20, judge=QUICK, threads=3) == alone
    assert rate("heuristic", games=20, judge=QUICK, threads=2, processes=True) == alone
    assert (told == sorted(told), told[-1]) == (True, (20, 20))
    assert rate("heuristic", games=20, seed=1, judge=QUICK).gain != alone.gain


def test_the_network_under_the_judge_is_the_baseline():
    found = rate(load_agent("ppo-sober"), games=10, judge="search-8@ppo-sober")
    assert (found.baseline, found.result.standings[1].name, found.gain) == ("ppo-sober", "ppo-sober", 0)
    assert rate("ppo", games=10, judge="search-8@ppo-sober").moves


def test_the_command_saves_games_that_give_its_rating_again(chupate):
    text = chupate("rate", "random", "--players", 3, "--games", 9, "--judge", QUICK, "--out", "o").out
    report = json.loads(Path("o/rating.json").read_text())
    (row,) = csv.DictReader(Path("o/rating.csv").read_text().splitlines())
    assert [float(row[name]) for name in ("gain", "gain_low", "gain_high")] == [report["gain"], *report["ci95"]]
    assert f"{100 * report['gain']:+.2f}" in text
    assert "rests on the judge, search-v1-8" in text
    worst = report["costliest"][0]
    game, names = load_record(f"o/games/{int(worst['game'].split()[1]):04d}.json")
    assert game.history[worst["number"] - 1] == (names.index("random"), worst["action"])

    again = json.loads(chupate("rate", "o/games", "--name", "random", "--judge", QUICK, "--json").out)
    assert [again[key] for key in ("gain", "ci95", "win_rate")] == [report[key] for key in ("gain", "ci95", "win_rate")]


def test_a_forfeit_costs_the_whole_chance_of_winning(chupate):
    Path("bot.py").write_text("async def bot(observation, action_mask):\n    return 'no such card'\n")
    words = "rate bot.py:bot --games 20 --judge search-v1-8 --on-illegal forfeit --concurrency 4 --threads 1"
    assert "an illegal answer" in chupate(*words.split(), "--out", "o").out
    report = json.loads(Path("o/rating.json").read_text())
    assert report["illegal"] == report["choices"] > 15
    assert (report["gain"], report["par"]) == (pytest.approx(-0.5, abs=0.1), 0.5)


def test_a_rating_that_was_stopped_carries_on_and_judges_nothing_twice(monkeypatch):
    def stop_once_some_are_judged(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    options = {"games": 20, "judge": QUICK, "threads": 1}
    whole = rate("random", **options)
    with pytest.raises(KeyboardInterrupt):
        rate("random", **options, resume="kept", progress=stop_once_some_are_judged)
    with pytest.raises(InputError, match="judge was 'search-v1-8'"):
        rate("random", **options | {"judge": "search-v1-9"}, resume="kept")
    judged, judge_piece = [], rating._judge_piece
    monkeypatch.setattr(rating, "_judge_piece", lambda *given: judged.extend(given[-1]) or judge_piece(*given))
    assert rate("random", **options, resume="kept") == whole
    assert judged == [16, 17, 18, 19]


def test_games_that_await_their_judge_are_not_given_up_for_saved_ones():
    kept = evaluate("random", "ppo", games=2, keep=2, resume="kept").kept
    with pytest.raises(InputError, match="holds unfinished work"):
        rate(kept, "random", judge=QUICK, resume="kept")


def test_a_persons_folder_may_mix_tables_and_hold_other_things():
    slipping = Game(Rules(speech=True), 3)
    slipping.penalise_slip(1)
    while not slipping.over:
        slipping.step(slipping.legal_actions()[0])
    save_record(slipping, "mis partidas/1.json", ["Búho", "Toño"])
    save_record(finished_game(Rules(4), 1), "mis partidas/2.json", ["Toño", "Búho", "Búho", "Búho"])
    save_record(finished_game(Rules(), 2), "mis partidas/others.json", ["Ana", "Búho"])
    save_record(Game(seed=5), "mis partidas/unfinished.json", ["Toño", "Búho"])
    Path("mis partidas/damaged.json").write_text('{"format": ')
    with pytest.warns(UserWarning, match="damaged.json is not valid JSON|Unfinished games of Toño") as told:
        found = rate("mis partidas", name="Toño", judge=QUICK)
    assert [Path(label).name for label in found.labels] == ["1.json", "2.json"]
    assert (found.par, len(told)) == (0.375, 2)


def test_a_name_in_several_seats_is_rated_for_one_of_them():
    game = finished_game(Rules(), 1)
    seats = [rate([Record(game, names)], name="Ana", judge=QUICK) for names in (["Ana", ""], ["", "Ana"], ["Ana"] * 2)]
    assert seats[2].gain == pytest.approx((seats[0].gain + seats[1].gain) / 2, abs=0.01)
    assert seats[2].win_rate == 0.5


def test_few_games_without_a_difference_still_leave_doubt():
    kept = evaluate("ppo", "heuristic", games=4, keep=4).kept
    found = rate(kept, "ppo")
    assert found.ci95[0] < found.gain == 0 < found.ci95[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("games --name ana", "Did you mean 'Ana'"),
        ("games", "add --name"),
        ("games/1.json", "add --name"),
        ("games --name Ana --games 5", "--games is for games yet to be played"),
        ("games --name Ana --players 3", "--players is for"),
        (". --name Ana", "Records come from"),
        ("nowhere --name Ana", "no file nowhere"),
        ("random --judge ppo", "must be a search"),
        ("random --games 2M", "games=2000000"),
    ],
)
def test_a_mistake_is_named(refused, words, message):
    save_record(finished_game(Rules(), 1), "games/1.json", ["Ana", "Búho"])
    assert message in refused("rate", *words.split())


def test_a_mistake_in_python_is_named():
    record = Record(finished_game(Rules(), 1), ["Ana", "Búho"])
    for call, message in [
        (lambda: rate([record]), "name='Ana'"),
        (lambda: rate([record], Rules(3), name="Ana"), "played already"),
        (lambda: rate([record.game], name="Ana"), "what load_record returns"),
        (lambda: rate("random", "heuristic"), "no name and no opponent"),
        (lambda: rate("random", judge=load_agent("random")), "given by a name"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_games_of_one_deal_count_as_one_piece_of_evidence():
    values = np.random.default_rng(0).normal(size=30)
    twice = by_cluster(np.tile(values, 2), [*range(30)] * 2)
    assert Moments.of(twice).interval() == pytest.approx(Moments.of(values).interval())
    assert by_cluster([1, 2, 6], "aab").mean() == 3


def test_two_independent_estimates_are_weighted_by_their_precision():
    precise, noisy = np.random.default_rng(0).normal(0, [1, 2], (20_000, 2)).T
    assert best_weight(precise, noisy) == pytest.approx(0.2, abs=0.01)
    assert best_weight(0 * precise, 0 * noisy) == 0
