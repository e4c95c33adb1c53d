"""Each rule and ruling of docs/rules.md, as a moment at the table."""

import numpy as np
import pytest
from table import card, cards, deck, finished_game, holds, legal, play, these

from chupate.envs import Game, InputError, Rules, action_name, action_number, decode

# The deal


def test_cards_are_dealt_one_at_a_time_from_the_mano():
    order = deck(Rules())
    game = Game(Rules(players=3), order=order, mano=1)
    assert [game.hand(seat) for seat in (1, 2, 0)] == [order[0:15:3], order[1:15:3], order[2:15:3]]
    assert (game.top, game.suit, game.seat, game.stock_size) == (order[15], order[15] // 12, 1, 24)


@pytest.mark.parametrize("first", ["2b", "7b", "10b", "11b", "12b"])
def test_the_first_card_has_no_effect(first):
    order = [each for each in deck(Rules()) if each != card(first)]
    game = Game(Rules(players=3), order=[*order[:15], card(first), *order[15:]])
    assert (game.seat, game.debt, game.direction, game.suit, game.question) == (0, 0, 1, 3, "turn")


@pytest.mark.parametrize("size", [40, 48])
def test_only_the_large_deck_has_eights_and_nines(size):
    seen = {each for seed in range(30) for seat in range(7) for each in Game(Rules(7, size), seed).hand(seat)}
    assert len(seen) == size
    assert (card("8o") in seen) == (card("9b") in seen) == (size == 48)


def test_cards_have_names_that_read_back():
    assert [action_name(each) for each in (0, 23, 49, 52)] == ["1 de oros", "Rey de copas", "copas", "draw"]
    assert [action_number(action_name(action)) for action in range(57)] == list(range(57))
    assert action_number(" REY  copas") == action_number("12c") == 23


# A turn


def test_a_card_follows_suit_or_rank_and_a_sota_follows_anything():
    assert legal(Game.position(["3o 6c 10b 4e", "1c"], "6o")) == these("3o 6c 10b")


def test_a_dos_must_be_of_the_active_suit():
    assert legal(Game.position(["2c 4o", "1c"], "2o")) == these("4o")
    assert legal(Game.position(["2c 2o", "1c"], "5o")) == these("2o")


def test_dos_on_dos_opens_a_new_debt_on_another_suit():
    game = Game.position(["2c 4o", "1c"], "2o", dos_on_dos=True)
    assert legal(game) == these("2c 4o")
    assert play(game, "2c").debt == 2
    assert legal(Game.position(["2c 4o", "1c"], "5o", dos_on_dos=True)) == these("4o")


@pytest.mark.parametrize("only", ["10b", "2o"])
def test_a_seat_that_can_play_may_not_draw(only):
    assert legal(Game.position([f"{only} 4e", "1c"], "6o")) == these(only)


def test_a_playable_drawn_card_must_be_played():
    game = Game.position(["4e", "1c"], "6o", stock="3o 5o")
    assert legal(game) == these("draw")
    assert (play(game, "draw").seat, legal(game)) == (0, these("3o"))


def test_a_second_drawn_card_may_not_be_played():
    game = play(Game.position(["4e", "1c"], "6o", stock="3c 5o"), "draw")
    assert (game.seat, holds(game, 0)) == (1, these("4e 3c 5o"))


def test_a_played_card_covers_the_top():
    game = play(Game.position(["6c 1e", "1c 5b"], "6o"), "6c 1c")
    assert (game.top, game.suit, game.discards) == (card("1c"), 1, cards("6o 6c"))


@pytest.mark.parametrize("sota", ["10o", "10c", "10e", "10b"])
@pytest.mark.parametrize(("suit", "name"), [(0, "oros"), (1, "copas"), (2, "espadas"), (3, "bastos")])
def test_every_sota_names_every_suit(sota, suit, name):
    game = play(Game.position([f"{sota} 1e", "3o 3c 3e 3b"], "6o"), sota)
    assert (game.seat, legal(game)) == (0, these("oros copas espadas bastos"))
    seen = play(game, name).observe(1)
    assert game.suit == decode(seen).suit == suit
    assert np.flatnonzero(seen["action_mask"]).tolist() == cards(f"3{name[0]}")


def test_reyes_chain_and_then_the_seat_must_go_on():
    game = play(Game.position(["12o 12c 4e", "1c"], "6o", stock="3b 5b"), "12o")
    assert (game.seat, legal(game)) == (0, these("12c"))
    assert (play(game, "12c").seat, legal(game)) == (0, these("draw"))
    assert play(game, "draw").seat == 1


def test_a_caballo_skips_the_next_seat():
    assert play(Game.position(["11o 1e", "1c", "1b"], "6o"), "11o").seat == 2
    assert play(Game.position(["11o 1e", "1c"], "6o"), "11o").seat == 0


def test_a_siete_turns_the_direction():
    game = play(Game.position(["7o 1e", "1c", "1b", "7c 3e"], "6o"), "7o")
    assert (game.seat, game.direction) == (3, -1)
    assert (play(game, "7c").seat, game.direction) == (0, 1)


def test_after_a_siete_with_two_players_the_other_is_next():
    assert play(Game.position(["7o 1e", "1c"], "6o"), "7o").seat == 1


# Winning


@pytest.mark.parametrize("last", ["2o", "7o", "10b", "11o"])
def test_the_last_card_wins_and_has_no_effect(last):
    game = play(Game.position([last, "1c", "1b"], "6o", speech=True), last)
    assert (game.over, game.winner, game.debt, game.direction, legal(game)) == (True, 0, 0, 1, set())


def test_a_last_dos_leaves_the_debt_as_it_was():
    game = play(Game.position(["2o 1e", "2c"], "6o"), "2o 2c")
    assert (game.winner, game.debt, holds(game, 0)) == (1, 2, these("1e"))


def test_a_rey_does_not_win_but_the_card_drawn_after_it_may():
    game = play(Game.position(["12o", "1c"], "6o", stock="12c 4c"), "12o")
    assert (game.over, legal(game)) == (False, these("draw"))
    assert not play(game, "draw 12c").over
    assert play(game, "draw 4c").winner == 0


def test_a_rey_can_finish_where_the_house_allows():
    assert play(Game.position(["12o", "1c"], "6o", rey_can_finish=True), "12o").winner == 0


def test_a_game_is_cut_off_after_its_last_action_in_full():
    game = play(Game.position(["2o 1e", "1c"], "6o", max_steps=2), "2o draw")
    assert (game.over, game.winner, len(game.hand(1)), game.half_glasses) == (True, None, 3, [0, 4])


def test_a_win_on_the_last_action_counts():
    assert play(Game.position(["1o", "1c"], "6o", max_steps=1), "1o").winner == 0


# The debt


def test_a_sota_is_no_answer_to_a_debt_and_stacking_is_a_choice():
    assert legal(play(Game.position(["2o 5c", "10b 2e 4o"], "6o"), "2o")) == these("2e draw")


def test_a_debt_grows_until_somebody_takes_it_and_plays_none():
    game = play(Game.position(["2o 5c", "2e 4o", "1b"], "6o", stock="1e 3e 4e 5e"), "2o 2e")
    assert (game.debt, legal(game)) == (4, these("draw"))
    play(game, "draw")
    assert (game.debt, game.seat, game.half_glasses) == (0, 0, [0, 0, 8])
    assert holds(game, 2) == these("1b 1e 3e 4e 5e")


def test_a_debt_stops_at_eight_when_a_penalty_brings_a_dos_back():
    game = Game.position(["2o 2b 1c 3c", "2c 4c", "2e 1b 3b"], "6o", set_aside=True, speech=True)
    play(game, "2o silent 2c silent silent callout 2e silent 2b silent")
    assert game.debt == 8
    assert play(game, "2o silent").debt == 8


# An empty stock


def test_the_discards_under_the_top_become_the_new_stock():
    game = play(Game.position(["4e", "1c"], "6o", discards="3c 4c 5c", set_aside=True), "draw")
    assert (game.top, game.discards, game.stock_size, len(game.hand(0))) == (card("6o"), [], 1, 3)
    assert holds(game, 0) < these("4e 3c 4c 5c")


def test_with_no_card_to_be_had_the_turn_passes():
    game = play(Game.position(["4e", "1c"], "6o", set_aside=True), "draw")
    assert (game.seat, holds(game, 0)) == (1, these("4e"))


def test_cards_that_cannot_be_drawn_are_never_owed_but_are_drunk():
    game = play(Game.position(["2o 4e", "1c"], "6o", set_aside=True), "2o draw")
    assert (holds(game, 1), game.debt, game.half_glasses) == (these("1c 6o"), 0, [0, 4])


# Speech


def test_without_speech_nothing_is_asked():
    assert play(Game.position(["2o 4e", "1c"], "6o"), "2o").seat == 1


def test_dos_is_asked_first_and_then_ultima():
    game = play(Game.position(["2o 4e", "1c"], "6o", speech=True), "2o")
    assert legal(game) == these("saydos silent")
    assert legal(play(game, "silent")) == these("ultima silent")
    assert (play(game, "ultima").seat, game.debt) == (1, 2)


def test_saying_dos_costs_two_cards_a_glass_and_a_turn():
    game = play(Game.position(["2o 4e", "1c 3c"], "6o", speech=True), "2o saydos callout")
    assert (len(game.hand(0)), game.half_glasses, game.missed_turns) == (3, [2, 0], [1, 0])
    assert (game.seat, game.question) == (1, "turn")  # with three cards, "¡Última!" is not asked
    assert (play(game, "draw").seat, game.missed_turns) == (1, [0, 0])


def test_an_offence_that_nobody_points_out_is_free():
    game = play(Game.position(["2o 4e", "1c"], "6o", speech=True), "2o saydos silent silent silent")
    assert (holds(game, 0), game.half_glasses, game.missed_turns, game.seat) == (these("4e"), [0, 0], [0, 0], 1)


def test_the_round_follows_the_direction_before_a_siete_turns_it():
    game = play(Game.position(["7o 4e", "1c", "1b", "1e"], "6o", speech=True), "7o silent")
    assert (game.seat, legal(game)) == (1, these("callout silent"))
    assert play(game, "silent").seat == 2
    play(game, "callout")  # the first ends the round
    assert (game.seat, game.question, len(game.hand(0)), game.half_glasses[0]) == (3, "turn", 3, 2)
    assert game.missed_turns == [0, 0, 0, 0]


def test_ultima_is_asked_after_the_suit_is_named():
    game = play(Game.position(["10o 4e", "1c"], "6o", speech=True), "10o")
    assert (game.question, play(game, "copas").question) == ("suit", "ultima")


def test_after_a_rey_the_offender_goes_on_with_its_penalty_cards():
    game = play(Game.position(["12o 4e", "1c"], "6o", stock="3o 5b", speech=True), "12o silent callout")
    assert (game.seat, legal(game)) == (0, these("3o"))


def test_ultima_is_asked_after_playing_a_drawn_card_and_never_after_a_draw():
    assert play(Game.position(["4e", "1c"], "6o", stock="3o", speech=True), "draw 3o").question == "ultima"
    game = play(Game.position(["4e", "1c"], "6o", set_aside=True, speech=True), "draw")
    assert (game.seat, game.question) == (1, "turn")


def test_a_seat_that_owes_a_turn_is_still_asked_and_takes_a_debt_without_stacking():
    game = play(Game.position(["2o 2e 4e", "2c 1c"], "6o", speech=True), "2o saydos callout 2c silent silent")
    assert (game.seat, game.question, game.missed_turns) == (0, "call_out_ultima", [1, 0])
    play(game, "silent")
    assert (game.seat, game.debt, game.missed_turns, game.half_glasses) == (1, 0, [0, 0], [10, 0])
    assert len(game.hand(0)) == 8


def test_being_skipped_pays_no_missed_turn():
    game = Game.position(["11o 1e 3e", "1c", "1b"], "6o", speech=True)
    game.penalise_slip(1)
    assert (play(game, "11o").seat, game.missed_turns) == (2, [0, 1, 0])


def test_a_slip_costs_the_turn_about_to_be_played():
    game = Game.position(["1o 1e", "1c"], "6o")
    game.penalise_slip(0)
    assert (game.seat, len(game.hand(0)), game.half_glasses, game.missed_turns) == (1, 4, [2, 0], [0, 0])


def test_a_slip_in_the_face_of_a_debt_takes_it_too():
    game = play(Game.position(["2o 1e", "2c 1c"], "6o"), "2o")
    game.penalise_slip(1)
    assert (game.seat, game.debt, len(game.hand(1)), game.half_glasses) == (0, 0, 6, [0, 6])


def test_a_slip_in_the_middle_of_a_turn_costs_the_next():
    game = play(Game.position(["10o 1e", "1c"], "6o"), "10o")
    game.penalise_slip(0)
    assert (game.seat, game.question, game.missed_turns) == (0, "suit", [1, 0])


# Drinking


def test_losers_drink_for_their_cards_and_share_the_winning_rank():
    game = play(Game.position(["7o 1o", "1c 3c", "1b", "11o"], "6o"), "7o 11o")
    assert game.half_glasses == [1 + 4, 2 + 4, 1 + 3, 0]  # from seat winner + 1, whatever the direction


def test_a_person_shares_as_they_please_and_may_spare_the_table():
    game = play(Game.position(["5o", "1c 3c", "1b"], "6o"), "5o")
    spared = game.copy()
    game.share_glasses([0, 0, 5])
    spared.share_glasses([0, 0, 0])
    assert (game.half_glasses, spared.half_glasses) == ([0, 2, 6], [0, 2, 1])
    with pytest.raises(InputError, match="already"):
        game.share_glasses([0, 5, 0])


@pytest.mark.parametrize("counts", [[0, 3, 3], [1, 0, 0], [0, -1, 2], [0, 1], [0, 0.5, 0], None])
def test_an_impossible_share_is_refused(counts):
    game = play(Game.position(["5o", "1c 3c", "1b"], "6o"), "5o")
    with pytest.raises(InputError):
        game.share_glasses(counts)
    assert game.half_glasses == [0, 5, 3]


# Mistakes, and the whole


@pytest.mark.parametrize("action", [card("4e"), 52, 57, -1, 2.0, "3o", None, True, 10**30])
def test_an_illegal_action_names_the_legal_ones_and_changes_nothing(action):
    game = Game.position(["3o 4e", "1c"], "6o")
    before = game.observe(0)["observation"]
    with pytest.raises(InputError, match=r"2 \(3 de oros\)"):
        game.step(action)
    assert (game.observe(0)["observation"] == before).all()
    assert game.history == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"players": 8}, "needs 41 cards.*deck=48"),
        ({"players": 1}, "players=1"),
        ({"players": 9, "deck": 48}, "players=9"),
        ({"deck": 52}, "deck=52"),
        ({"speech": "no"}, "speech='no'"),
        ({"max_steps": 0}, "max_steps=0"),
    ],
)
def test_an_impossible_option_is_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        Rules(**options)


@pytest.mark.parametrize("order", [[0] * 40, list(range(40)), deck(Rules())[1:], "deck"])
def test_an_order_must_be_the_whole_deck(order):
    with pytest.raises(InputError, match="order"):
        Game(order=order)


@pytest.mark.parametrize(("players", "actions"), [(2, 44.8), (4, 50.4)])
@pytest.mark.slow
def test_random_games_last_as_long_as_they_should(players, actions):
    lengths = [len(finished_game(Rules(players), seed).history) for seed in range(3000)]
    assert np.mean(lengths) == pytest.approx(actions, abs=4 * np.std(lengths) / 3000**0.5)
