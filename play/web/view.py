"""The JSON that the page is sent. All that concerns a game is built here, from what one seat may know."""

import functools
import itertools
import re
from collections.abc import Collection, Sequence
from dataclasses import asdict, fields

from ...arena.reviewing import COSTLIEST, Decision
from ...envs.core.cards import DRAW, NAME_SUIT
from ...envs.render.scene import Scene, glasses
from ...envs.rules import HOUSE_RULES, MAX_PLAYERS, SMALL_DECKS, SWITCHES, Rules
from ...support.checks import InputError
from ...support.seeds import MAX_SECRET
from ..match.advice import GameReview
from ..match.language import LANGUAGES, Json, in_language, move_in_words, sentence, words
from ..match.match import Match
from ..match.seats import MAX_NAME, MAX_TALK, NAMES

LINES_SENT = 60
LABEL_LENGTH = 10  # what fits a seat on a phone
BY_STRENGTH = ("random", "heuristic", "ppo-sober", "montecarlo", "ppo", "ppo-house", "ppo-memory", "search")
"""The built-in agents that the page describes, easiest first."""


def table_view(match: Match, seat: int, language: str, since: int = 0) -> dict[str, Json]:
    """The table as one seat sees it, with the latest lines of the log from the one numbered `since`."""
    scene, score = Scene.of_game(match.game, seat), match.score
    waiting = match.waiting_for(seat)
    say = functools.partial(sentence, language=language, names=match.names, you=seat)

    def why_not(action: int) -> str | None:
        reason = match.why_not(action, seat)
        return None if reason is None else say(reason)

    columns = zip(match.seats, scene.hand_sizes, score.wins, score.half_glasses, scene.missed_turns, strict=True)
    hand = scene.hands[seat] if match.sees_cards(seat) else []
    return {
        "rules": asdict(match.rules),
        "game": len(match.games),
        "finished": len(match.games) - (match.waiting not in ("next_game", "over")),
        "seat": seat,
        "people": match.people,
        "empty": match.empty,
        "asked": match.asked,
        "hints": match.hints,
        "may_come_back": match.seats[seat].bot and not match.seats[seat].awaits_deal and waiting != "over",
        "sequel": match.sequel,
        "waiting": waiting,
        "prompt": say(match.prompt(seat)),
        **_felt(scene),
        "stock": scene.stock_size,
        "turn": None if scene.to_act is None else scene.turn,
        "hand": [{"card": card, "why_not": why_not(card), "drawn": card in match.seats[seat].drawn} for card in hand],
        "suits": [action - NAME_SUIT for action in scene.legal_actions] if waiting == "suit" else [],
        "why_not_draw": why_not(DRAW),
        "may_say_ultima": waiting == "ultima" or match.may_say_ultima_early(seat),
        "ultima_ready": match.seats[seat].ultima_ready,
        "usual_share": score.usual_share,
        "seats": [
            {
                "name": in_language(player.name, language),
                "short": short_label(player.name, match.names),
                "person": player.taken or player.offered or not player.bot,
                "agent": player.agent.name if player.bot else None,
                "holds": holds,
                "wins": wins,
                "glasses": glasses(halves),
                "missed": missed,
            }
            for player, holds, wins, halves, missed in columns
        ],
        "winners": score.winners,
        "result": [{"key": line.key, "text": say(line)} for line in score.result],
        "lines": [
            {"number": number, "key": line.key, "seat": line.seat, "count": line.count, "text": say(line)}
            for number, line in match.lines_for(seat, since)[-LINES_SENT:]
        ],
        "seed": str(match.seed) if waiting == "over" else None,  # any sooner, it would reveal the hands
    }


def chances_view(values: dict[int, float], scene: Scene, names: list[str], language: str) -> dict[str, Json]:
    """Each legal move with its chance of winning, best first, and in words: a hint, or a part of a review."""
    return {
        "chances": list(values.items()),
        "words": {str(action): move_in_words(action, scene, names, language) for action in values},
    }


def review_view(review: GameReview, names: list[str], language: str) -> Json:
    """Every choice of the seat, the indices of the costliest ones, and its slips."""

    def choice_view(decision: Decision, scene: Scene) -> Json:
        return {
            **_felt(scene),
            **chances_view(decision.values, scene, names, language),
            "move": decision.action,
            "chance": decision.chance,
            "best": decision.best,
            "best_chance": decision.values[decision.best],
            "hand": scene.hands[review.seat],
            "holds": scene.hand_sizes,
        }

    return {
        "choices": [choice_view(decision, review.scenes[decision.number]) for decision in review.decisions],
        "costliest": [review.decisions.index(mistake) for mistake in review.mistakes[:COSTLIEST]],
        "slips": [sentence(line, language, names) for line in review.slips],
        "won": review.won,
    }


def _felt(scene: Scene) -> dict[str, Json]:
    return {"top": scene.top, "suit": scene.suit, "direction": scene.direction, "debt": scene.debt}


def page_config(
    agents: Collection[str], rules: Rules, lineup: Sequence[str], language: str | None = None, name: str | None = None
) -> dict[str, Json]:
    """The choices of the set-up form, with the other arguments as its defaults, and the words of every language."""
    families = {agent: _family(agent) for agent in agents}
    in_order = sorted(agents, key=lambda agent: [*BY_STRENGTH, "cfr", "own"].index(families[agent]))
    # A house rule that a language has no words for yet is shown by its help.
    helps = {field.name: field.metadata["help"] for field in fields(Rules) if field.name in SWITCHES}
    return {
        "agents": in_order,
        "families": families,
        "labels": {agent: short_label(agent, agents) for agent in agents},
        "rules": asdict(rules),
        "standard": {name: getattr(Rules, name) for name in HOUSE_RULES},
        "decks": [_deck_limits(deck) for deck in (40, 48, *SMALL_DECKS)],
        "opponents": lineup,
        "language": language,
        "name": name,
        "max_seed": str(MAX_SECRET),
        "names": NAMES,
        "max_name": MAX_NAME,
        "max_talk": MAX_TALK,
        "words": {code: words(code) | {"page": helps | words(code)["page"]} for code in LANGUAGES},
    }


def short_label(name: str, names: Collection[str]) -> str:
    """A long name cut down to a part that none of the other `names` has, such as "…4-seed1"."""
    if len(name) <= LABEL_LENGTH:
        return name
    pieces = [piece.span() for piece in re.finditer(r"[^\W_]+", name)]
    spans = [(first[0], last[1]) for first, last in itertools.combinations_with_replacement(pieces, 2)]
    own = [(start, end) for start, end in spans if not any(name[start:end] in other for other in set(names) - {name})]
    # Of the parts that fit, take the one that ends last, and then the longest. If none fits, take the shortest.
    start, end = min(own, key=lambda s: (max(s[1] - s[0], LABEL_LENGTH - 1), -s[1], s[0]), default=(0, len(name)))
    return "…" * (start > 0) + name[start:end] + "…" * (end < len(name))


def _family(name: str) -> str:
    """The key of an agent's description: `montecarlo-20` has that of `montecarlo`, and `ppo-v1` that of `ppo`."""
    family = re.sub(r"(-v\d+)?(-\d+)?$", "", name.removeprefix("sample:"))
    return family if family in (*BY_STRENGTH, "cfr") else "own"


def _deck_limits(deck: int) -> Json:
    """The most players that a deck seats, and the switches that it refuses."""

    def allows(option: str, value: int | bool) -> bool:
        try:
            Rules.from_options({"deck": deck, option: value})
        except InputError:
            return False
        return True

    seats = max(players for players in range(2, MAX_PLAYERS + 1) if allows("players", players))
    return {"cards": deck, "seats": seats, "refuses": [switch for switch in SWITCHES if not allows(switch, True)]}
