"""A match as the browser gets it. Everything sent is built here, from what the person's seat may know."""

from dataclasses import asdict
from typing import Any

from ..agents.base import Agent
from ..arena.display import COSTLIEST
from ..arena.results import Decision
from ..envs.core.cards import DRAW, NAME_SUIT
from ..envs.history import History
from ..envs.render.scene import Scene
from ..envs.render.text import glasses
from .advice import reviewed, scene_at
from .language import sentence
from .match import PERSON, Match
from .story import Line, why_not

LINES_SENT = 60


def table_view(scene: Scene) -> dict[str, Any]:
    """What lies on the felt, now or at a moment of a review."""
    return {"top": scene.top, "suit": scene.suit, "direction": scene.direction, "debt": scene.debt}


def view(match: Match, language: str) -> dict[str, Any]:
    game, waiting = match.game, match.waiting
    scene = Scene.of_game(game, PERSON)
    legal = scene.legal_actions

    def say(line: Line) -> str:
        return sentence(line, language, match.names, PERSON)

    def why(action: int) -> str | None:
        return None if action in legal else say(why_not(game, PERSON, action))

    columns = match.names, [None, *match.opponents], match.wins, match.half_glasses, scene.missed_turns
    lines = list(match.lines)[-LINES_SENT:]
    return {
        "rules": asdict(match.rules),
        "game": len(match.games),
        "waiting": waiting,
        "prompt": say(match.prompt),
        **table_view(scene),
        "stock": scene.stock_size,
        "turn": None if scene.to_act is None else scene.turn,
        "hand": [{"card": card, "why_not": why(card), "drawn": card in match.drawn} for card in scene.hands[PERSON]],
        "suits": [action - NAME_SUIT for action in legal] if waiting == "suit" else [],
        "why_not_draw": why(DRAW),
        "may_say_ultima": waiting == "ultima" or match.may_say_ultima_early,
        "ultima_ready": match.ultima_ready,
        "usual_share": match.usual_share,
        "seats": [
            {
                "name": name,
                "agent": agent and agent.name,
                "holds": scene.hand_sizes[seat],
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


def review_view(history: History, adviser: Agent) -> dict[str, Any]:
    """A review as the browser gets it: every choice of the seat, and the places among them of the costliest."""
    found = reviewed(history, adviser)
    return {
        "choices": [_choice(decision) for decision in found.decisions],
        "costliest": [found.decisions.index(decision) for decision in found.mistakes[:COSTLIEST]],
        "won": scene_at(history).winner == history.seat,
    }


def _choice(decision: Decision) -> dict[str, Any]:
    scene = scene_at(decision.history)
    return table_view(scene) | {
        "move": decision.action,
        "chance": decision.chance,
        "best": decision.best,
        "best_chance": decision.values[decision.best],
        "chances": list(decision.values.items()),
        "hand": scene.hands[decision.history.seat],
        "holds": scene.hand_sizes,
    }
