"""The rules and a position in prose."""

import itertools

import pytest
from hypothesis import given
from table import any_rules, play, random_game, seeds

from chupate.envs import Game, InputError, Rules, action_number, rules_text


def test_a_position_is_told_from_one_seat():
    game = play(Game.position(["7o 1e 3e", "1c 2e", "2o 1b 3b 4b"], "6o", max_steps=50), "7o 2o")
    assert game.seen_by(1).describe().splitlines() == [
        "You are seat 1. The order of play is now: you, seat 0, seat 2.",
        "Your hand: 1 de copas, 2 de espadas",
        "Seat 0 holds 2 cards.",
        "Seat 2 holds 3 cards.",
        "Top card: 2 de oros",
        "Suit to follow: oros",
        "Discards, oldest first: 6 de oros, 7 de oros",
        "The stock has 30 cards.",
        "A debt of 2 cards is pending.",
        "The game is cut off after 48 more moves.",
        "It is your turn.",
        "Legal moves: 2 de espadas, draw",
    ]
    assert game.seen_by(0).describe().endswith("Seat 1 is to act.")


def test_an_offence_and_the_end_are_told():
    game = play(Game.position(["3o 4o", "1o 1c"], "6o", speech=True), "3o silent")
    assert 'Seat 0 has one card left and did not say "última"' in game.seen_by(1).describe()
    play(game, "silent 1o última 4o")
    assert [game.seen_by(seat).describe().splitlines()[-1] for seat in range(2)] == [
        "The game is over. You have won.",
        "The game is over. Seat 0 has won.",
    ]


@given(any_rules(), seeds)
def test_the_legal_moves_read_back_and_hidden_cards_change_nothing(rules, seed):
    for game in itertools.islice(random_game(rules, seed), seed % 7, 60, 7):
        told = game.seen_by(game.seat).describe()
        assert game.resample(game.seat, seed).seen_by(game.seat).describe() == told
        if not game.over:
            names = told.splitlines()[-1].removeprefix("Legal moves: ").split(", ")
            assert [action_number(name) for name in names] == game.legal_actions()


def test_exchanging_hidden_cards_changes_no_text():
    one, other = (Game.position(["3o 4e", hand], "6o", stock) for hand, stock in (("1c 2c", "5b"), ("5b 1o", "1c")))
    assert (one.seen_by(0).describe(), str(one), repr(one)) == (other.seen_by(0).describe(), str(other), repr(other))
    assert "3 de oros" in str(one)
    assert repr(one) == "<Game of 2 players: 0 actions, seat 0 to act>"


@pytest.mark.parametrize(
    ("options", "said", "left_out"),
    [
        ({}, "But a Rey does not", "offence"),
        ({"players": 5}, "for 5 players", "So you play again"),
        ({"deck": 48}, "1 to 9", "1 to 7"),
        ({"deck": 8}, "stays empty", "espadas"),
        ({"deck": 10}, "dealt 3", "shuffled"),
        ({"speech": True}, "called out draws 2 cards", "stays empty"),
        ({"dos_on_dos": True}, "top card's rank", "A 2 is playable only"),
        ({"rey_can_finish": True}, "last card wins", "But a Rey"),
        ({"max_steps": 12}, "after 12 moves", "1,000"),
    ],
)
def test_the_rules_in_force_are_stated_and_no_others(options, said, left_out):
    text = rules_text(Rules(**options))
    assert said in text
    assert left_out not in text


def test_only_rules_are_stated():
    with pytest.raises(InputError, match="must be a Rules"):
        rules_text({"players": 3})
