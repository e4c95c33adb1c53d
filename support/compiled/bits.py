"""Sets of small numbers as the bits of one integer, for compiled code."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types

from .jit import jit_inline, jit_intrinsic

# Compiled code widens a byte or a flag with this. On a constant, it spares numba a second copy of the callee.
integer = cast(Callable[[Any], int], np.int64)


@jit_intrinsic(lambda members: (int(members) % 2**64).bit_count())
def size(typing_context: Any, members: Any) -> Any:
    """How many members a set has."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@jit_intrinsic(lambda members: (int(members) & -int(members)).bit_length() - 1)
def lowest(typing_context: Any, members: Any) -> Any:
    """The smallest member of a set that is not empty."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), generate


@jit_inline
def nth(members: int, position: int) -> int:
    """The member at a position, counting from the smallest."""
    for _ in range(position):
        members &= members - 1
    return lowest(members)


def listed(members: int) -> list[int]:
    """A set's members in order, for Python."""
    found = []
    members = int(members)
    while members:
        found.append((members & -members).bit_length() - 1)
        members &= members - 1
    return found
