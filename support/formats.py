"""Writing a report as Markdown, LaTeX or HTML. Its text is escaped, so that none is read as markup.

Neither tabulate nor rich escapes Markdown, and tabulate leaves LaTeX's [, *, | and -- as they are.
"""

import html
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .checks import printable


class Grid(NamedTuple):
    """A table of text."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    if_too_wide: Sequence["Grid"] = ()
    """Smaller tables to print in its place on a narrow terminal."""


Block = str | Grid
"""A paragraph or a table."""


_LATEX = str.maketrans(
    {
        **{letter: f"\\{letter}" for letter in "&%$#_{}"},
        **{letter: f"{{{letter}}}" for letter in "[]*"},  # at the start of a row, \\ would take them as its own
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def as_markdown(blocks: Iterable[Block]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", printable(text).strip())

    def table(grid: Grid) -> str:
        head, *rows = (f"| {' | '.join(map(escaped, row))} |" for row in (grid.headings, *grid.rows))
        return "\n".join([head, "|---" * len(grid.headings) + "|", *rows])

    return "\n\n".join(table(block) if isinstance(block, Grid) else escaped(block) for block in blocks) + "\n"


def as_latex(blocks: Iterable[Block]) -> str:
    """Each table as a `tabular`, which needs no package. Paragraphs become comments, from which to write a caption."""

    def escaped(text: str) -> str:
        text = re.sub("-(?=-)", "-{}", printable(text).strip().translate(_LATEX))  # -- would be one long dash
        return re.sub(r"(?<![^ (])-(?=\d)", "$-$", text)

    def table(grid: Grid) -> str:
        head, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in (grid.headings, *grid.rows))
        begin = rf"\begin{{tabular}}{{l{'r' * (len(grid.headings) - 1)}}}"
        return "\n".join([begin, r"\hline", head, r"\hline", *rows, r"\hline", r"\end{tabular}"])

    return "\n\n".join(table(block) if isinstance(block, Grid) else f"% {escaped(block)}" for block in blocks) + "\n"


def as_html(blocks: Iterable[Block]) -> str:
    def tagged(tag: str, text: str) -> str:
        return f"<{tag}>{html.escape(printable(text))}</{tag}>"

    def row(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(tagged(tag, cell) for cell in cells)}</tr>"

    def table(grid: Grid) -> str:
        body = "".join(row("td", cells) for cells in grid.rows)
        return f"<table><thead>{row('th', grid.headings)}</thead><tbody>{body}</tbody></table>"

    parts = (table(block) if isinstance(block, Grid) else tagged("p", block) for block in blocks)
    # Without these classes, a notebook would set what lies between two dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
