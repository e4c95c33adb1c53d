"""The four house rules: in the engine, in what a seat can deduce and guess, and wherever rules are written."""

import collections
import itertools
import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, seed_test
from scipy.stats import chisquare
from table import EACH_HOUSE_RULE, card, cards, deck, finished_game, holds, legal, play, these

from chupate.envs import Game, History, InputError, Rules, decode, env, load_record, rules_text, save_record

EVERY_COMBINATION = [
    {"draw": draw, "may_draw": may_draw, "stacking": stacking}
    for draw, may_draw, stacking in itertools.product(("two", "one", "until"), (False, True), (True, False))
]


@pytest.mark.parametrize(("players", "dealt"), [(2, 2), (5, 7), (3, 10)])
def test_each_seat_is_dealt_as_many_cards_as_the_table_says(players, dealt):
    game = Game(Rules(players, cards_dealt=dealt), seed=0)
    assert [len(game.hand(seat)) for seat in range(players)] == [dealt] * players
    assert game.stock_size == 39 - players * dealt


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"players": 4, "cards_dealt": 10}, "needs 41 cards with hands of 10.*Use deck=48, or at most 3 players"),
        ({"players": 7, "deck": 48, "cards_dealt": 7}, "needs 50 cards.*Use at most 6 players"),
        ({"players": 8, "cards_dealt": 2}, "48 cards"),
        ({"deck": 8, "cards_dealt": 2}, "For cards_dealt, use 40 or 48"),
        ({"cards_dealt": 11}, "from 2 to 10"),
        ({"draw": "untill"}, "Did you mean 'until'"),
    ],
)
def test_a_table_that_cannot_be_dealt_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        Rules(**options)


def test_with_one_card_to_draw_no_second_follows():
    game = play(Game.position(["4e", "1c"], "6o", stock="3c 5o", draw="one"), "draw")
    assert (holds(game, 0), game.seat) == (these("4e 3c"), 1)


def test_drawing_until_a_card_fits_goes_through_a_reshuffle_and_that_card_is_played():
    game = Game.position(["4e", "1c"], "6o", stock="3c 1b", discards="5o", set_aside=True, draw="until")
    assert (holds(play(game, "draw"), 0), legal(game)) == (these("4e 3c 1b 5o"), these("5o"))


def test_one_draw_may_take_all_that_does_not_fit_and_the_turn_then_passes():
    misfits = [number for number in deck(Rules()) if number >= 12 and number % 12 not in (5, 9)]
    game = Game.position([misfits[:1], "1o"], "6o", misfits[1:13], misfits[13:], set_aside=True, draw="until")
    assert (holds(play(game, "draw"), 0), game.seat) == (set(misfits), 1)
    assert all(History.parse(str(game.seen_by(seat))) == game.seen_by(seat) for seat in range(2))


def test_a_seat_that_draws_by_choice_may_play_only_the_drawn_card():
    game = Game.position(["12o 3o 4o", "1c"], "6o", stock="5o", may_draw=True)
    assert legal(game) == these("12o 3o 4o draw")
    assert legal(play(game, "12o")) == these("3o 4o draw")
    assert legal(play(game, "draw")) == these("5o")


def test_with_no_card_to_be_had_a_seat_that_can_play_must():
    assert legal(Game.position(["3o 4e", "1c"], "6o", set_aside=True, may_draw=True)) == these("3o")


def test_without_stacking_a_debt_must_be_taken():
    game = play(Game.position(["2o 5c", "2e 4o"], "6o", stacking=False), "2o")
    assert legal(game) == these("draw")


def test_a_draw_by_choice_proves_nothing_unless_there_was_no_card():
    def could_be_playable(**position):
        game = play(Game.position(["4e 5e", "1c"], "6o", may_draw=True, **position), "draw")
        return decode(game.observe(1)).could_hold[1, card("3o")]

    assert (could_be_playable(stock="3c 5c"), could_be_playable(set_aside=True)) == (4, 0)


def fitting_deals(hands, stock, rest, moves, rules):
    """By brute force: seat 0's history, and a game for each order of the hidden cards that gives it that history."""
    hidden, sizes = [*hands[1], *stock], [len(hands[1])]
    found = collections.defaultdict(list)
    for order in itertools.permutations(hidden):
        other, pile = (part.tolist() for part in np.split(np.array(order), sizes))
        if other == sorted(other):
            game = Game.position([hands[0], other], "6o", pile, rest, **rules)
            try:
                for action in moves:
                    game.step(action)
            except InputError:
                continue
            if not decode(game.observe(0)).recycled:  # the order of a new stock is not enumerated
                found[game.seen_by(0)].append(game)
    return found


@pytest.mark.parametrize("rules", EVERY_COMBINATION, ids=lambda rules: "-".join(map(str, rules.values())))
@pytest.mark.parametrize("moves", ["5o draw", "2o draw", "5o draw 3o"])
def test_deductions_and_guesses_agree_with_an_enumeration(rules, moves):
    hands, stock = [cards("5o 2o 7b"), cards("1e 3c")], cards("4b 3o 1o 2c")
    rest = [number for number in deck(Rules()) if number not in [*hands[0], *hands[1], *stock, card("6o")]]
    by_history = fitting_deals(hands, stock, rest, cards(moves), rules)
    assert by_history
    for history, games in by_history.items():
        counts = decode(history.observe()).could_hold[1]
        assert all(counts[game.hand(1)].all() for game in games)
        pasts = collections.Counter(game.seen_by(1) for game in games)
        guessed = collections.Counter(game.seen_by(1) for game in history.imagine_many(40 * len(pasts), seed=0))
        assert set(guessed) == set(pasts)
        expected = [guessed.total() * count / pasts.total() for count in pasts.values()]
        assert len(pasts) == 1 or chisquare([guessed[past] for past in pasts], expected).pvalue > 1e-4


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("rule", EACH_HOUSE_RULE, ids=str)
def test_each_rule_reaches_the_environments_the_text_and_the_records(rule):
    api_test(env(players=3, **rule), num_cycles=100)
    seed_test(lambda: env(**rule), num_cycles=50)
    check_env(gymnasium.make("chupate/ChupateDos-v0", **rule).unwrapped)
    assert rules_text(Rules(**rule)) != rules_text()

    game = finished_game(Rules(**rule), seed=1)
    save_record(game, "game.json")
    assert json.loads(Path("game.json").read_text("utf-8"))["version"] == 4
    assert load_record("game.json").game.seen_by(0) == game.seen_by(0)


def test_a_record_of_the_standard_rules_names_no_house_rule():
    save_record(finished_game(Rules(), seed=1), "game.json")
    record = json.loads(Path("game.json").read_text("utf-8"))
    assert (record["version"], len(record["rules"])) == (1, 6)


def test_a_history_written_by_hand_says_how_many_cards_a_long_draw_took():
    start = "draw: until\ncards dealt: 2\nhand: 1c 3c\ntop: 6o\nmano: 1\n"
    assert decode(History.parse(f"{start}1: draws 3\n1: 5o\nI draw 1b 4e 3o").observe()).hand_sizes == [5, 4]
    with pytest.raises(InputError, match="say how many cards"):
        History.parse(f"{start}1: draws\n1: 5o")
