"""Who sits at the table: people, with the names and talk that they type, and bots, whose speech is scripted."""

import math
import re
import unicodedata
from dataclasses import dataclass, field

import numpy as np

from ...agents.base import Agent
from ...envs.core.cards import CALL_OUT, SAY_DOS, SILENT, ULTIMA
from ...envs.core.engine import GLASS
from ...envs.game import Game
from ...envs.seating.seated import SeatedAgent
from ...support.checks import printable
from ...support.seeds import seed_from

HOST = 0
NAMES = ("Person", "Toro", "Gato", "Búho", "Zorro", "Lince", "Gallo", "Lobo")
MAX_TALK, MAX_NAME = 200, 20

# For each word that a seat may say: the mistake, the right answer, and the mistake's chance when sober and when drunk.
_MISTAKES = {
    ULTIMA: (SILENT, ULTIMA, (0.12, 0.5)),
    SAY_DOS: (SAY_DOS, SILENT, (0.08, 0.4)),
    CALL_OUT: (SILENT, CALL_OUT, (0.35, 0.65)),
}
GLASSES_WHEN_DRUNK = 25
_EMOJI = "[\u2190-\u2bff\ufe0f\U0001f000-\U0001faff]"
_EMOJI_JOINT = re.compile(f"((?<={_EMOJI})(?:\u200d(?={_EMOJI})|[\U000e0020-\U000e007f]{{1,8}}))")  # or a flag's tags


@dataclass
class Seat:
    name: str
    agent: Agent
    """Plays while `bot` is set. In a person's seat it is their stand-in."""
    bot: bool
    taken: bool = False
    """Whether a person has sat down here."""
    offered: bool = False
    """Whether anybody with the invitation may take it over from its bot."""
    sees_from: float = 0
    """The first line of the log whose secrets its person may read. After an offer, it is infinite until a deal."""
    ultima_ready: bool = False
    """Whether they have said "¡Última!" ahead of the card that calls for it."""
    hinted: bool = False
    """Whether they have had a hint for their next move."""
    drawn: set[int] = field(default_factory=set)
    """The cards that they have received since they last played or drew."""

    @property
    def awaits_deal(self) -> bool:
        """Whether somebody has taken it on offer, and plays from the next deal."""
        return self.taken and self.sees_from == math.inf


class ScriptedSpeech:
    """A bot for one seat in one game. The agent chooses its cards, and its speech errs more often as it drinks."""

    def __init__(self, agent: Agent, seed: int, earlier_half_glasses: int = 0) -> None:
        self.agent = agent
        self._random = np.random.default_rng(seed)
        self._earlier_half_glasses = earlier_half_glasses
        self._agent_seed = seed_from(self._random)
        self._seated: SeatedAgent | None = None
        self.to_replay: list[Game] = []
        """Where it acted before a restart. Choosing there again restores its random state and its memory."""

    def act(self, game: Game) -> int:
        """The action of the seat to act, from what that seat has witnessed."""
        while self.to_replay:
            self._choose(self.to_replay.pop(0))
        return self._choose(game)

    def _choose(self, game: Game) -> int:
        uniform = self._random.random()
        for word in _MISTAKES.keys() & game.legal_actions():
            mistake, right, chances = _MISTAKES[word]
            glasses = (game.half_glasses[game.seat] + self._earlier_half_glasses) / GLASS
            return mistake if uniform < np.interp(glasses, (0, GLASSES_WHEN_DRUNK), chances) else right
        if self._seated is None:  # not in __init__: reseeding runs a user's code, which must stay on one thread
            self._seated = SeatedAgent(self.agent).reseed(self._agent_seed)
        return self._seated.act_in(game)


def clean_text(text: str, keep_emoji: bool = False) -> str:
    """Typed text without control characters, and without invisible marks such as soft hyphens, which split words."""
    parts = _EMOJI_JOINT.split(text) if keep_emoji else [text]
    parts[::2] = (printable("".join(c for c in part if unicodedata.category(c) != "Cf")) for part in parts[::2])
    return "".join(parts).strip()


def clean_name(text: str) -> str:
    """A name with its accents and spaces normalised, so that records spell it alike from any keyboard."""
    return " ".join(unicodedata.normalize("NFC", clean_text(text)).split())


def has_word(pattern: str, text: str) -> bool:
    """Whether a regular expression matches a whole word of the text, in capitals or not."""
    plain = unicodedata.normalize("NFKC", text.replace("\N{COMBINING GRAPHEME JOINER}", "")).casefold()
    return bool(re.search(rf"(?<![^\W_]){pattern}(?![^\W_])", plain))
