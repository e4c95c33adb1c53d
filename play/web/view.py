"""A match as the browser gets it. Everything sent of a game is built here, from what one seat may know."""

from dataclasses import asdict
from typing import Any

from ...arena.display import COSTLIEST
from ...envs.core.cards import DRAW, NAME_SUIT
from ...envs.render.scene import Scene
from ...envs.render.text import glasses
from ..match.advice import Choice, GameReview
from ..match.language import move_in_words, sentence
from ..match.match import Match
from ..match.story import Line

LINES_SENT = 60


def view(match: Match, seat: int, language: str, since: int = 0) -> dict[str, Any]:
    """It has the latest lines, from the one numbered `since`."""
    scene, score = Scene.of_game(match.game, seat), match.score
    waiting, names = match.waiting_for(seat), match.names

    def say(line: Line) -> str:
        return sentence(line, language, names, seat)

    def why_not(action: int) -> str | None:
        reason = match.why_not(action, seat)
        return None if reason is None else say(reason)

    columns = zip(match.seats, scene.hand_sizes, score.wins, score.half_glasses, scene.missed_turns, strict=True)
    hand = [] if waiting == "friends" else scene.hands[seat]
    return {
        "rules": asdict(match.rules),
        "game": len(match.games),
        "finished": len(match.games) - (match.waiting not in ("next_game", "over")),
        "seat": seat,
        "people": match.people,
        "empty": match.empty,
        "asked": match.asked,
        "hints": match.hints,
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
                "name": each.name,
                "agent": each.agent.name if each.bot else None,
                "holds": holds,
                "wins": wins,
                "glasses": glasses(halves),
                "missed": missed,
            }
            for each, holds, wins, halves, missed in columns
        ],
        "winners": score.winners,
        "result": [{"key": line.key, "text": say(line)} for line in score.result],
        "lines": [
            {"number": number, "key": line.key, "seat": line.seat, "count": line.count, "text": say(line)}
            for number, line in match.heard_by(seat)[-LINES_SENT:]
            if number >= since
        ],
        "seed": str(match.seed) if waiting == "over" else None,  # any sooner, it would give the hands away
    }


def hint_view(values: dict[int, float], scene: Scene, names: list[str], language: str) -> dict[str, Any]:
    """Each legal move with its chance of winning, best first, and in words."""
    return {
        "choices": list(values.items()),
        "win_chance": max(values.values()),
        "words": {action: move_in_words(action, scene, names, language) for action in values},
    }


def review_view(review: GameReview, names: list[str], language: str) -> dict[str, Any]:
    """Every choice of the seat, the places among them of the costliest, and its slips."""

    def choice_view(choice: Choice) -> dict[str, Any]:
        decision, scene = choice
        return _felt(scene) | {
            "move": decision.action,
            "chance": decision.chance,
            "best": decision.best,
            "best_chance": decision.values[decision.best],
            "chances": list(decision.values.items()),
            "words": {action: move_in_words(action, scene, names, language) for action in decision.values},
            "hand": scene.hands[decision.history.seat],
            "holds": scene.hand_sizes,
        }

    return {
        "choices": list(map(choice_view, review.choices)),
        "costliest": [review.choices.index(choice) for choice in review.mistakes[:COSTLIEST]],
        "slips": [sentence(line, language, names) for line in review.slips],
        "won": review.won,
    }


def _felt(scene: Scene) -> dict[str, Any]:
    return {"top": scene.top, "suit": scene.suit, "direction": scene.direction, "debt": scene.debt}
