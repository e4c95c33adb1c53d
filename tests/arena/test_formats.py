"""Results as tables for documents and notebooks."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from chupate.arena import compare, evaluate, exploitability, review
from chupate.envs import Game, Rules

NAME = "[*a_b*]|<i>&amp;$5%#~^`{x}--.py:play"
IN_LATEX = (
    r"{[}{*}a\_b{*}{]}\textbar{}\textless{}i\textgreater{}\&amp;\$5\%\#\textasciitilde{}\textasciicircum{}"
    r"\textasciigrave{}\{x\}-{}-.py:play"
)


@pytest.fixture(autouse=True)
def bot(in_an_empty_folder):
    Path(NAME.removesuffix(":play")).write_text("def play(observation, mask):\n    return mask.argmax()\n")


def cells(html):
    """Each row's texts. A name that became markup would end its cell's text early."""
    rows = ElementTree.fromstring(f"<body>{html}</body>").iter("tr")
    return [[cell.text or "" for cell in row] for row in rows]


@pytest.mark.parametrize("command", ["eval", "compare"])
def test_markdown_shows_the_terminals_table_and_names_stay_text(chupate, command):
    words = [command, NAME, "random", "--games", 20]
    outcome = chupate(*words, "--format", "markdown", "--out", "o")
    rows, lines = cells(MarkdownIt().enable("table").render(outcome.out)), chupate(*words).out.splitlines()
    assert rows[0][:3] == ["", NAME, "random"]
    assert rows[1] == re.split(" {3,}", next(line for line in lines if "Games won" in line).strip())
    assert ("Saved in" in outcome.out, "Saved in" in outcome.err) == (False, True)


def test_latex_is_tabulars_and_comments_with_names_escaped(chupate):
    lines = chupate("compare", NAME, "heuristic", "--games", 200, "--format", "latex").out.splitlines()
    table = [line for line in lines if line and not line.startswith("% ")]
    assert (table[0], table[-1]) == (r"\begin{tabular}{lrrr}", r"\end{tabular}")
    assert table[2] == rf" & {IN_LATEX} & heuristic & Difference \\"
    assert re.fullmatch(r"Games won( & [\d.]+\\% \(.*?\)){2} & \$-\$[\d.]+ \(.*\) points \\\\", table[4])


def test_a_tournaments_table_is_whole_in_a_document_however_narrow_the_terminal(chupate, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    text = chupate("tournament", NAME, "heuristic", "--games", 200, "--workers", 1, "--format", "markdown").out
    rows = cells(MarkdownIt().enable("table").render(text))
    assert [(row[0], len(row)) for row in rows] == [("Agent", 4), ("1. heuristic", 4), (f"2. {NAME}", 4)]


@pytest.mark.parametrize("command", ["eval", "compare", "tournament"])
def test_json_and_a_format_are_not_given_together(refused, command):
    assert "not both" in refused(command, "random", "random", "--json", "--format", "latex")


def test_results_show_as_tables_in_a_notebook():
    result, found = evaluate(NAME, "random", games=20), compare(NAME, "random", games=20)
    assert cells(result._repr_html_())[0] == ["", NAME, "random"]
    assert cells(result._repr_html_())[1][1].startswith(f"{result.win_rate:.1%}")
    assert cells(found._repr_html_())[1][3].startswith(f"{100 * found.difference:+.2f}")

    exact = exploitability(NAME, Rules(deck=8))
    assert NAME in ElementTree.fromstring(exact._repr_html_())[0].text
    assert cells(exact._repr_html_())[1] == ["As the mano", f"{exact.by_seat[0]:+.6f}"]

    advised = review(Game.position(["5o 12o", "1o"], "6o"), 0, agent="search-4")
    assert cells(advised._repr_html_())[1] == ["Rey de oros", "100.0%", "best"]
