"""A table as plain text."""

from ..core.cards import SUITS, action_name
from .scene import Game, Scene


def render(game: Game, seat: int | None) -> str:
    """The table as one seat sees it, or with every hand shown for None."""
    return scene_text(Scene.of_game(game, seat))


def scene_text(scene: Scene) -> str:
    lines = [
        f"Top: {action_name(scene.top)} | suit: {SUITS[scene.suit]} | direction: {scene.direction:+d} | "
        f"debt: {scene.debt} | stock: {scene.stock_size}"
    ]
    for seat, size in enumerate(scene.hand_sizes):
        cards = f" ({', '.join(map(action_name, hand))})" if (hand := scene.hands.get(seat)) else ""
        owes = f" | missed turns owed: {missed}" if (missed := scene.missed_turns[seat]) else ""
        mark = ">" if seat == scene.to_act else " "
        lines.append(f"{mark} seat {seat} | glasses: {scene.half_glasses[seat] / 2:g}{owes} | cards: {size}{cards}")
    if scene.to_act is None:
        lines.append("Cut off, with no winner." if scene.winner is None else f"Seat {scene.winner} has won.")
    elif scene.to_act in scene.hands:
        lines.append(f"Legal: {', '.join(f'{action_name(action)} [{action}]' for action in scene.legal_actions)}")
    return "\n".join(lines)


def glasses(halves: int) -> str:
    """Half-glasses as a number of glasses: 0, ½, 1, 1½."""
    return f"{halves // 2 or ''}½" if halves % 2 else str(halves // 2)
