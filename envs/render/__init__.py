"""A `Scene`, and every way of showing one: text and pictures. Drawing needs no display or system font."""

from pathlib import Path

DECK = Path(__file__).with_name("deck.svg")
"""The only copy of the art. The browser's table is served this file too."""
