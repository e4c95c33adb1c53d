"""The card art, and pictures of a table. Drawing needs no display, system library or system font."""

from pathlib import Path

DECK = Path(__file__).with_name("deck.svg")
"""The only copy of the art. The browser's table is served this file too."""
