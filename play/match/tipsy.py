"""A bot at a party: any agent's cards, with a person's lapses of speech."""

import numpy as np

from ...agents.base import Agent
from ...envs.core.cards import CALL_OUT, SAY_DOS, SILENT, ULTIMA
from ...envs.core.engine import GLASS
from ...envs.game import Game
from ...envs.seating.seated import SeatedAgent
from ...support.seeds import seed_from

# The chance of each lapse when sober, and at worst.
FORGETS, SLIPS, OVERLOOKS = (0.12, 0.5), (0.08, 0.4), (0.35, 0.65)
GLASSES_TO_THE_WORST = 25

# By the word that a seat may say: the chances of a lapse, the lapse, and the proper answer.
_SPEECH = {
    ULTIMA: (FORGETS, SILENT, ULTIMA),
    SAY_DOS: (SLIPS, SAY_DOS, SILENT),
    CALL_OUT: (OVERLOOKS, SILENT, CALL_OUT),
}


class Tipsy:
    """One seat in one game. It leaves the cards to an agent, and does its talking.

    `carried` is the half-glasses of earlier games.
    """

    def __init__(self, agent: Agent, seed: int, carried: int = 0) -> None:
        self.agent, self._random, self._carried = agent, np.random.default_rng(seed), carried
        self._agent_seed = seed_from(self._random)
        self._seated: SeatedAgent | None = None
        self._recalled: list[Game] = []

    def recall(self, game: Game) -> None:
        """It acted here before a restart. Thinking that through again brings its chance and its memory back."""
        self._recalled.append(game.copy())

    def act(self, game: Game) -> int:
        """The action of the seat to act, from what that seat has witnessed."""
        while self._recalled:
            self._choose(self._recalled.pop(0))
        return self._choose(game)

    def _choose(self, game: Game) -> int:
        uniform, legal = self._random.random(), game.legal_actions()
        for word in _SPEECH.keys() & legal:
            chances, lapse, proper = _SPEECH[word]
            glasses = (game.half_glasses[game.seat] + self._carried) / GLASS
            return lapse if uniform < np.interp(glasses, (0, GLASSES_TO_THE_WORST), chances) else proper
        if self._seated is None:  # only now, since reseeding runs a user's code, which must stay on one thread
            self._seated = SeatedAgent(self.agent).reseed(self._agent_seed)
        return self._seated.act_in(game)
