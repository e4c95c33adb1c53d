"""Rating an agent, or a person, from the moves."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from paths import STORED
from table import card, finished_game

from chupate.agents import load_agent
from chupate.arena import evaluate, judging, rate
from chupate.arena.stats import Moments, best_weight, by_cluster
from chupate.envs import Game, InputError, Rules, load_record, save_record
from chupate.envs.records import ForfeitedGame, Record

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
    assert high - low < 0.7 * np.ptp(found.win_rate_ci95)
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
        return infer_posterior(history, plan, random)

    infer_posterior = values.infer_posterior
    monkeypatch.setattr(values, "infer_posterior", watched)
    rate("search-v1-2", games=20, judge="search-v1-2", threads=1)
    assert len(set(first_draws)) > len({history for history, _ in first_draws})
    assert len(set(first_draws)) == len(first_draws)


def test_a_seed_gives_one_rating_on_any_number_of_cores(monkeypatch):
    monkeypatch.setattr("chupate.arena.judging._TASKS_WORTH_PROCESSES", 0)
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


def test_saved_games_keep_their_forfeits(chupate):
    Path("bot.py").write_text("bot = lambda _, mask: 'pass' if mask.sum() > 3 else mask.argmax()")
    live = json.loads(
        chupate(*f"rate bot.py:bot --games 20 --judge {QUICK} --on-illegal forfeit --out o --json".split()).out
    )
    saved = rate("o/games", name="bot.py:bot", judge=QUICK)
    assert sum(move.action is None for move in saved.moves) == live["illegal"] > 2
    assert (saved.games, saved.gain, saved.win_rate) == (20, live["gain"], live["win_rate"])
    winner = rate("o/games", name="ppo-v1", judge=QUICK)
    assert (winner.games, winner.win_rate, winner.moves) == (20, pytest.approx(1 - saved.win_rate), [])


def test_a_stored_record_says_whether_it_was_forfeited_or_is_asked_to():
    stored = STORED / "record-v3-forfeited.json"
    found = rate(stored, name="Ana", judge=QUICK)
    assert (found.moves[-1].action, found.win_rate) == (None, 0)
    old = json.loads(stored.read_text()) | {"version": 1}
    del old["forfeited"]
    Path("old.json").write_text(json.dumps(old))
    assert load_record("old.json").game.history == load_record(stored).game.history
    with pytest.raises(InputError, match='Add "forfeited": true'):
        rate("old.json", name="Ana", judge=QUICK)
    Path("old.json").write_text(json.dumps(old | {"forfeited": True}))
    assert rate("old.json", name="Ana", judge=QUICK).gain == found.gain


def test_hinted_moves_are_not_the_persons_own():
    game = finished_game(Rules(), 1)
    record = Record(game, ["Ana", "Toro (ppo)"])
    unaided = rate(record, name="Ana", judge=QUICK)
    hinted, *own = [move for move in unaided.moves if move.gain]
    record.hinted = (hinted.number,)
    found = rate(record, name="Ana", judge=QUICK)
    assert ([move for move in found.moves if move.gain], found.choices) == (own, unaided.choices - 1)
    assert found.gain == pytest.approx(sum(move.gain for move in own) / found.choices * unaided.choices)
    assert (found.hinted, "Choices with a hint" in found._repr_html_()) == (1, True)
    record.hinted = tuple(range(1, len(game.history) + 1))
    with pytest.raises(InputError, match="Every choice of Ana had a hint"):
        rate(record, name="Ana", judge=QUICK)


@pytest.mark.parametrize("opponents", [["random"], ["heuristic"], ["random", "ppo-sober"]], ids=str)
def test_giving_up_at_once_costs_what_ppo_wins_against_the_named_opponents(opponents):
    rules = Rules(1 + len(opponents))
    games = [ForfeitedGame(rules, seed) for seed in range(100)]
    names = ["Ana", *(f"Toro ({agent})" for agent in opponents)]
    found = rate([(game, names) for game in games], name="Ana", judge=QUICK)
    played = evaluate("ppo", opponents, rules, 12_000, fixed_order=True)
    assert -found.gain == pytest.approx(played.standings[0].by_position[0], abs=0.04)


def test_the_judge_takes_each_seat_for_the_agent_that_is_named_and_says_so():
    Path("bot.py").write_text("open('imported', 'w')")
    names = ["ppo", "Ana", "Toro (random)", "ppo-sober", "bot.py:play", "Luis", "Gato (sb3:model.zip)", "heuristic"]
    found = rate([(finished_game(Rules(8, 48), 1), names)], name="Ana", judge=QUICK)
    modelled = {"ppo": "ppo-v1", "Toro (random)": "random", "ppo-sober": "ppo-sober-v1", "heuristic": "heuristic"}
    assert found.opponents == modelled | dict.fromkeys(names[4:7])
    assert "holds against heuristic and ppo-sober-v1 and ppo-v1 and random and stand-ins" in found._repr_html_()
    assert "cannot model (bot.py:play, Luis, Gato (sb3:model.zip))" in found._repr_html_()
    assert not Path("imported").exists()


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
    judged, judge = [], judging._judge
    monkeypatch.setattr(judging, "_judge", lambda games, *rest: judged.extend(games) or judge(games, *rest))
    assert rate("random", **options, resume="kept") == whole
    assert judged == [16, 17, 18, 19]


def test_games_that_await_their_judge_are_not_given_up_for_saved_ones():
    kept = evaluate("random", "ppo", games=2, keep=2, resume="kept").kept
    with pytest.raises(InputError, match="holds unfinished work"):
        rate(kept, name="random", judge=QUICK, resume="kept")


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
    assert seats[2].by_game[0] == pytest.approx((seats[0].by_game[0] + seats[1].by_game[0]) / 2, abs=0.01)
    assert seats[2].win_rate == 0.5


def test_few_games_without_a_difference_still_leave_doubt():
    kept = evaluate("ppo", "heuristic", games=4, keep=4).kept
    found = rate(kept, name="ppo")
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
        (lambda: rate([record], Rules(3), name="Ana"), "Saved games are played"),
        (lambda: rate([record.game], name="Ana"), "what load_record returns"),
        (lambda: rate("random", "heuristic"), "give no opponent"),
        (lambda: rate("random", name="heuristic"), "no name and no opponent"),
        (lambda: rate("random", judge=load_agent("random")), "given by a name"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize("games", [10, 30, 100])
def test_the_interval_holds_the_mean_though_blunders_are_rare(games):
    random = np.random.default_rng(0)  # a weak player: a small cost in most games, and half a game in one of eight
    gains = random.normal(-0.04, 0.05, (2000, games)) - 0.5 * (random.random((2000, games)) < 1 / 8)
    lows, highs = np.transpose([Moments.of(sample).gain_interval(games) for sample in gains])
    truth = -0.04 - 0.5 / 8
    assert np.mean((lows <= truth) & (truth <= highs)) >= 0.94
    if games == 100:
        assert np.mean(highs - lows) < 1.15 * np.mean([np.ptp(Moments.of(sample).interval()) for sample in gains])


def test_the_interval_holds_the_mean_though_a_strong_players_finds_are_rare():
    random = np.random.default_rng(0)
    finds = random.exponential(0.15, (4000, 100)) * (random.random((4000, 100)) < 0.2)
    gains = random.normal(0, 0.02, finds.shape) + finds
    lows, highs = np.transpose([Moments.of(sample).gain_interval(100) for sample in gains])
    assert np.mean((lows <= 0.03) & (highs >= 0.03)) >= 0.94


def test_a_rating_stays_within_what_is_possible():
    saved = rate([(finished_game(Rules(), seed), ["Ana", "Luis"]) for seed in (1, 2)], name="Ana", judge=QUICK)
    assert -1 == saved.ci95[0] <= saved.gain < saved.ci95[1] <= 1
    played = rate("random", Rules(4), games=8, judge=QUICK)  # ppo wins a quarter, so no more can be lost
    assert -0.25 == played.ci95[0] <= played.gain < played.ci95[1]


def test_games_of_one_deal_count_as_one_piece_of_evidence():
    values = np.random.default_rng(0).normal(size=30)
    twice = by_cluster(np.tile(values, 2), [*range(30)] * 2)
    assert Moments.of(twice).interval() == pytest.approx(Moments.of(values).interval())
    assert by_cluster([1, 2, 6], "aab").mean() == 3


def test_two_independent_estimates_are_weighted_by_their_precision():
    precise, noisy = np.random.default_rng(0).normal(0, [1, 2], (20_000, 2)).T
    assert best_weight(precise, noisy) == pytest.approx(0.2, abs=0.01)
    assert best_weight(0 * precise, 0 * noisy) == 0
