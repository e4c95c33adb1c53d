"""Sets of small numbers as the bits of one integer, for compiled code."""

from collections.abc import Callable
from typing import SupportsInt, cast

import numpy as np
from numba import types
from numba.core import cgutils, typing

from .jit import Intrinsic, jit_inline, jit_intrinsic

# Compiled code widens a byte or a flag with this. On a constant, it spares numba a second copy of the callee.
integer = cast(Callable[[SupportsInt], int], np.int64)


@jit_intrinsic(lambda members: (int(members) % 2**64).bit_count())
def size(_: typing.Context, members: types.Integer) -> Intrinsic:
    """How many members a set has."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@jit_intrinsic(lambda members: (int(members) & -int(members)).bit_length() - 1)
def lowest(_: typing.Context, members: types.Integer) -> Intrinsic:
    """The smallest member of a set that is not empty."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.cttz(args[0], cgutils.false_bit)


@jit_inline
def nth(members: int, position: int) -> int:
    """The member at a position, counting from the smallest."""
    for _ in range(position):
        members &= members - 1
    return lowest(members)


def listed(members: int) -> list[int]:
    """A set's members in order, for Python."""
    numbers = []
    members = int(members)
    while members:
        numbers.append((members & -members).bit_length() - 1)
        members &= members - 1
    return numbers
