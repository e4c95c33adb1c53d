"""A match as the browser gets it. Everything sent is built here, from what the person's seat may know."""

from dataclasses import asdict
from typing import Any

from ..envs.core.cards import DRAW, NAME_SUIT
from ..envs.render.text import glasses
from .language import sentence
from .match import PERSON, Match
from .story import Line, why_not

LINES_SENT = 60


def view(match: Match, language: str) -> dict[str, Any]:
    game, waiting = match.game, match.waiting
    legal = game.legal_actions() if game.seat == PERSON else []

    def say(line: Line) -> str:
        return sentence(line, language, match.names, PERSON)

    def why(action: int) -> str | None:
        return None if action in legal else say(why_not(game, PERSON, action))

    columns = match.names, [None, *match.opponents], match.wins, match.half_glasses, game.missed_turns
    lines = list(match.lines)[-LINES_SENT:]
    return {
        "rules": asdict(match.rules),
        "game": len(match.games),
        "waiting": waiting,
        "prompt": say(match.prompt),
        "top": game.top,
        "suit": game.suit,
        "direction": game.direction,
        "debt": game.debt,
        "stock": game.stock_size,
        "turn": None if game.over else game.turn,
        "hand": [{"card": card, "why_not": why(card), "drawn": card in match.drawn} for card in game.hand(PERSON)],
        "suits": [action - NAME_SUIT for action in legal] if waiting == "suit" else [],
        "why_not_draw": why(DRAW),
        "may_say_ultima": waiting == "ultima" or match.may_say_ultima_early,
        "ultima_ready": match.ultima_ready,
        "usual_share": match.usual_share,
        "seats": [
            {
                "name": name,
                "agent": agent and agent.name,
                "holds": len(game.hand(seat)),
                "wins": wins,
                "glasses": glasses(halves),
                "missed": missed,
            }
            for seat, (name, agent, wins, halves, missed) in enumerate(zip(*columns, strict=True))
        ],
        "winners": match.winners,
        "result": [{"key": line.key, "text": say(line)} for line in match.result],
        "lines": [
            {"number": number, "key": line.key, "seat": line.seat, "count": line.count, "text": say(line)}
            for number, line in enumerate(lines, match.told - len(lines))
        ],
        "seed": str(match.seed) if waiting == "over" else None,  # any sooner, it would give the hands away
    }
