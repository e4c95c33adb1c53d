"""Reading a move from a language model's reply."""

import re
import unicodedata

import numpy as np

from ..support.checks import InputError, brief
from .core.cards import action_number
from .observations.decoding import as_masks

_MARKUP = r"""[\s*_`"'\u201c\u201d#$()\[\]{}¡!.]{0,40}"""
# A plain "Move:" must start a sentence or be a JSON key, since "Worst move:" and "Their move:" give no answer.
_LABEL = re.compile(
    rf"""(?:^|[.!?\n]|,\s?"){_MARKUP}(?:my\ |the\ )?(?:move|answer){_MARKUP}(?::|\bis\b:?)
    | \bfinal[\ _](?:move|answer){_MARKUP}(?::|\bis\b:?) | <answer> | \\boxed\{{(?:\\text\{{)?""",
    re.IGNORECASE | re.VERBOSE,
)
_ANSWER = re.compile(
    rf"{_MARKUP}(?:(?:I |I will |I'll )?play {_MARKUP})?([a-zú0-9 ]{{1,30}}){_MARKUP}(?:</answer>)?", re.IGNORECASE
)


def read_move(reply: str | None, action_mask: np.ndarray) -> int | None:
    """The legal action that is a reply's final answer, or None. A move that it only mentions is never returned.

    The answer is one action's name that ends the reply. It stands alone, or follows a label such as "Move:",
    "Final answer:" or `<answer>`. Markdown and quotes around it are ignored, and so is a `<think>` block.

    Args:
        reply: The model's text. None, which an API gives for an empty reply, is no move.
        action_mask: (57,): true or 1 for each legal action.
    """
    if not isinstance(reply, str | None):
        raise InputError(f"read_move takes the text of a reply, not {brief(reply)}.")
    (legal,) = as_masks(np.asarray(action_mask)[None], 1)
    text = unicodedata.normalize("NFKC", reply or "").rpartition("</think>")[2].strip()
    answer = _ANSWER.fullmatch(_LABEL.split(text)[-1])
    if answer is None or "<think>" in text:
        return None
    try:
        action = action_number(answer[1])
    except InputError:
        return None
    return action if legal[action] else None
