"""Setting a table up by hand, and playing on it in the game's own words."""

import numpy as np
from hypothesis import strategies as st

from chupate.envs import Game, Rules, action_number

card = action_number


def cards(names):
    return [card(name) for name in names.split()]


def deck(rules):
    return [number for number in range(48) if rules.deck == 48 or number % 12 + 1 not in (8, 9)]


def play(game, names):
    for action in cards(names):
        game.step(action)
    return game


def legal(game):
    return set(game.legal_actions())


def these(names):
    return set(cards(names))


def holds(game, seat):
    return set(game.hand(seat))


def random_game(rules, seed):
    """A game at its deal and after each random action. It is one object, which moves on."""
    game, random = Game(rules, seed=seed, mano=seed % rules.players), np.random.default_rng(seed)
    yield game
    while not game.over:
        game.step(random.choice(game.legal_actions()))
        yield game


def finished_game(rules, seed):
    return list(random_game(rules, seed))[-1]


@st.composite
def any_rules(draw):
    players = draw(st.integers(2, 8))
    size = 48 if players == 8 else draw(st.sampled_from([40, 48]))
    return Rules(
        players,
        deck=size,
        cards_dealt=min(draw(st.sampled_from([5, 5, 2, 4, 7, 10])), (size - 1) // players),
        draw=draw(st.sampled_from(["two", "one", "until"])),
        may_draw=draw(st.booleans()),
        stacking=not draw(st.booleans()),
        speech=draw(st.booleans()),
        dos_on_dos=draw(st.booleans()),
        rey_can_finish=draw(st.booleans()),
        max_steps=draw(st.sampled_from([300, 300, 300, 30, 2])),
    )


seeds = st.integers(0, 2**40)
EVERY_SIZE = [Rules(players, 48 if players == 8 else 40) for players in range(2, 9)]
EACH_HOUSE_RULE = [{"cards_dealt": 7}, {"draw": "one"}, {"draw": "until"}, {"may_draw": True}, {"stacking": False}]
