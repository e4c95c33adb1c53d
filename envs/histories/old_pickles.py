"""Working out the log of a Game that the first release pickled."""

import contextlib

import numpy as np

from ...support.checks import InputError
from ..core.cards import CARDS, DRAW
from ..game import Game, Move
from ..records import apply
from ..rules import HAND
from .following import Follower
from .positions import cards_left


def restore_log(game: Game) -> None:
    """Give a game its log. If none can be found, the game plays on all the same, and only its histories are refused."""
    game._make_room_for_missed_turns()
    # A resampled game has lost its deal, and after a reshuffle its first top too, so each is tried.
    for top in [*game.discards[:1], *cards_left(game.rules, [])] if game._resampled else [None]:
        with contextlib.suppress(InputError):
            if (_from_seed(game) if top is None else _from_moves(game, top)) and _explains_every_view(game):
                return
    game._log, game._logged = np.zeros((1, 3), np.uint8), 1


def _from_seed(game: Game) -> bool:
    again = Game(game.rules, game.seed, game.order, game.mano)
    for event in game.history:
        apply(again, event)
    game._log, game._logged = again._log, again._logged
    return True


def _from_moves(game: Game, top: int) -> bool:
    cards = cards_left(game.rules, [top])
    hands = [cards[HAND * seat :][:HAND] for seat in range(game.rules.players)]
    follower, events = Follower(Game.position(hands, top, seat=game.mano, **vars(game.rules)), None), game.history
    for place, event in enumerate(events):
        fits = False
        if isinstance(event, Move) and event.action == DRAW and not follower.game.debt:
            later = (events[at] for at in range(place + 1, len(events)))
            move = next((each for each in later if isinstance(each, Move)), None)
            fits = move.seat == event.seat and move.action < CARDS if move else game.question == "drawn_card"
        follower.follow(event, [], fits)
    return game._find_past(follower.seen())


def _explains_every_view(game: Game) -> bool:
    return all(
        np.array_equal(game.seen_by(seat).observe()["observation"], game.observe(seat)["observation"])
        for seat in range(game.rules.players)
    )
