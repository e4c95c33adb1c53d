"""The drawings of deck.svg as images. This reads only the part of SVG that the file uses."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import matplotlib
import numpy as np
from fontTools.pens.basePen import BasePen
from fontTools.svgLib.path import parse_path
from PIL import Image, ImageDraw, ImageFont

from . import DECK

SANS, BOLD, SERIF = "DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif-Bold"
OVERSAMPLING = 4  # Pillow does not smooth the edges of shapes, so they are drawn larger and then reduced

_ALONG = np.linspace(0, 1, 13)[1:, None]
_BEZIER = np.hstack([(1 - _ALONG) ** 3, 3 * (1 - _ALONG) ** 2 * _ALONG, 3 * (1 - _ALONG) * _ALONG**2, _ALONG**3])

Point = tuple[float, float]


@functools.cache
def font(name: str, size: float) -> ImageFont.FreeTypeFont:
    """One of the fonts that come with matplotlib, laid out without the system's help."""
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf")
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)


@functools.cache
def drawing(name: str, width: int, color: str = "black") -> Image.Image:
    """A symbol of the deck as an RGBA image, which callers share and must not change. `color` is its `currentColor`."""
    symbol = _by_id()[name]
    left, top, across, down = map(float, symbol.attrib["viewBox"].split())
    image = Image.new("RGBA", (OVERSAMPLING * width, OVERSAMPLING * round(width * down / across)))
    scale = np.array(image.size) / (across, down)
    whole = _Shape("symbol", _deck().attrib | {"color": color}, "", scale, -scale * (left, top))
    for shape in _shapes(symbol, whole):
        _paint(ImageDraw.Draw(image), shape)
    return image.reduce(OVERSAMPLING)


@functools.cache
def _deck() -> ElementTree.Element:
    return ElementTree.parse(DECK).getroot()


@functools.cache
def _by_id() -> dict[str, ElementTree.Element]:
    return {element.attrib["id"]: element for element in _deck().iterfind(".//*[@id]")}


class _Shape(NamedTuple):
    """An element with the attributes that it inherits. Its point p is at the pixel `scale * p + shift`."""

    tag: str
    attributes: dict[str, str]
    text: str
    scale: np.ndarray
    shift: np.ndarray

    def numbers(self, *names: str) -> list[float]:
        return [float(self.attributes[name]) for name in names]

    def colour(self, name: str) -> str | None:
        value = self.attributes[name]
        return {"none": None, "currentColor": self.attributes["color"]}.get(value, value)


def _shapes(element: ElementTree.Element, parent: _Shape) -> Iterator[_Shape]:
    """What an element draws, from the bottom up."""
    scale, shift = parent.scale, parent.shift
    for step, arguments in re.findall(r"(translate|scale)\((.*?)\)", element.get("transform", "")):
        values = np.array(arguments.split(), float)
        scale, shift = (scale * values, shift) if step == "scale" else (scale, shift + scale * values)
    shape = _Shape(element.tag.partition("}")[2], parent.attributes | element.attrib, element.text or "", scale, shift)
    if shape.tag == "use":
        yield from _shapes(_by_id()[element.attrib["href"].removeprefix("#")], shape)
    elif shape.tag in ("symbol", "g"):
        for child in element:
            yield from _shapes(child, shape)
    else:
        yield shape


def _paint(draw: ImageDraw.ImageDraw, shape: _Shape) -> None:
    fill, stroke, zoom = shape.colour("fill"), shape.colour("stroke"), shape.scale[1]
    if shape.tag == "text":
        x, y, size = shape.numbers("x", "y", "font-size")
        draw.text(tuple(shape.scale * (x, y) + shape.shift), shape.text, fill, font(SERIF, size * zoom), "ms")
        return
    width = round(zoom * float(shape.attributes["stroke-width"]))
    for outline in _outlines(_path_data(shape)):
        points = [(x, y) for x, y in (shape.scale * outline + shape.shift).round().tolist()]
        if fill:
            draw.polygon(points, fill)
        if stroke:
            draw.line(points, stroke, width)
            radius = (width - 1) / 2
            for x, y in points:  # round joins and ends
                draw.ellipse((x - radius, y - radius, x + radius, y + radius), stroke)


def _path_data(shape: _Shape) -> str:
    if shape.tag == "circle":
        x, y, r = shape.numbers("cx", "cy", "r")
        return f"M{x - r} {y}a{r} {r} 0 0 1 {2 * r} 0a{r} {r} 0 0 1 {-2 * r} 0Z"
    if shape.tag == "rect":
        x, y, width, height, r = shape.numbers("x", "y", "width", "height", "rx")
        right, bottom, arc = x + width, y + height, f"a{r} {r} 0 0 1"
        return (
            f"M{x + r} {y}H{right - r}{arc} {r} {r}V{bottom - r}{arc} {-r} {r}"
            f"H{x + r}{arc} {-r} {-r}V{y + r}{arc} {r} {-r}Z"
        )
    return shape.attributes["d"]


@functools.cache
def _outlines(path_data: str) -> list[np.ndarray]:
    """Each piece of a path as straight segments, (points, 2)."""
    pen = _SegmentPen()
    parse_path(path_data, pen)
    return [np.array(points) for points in pen.pieces]


class _SegmentPen(BasePen):
    def __init__(self) -> None:
        super().__init__(None)
        self.pieces: list[list[Point]] = []

    def _moveTo(self, point: Point) -> None:
        self.pieces.append([point])

    def _lineTo(self, point: Point) -> None:
        self.pieces[-1].append(point)

    def _curveToOne(self, *points: Point) -> None:
        self.pieces[-1] += (_BEZIER @ [self.pieces[-1][-1], *points]).tolist()

    def _closePath(self) -> None:
        self.pieces[-1].append(self.pieces[-1][0])
