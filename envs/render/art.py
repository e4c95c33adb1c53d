"""The drawings of deck.svg as images, and the fonts."""

import functools
import io
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import resvg_py
from PIL import Image, ImageFont

from . import DECK

SANS, BOLD, SERIF = "DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif-Bold"
_FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")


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
