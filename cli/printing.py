"""Printing a result: for a terminal, a document or a program."""

import io
import itertools
import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

import tyro
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..support.checks import printable
from ..support.formats import Block, Grid, as_json, as_latex, as_markdown

_COLUMN_GAP, _FIRST_COLUMN = 3, 28  # a wider first column is folded before a table is split
_MARKUP = {"markdown": as_markdown, "latex": as_latex}

Format = Annotated[
    Literal["text", "markdown", "latex"], tyro.conf.arg(help="Print the tables for a terminal, or for a document.")
]


def _width() -> int:
    """The terminal's, or $COLUMNS. A file or a pipe has no edge to wrap at."""
    return shutil.get_terminal_size((240, 24)).columns if sys.stdout.isatty() or "COLUMNS" in os.environ else 240


def print_result(style: str, blocks: Iterable[Block], report: dict[str, Any] | None = None) -> None:
    """Paragraphs and tables in a `Format`, or with the style "json" the report in their place."""
    if style != "text":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # on Windows, a file or a pipe would get the local code page
        print(as_json(report or {}) if style == "json" else _MARKUP[style](blocks), end="")
        return
    for before, block in itertools.pairwise([None, *blocks]):
        if isinstance(block, str):
            _print_text(block)
        elif block:
            print(end="\n" * isinstance(before, str))
            _print_table(block)


def _print_text(text: str) -> None:
    """A paragraph, folded between words on a terminal."""
    folded = textwrap.fill(printable(text), _width(), break_long_words=False, break_on_hyphens=False)
    print(folded if sys.stdout.isatty() or "COLUMNS" in os.environ else printable(text))


def table_fits(grid: Grid) -> bool:
    """Whether a table can be printed whole, with nothing folded."""
    return sum(_COLUMN_GAP + width for width in _column_widths([grid.headings, *grid.rows])) - _COLUMN_GAP <= _width()


def _column_widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*rows, strict=True)]


def _print_table(grid: Grid) -> None:
    """Cells are text, never markup. Columns that do not fit go on below, beside the first column again."""
    cells = [[printable(cell) for cell in row] for row in (grid.headings, *grid.rows)]
    first, *widths = _column_widths(cells)
    parts: list[list[int]] = [[0]]
    room = full = _width() - min(first, _FIRST_COLUMN)
    for column, width in enumerate(widths, 1):
        if room < _COLUMN_GAP + width and len(parts[-1]) > 1:
            parts, room = [*parts, [0]], full
        parts[-1].append(column)
        room -= _COLUMN_GAP + width
    for part in parts:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for column in part:
            table.add_column(Text(cells[0][column]), overflow="fold")
        for row in cells[1:]:
            table.add_row(*(Text(row[column]) for column in part))
        Console(width=_width()).print(table)
        print()
