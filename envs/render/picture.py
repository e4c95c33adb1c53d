"""A table as one seat sees it, laid out like the browser's: the viewer below, and the next seat on its right."""

import functools
import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from PIL import Image, ImageOps

from ..core.cards import CALL_OUT, SAY_DOS, SUITS, ULTIMA, action_name
from ..moves import Move, Slip
from .art import BOLD, SANS, SERIF, Canvas, drawing, rounded_box, shortened, text_width
from .scene import Scene, glasses
from .words import ASKED

WIDTH, HEIGHT = 800, 560  # multiples of 16, as video codecs like

NIGHT, WOOD, PANEL, PAPER = "#1d1612", "#6b4226", "#0b2b1c", "#fffaf0"
GOLD, RED, CARD_BACK, SHADE = "#f2b72c", "#b3232b", "#8e1f28", "#00000047"
FELT_CENTRE, FELT_EDGE, RIM = "#23794f", "#12492f", "#3d2412"

_SEAT_WIDTH, _SEAT_HEIGHT, _MOST_BACKS = 120, 72, 8
_PILE_TOP, _PILE_CARD = 128, 92
_HAND_LEFT, _HAND_WIDTH, _ONE_ROW = 156, 628, 16  # a larger hand takes two rows of smaller cards
_STORY_WIDTH, _STORY_LETTERS = 620, 80  # a line of prose that long about fills that width


class Captions(NamedTuple):
    names: Sequence[str]
    story: str
    """What has just happened."""
    result: str
    """Empty until the game is over."""
    labels: Mapping[str, str]
    """With the keys of `_LABELS`, which play/match/words/ has too."""


_LABELS = {
    "stock": "Stock",
    "suit": "Suit",
    "direction": "Direction",
    "right": "to the right",
    "left": "to the left",
    "debt": "Debt",
    "missed": "Turns owed",
    "caught": "Caught you!",
}


def plain_captions(scene: Scene) -> Captions:
    """In English, with seats known by their numbers: the last move, and what is asked now."""
    names, move, story = [f"Seat {seat}" for seat in range(len(scene.hand_sizes))], scene.last_move, ""
    if isinstance(move, Move | Slip):
        done = action_name(move.action) if isinstance(move, Move) else '"Dos" out of turn'
        story = f"Last move, by seat {move.seat}: {done}. "
    if scene.to_act is None:
        result = "Cut off, with no winner" if scene.winner is None else f"{names[scene.winner]} wins"
        return Captions(names, story, result, _LABELS)
    asked = ASKED[str(scene.question)].format(turn=scene.turn)
    return Captions(names, f"{story}{names[scene.to_act]} {asked}.", "", _LABELS)


def draw_table(scene: Scene, captions: Captions | None = None) -> Image.Image:
    """An 800 x 560 RGB image of a scene that shows one hand. The `captions` are by default `plain_captions`."""
    canvas, captions = Canvas(_empty_table().copy()), captions or plain_captions(scene)
    ((viewer, hand),) = scene.hands.items()
    players = len(scene.hand_sizes)
    corners = {(viewer + place) % players: corner for place, corner in enumerate(_seat_corners(players))}
    for seat, corner in corners.items():
        _draw_seat(canvas, scene, seat, captions, *corner)
    _draw_piles(canvas, scene, captions.labels)
    _draw_facts(canvas, scene, captions.labels)
    _draw_hand(canvas, hand, scene)
    _draw_story(canvas, captions)
    _draw_speech(canvas, scene, captions.labels, corners)
    return canvas.image


@functools.cache
def _empty_table() -> Image.Image:
    canvas, size = Canvas(Image.new("RGB", (WIDTH, HEIGHT), NIGHT)), (766, 374)
    canvas.box((8, 8, 784, 392), 90, RIM, WOOD, line=7)
    felt = ImageOps.colorize(Image.radial_gradient("L").resize(size), FELT_CENTRE, FELT_EDGE, whitepoint=220)
    canvas.image.paste(felt, (17, 17), rounded_box(*size, 81, "white"))
    return canvas.image


def _seat_corners(players: int) -> list[tuple[int, int]]:
    """The top left corner of each seat, from the viewer's round to the right."""
    heights = [214, 122] if players > 6 else [164] if players > 3 else []
    along_the_top = players - 1 - 2 * len(heights)
    middle = (WIDTH - _SEAT_WIDTH) // 2
    return [
        (20, 444),
        *((WIDTH - 30 - _SEAT_WIDTH, top) for top in heights),
        *((middle + 95 * (along_the_top - 1 - 2 * place), 30) for place in range(along_the_top)),
        *((30, top) for top in reversed(heights)),
    ]


def _draw_seat(canvas: Canvas, scene: Scene, seat: int, captions: Captions, left: int, top: int) -> None:
    centre, size, lit = left + _SEAT_WIDTH // 2, scene.hand_sizes[seat], seat in (scene.to_act, scene.winner)
    canvas.box((left, top, _SEAT_WIDTH, _SEAT_HEIGHT), 12, PANEL, GOLD if lit else None)
    name = shortened(captions.names[seat], (BOLD, 14), _SEAT_WIDTH - 12)
    canvas.text(name, centre, top + 20, (BOLD, 14), GOLD if lit else PAPER, centred=True)
    backs = min(size, _MOST_BACKS)
    for place in range(backs):
        canvas.box((centre - 5 * backs - 2 + 10 * place, top + 27, 14, 18), 3, CARD_BACK, PAPER, 1)
    canvas.box((left + 20, top + 51, 10, 14), 2, CARD_BACK, PAPER, 1)
    canvas.text(str(size), left + 34, top + 63, (BOLD, 14), PAPER)
    canvas.put(drawing("glass", 13), left + 64, top + 50)
    canvas.text(glasses(scene.half_glasses[seat]), left + 79, top + 63, (SANS, 14), PAPER)
    if scene.missed_turns[seat]:
        owed = f"{captions.labels['missed']}: {scene.missed_turns[seat]}"
        width = text_width(owed, (SANS, 11)) + 12
        canvas.box((centre - width // 2, top - 11, width, 16), 8, RED)
        canvas.text(owed, centre, top + 1, (SANS, 11), PAPER, centred=True)


def _draw_card(canvas: Canvas, name: str, left: int, top: int, width: int, border: str = SHADE) -> None:
    card = drawing(name, width)
    canvas.box((left - 3, top - 3, card.width + 6, card.height + 6), 10, border)
    canvas.put(card, left, top)


def _draw_piles(canvas: Canvas, scene: Scene, labels: Mapping[str, str]) -> None:
    stock, discards, height = 204, 326, drawing("card-back", _PILE_CARD).height
    if not scene.stock_size:
        canvas.box((stock, _PILE_TOP, _PILE_CARD, height), 8, "#00000022", "#ffffff66")
    for depth in reversed(range(min(scene.stock_size, 3))):
        _draw_card(canvas, "card-back", stock + 2 * depth, _PILE_TOP + 2 * depth, _PILE_CARD)
    _draw_card(canvas, f"card-{scene.top}", discards, _PILE_TOP, _PILE_CARD)
    for left, label in ((stock, f"{labels['stock']}: {scene.stock_size}"), (discards, action_name(scene.top))):
        canvas.text(label, left + _PILE_CARD // 2, _PILE_TOP + height + 20, (SANS, 13), PAPER, centred=True)


def _draw_facts(canvas: Canvas, scene: Scene, labels: Mapping[str, str]) -> None:
    way = "right" if scene.direction > 0 else "left"
    suit = (f"card-{scene.top}", "?") if scene.question == "suit" else (f"suit-{scene.suit}", SUITS[scene.suit])
    facts = [
        (labels["suit"], *suit, PAPER, NIGHT),
        (labels["direction"], f"arrow-{way}", labels[way], PANEL, PAPER),
        (labels["debt"], "card-back", f"+{scene.debt}" if scene.debt else "0", RED if scene.debt else PANEL, PAPER),
    ]
    for row, (title, symbol, value, fill, ink) in enumerate(facts):
        left, top, icon = 448, _PILE_TOP + 49 * row, drawing(symbol, 24, ink)
        canvas.box((left, top, 168, 44), 10, fill)
        canvas.put(icon, left + 10, top + 22 - icon.height // 2)
        canvas.text(title, left + 44, top + 16, (SANS, 11), ink)
        canvas.text(value, left + 44, top + 35, (BOLD, 14), ink)


def _draw_hand(canvas: Canvas, hand: list[int], scene: Scene) -> None:
    """Cards overlap as far as they must. Playable ones are raised, and the rest are then dimmed."""
    choosing = bool(scene.legal_actions) and scene.question in ("turn", "after_rey", "drawn_card")
    half = (len(hand) + 1) // 2
    width, rows = (84, {421: hand}) if len(hand) <= _ONE_ROW else (56, {414: hand[:half], 468: hand[half:]})
    for top, row in rows.items():
        step = min(width + 8, (_HAND_WIDTH - width) / max(len(row) - 1, 1))
        start = max(_HAND_LEFT, (WIDTH - width - step * (len(row) - 1)) / 2)
        for place, card in enumerate(row):
            left, playable = round(start + place * step), card in scene.legal_actions
            _draw_card(canvas, f"card-{card}", left, top - 8 * playable, width, GOLD if playable else SHADE)
            if choosing and not playable:
                canvas.box((left, top, *drawing(f"card-{card}", width).size), width // 12, SHADE)


def _draw_story(canvas: Canvas, captions: Captions) -> None:
    if captions.result:
        result = shortened(captions.result, (SERIF, 22), _STORY_WIDTH)
        canvas.text(result, WIDTH // 2, 328, (SERIF, 22), GOLD, centred=True)
    lines = textwrap.wrap(captions.story, _STORY_LETTERS, max_lines=2 if captions.result else 3, placeholder="…")
    first = 354 if captions.result else 358 - 10 * len(lines)
    for place, line in enumerate(lines):
        fitted = shortened(line, (SANS, 15), WIDTH)  # for a line of unusually wide letters
        canvas.text(fitted, WIDTH // 2, first + 20 * place, (SANS, 15), PAPER, centred=True)


def _draw_speech(canvas: Canvas, scene: Scene, labels: Mapping[str, str], corners: dict[int, tuple[int, int]]) -> None:
    move, sayings = scene.last_move, {ULTIMA: "¡Última!", SAY_DOS: "¡Dos!", CALL_OUT: labels["caught"]}
    if isinstance(move, Move | Slip) and (said := sayings.get(move.action if isinstance(move, Move) else SAY_DOS)):
        (left, top), width = corners[move.seat], text_width(said, (SERIF, 15)) + 20
        canvas.box((left + (_SEAT_WIDTH - width) // 2, top - 27, width, 26), 12, PAPER)
        canvas.text("▼", left + _SEAT_WIDTH // 2, top + 5, (SANS, 14), PAPER, centred=True)
        canvas.text(said, left + _SEAT_WIDTH // 2, top - 9, (SERIF, 15), RED, centred=True)
