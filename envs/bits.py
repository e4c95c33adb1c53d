"""Sets of cards or actions as the bits of one integer, for compiled code."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types
from numba.extending import intrinsic

from .jit import helper

# Compiled code widens a byte or a flag with this. On a constant, it spares numba a second copy of the callee.
integer = cast(Callable[[Any], int], np.int64)


@intrinsic
def size(typing_context: Any, members: Any) -> Any:
    """How many members a set has."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def lowest(typing_context: Any, members: Any) -> Any:
    """The smallest member of a set that is not empty."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), generate


@helper
def nth(members: int, position: int) -> int:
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
