"""A reply is read as its final answer, or as no move."""

import numpy as np
import pytest

from chupate.envs import InputError, action_name, action_number, read_move

ALL = np.ones(57, bool)


@pytest.mark.parametrize(
    "form",
    [
        "{}",
        " **{}**.\r\n",
        "I play {}.",
        "... Move: {}",
        "4 de oros, or better, 7 de oros. Final answer: {}",
        "So my final answer is {}!",
        "Move: 4 de oros\nWait, no.\n\n**Move:** `{}`",
        "## Final Answer:\n\n{}",
        "Hmm. The answer is \u201c{}\u201d.",
        "<think>Move: 4 de oros</think>\n{}",
        "<think>4 de oros?</think><answer>{}</answer>",
        "Final answer: $\\boxed{{\\text{{{}}}}}$",
        '```json\n{{"reason": "not 4 de oros", "move": "{}"}}\n```',
    ],
)
def test_every_action_is_read_as_the_final_answer(form):
    for spelt in (str, str.upper):
        assert [read_move(form.format(spelt(action_name(action))), ALL) for action in range(57)] == list(range(57))


@pytest.mark.parametrize(
    "reply",
    [
        None,
        "",
        "4 de oros, or better, 7 de oros",
        "Move: 4 de oros or 7 de oros",
        "Move: 4 de oros\nNo, wait: the seven.",
        "Move: 4 de oros. Final answer: I resign",
        "Move: 4 de oros. Worst move: 7 de oros",
        "Legal moves: 4 de oros",
        "Options:\n- 4 de oros\n- 7 de oros",
        "Move: not 4 de oros",
        "不要 4 de oros",
        "Move: ~~4 de oros~~",
        "Move: 4 de oros?",
        "<think>Maybe. Move: 4 de oros",
        "<think>Move: 4 de oros</think>",
        "2. copas",
        "Move: 13 de oros",
        "Move: 7",
    ],
)
def test_a_move_that_is_only_mentioned_is_no_move(reply):
    assert read_move(reply, ALL) is None


def test_an_illegal_final_answer_does_not_give_way_to_a_legal_mention():
    mask = np.isin(np.arange(57), [action_number("4o"), action_number("oros")])
    assert read_move("Move: 4 de oros. Final answer: 7 de oros", mask) is None
    assert read_move("Move: 4o", mask) == action_number("4 de oros")


def test_what_is_no_reply_or_no_mask_is_refused():
    with pytest.raises(InputError, match="text of a reply"):
        read_move({"content": "draw"}, ALL)
    with pytest.raises(InputError, match="masks of shape"):
        read_move("draw", ALL[:40])
