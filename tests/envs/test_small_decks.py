"""The decks of 8 and 10 cards, in the engine and in every interface."""

import io

import gymnasium
import numpy as np
import pytest
import torch
from pettingzoo.test import api_test
from table import card, cards, finished_game, holds, legal, play, random_game, these

from chupate.agents import Network, load_agent
from chupate.arena import evaluate
from chupate.envs import Game, History, InputError, Rules, Tables, decode, env, load_record, save_record
from chupate.train import Settings

DECKS = {8: cards("2o 7o 10o 12o 2c 7c 10c 12c"), 10: cards("2o 7o 10o 11o 12o 2c 7c 10c 11c 12c")}
both = pytest.mark.parametrize("deck", DECKS)


@pytest.mark.parametrize(("deck", "hand"), [(8, 2), (10, 3)])
def test_the_deal_leaves_a_stock_of_three(deck, hand):
    order = DECKS[deck]
    game = Game(Rules(deck=deck), order=order)
    assert [game.hand(0), game.hand(1)] == [order[: 2 * hand : 2], order[1 : 2 * hand : 2]]
    assert (game.top, game.stock_size) == (order[2 * hand], 3)


def test_a_sota_names_oros_or_copas():
    assert legal(play(Game.position(["10o 7c", "2c"], "7o", deck=8), "10o")) == these("oros copas")


def test_the_discards_are_never_shuffled_back():
    game = play(Game.position(["2o 7c", "7o"], "12o", discards="10o 10c 12c", deck=8), "2o draw")
    assert (holds(game, 1), game.stock_size, len(game.discards)) == (these("7o 2c"), 0, 4)
    assert game.half_glasses == [0, 4]


@pytest.mark.parametrize(("stock", "winner"), [("", 0), ("2c", None)])
def test_a_last_rey_wins_only_when_the_stock_is_empty(stock, winner):
    assert play(Game.position(["12o", "7c"], "7o", stock, set_aside=True, deck=8), "12o").winner == winner


def test_the_game_ends_when_both_seats_in_a_row_can_neither_play_nor_draw():
    game = play(Game.position(["2c", "12c"], "7o", set_aside=True, deck=8), "draw")
    assert not game.over
    assert (play(game, "draw").over, game.winner, game.seen_by(0).events[-1].kind) == (True, None, "cut_off")


@pytest.mark.parametrize(
    ("hands", "top", "stock", "moves"),
    [
        (["2o 7c", "12c"], "7o", "", "2o draw draw"),  # taking a debt is no such turn
        (["2c", "12c"], "7o", "11c", "draw draw"),  # nor is one that draws the last card
        (["2c", "11o 12c"], "7o", "", "draw 11o draw"),  # and a play in between starts the count again
    ],
)
def test_other_turns_do_not_count_towards_that_end(hands, top, stock, moves):
    game = play(Game.position(hands, top, stock, set_aside=True, deck=10), moves)
    assert not game.over
    assert play(game, "draw").over


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Rules(3, 8), "two players.*players=3"),
        (lambda: Rules(deck=10, speech=True), "without speech"),
        (lambda: Rules(deck=12), "small deck of 8 or 10"),
        (lambda: Settings(players=[2, 3], deck=[40, 8]), "two players"),
        (lambda: Settings(deck=8, speech=[False, True]), "without speech"),
        (lambda: Game(Rules(deck=8)).penalise_slip(0), "nobody slips"),
        (lambda: Game.position(["7o", "2c"], "10o", suit="bastos", deck=8), "oros or copas"),
        (lambda: Game.position(["11o", "2c"], "10o", deck=8), "not in a deck of 8"),
        (lambda: History.parse("deck: 8\nhand: 10o 2c\ntop: 7o\nI play 10o\nI name bastos"), "no bastos"),
    ],
)
def test_what_a_small_deck_lacks_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


@both
def test_a_history_is_written_read_and_imagined(deck):
    endings = set()
    for seed in range(60):
        for game in random_game(Rules(deck=deck), seed):
            history, seen = game.seen_by(seed % 2), game.observe(seed % 2)["observation"]
            assert history.imagine(seed).seen_by(seed % 2) == history
            assert np.array_equal(game.resample(seed % 2, seed).observe(seed % 2)["observation"], seen)
            assert decode(seen).deck == deck
        assert History.parse(str(history)) == history
        endings.add(game.winner)
    assert endings == {0, 1, None}


def test_a_last_card_drawn_need_not_be_said_to_fit_or_not():
    text = "deck: 8\nhand: 7o 12o\ntop: 2o\ndiscards: 10o 10c\nmano: 1\nseat 1 draws 1\nI play 7o"
    assert History.parse(text).events[-2].action == card("7o")


@both
def test_tables_give_the_histories_of_the_same_games(deck):
    tables = Tables(Rules(deck=deck), 50)
    batch = tables.reset(range(50))
    while (batch.seats >= 0).any():
        batch = tables.step(batch.action_masks.argmax(1))
    for seed, history in enumerate(tables.histories([0] * 50)):
        game = Game(Rules(deck=deck), seed)
        while not game.over:
            game.step(game.legal_actions()[0])
        assert history == game.seen_by(0)


@both
def test_a_record_replays(deck, chupate):
    game = finished_game(Rules(deck=deck), 5)
    save_record(game, "game.json")
    assert load_record("game.json").game.seen_by(0) == game.seen_by(0)
    assert chupate("replay", "game.json").status == 0


@both
@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_observations_lie_in_their_spaces_and_tell_the_deck(deck, scaled):
    api_test(env(deck=deck, scaled=scaled), num_cycles=20)
    one = gymnasium.make("chupate/ChupateDos-v0", deck=deck, scaled=scaled)
    many = gymnasium.make_vec("chupate/ChupateDos-v0", 4, deck=deck, scaled=scaled)
    seen, rows = one.reset(seed=0)[0], many.reset(seed=0)[0]
    assert seen in one.observation_space
    assert rows in many.observation_space
    assert decode(seen).deck == decode(rows[0]).deck == decode(seen / one.observation_space.high).deck == deck


def test_the_network_counts_only_the_cards_of_the_small_deck():
    seen = Game.position(["2o 7o", "7c 12c"], "10o", deck=8).observe(0)
    found = Network().compute_features(*(torch.from_numpy(array[None]) for array in seen.values()))
    table = dict(zip(Network.feature_columns["tables"], found.tables[0].tolist(), strict=True))
    assert (table["deck_48"], table["unseen_doses"]) == (0, 1 / 4)


@both
@pytest.mark.parametrize("name", ["heuristic", "montecarlo-20", "ppo"])
def test_the_built_in_agents_beat_random(deck, name):
    result = evaluate(load_agent(name), "random", Rules(deck=deck), games=4000, seed=0)
    assert result.ci95[0] > result.even_share


def test_a_match_is_played_in_the_terminal(chupate, refused, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("h\n1\n2\n3\n4\nd\n\n" * 100))
    outcome = chupate("play", "--deck", 8, "--opponents", "heuristic", "--seed", 1)
    assert (outcome.status, "the match" in outcome.out) == (0, True)
    assert "two players" in refused("play", "--deck", 8, "--players", 3)
    assert "without speech" in refused("play", "--deck", 8, "--speech")
