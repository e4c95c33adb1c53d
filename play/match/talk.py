"""What people type: table talk and their names."""

import re
import unicodedata

from ...support.checks import printable

MAX_TALK, MAX_NAME = 200, 20


def as_read(text: str) -> str:
    """Typed text as the eye reads it: soft hyphens and other invisible marks part no word."""
    return printable("".join(letter for letter in text if unicodedata.category(letter) != "Cf")).strip()


def as_name(text: str) -> str:
    """A name in the one spelling that records get, however a keyboard has put its accents and spaces."""
    return " ".join(unicodedata.normalize("NFC", as_read(text)).split())


def says(word: str, text: str) -> bool:
    """Whether some talk holds a word on its own, in capitals or not. The word is a regular expression."""
    plain = unicodedata.normalize("NFKC", text.replace("\N{COMBINING GRAPHEME JOINER}", "")).casefold()
    return bool(re.search(rf"(?<![^\W_]){word}(?![^\W_])", plain))
