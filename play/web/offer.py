"""What the page's set-up form offers: the tables that `Rules` allows, and the opponents."""

import itertools
import re
from collections.abc import Collection, Sequence
from dataclasses import asdict, fields
from typing import Any

from ...envs.rules import MAX_PLAYERS, SMALL_DECKS, SWITCHES, Rules
from ...support.checks import InputError
from ...support.seeds import MAX_SECRET
from ..match.language import LANGUAGES, words
from ..match.seats import NAMES
from ..match.talk import MAX_NAME, MAX_TALK

BY_STRENGTH = ("random", "heuristic", "ppo-sober", "montecarlo", "ppo", "ppo-memory", "search")
"""The built-in agents that the page describes, easiest first."""
LABEL_LENGTH = 10  # what fits a seat on a phone


def offer(agents: Collection[str], rules: Rules, lineup: Sequence[str], language: str | None) -> dict[str, Any]:
    """The form's choices and first values, with the words of every language. The arguments are `make_app`'s."""
    kinds = {name: _kind(name) for name in agents}
    order = [*BY_STRENGTH, "cfr", "own"]
    return {
        "agents": sorted(agents, key=lambda name: order.index(kinds[name])),
        "kinds": kinds,
        "labels": {name: label(name, agents) for name in agents},
        "rules": asdict(rules),
        "decks": _decks(),
        "opponents": list(lineup),
        "language": language,
        "max_seed": str(MAX_SECRET),
        "names": NAMES,
        "max_name": MAX_NAME,
        "max_talk": MAX_TALK,
        "words": {each: _words(each) for each in LANGUAGES},
    }


def label(name: str, names: Collection[str]) -> str:
    """A long name cut down to a part that none of the other `names` has, such as "…4-seed1"."""
    if len(name) <= LABEL_LENGTH:
        return name
    pieces = [found.span() for found in re.finditer(r"[^\W_]+", name)]
    spans = [(first[0], last[1]) for first, last in itertools.combinations_with_replacement(pieces, 2)]
    own = [(start, end) for start, end in spans if not any(name[start:end] in each for each in set(names) - {name})]
    # The last part that fits, as long as it can be; or else the shortest.
    start, end = min(own, key=lambda s: (max(s[1] - s[0], LABEL_LENGTH - 1), -s[1], s[0]), default=(0, len(name)))
    return "…" * (start > 0) + name[start:end] + "…" * (end < len(name))


def _words(language: str) -> dict[str, Any]:
    """A house rule that the language has no words for yet is shown by its help."""
    helps = {each.name: each.metadata["help"] for each in fields(Rules) if each.name in SWITCHES}
    return words(language) | {"page": helps | words(language)["page"]}


def _kind(name: str) -> str:
    """Whose description an agent gets: `montecarlo-20` and `ppo-v1` get their family's."""
    family = re.sub(r"(-v\d+)?(-\d+)?$", "", name.removeprefix("sample:"))
    return family if family in (*BY_STRENGTH, "cfr") else "own"


def _allowed(**options: Any) -> bool:
    try:
        Rules(**options)
    except InputError:
        return False
    return True


def _decks() -> list[dict[str, Any]]:
    """Each deck, with the most players that it seats and the switches that it refuses."""
    return [
        {
            "cards": deck,
            "seats": max(players for players in range(2, MAX_PLAYERS + 1) if _allowed(deck=deck, players=players)),
            "refuses": [name for name in SWITCHES if not _allowed(deck=deck, **{name: True})],
        }
        for deck in (40, 48, *SMALL_DECKS)
    ]
