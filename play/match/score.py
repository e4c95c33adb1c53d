"""The standing of a match."""

from collections.abc import Sequence

import numpy as np

from ...envs.game import Game
from ...envs.match import match_winners
from .story import Line, ending


class Score:
    """After these `games`. While the last one is `unshared`, the glasses for its winning card do not count yet."""

    def __init__(self, games: Sequence[Game], unshared: bool) -> None:
        self._game = games[-1]
        players = self._game.rules.players
        spared = self._game.copy()
        if unshared:
            spared.share_glasses([0] * players)
        self.usual_share: list[int] = np.subtract(self._game.half_glasses, spared.half_glasses).tolist()
        """While a person has glasses to share: how a program would. Otherwise zeros."""
        self.wins = [sum(game.winner == seat for game in games) for seat in range(players)]
        self.half_glasses: list[int] = np.sum([game.half_glasses for game in (*games[:-1], spared)], 0).tolist()
        self.winners: list[int] = []
        """The seats that take the match, once it is over."""
        if len(games) == players and self._game.over and not unshared:
            self.winners = np.flatnonzero(match_winners(np.array(self.wins), np.array(self.half_glasses))).tolist()

    @property
    def result(self) -> list[Line]:
        """Who has won the match and why, or before that the game. It is empty while a game goes on."""
        if len(self.winners) > 1:
            return [*(Line("shares_match", seat) for seat in self.winners), Line("by_nothing")]
        if self.winners:
            (seat,) = self.winners
            reason = "by_wins" if self.wins.count(self.wins[seat]) == 1 else "by_glasses"
            return [Line("takes_match", seat), Line(reason, seat, count=self.half_glasses[seat])]
        return [ending(self._game)] if self._game.over else []
