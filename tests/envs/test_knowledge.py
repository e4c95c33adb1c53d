"""What a seat sees, what it can deduce, and that it can tell nothing else."""

import numpy as np
import pytest
from hypothesis import given
from table import any_rules, card, cards, deck, play, random_game, seeds

from chupate.envs import Game, InputError, Rules, decode, env
from chupate.envs.game import position_of


def could_hold(game, observer, row, names):
    return decode(game.observe(observer)).could_hold[row, cards(names)].tolist()


def fits(game, seat, counts):
    """Whether a hand could be as deduced: its k-th rarest card must be allowed to k of its cards at least."""
    hand = game.hand(seat)
    if game.question == "drawn_card" and seat == game.turn:  # the one moment when a card is known apart
        (drawn,) = game.legal_actions()
        hand.remove(drawn)
        if not counts[drawn] or (counts[drawn] > 1 and not game.rules.may_draw):
            return False
    return (np.sort(counts[hand]) > np.arange(len(hand))).all()


def test_the_decoder_names_what_is_on_the_table():
    game = play(Game.position(["7o 1e 3e", "1c", "2o 1b 3b 4b"], "6o", dos_on_dos=True), "7o 2o")
    seen = decode(game.observe(1))
    assert (seen.hand, seen.top, seen.suit, seen.debt) == (cards("1c"), card("2o"), 0, 2)
    assert (seen.direction, seen.hand_sizes) == (-1, [1, 2, 3])  # from the observer, in the current direction
    assert (seen.discards, seen.stock_size, seen.question, seen.to_act) == (cards("6o 7o"), 31, "turn", 0)
    assert (seen.players, seen.deck, seen.dos_on_dos, seen.speech) == (3, 40, True, False)


def test_recent_plays_and_named_suits_are_remembered_and_fade():
    game = play(Game.position(["10b 1e 3c", "1c 4e"], "6o"), "10b copas 1c")
    seen = decode(game.observe(1))
    assert (seen.named_suits[1].tolist(), seen.left_suits[1].tolist()) == ([0, 8, 0, 0], [8, 0, 0, 0])
    seen = decode(play(game, "3c").observe(1))
    assert (seen.named_suits[1].tolist(), seen.played_suits[1].tolist()) == ([0, 7, 0, 0], [0, 8, 0, 7])


def test_at_first_any_unseen_card_could_be_anywhere():
    game = Game.position(["4e 5e", "1c"], "6o")
    assert could_hold(game, 1, 1, "3o 4e 1c 6o 8o") == [2, 2, 0, 0, 0]


def test_a_forced_draw_rules_the_playable_cards_out_of_all_but_the_second_card():
    game = play(Game.position(["4e 5e", "1c"], "6o", stock="3c 5o"), "draw")
    assert could_hold(game, 1, 1, "3o 6b 10c 4b") == [1, 1, 1, 4]


def test_a_drawn_card_that_is_played_leaves_the_deduction_whole():
    game = play(Game.position(["4e 5e", "1c"], "6o", stock="3o"), "draw")
    assert could_hold(game, 1, 1, "5o 4b") == [1, 2]
    assert could_hold(play(game, "3o"), 1, 1, "5o 4b") == [0, 2]


def test_taking_a_debt_proves_nothing():
    game = play(Game.position(["2o 5e", "2c"], "6o"), "2o draw")
    assert could_hold(game, 0, 1, "2c 10o 3o") == [3, 3, 3]


def test_a_play_uses_up_the_oldest_card_that_it_could_be():
    game = play(Game.position(["4e 5e", "6e 1c 3b"], "6o", stock="3c 5o"), "draw 6e")
    assert could_hold(play(game.copy(), "4e"), 1, 1, "3o 4b") == [1, 3]
    game = play(Game.position(["4e 5e", "1o 1c"], "6o", stock="3c 5o"), "draw 1o 5o")
    assert could_hold(game, 1, 1, "3o 4b") == [0, 3]


def test_a_reshuffled_card_can_only_be_among_those_drawn_since():
    game = play(Game.position(["4e", "1c 3e", "1b"], "6o", discards="3c 4c 5c", set_aside=True), "draw")
    assert decode(game.observe(2)).recycled == cards("3c 4c 5c")
    assert could_hold(game, 2, 1, "3c") == [2]
    assert could_hold(game, 2, 2, "3c") == [0]


def test_a_seats_own_row_is_what_the_others_know():
    game = play(Game.position(["4e 5e", "1c"], "6o", stock="3c 5o"), "draw")
    assert could_hold(game, 0, 0, "3o 4e 1c") == [1, 4, 4]


@given(any_rules(), seeds)
def test_cards_are_conserved_and_only_the_seat_to_act_has_a_mask(rules, seed):
    for game in random_game(rules, seed):
        out = [game.top, *game.discards, *(each for seat in range(rules.players) for each in game.hand(seat))]
        stock = position_of(game).stock
        assert sorted(out + stock) == deck(rules)
        for seat in range(rules.players):
            mask = np.flatnonzero(game.observe(seat)["action_mask"]).tolist()
            assert mask == (game.legal_actions() if seat == game.seat else [])
        assert game.over != bool(game.legal_actions())


@given(any_rules(), seeds)
def test_no_deduction_is_ever_false(rules, seed):
    observer = seed % rules.players
    for game in random_game(rules, seed):
        seen = decode(game.observe(observer))
        for row in range(rules.players):
            seat = (observer + row * game.direction) % rules.players
            assert fits(game, seat, seen.could_hold[row])
            assert seen.could_hold[row].max() <= len(game.hand(seat)) == seen.hand_sizes[row]


@given(any_rules(), seeds)
def test_a_seat_cannot_tell_a_resampled_game_and_its_deductions_hold_there(rules, seed):
    for step, game in enumerate(random_game(rules, seed)):
        seat = (seed + step) % rules.players
        twin = game.resample(seat, seed=step)
        for name, seen in game.observe(seat).items():
            assert (twin.observe(seat)[name] == seen).all()
        for other in range(rules.players):
            assert fits(twin, other, decode(twin.observe(other)).could_hold[0])
        if not twin.over:
            twin.step(twin.legal_actions()[0])


def test_resampling_varies_the_hands_and_the_stock_and_repeats_with_its_seed():
    game = Game.position(["4e 5e", "1c 3c 4c"], "6o")
    twins = [game.resample(0, seed) for seed in range(50)]
    assert len({tuple(twin.hand(1)) for twin in twins}) > 45
    assert len({tuple(play(twin.copy(), "draw").hand(0)) for twin in twins}) > 25
    assert game.resample(0, 7).hand(1) == twins[7].hand(1)
    assert game.hand(1) == cards("1c 3c 4c")


@given(any_rules(), seeds)
def test_exchanging_hidden_cards_changes_nothing_that_a_seat_is_given(rules, seed):
    random = np.random.default_rng(seed)
    order = random.permutation(deck(rules)).tolist()
    hidden = [
        place for place in range(rules.deck) if place % rules.players or place > rules.cards_dealt * rules.players
    ]
    other = np.array(order)
    other[hidden] = random.permutation(other[hidden])
    given_to_the_mano = []
    for each in (order, other.tolist()):
        table = env(**vars(rules), render_mode="ansi")
        table.reset(seed=0, options={"order": each, "mano": 0})
        seen, *rest = table.last()
        given_to_the_mano.append((seen["observation"].tolist(), seen["action_mask"].tolist(), rest, table.render()))
    assert given_to_the_mano[0] == given_to_the_mano[1]


def test_a_copy_goes_on_as_the_original_does_through_reshuffles():
    game = Game(Rules(players=7), seed=3)
    twin = game.copy()
    for each in (game, twin):
        while not each.over:
            each.step(each.legal_actions()[0])
    assert game.history == twin.history


def test_the_decoder_refuses_what_is_no_observation():
    with pytest.raises(InputError, match="829"):
        decode(np.zeros(57))
