"""The vector environments, against what Gymnasium and SB3 document."""

import numpy as np
import pytest

from chupate.envs import Game, InputError, Tables, action_number, decode

# Both hands hold several oros, and the top is one: whoever is the mano has a choice.
FIRST = [action_number(card) for card in ["1o", "3o", "4o", "5o", "6o", "11o", "1c", "3c", "4c", "5c", "7o"]]
ORDER = FIRST + [card for card in range(48) if card % 12 not in (7, 8) and card not in FIRST]


def test_some_tables_are_dealt_again_as_asked():
    tables = Tables(count=4, seed=0)
    tables.reset()
    before = tables.state()
    batch = tables.abandon([1, 3], order=ORDER, mano=1)
    assert batch.seats.tolist() == [1, 1]
    assert [decode(row).hand for row in batch.observations] == [Game(order=ORDER, mano=1).hand(1)] * 2
    first, second, third = tables.abandon([1, 2, 3], seeds=[5, 6, 5]).observations
    assert np.array_equal(first, third) and not np.array_equal(first, second)
    for bad in ({"order": ORDER[1:]}, {"order": [99] * 40}, {"order": []}, {"mano": 2}, {"seeds": [-1]}):
        with pytest.raises(InputError, match=next(iter(bad))):
            tables.abandon([0], **bad)
    assert np.array_equal(tables.state()[0], before[0])
