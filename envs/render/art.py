"""Drawing text, boxes and the symbols of deck.svg. The last two are made once and then pasted, for speed."""

import functools
import io
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import resvg_py
from PIL import Image, ImageDraw, ImageFont

from .scene import DECK

SANS, BOLD, SERIF = "DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif-Bold"
_FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")
OVERSAMPLING = 4  # Pillow does not smooth the edges of shapes, so they are drawn larger and then reduced

Font = tuple[str, int]  # SANS, BOLD or SERIF, and a size in pixels
Box = tuple[int, int, int, int]  # left, top, width and height


@functools.cache
def font(name: str, size: float) -> ImageFont.FreeTypeFont:
    """One of the fonts that come with matplotlib, laid out without the system's help."""
    return ImageFont.truetype(_FONTS / f"{name}.ttf", size, layout_engine=ImageFont.Layout.BASIC)


@functools.cache
def drawing(name: str, width: int, color: str = "black") -> Image.Image:
    """A symbol of the deck as an RGBA image, which callers share and must not change. `color` is its `currentColor`."""
    deck = ElementTree.parse(DECK).getroot()
    (symbol,) = deck.iterfind(f"*[@id='{name}']")
    deck.attrib |= {"viewBox": symbol.attrib["viewBox"], "color": color}
    deck.extend(symbol)
    svg = ElementTree.tostring(deck, "unicode")
    png = resvg_py.svg_to_bytes(svg, width=width, skip_system_fonts=True, font_files=[str(_FONTS / f"{SERIF}.ttf")])
    return Image.open(io.BytesIO(png)).convert("RGBA")


class Canvas:
    def __init__(self, image: Image.Image) -> None:
        self.image = image

    def put(self, drawing: Image.Image, left: int, top: int) -> None:
        self.image.paste(drawing, (left, top), drawing)

    def box(self, box: Box, radius: int, fill: str, outline: str | None = None, line: int = 2) -> None:
        """A rounded box. Its colours may be translucent."""
        self.put(rounded_box(*box[2:], radius, fill, outline, line), *box[:2])

    def text(self, text: str, x: int, y: int, face: Font, colour: str, centred: bool = False) -> None:
        """One line, whose baseline is `y`. It starts at `x`, or has its centre there."""
        ImageDraw.Draw(self.image).text((x, y), text, colour, font(*face), "ms" if centred else "ls")


def text_width(text: str, face: Font) -> int:
    return round(font(*face).getlength(text))


def shortened(text: str, face: Font, width: int) -> str:
    """Text that is no wider than `width`. It loses its middle, since agents' names often differ only at the end."""
    short, kept = text, min(len(text), width)
    while text_width(short, face) > width:
        kept -= 1
        short = f"{text[: kept // 3]}…{text[len(text) - kept + kept // 3 :]}"
    return short


@functools.lru_cache(256)
def rounded_box(
    width: int, height: int, radius: int, fill: str, outline: str | None = None, line: int = 0
) -> Image.Image:
    image = Image.new("RGBA", (OVERSAMPLING * width, OVERSAMPLING * height))
    corners = (0, 0, image.width - 1, image.height - 1)
    ImageDraw.Draw(image).rounded_rectangle(corners, OVERSAMPLING * radius, fill, outline, OVERSAMPLING * line)
    return image.reduce(OVERSAMPLING)
