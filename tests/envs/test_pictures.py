"""Pictures of a table: frames, animations and notebooks."""

import io
import sys
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from PIL import Image, ImageSequence
from table import EVERY_SIZE, card, deck, finished_game, play, random_game

from chupate.envs import Game, Rules, env, save_record
from chupate.envs.render.art import drawing
from chupate.play import animation
from chupate.train import Settings, train
from chupate.train.training import notebook_progress

ID, SHAPE = "chupate/ChupateDos-v0", (560, 800, 3)
MOMENT = {"hands": ["2o 5c", "10b 2e 4o", "1b"], "top": "10e", "suit": "oros", "speech": True}


def picture(game):
    return np.array(Image.open(io.BytesIO(game._repr_png_())))


def frames(path):
    with Image.open(path) as gif:
        return np.array([frame.convert("RGB") for frame in ImageSequence.Iterator(gif)])


def exchanged(order, first, second):
    order = list(order)
    order[first], order[second] = order[second], order[first]
    return order


@pytest.mark.parametrize("rules", [*EVERY_SIZE, Rules(deck=8), Rules(deck=10), Rules(max_steps=3)], ids=str)
def test_every_frame_of_a_game_has_one_size(rules):
    table, seen = env(**vars(rules) | {"speech": rules.players > 2}, render_mode="rgb_array"), set()
    table.reset(seed=0)
    for player in table.agent_iter():
        if table.game.question not in seen:
            seen.add(table.game.question)
            frame = table.render()
            assert (frame.shape, frame.dtype) == (SHAPE, np.uint8)
        table.action_space(player).seed(len(table.game.history))
        table.step(None if table.game.over else table.action_space(player).sample(table.last()[0]["action_mask"]))
    assert None in seen


@pytest.mark.parametrize(
    "make",
    [
        lambda: env(players=3, render_mode="rgb_array"),
        lambda: gymnasium.make(ID, players=3, render_mode="rgb_array"),
        lambda: gymnasium.make_vec(ID, 1, players=3, render_mode="rgb_array"),
    ],
)
def test_a_picture_changes_with_a_seats_own_cards_and_not_with_hidden_ones(make):
    def after_the_deal(order):
        table = make()
        table.reset(seed=0, options={"mano": 0, "order": order})
        return np.array(table.render()).reshape(SHAPE)

    order = exchanged(deck(Rules()), 15, 8)  # seat 0 has a choice on the Caballo de oros
    usual = after_the_deal(order)
    assert np.array_equal(usual, after_the_deal(exchanged(exchanged(order, 1, 2), 4, 30)))
    assert not np.array_equal(usual, after_the_deal(exchanged(order, 12, 30)))


def test_later_in_a_game_too_a_picture_tells_nothing_of_hidden_cards():
    for game in list(map(Game.copy, random_game(Rules(3, speech=True), seed=1)))[5:30:8]:
        other = game.resample(game.seat, seed=0)
        assert [other.hand(seat) for seat in range(3)] != [game.hand(seat) for seat in range(3)]
        assert game._repr_png_() == other._repr_png_()


@pytest.mark.parametrize(
    "change",
    [
        {"suit": "bastos"},
        {"top": "10c"},
        {"direction": -1},
        {"set_aside": True},
        {"hands": ["2o 5c", "10b", "1b 2e 4o"]},
    ],
    ids=str,
)
def test_a_picture_shows(change):
    assert not np.array_equal(picture(Game.position(**MOMENT)), picture(Game.position(**MOMENT | change)))


def test_a_debt_is_shown_in_red():
    def red(debt):
        return (picture(Game.position(["2c 5c", "1b"], "2o", debt=debt)) == (0xB3, 0x23, 0x2B)).all(-1).sum()

    assert red(4) > red(0) + 3000


def test_both_ends_of_the_largest_hand_are_in_sight():
    cards = [each for each in range(48) if each != card("6o")]
    hands = [cards[:place] + cards[place + 1 :] for place in (0, 1, 45, 46)]
    games = [Game.position([hand, list(set(cards) - set(hand))], "6o", deck=48) for hand in hands]
    assert len({game._repr_png_() for game in games}) == len(games)


def test_no_two_cards_look_alike():
    assert len({drawing(f"card-{each}", 56).tobytes() for each in range(48)}) == 48


def test_a_vector_environment_draws_what_the_single_one_does():
    order = exchanged(deck(Rules()), 15, 8)
    one, many = (make(ID, players=3, render_mode="rgb_array") for make in (gymnasium.make, gymnasium.make_vec))
    for table in (one, many):
        table.reset(seed=0, options={"mano": 0, "order": order})
    assert np.array_equal(one.render(), many.render()[0])


def test_an_animation_has_a_frame_for_each_move_and_shows_one_seats_view(chupate):
    def animated(order, name, *flags):
        save_record(play(Game(order=order), "1o 2o draw"), "game.json", ["a" * 200, "$\\frac <b>"])
        assert chupate("replay", "game.json", "--gif", name, *flags).status == 0
        return frames(name)

    order = exchanged(deck(Rules()), 10, 7)  # the Sota de oros is turned up
    usual = animated(order, "usual.gif", "--seat", 1)
    hidden = exchanged(exchanged(order, 2, 30), 11, 31)  # a card that seat 0 is dealt, and one that it draws
    assert usual.shape == (5, *SHAPE)  # the deal, three moves, and "The record ends here"
    assert np.array_equal(usual, animated(hidden, "hidden.gif", "--seat", 1))
    assert not np.array_equal(usual, animated(order, "other.gif"))
    assert not np.array_equal(usual, animated(order, "spanish.gif", "--seat", 1, "--language", "es"))


def test_an_animation_overwrites_nothing_and_has_a_limit(refused, monkeypatch):
    save_record(finished_game(Rules(), seed=0), "game.json")
    Path("mine.gif").write_text("my work")
    assert "mine.gif exists" in refused("replay", "game.json", "--gif", "mine.gif")
    assert "must end in .gif" in refused("replay", "game.json", "--gif", "game.mp4")
    monkeypatch.setattr(animation, "MAX_MOVES", 3)
    assert "an animation may have 3" in refused("replay", "game.json", "--gif", "long.gif")
    assert (sorted(path.name for path in Path().iterdir()), Path("mine.gif").read_text()) == (
        ["game.json", "mine.gif"],
        "my work",
    )


def test_training_shows_one_bar_in_a_notebook_and_none_in_a_terminal(monkeypatch):
    bars, shell = [], SimpleNamespace()

    def display(forms, **_):
        bars.append(dict(forms))
        return SimpleNamespace(update=lambda forms, **_: bars[-1].update(forms))

    ipython = SimpleNamespace(get_ipython=lambda: shell, display=SimpleNamespace(display=display), version_info=(9, 0))
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    assert notebook_progress(Settings()) is None
    shell.kernel = object()
    train(Settings(steps=1000, eval_games=20, tables=64, out="notebook"))
    [bar] = bars
    assert bar["text/html"].startswith('<progress value="1.000">')
    assert "of 20 games against heuristic" in bar["text/plain"]
