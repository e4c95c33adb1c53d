"""Printing a result: for a terminal, a document or a program."""

import io
import itertools
import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping
from typing import Annotated, Literal

import tyro
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..support.checks import printable
from ..support.formats import Block, Grid, as_json, as_latex, as_markdown

_COLUMN_GAP, _FIRST_COLUMN = 3, 28  # a wider first column is folded before a table is split
_WIDEST = 240
_MARKUP = {"markdown": as_markdown, "latex": as_latex}

Format = Annotated[
    Literal["text", "markdown", "latex"], tyro.conf.arg(help="Print the tables for a terminal, or for a document.")
]


def _width() -> int | None:
    """The terminal's, or $COLUMNS. A file or a pipe has no edge to wrap at."""
    return shutil.get_terminal_size((_WIDEST, 24)).columns if sys.stdout.isatty() or "COLUMNS" in os.environ else None


def print_result(style: str, blocks: Iterable[Block], report: Mapping[str, object] | None = None) -> None:
    """Paragraphs and tables in a `Format`, or with the style "json" the report in their place."""
    if style != "text":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # on Windows, a file or a pipe would get the local code page
        print(as_json(report or {}) if style == "json" else _MARKUP[style](blocks), end="")
        return
    width = _width()
    for before, block in itertools.pairwise([None, *blocks]):
        if isinstance(block, Grid):
            print(end="\n" if isinstance(before, str) else "")
            _print_table(block, width or _WIDEST)
        elif block is not None:
            text = printable(block)
            print(textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False) if width else text)


def _print_table(grid: Grid, width: int) -> None:
    """Cells are text, never markup. Columns that do not fit go on below, beside the first column again."""
    cells = [[printable(cell) for cell in row] for row in (grid.headings, *grid.rows)]
    first, *others = (max(map(cell_len, column)) for column in zip(*cells, strict=True))
    if grid.if_too_wide and first + sum(others) + _COLUMN_GAP * len(others) > width:
        for smaller in grid.if_too_wide:
            _print_table(smaller, width)
        return
    parts: list[list[int]] = [[0]]
    room = full = width - min(first, _FIRST_COLUMN)
    for column, needed in enumerate(others, 1):
        if room < _COLUMN_GAP + needed and len(parts[-1]) > 1:
            parts, room = [*parts, [0]], full
        parts[-1].append(column)
        room -= _COLUMN_GAP + needed
    for part in parts:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for column in part:
            table.add_column(Text(cells[0][column]), overflow="fold")
        for row in cells[1:]:
            table.add_row(*(Text(row[column]) for column in part))
        Console(width=width).print(table)
        print()
