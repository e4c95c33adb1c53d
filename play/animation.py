"""A recorded game as an animated GIF."""

import io
from collections.abc import Iterator, Sequence
from itertools import chain

from PIL import Image

from ..envs.core.cards import CARDS, FIGURES, rank_of
from ..envs.game import Game
from ..envs.render.art import drawing
from ..envs.render.picture import HEIGHT, WIDTH, Captions, draw_table
from ..envs.render.scene import Scene
from ..support.checks import InputError
from .match.language import sentence, words
from .match.story import Line, ending, retold

MAX_MOVES = 500  # every frame is held in memory until the file is written
MAX_NAME = 24
_FRAME_MS, _LETTER_MS, _LAST_FRAME_MS = 700, 15, 5000  # a frame stays for longer if it has more to read


def animation(game: Game, seat: int, names: Sequence[str], language: str) -> bytes:
    """A GIF of the game as one seat saw it: a frame for the deal, and one for each move that has a line."""
    if len(game.history) > MAX_MOVES:
        raise InputError(
            f"This game has {len(game.history):,} moves, and an animation may have {MAX_MOVES}. "
            "Leave --gif out to read it as text."
        )
    short = [name if len(name) <= MAX_NAME else f"…{name[1 - MAX_NAME :]}" for name in names]
    labels = short if len(set(short)) == len(short) else [f"{name} [{number}]" for number, name in enumerate(short)]
    contents = list(_frame_contents(game, seat, labels, language))
    palette = _palette(draw_table(*contents[-1]))
    frames = (draw_table(*content).quantize(palette=palette, dither=Image.Dither.NONE) for content in contents)
    durations = [round(_FRAME_MS + _LETTER_MS * len(captions.story), -1) for _, captions in contents[:-1]]
    file = io.BytesIO()
    next(frames).save(file, "GIF", save_all=True, append_images=frames, duration=[*durations, _LAST_FRAME_MS], loop=0)
    return file.getvalue()


def _frame_contents(game: Game, seat: int, names: Sequence[str], language: str) -> Iterator[tuple[Scene, Captions]]:
    labels = words(language)["page"] | words(language)["labels"]

    def say(lines: Sequence[Line]) -> str:
        return " ".join(sentence(line, language, names, you=-1) for line in lines)

    for position, lines in chain(retold(game), [] if game.over else [(game, [Line("unfinished", game.seat)])]):
        result = [ending(position)] if position.over else []
        story = [line for line in lines if line not in result and (not line.secret or line.seat == seat)]
        if lines:
            yield Scene.of_game(position, seat), Captions(names, say(story), say(result), labels)


def _palette(frame: Image.Image) -> Image.Image:
    """One palette for all the frames, with a colour spare for transparency, so that each stores only what changes."""
    sheet = Image.new("RGB", (WIDTH, 2 * HEIGHT))
    sheet.paste(frame)
    for place, card in enumerate(card for card in range(CARDS) if rank_of(card) in (1, *FIGURES)):
        sheet.paste(drawing(f"card-{card}", 100), (100 * (place % 8), HEIGHT + 154 * (place // 8)))
    return sheet.quantize(255)
