"""A table as plain text."""

from .core.cards import SUITS, action_name
from .game import Game


def render(game: Game, seat: int | None) -> str:
    """The table as one seat sees it, or with every hand shown for None."""
    lines = [
        f"Top: {action_name(game.top)} | suit: {SUITS[game.suit]} | direction: {game.direction:+d} | "
        f"debt: {game.debt} | stock: {game.stock_size}"
    ]
    for each, (halves, missed) in enumerate(zip(game.half_glasses, game.missed_turns, strict=True)):
        hand = game.hand(each)
        cards = f" ({', '.join(map(action_name, hand))})" if hand and seat in (None, each) else ""
        owes = f" | missed turns owed: {missed}" if missed else ""
        mark = ">" if each == game.seat and not game.over else " "
        lines.append(f"{mark} seat {each} | glasses: {halves / 2:g}{owes} | cards: {len(hand)}{cards}")
    if game.over:
        lines.append("Cut off, with no winner." if game.winner is None else f"Seat {game.winner} has won.")
    elif seat in (None, game.seat):
        lines.append(f"Legal: {', '.join(f'{action_name(action)} [{action}]' for action in game.legal_actions())}")
    return "\n".join(lines)
