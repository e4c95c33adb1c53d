"""The chances that the network is given, against counting by hand and against the cards really held."""

import numba
import numpy as np
import pytest
from table import cards

from chupate.agents import load_agent
from chupate.agents.networks.beliefs import BELIEF, balance, believe, chance_of_any, expected
from chupate.envs import Game, Rules, Tables
from chupate.envs.core.cards import DECK_40, DOSES, cards_in
from chupate.envs.core.observation import LAYOUT, STATE


@numba.njit  # never cached, so that it holds today's beliefs
def _ask(views, wanted, beliefs, weights, answers):
    for row, view in enumerate(views):
        unseen = DECK_40 & ~(cards_in(view.hand) | cards_in(view.discards) | cards_in(view.top))
        balance(view, view.players, unseen, weights[0], weights[1])
        believe(view, 1, weights[0], beliefs[0])
        answers[0, row], answers[1, row] = chance_of_any(beliefs[0], wanted), expected(beliefs[0], wanted)


def next_seat_holds(views, wanted):
    """The chance of any card of a set, and the number of them to expect."""
    answers = np.zeros((2, len(views)))
    _ask(views, wanted, np.zeros(1, BELIEF), np.zeros((2, 48), np.float32), answers)
    return answers


def test_with_nothing_deduced_every_hand_is_equally_likely():
    views = Game.position(["1o 3o", "4c 5c 6c", "4e"], "6o").observe(0)["observation"].view(LAYOUT)
    no_dos = 33 / 37 * 32 / 36 * 31 / 35
    assert next_seat_holds(views, DOSES)[:, 0] == pytest.approx([1 - no_dos, 3 * 4 / 37], abs=1e-5)


def test_what_one_seat_cannot_hold_is_likelier_in_another():
    """Four cards are unseen, and the last seat holds two that are no Dos. The next seat or the stock has the Dos."""
    hands, stock = ["1o", "2c", "4e 5e"], "6b"
    rest = set(cards(f"{' '.join(hands)} {stock} 6o"))
    views = Game.position(hands, "6o", stock, set_aside=True).observe(0)["observation"].view(LAYOUT)
    views["discards"][0] = [number not in rest for number in range(48)]
    views["could_hold"][0, 1:3] = 0
    views["could_hold"][0, 1, cards("2c 4e 5e 6b")], views["could_hold"][0, 2, cards("4e 5e 6b")] = 1, 2
    assert next_seat_holds(views, DOSES)[:, 0] == pytest.approx([0.5, 0.5], abs=0.02)


@pytest.mark.parametrize("players", [2, 4, 7])
def test_the_chances_come_true_in_random_games(players):
    tables, agent = Tables(Rules(players), 20_000, seed=0), load_agent("random", seed=0)
    batch = tables.reset()
    for _ in range(30):
        batch = tables.step(agent.act_batch(*batch[:2]))
    states, wanted = tables.state().view(STATE)[:, 0], cards("1o 3c 4e 5b")
    chances = next_seat_holds(states["seen"].copy(), sum(1 << each for each in wanted))[0]
    held = states["hands"][:, 1, wanted].any(1)
    for part in np.array_split(chances.argsort(), 4):
        assert held[part].mean() == pytest.approx(chances[part].mean(), abs=0.03)
