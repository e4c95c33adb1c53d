"""A bot at a party: any agent's cards, with a person's lapses of speech."""

import numpy as np

from ..agents.base import Agent
from ..envs.core.cards import CALL_OUT, SAY_DOS, SILENT, ULTIMA
from ..envs.core.engine import GLASS
from ..envs.core.observation import LAYOUT
from ..support.seeds import seed_from

# The chance of each lapse when sober, and at worst.
FORGETS, SLIPS, OVERLOOKS = (0.12, 0.5), (0.08, 0.4), (0.35, 0.65)
GLASSES_TO_THE_WORST = 25


class Tipsy(Agent):
    """Leaves the cards to an agent, and does its talking. `carried` is the half-glasses of earlier games."""

    def __init__(self, agent: Agent, seed: int, carried: int = 0) -> None:
        super().__init__(agent.name, seed)
        self._agent, self._carried = agent.fork(seed_from(self._random)), carried

    def _choose(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        glasses = (observations.view(LAYOUT)["half_glasses"][:, 0, 0].astype(int) + self._carried) / GLASS
        uniforms, actions = self._random.random(len(masks)), np.zeros(len(masks), np.int64)
        for asked, chances, lapse, proper in (
            (ULTIMA, FORGETS, SILENT, ULTIMA),
            (SAY_DOS, SLIPS, SAY_DOS, SILENT),
            (CALL_OUT, OVERLOOKS, SILENT, CALL_OUT),
        ):
            lapses = uniforms < np.interp(glasses, (0, GLASSES_TO_THE_WORST), chances)
            actions[masks[:, asked]] = np.where(lapses, lapse, proper)[masks[:, asked]]
        cards = ~masks[:, SILENT]
        actions[cards] = self._agent.act_batch(observations[cards], masks[cards])
        return actions
