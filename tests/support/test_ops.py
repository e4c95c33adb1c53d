"""The hand-written vector and bit instructions, against NumPy."""

import functools

import numba
import numpy as np
import pytest

from chupate.support.compiled import ops

LENGTHS = [4, 8, 24, 48, 57]  # between them, every width of piece
SETS = [0, -1, *np.random.default_rng(0).integers(-(2**63), 2**63, 20).tolist()]


@functools.cache
def compiled(operation, arguments, length):
    call = getattr(ops, operation)
    if arguments == 2:
        return numba.njit(lambda row, other: call(row, other, length))
    return numba.njit(lambda row, places, other: call(row, places, other, length))


def run(operation, length, *arguments):
    return compiled(operation, len(arguments), length)(*arguments)


def flags(places, length):
    """Rows are longer than `length` here, and what lies beyond it must be left alone."""
    return np.array([place < length and places >> place & 1 for place in range(64)], bool)


def two_rows(kind):
    return np.random.default_rng(1).uniform(1, 256, (2, 64)).astype(kind)


@pytest.mark.parametrize("length", LENGTHS)
def test_rows_of_bytes(length):
    row, source = two_rows(np.uint8)
    for least in (0, 1, int(row[0]), 200):
        assert flags(run("at_least", length, row, least), 64).tolist() == ((row >= least) & flags(-1, length)).tolist()
    for places in SETS:
        for amount in (3, -1):
            expected = np.where(flags(places, length), row.astype(int) + amount, row) % 256
            run("add_at", length, row, places, amount)
            assert row.tolist() == expected.tolist()
        copy = row.copy()
        run("copy_at", length, copy, places, source)
        assert copy.tolist() == np.where(flags(-1, length), source * flags(places, length), row).tolist()


@pytest.mark.parametrize("length", [16, 48])
def test_rows_of_floats(length):
    (row, source), inside = two_rows(np.float32), flags(-1, length)
    for places in SETS:
        at, added, copy = flags(places, length), row.copy(), row.copy()
        assert run("total_at", length, row, places) == pytest.approx(row[at].sum(), rel=1e-5)
        run("add_at", length, added, places, 0.25), run("copy_at", length, copy, places, source)
        assert added.tolist() == np.where(at, row + np.float32(0.25), row).tolist()
        assert copy.tolist() == np.where(inside, source * at, row).tolist()
    for operation, expected in (("invert", 1 / source), ("multiply", row * source)):
        result = row.copy()
        run(operation, length, result, source)
        assert result.tolist() == np.where(inside, expected, row).tolist()
    blended = row.copy()
    numba.njit(lambda row, other: ops.blend(row, 0.25, other, 3.0, length))(blended, source)
    assert blended == pytest.approx(np.where(inside, 0.25 * row + 3 * source, row), rel=1e-6)


def test_sets_of_bits():
    ask = numba.njit(lambda members, place: (ops.size(members), ops.lowest(members), ops.nth(members, place)))
    for members in SETS[1:]:
        listed = np.flatnonzero(flags(members, 64))
        assert ask(members, 5) == (len(listed), listed[0], listed[5])
