"""A seat's history: all that it witnessed, nothing else, and the games that fit it."""

import collections
import copy
import itertools
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from paths import ROOT
from scipy.stats import chisquare
from table import any_rules, card, cards, deck, play, seeds

from chupate.agents import load_agent
from chupate.envs import Game, History, InputError, Rules, Tables, decode, save_record
from chupate.envs.core.log import KINDS
from chupate.envs.core.replay import HISTORY_HIGHEST
from chupate.envs.game import position_of
from chupate.envs.moves import carry_out
from chupate.envs.records import retrace


def lively_game(rules, seed):
    """A game at its deal and after each random action, slip and share. It is one object, which moves on."""
    game, random = Game(rules, seed=seed, mano=seed % rules.players), np.random.default_rng(seed)
    yield game
    while not game.over:
        if random.random() < 0.03:
            game.penalise_slip(random.integers(rules.players))
        else:
            game.step(random.choice(game.legal_actions()))
        yield game
    if game.winner is not None and seed % 2:
        game.share_glasses([int(seat == (game.winner + 1) % rules.players) for seat in range(rules.players)])
        yield game


def some_moment(rules, seed):
    moments = [game.copy() for game in lively_game(rules, seed)]
    return moments[-1 if seed % 5 == 0 else seed // 7 % len(moments)]


def view(seen):
    return seen["observation"].tobytes() + seen["action_mask"].tobytes()


def all_shown(game, seat):
    """What a seat can tell games apart by, without its history."""
    return tuple(game.history), tuple(view(moment.observe(seat)) for moment in retrace(game))


def test_events_read_as_they_happened():
    game = play(Game.position(["2o 4e", "1c 3c", "1b"], "6o", stock="5b 4b 7o"), "2o draw draw")
    assert game.seen_by(2).events == (
        ("dealt", 0, None, 2),
        ("dealt", 1, None, 2),
        ("dealt", 2, card("1b"), 1),
        ("start", 0, card("6o"), 0),
        ("play", 0, card("2o"), 0),
        ("owes", 1, None, 2),
        ("draw", 1, card("draw"), 0),
        ("takes_debt", 1, None, 2),
        ("gets", 1, None, 2),
        ("draw", 2, card("draw"), 0),
        ("gets", 2, card("7o"), 1),
        ("fits", 2, None, 0),
    )


@given(any_rules(), seeds)
def test_the_array_holds_the_last_events_and_says_when_there_were_more(rules, seed):
    history = some_moment(rules, seed).seen_by(seed % rules.players)
    rows = [
        [KINDS.index(kind), (seat - history.seat) % rules.players, 0 if action is None else action + 1, count]
        for kind, seat, action, count in history.events
    ]
    kept = [[1, 0, 0, 0], *rows[-127:]] if len(rows) > 128 else [[0] * 4] * (128 - len(rows)) + rows
    assert history.array().tolist() == kept
    assert (history.array() <= HISTORY_HIGHEST).all()


def test_the_docs_number_the_kinds_as_the_array_does():
    page = (ROOT / "docs/history.md").read_text("utf-8")
    assert [kind for number, kind in enumerate(KINDS) if f"| {number} | `{kind}` |" not in page] == []


@pytest.mark.parametrize(
    "spoilt",
    [
        lambda rows: rows / HISTORY_HIGHEST,
        lambda rows: (rows / HISTORY_HIGHEST * 255).astype(np.uint8),
        lambda rows: rows[::-1],
        lambda rows: rows.astype(int) - 256,
        lambda rows: rows * np.nan,
    ],
)
def test_an_array_in_another_form_is_refused(spoilt):
    game, agent = play(Game.position(["3o 4o 1e", "1o 5o"], "6o"), "3o"), load_agent("ppo-memory")
    seen, rows = game.observe(1).values(), game.seen_by(1).array()
    assert agent.assess(*seen, rows.astype(np.float32))[1] == agent.assess(*seen, rows)[1]
    with pytest.raises(InputError, match="not the array of a history"):
        agent.act(*seen, spoilt(rows))


@pytest.mark.parametrize("blanked", [lambda rows: rows * 0, lambda rows: (rows / HISTORY_HIGHEST).astype(np.uint8)])
def test_an_array_of_zeros_is_refused_and_one_that_omits_every_event_ablates_memory(blanked):
    game, agent = Game(seed=0), load_agent("ppo-memory")
    for _ in range(12):  # a deal alone leaves nothing to remember
        game.step(game.legal_actions()[0])
    seen, rows = game.observe(game.seat).values(), game.seen_by(game.seat).array()
    blank = blanked(rows)
    with pytest.raises(InputError, match=r"not scaled.*array\[-1, 0\] = 1"):
        agent.assess(*seen, blank)
    blank[-1, 0] = 1
    value = agent.assess(*seen, blank)[1]
    assert np.isfinite(value)
    assert value != agent.assess(*seen, rows)[1]


def test_a_forced_play_looks_like_a_chosen_one():
    forced, chosen = (play(Game.position([hand, "1c"], "6o"), "3o").seen_by(1) for hand in ("3o 4e", "3o 4o"))
    assert pickle.dumps(forced) == pickle.dumps(chosen)
    assert len({forced, chosen, pickle.loads(pickle.dumps(forced))}) == 1


@given(any_rules(), seeds)
def test_histories_are_equal_just_when_the_seat_cannot_tell_the_games_apart(rules, seed):
    random, seat = np.random.default_rng(seed), seed % rules.players
    order, first = random.permutation(deck(rules)), Game(rules, 0)
    games = []
    for _ in range(8):  # the same moves on decks that differ in two cards, for as long as they are legal
        game = Game(rules, 0, order)
        for event in first.history if games else []:
            if not game.over and event.seat == game.seat and event.action in game.legal_actions():
                carry_out(position_of(game), event)
        while not games and not game.over and len(game.history) < seed % 20:
            game.step(random.choice(game.legal_actions()))
        first, pair = games[0] if games else game, random.choice(rules.deck, 2, replace=False)
        games.append(game)
        order = np.array(first.order)
        order[pair] = order[pair[::-1]]
    shown = [(all_shown(game, seat), game.seen_by(seat)) for game in games]
    for (one, its), (other, others) in itertools.combinations(shown, 2):
        assert (one == other) == (its == others) == (pickle.dumps(its) == pickle.dumps(others))
        assert one != other or (hash(its) == hash(others) and (its.array() == others.array()).all())


@given(any_rules(), seeds)
def test_a_history_determines_all_that_the_seat_was_shown(rules, seed):
    seat, presented, before = seed % rules.players, [], None
    for game in lively_game(rules, seed):
        if game.history and getattr(game.history[-1], "action", None) is not None and game.history[-1].seat == seat:
            presented.append(before)
        before, history = view(game.observe(seat)), game.seen_by(seat)
        assert view(history.observe()) == before
        start, now = max(0, len(presented) - seed % 3), [before] * (game.seat == seat and not game.over)
        rows = [one.tobytes() + other.tobytes() for one, other in zip(*history.decisions(start), strict=True)]
        assert rows == presented[start:] + now
    assert len(history.decisions()[0]) == len(presented)


@given(any_rules(), seeds)
def test_imagined_and_resampled_games_keep_the_history_and_have_a_true_past(rules, seed):
    game, seat = some_moment(rules, seed), seed % rules.players
    history = game.seen_by(seat)
    for twin in history.imagine(seed), history.imagine_many(3, seed)[2], game.resample(seat, seed):
        assert (twin.seen_by(seat), twin.history, twin.mano) == (history, game.history, game.mano)
        assert all_shown(twin, seat) == all_shown(game, seat)  # retracing checks that each move was legal
        *_, again = retrace(twin)
        for other in range(rules.players):
            assert again.seen_by(other) == twin.seen_by(other)
            assert view(twin.seen_by(other).observe()) == view(twin.observe(other)) == view(again.observe(other))


def test_a_game_cut_off_on_a_drawn_card_resamples_with_that_card():
    game = play(Game.position(["4e", "1c"], "6o", stock="3o", max_steps=1), "draw")
    for seed in range(20):
        assert any(each // 12 == 0 or each % 12 + 1 in (6, 10) for each in game.resample(1, seed).hand(0))


def every_fitting_deal(hands, top, stock, moves):
    """By brute force: how many deals of the hidden cards leave each set of hands, as seat 0 sees it.

    The cards that are not named are discards, and none is drawn.
    """
    hidden, sizes = cards(" ".join([*hands[1:], stock])), [len(cards(hand)) for hand in hands[1:]]
    rest = [each for each in deck(Rules()) if each not in [*hidden, *cards(hands[0]), card(top)]]
    history, found = play(Game.position(hands, top, stock, rest), moves).seen_by(0), collections.Counter()
    for order in itertools.permutations(hidden):
        *others, pile = (part.tolist() for part in np.split(np.array(order), np.cumsum(sizes)))
        if all(hand == sorted(hand) for hand in others):
            try:
                game = play(Game.position([hands[0], *others], top, pile, rest), moves)
            except InputError:
                continue
            if game.seen_by(0) == history:
                found[whole_past(game)] += 1
    return history, found


def whole_past(game):
    return tuple(game.seen_by(seat) for seat in range(1, game.rules.players))


@pytest.mark.parametrize(
    ("hands", "stock", "moves"),
    [
        (["5o 1c 7b", "1e 3c"], "4b 3o 1o 6c", "5o draw draw"),
        (["5o 3b 7b", "1e 3c"], "4b 3o 1b 6c 4e", "5o draw draw 3o"),
        (["2o 1c 7b", "3c 4e", "1e"], "3o 4b 1o", "2o draw"),
        (["5o 4c 7b", "4o 3c", "1e"], "4b 3b 1o", "5o 4o draw 4b"),
    ],
)
def test_imagine_draws_each_fitting_deal_equally_often(hands, stock, moves):
    history, deals = every_fitting_deal(hands, "6o", stock, moves)
    drawn = collections.Counter(map(whole_past, history.imagine_many(3000, seed=0)))
    assert len(deals) > 3
    assert set(drawn) == set(deals)
    assert chisquare([drawn[past] for past in deals], [3000 * n / deals.total() for n in deals.values()]).pvalue > 0.001


def test_after_a_reshuffle_only_discards_are_drawn_and_each_equally_often():
    game = play(Game.position(["4e", "1c"], "6o", "1b", "3c 4c 5o", set_aside=True), "draw")
    hands = [set(twin.hand(0)) & set(cards("3c 4c 5o")) for twin in game.seen_by(1).imagine_many(900, seed=0)]
    drawn = collections.Counter(each for (each,) in hands)
    assert len(drawn) == 3
    assert chisquare(list(drawn.values())).pvalue > 0.001


def test_a_seed_repeats_an_imagined_game_and_its_stock():
    history = Game.position(["4e 5e", "1c 3c 4c"], "6o").seen_by(0)
    drawn = [tuple(play(history.imagine(seed), "draw").hand(0)) for seed in [*range(50), 7]]
    assert (len(set(drawn)) > 25, drawn[-1]) == (True, drawn[7])


def test_a_game_at_the_limit_of_steps_has_a_small_history():
    game = Game.position(["4e", "1c"], "6o", set_aside=True, max_steps=100_000)
    tables = Tables.from_games([game])
    assert tables.reset().truncated.all()
    (history,) = tables.histories([0])
    assert len(pickle.dumps(history)) < 1_000_000
    assert (history.array()[0, 0], KINDS[history.array()[-1, 0]]) == (1, "cut_off")
    assert len(history.imagine(0).history) == 100_000


def test_turns_that_slips_pile_up_all_reach_the_history():
    game = play(Game.position(["10o 4e", "1c"], "6o"), "10o")
    for seat in [0, 1] * 200:
        game.penalise_slip(seat)
    tables = Tables.from_games([game])
    tables.reset(), tables.step([card("oros")])
    assert sum(event.kind == "misses_turn" for event in play(game, "oros").seen_by(0).events) == 400
    assert tables.histories([0])[0].events[: len(game.seen_by(0).events)] == game.seen_by(0).events


def test_copies_keep_histories_of_their_own():
    game = Game.position(["3o 4o 1e", "1o 1c"], "6o")
    twins = [game.copy(), copy.deepcopy(game), pickle.loads(pickle.dumps(game))]
    play(game, "3o")
    assert {play(twin, "4o").seen_by(1).events[-1].action for twin in twins} == {card("4o")}
    assert game.seen_by(1).events[-1].action == card("3o")


# Positions


def test_a_position_is_set_up_as_it_is_told():
    game = Game.position(
        ["Rey de copas, 2 e", [0], "1b"], "10o", "3c", "4c 5c", debt=2, suit="copas", direction=-1, seat=2
    )
    seen = decode(game.observe(0))
    assert (seen.hand, seen.debt, seen.suit, seen.direction, seen.stock_size) == (cards("12c 2e"), 2, 1, -1, 33)
    assert (game.seat, game.discards, card("3c") in play(game, "draw").hand(2)) == (2, cards("4c 5c"), True)
    assert History.parse(str(game.seen_by(0))) == game.seen_by(0)
    with pytest.raises(InputError, match="set up by hand"):
        save_record(game, "game.json")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hands": ["1o 6o", "1c"]}, "6 de oros is named twice"),
        ({"hands": ["8o", "1c"]}, "deck=48"),
        ({"hands": ["", "1c"]}, "seat 0 is empty"),
        ({"hands": "1o 1c"}, "one hand for each seat"),
        ({"hands": ["1o draw", "1c"]}, "'draw' is no card"),
        ({"players": 3}, "one hand for each seat"),
        ({"debt": 3}, "debt=3"),
        ({"suit": "copas"}, "Only a Sota"),
        ({"seat": 2}, "seat=2"),
        ({"speach": True}, "Did you mean 'speech'"),
    ],
)
def test_an_impossible_position_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        Game.position(**{"hands": ["1o", "1c"], "top": "6o"} | options)


# Tables


def play_forced(game):
    while len(game.legal_actions()) == 1:
        game.step(game.legal_actions()[0])
    return game


@given(any_rules(), seeds)
def test_tables_carry_games_on_with_their_histories(rules, seed):
    game, random = some_moment(rules, seed), np.random.default_rng(seed)
    guesses = game.seen_by(0).imagine_many(2, seed)[[1, 0, 1]]
    for given_games in [game, some_moment(Rules(3), seed)], guesses:
        tables = Tables.from_games(given_games, reward="drinks")
        games = [each.copy() for each in given_games]
        drunk, batch, earned = games[0].half_glasses, tables.reset(), 0
        while True:
            earned += batch.rewards[0, 0]
            seats = [random.integers(play_forced(each).rules.players) for each in games]
            histories = [each.seen_by(seat) for each, seat in zip(games, seats, strict=True)]
            assert tables.histories(seats) == histories
            assert (tables.history_arrays(seats) == [each.array() for each in histories]).all()
            if (batch.seats < 0).all():
                break
            actions = [random.choice(each.legal_actions() or [0]) for each in games]
            batch = tables.step(actions)
            for each, action in zip(games, actions, strict=True):
                each.over or each.step(action)
        assert tables.histories(seats, ended=True) == histories
        own, *others = np.subtract(games[0].half_glasses, drunk) / 2
        assert earned == pytest.approx(np.mean(others) - own, abs=1e-3)


@given(any_rules(), seeds)
def test_endless_tables_give_the_histories_of_this_game_and_the_last(rules, seed):
    tables, random = Tables([rules, Rules(max_steps=1)], 3, seed), np.random.default_rng(seed)
    batch = tables.reset()
    assert tables.histories(ended=True) == [None] * 3
    assert not tables.history_arrays(ended=True).any()
    for step in range(40):
        batch = tables.step((batch.action_masks * random.uniform(1, 2, (3, 57))).argmax(1))
        if step == 20:
            given_up = tables.histories()
            batch = tables.abandon([0, 1, 2], mano=1)
            assert tables.histories(ended=True) == given_up
        for history, seat, observation in zip(tables.histories(), batch.seats, batch.observations, strict=True):
            assert (history.seat, history.observe()["observation"].tobytes()) == (seat, observation.tobytes())
        for place in np.flatnonzero(batch.terminated | batch.truncated):
            (history,) = tables.histories([1], [place], ended=True)
            assert (history.observe()["observation"] == tables.final_observations([1], [place])).all()
            assert (history.array() == tables.history_arrays([1], [place], ended=True)).all()


def test_tables_that_move_apart_keep_their_last_games_whole():
    tables, random = Tables(Rules(4, speech=True), 8, seed=0), np.random.default_rng(0)
    masks, last = tables.reset().action_masks, [None] * 8
    for step in range(600):
        at = np.flatnonzero(random.random(8) < np.linspace(0.5, 1, 8))
        batch = tables.step((masks[at] * random.uniform(1, 2, (len(at), 57))).argmax(1), at)
        masks[at] = batch.action_masks
        for place in at[batch.terminated]:
            (last[place],) = tables.histories([0], [place], ended=True)
            assert last[place].events[-1].kind == "wins"
        if step % 250 == 100:
            masks = tables.reset().action_masks
        assert tables.histories([0] * 8, ended=True) == last
    assert all(last)


def test_a_given_deal_has_the_history_of_its_game():
    tables = Tables(Rules(3), 2, seed=0)
    tables.reset([5, 6])
    assert tables.histories([2, 2]) == [play_forced(Game(Rules(3), seed)).seen_by(2) for seed in (5, 6)]


@pytest.mark.parametrize("games", [[], [1], Game(seed=0), None])
def test_only_games_are_carried_on(games):
    with pytest.raises(InputError, match="games"):
        Tables.from_games(games)


# By hand


@given(any_rules(), seeds)
def test_a_history_reads_back_from_its_story(rules, seed):
    history = some_moment(rules, seed).seen_by(seed % rules.players)
    assert History.parse(str(history)) == history


START = "hand: 2o 5c 10b 4e 12e\ntop: 6o\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_history_is_read_as_people_write_and_save_it(encoding):
    text = """# Sábado
        Speech = Sí
        HAND: Dos de oros, 5 copas; sota bastos, 4e and Rey de espadas.
        top:\t6o

        1. me: 2o
        2. Seat 1 draws
        3. I play the Sota de bastos
        0: copas
        1\xa0draws a card
        1 3c  # lucky
        yo 5c
        player 1 draws 2
        I draw 1b, 7b"""
    Path("game.txt").write_text(text, encoding, newline="\r\n")
    game = Game.position(["2o 5c 10b 4e 12e", "1o 3o 4o 1e 3e"], "6o", "3b 4b 3c 6e 7e 7b 1b", speech=True)
    assert History.load("game.txt") == play(game, "2o silent draw 10b copas draw 3c 5c draw draw").seen_by(0)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("mano: 1 / 1. 1 2 de oros", "mano: 1 / 1: 2o"),
        ("mano: 1 / 1) 1 2o / 2) 0 draws 1o 7o", "mano: 1 / 1: 2o / I draw 1o 7o"),
        ("mano: 1 / 1. 2 de oros", "mano: 1 / 1: 2o"),
        ("yo: el tres de oros / 1: roba", "me: 3o / 1 draws"),
        ("mano: 1 / jugador 1 tira el dos de oros / yo robo el 3 de copas y 1b", "mano: 1 / 1: 2o / I draw 3c 1b"),
        ("mano: 1 / 1: 2o / robo 3c 1b", "mano: 1 / 1: 2o / I draw 3c 1b"),
        ("yo: Sota de copas a bastos / 1 roba dos cartas", "me: 10c / me: bastos / 1 draws 2"),
        ("juego la sota de copas y pido bastos / 1 roba una", "me: 10c / me: bastos / 1 draws 1"),
        ("mano: asiento 1 / asiento 1 echa un dos de oros / robo un 3c y un 1b", "mano: 1 / 1: 2o / I draw 3c 1b"),
        ("seat: 1 / mano: yo / tiro una sota de copas a oros", "seat: 1 / mano: 1 / me: 10c / me: oros"),
        ("I play the 10 of copas", "me: 10c"),
        ("I play a Sota of copas and name oros / 1 draws a card", "me: 10c / me: oros / 1 draws 1"),
    ],
)
def test_numbered_and_spanish_moves_are_read_as_they_are_meant(written, meant):
    one, other = (f"hand: 3o 10c 4e 5b 6b / top: 6o / {moves}".replace(" / ", "\n") for moves in (written, meant))
    assert History.parse(one) == History.parse(other)


@pytest.mark.parametrize(
    ("moves", "message"),
    [
        ("I play 3o", "line 3.*not in your hand"),
        ("I play 5c", "line 3.*cannot be played on the 6 de oros"),
        ("I draw 1c 3c", "line 3.*may not draw"),
        ("1 plays 3o", "line 3.*Seat 0 is to act"),
        ("I play 10b / 1 plays 3b", "line 4.*must name a suit.*'me: copas'"),
        ("I play 2o / I play 10b", "line 4.*must take the debt of 2.*'1: draws'"),
        ("I play 10b / me copas / 1 draws 1 / me 5c", "line 6.*must play the card that it drew"),
        ("I play 10b / me copas / 1: 12c / me 5c", "line 6.*must go on after its Rey"),
        ("I play 10b / me copas / 1: 1 2 de copas", "line 5.*'1 2 de copas' is no card"),
        ("I play 10b / me copas / 1: 1.2c", "line 5.*'1.2c' is no card"),
        ("I play 10b / me copas / 1: 10c / 1 de oros", "line 6.*with its seat"),
        ("mano: 2o 5c 10b 4e 12e", "line 3.*after 'hand:'"),
        ("I play 10b / I play 5c", "line 4.*must name a suit"),
        ("I play 2o / 1 plays 3o", "line 4.*a debt of 2"),
        ("I play 2o / 1 draws 3", "line 4.*draws 2 here"),
        ("I play 2o / 1 draws 3c 4c", "line 4.*do not see"),
        ("I play 2o / 1 plays 2o", "line 4.*on the pile"),
        ("I play 2o / 1 plays 2c / I draw 1c", "line 5.*4 cards here.*'I draw 3c 1b 5o 7e'"),
        ("I play 2o / 1 plays 2c / 1 plays 3c", "line 5.*debt of 4.*'I draw 3c 1b 5o 7e'"),
        ("I play 2o / 1 plays 2c / I draw 1c 3c 4c 5c", "line 5.*5 de copas cannot be in the stock"),
        ("I play 2o / 1 plays 2c / I draw 1c 3c 4c 6c 7c / 1 draws", "line 5.*so many cards"),
        ("I play 10b / me espadas / 1 draws 1 / 1 plays 3c", "line 6.*cannot be played"),
        # Of the two cards drawn, only the second can be of espadas.
        ("I play 10b / me espadas / 1 draws 2 / me 4e / 1 plays 11e / 1 plays 3e / me 5o", "line 8.*No deal allows"),
        ("6o", "line 3.*with its seat"),
        ("5 plays 3o", "line 3.*seat=5"),
        ("player: 3", "line 3.*Did you mean 'players'"),
        ("top: 5o", "line 3.*once"),
    ],
)
def test_an_impossible_history_is_refused_at_its_line(moves, message):
    with pytest.raises(InputError, match=message):
        History.parse(START + moves.replace(" / ", "\n"))


EVERY_USE = """
from chupate.envs import Game, History, Rules, Tables

game = Game(Rules(7, speech=True, max_steps=40), seed=1)
game.penalise_slip(2)
while len(game.history) < 30:
    game.step(game.legal_actions()[0])
history = game.seen_by(2)
tables = Tables.from_games(history.imagine_many(2, seed=0))
tables.step(tables.reset().action_masks.argmax(1))
print(History.parse(str(history)), history.imagine(0).seen_by(3), history.decisions()[0].sum(), *tables.histories())
print(tables.history_arrays().tolist(), Game.position(["2o", "1c"], "6o", debt=2).resample(0, 0).seen_by(1))
"""


def test_histories_are_the_same_with_compiling_turned_off(python):
    plain = python("-W", "error::RuntimeWarning", "-c", EVERY_USE, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert plain == python("-c", EVERY_USE)
    assert "new stock" in plain


OPENING = "hand: 1c 3c 4e 5b 6b\ntop: 6o\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OPENING + "0: 7o\n" + "1: 2c\n" * 100, "line 3, .*not in your hand"),
        (OPENING + "0: 6b\n" + "I get 1o\n" * 100, "line 52, .*cards that you get"),
        (OPENING + "0: 6b\n1: draws\n0: 5b\n" + "1: slips\n" * 5 + "\n" * 20_000, "10,000 lines without a move"),
    ],
    ids=["impossible", "cards", "blank"],
)
def test_a_history_is_refused_before_the_rest_of_it_is_read(text, message):
    with pytest.raises(InputError, match=message):
        History.parse(text + "what follows is never reached")
