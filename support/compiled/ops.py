"""What compiled code needs and numba lacks: bit sets, and SIMD operations on short rows and on whole records.

A set of small numbers is the bits of one integer, and `places` is such a set of indices. A row is a contiguous array of
one-byte values or, where stated, of float32, and its `length` must be a constant. numba's own loops over rows run at a
quarter of the speed.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, SupportsInt, cast

import numpy as np
from llvmlite.ir import FloatType, FunctionType, IntType, IRBuilder, Value, VectorType, VoidType
from numba import types
from numba.core import cgutils, typing
from numba.core.base import BaseContext

from .jit import Intrinsic, jit_inline, jit_intrinsic

# Compiled code widens a byte or a flag with this. On a constant, it spares numba a second copy of the callee.
integer = cast(Callable[[SupportsInt], int], np.int64)
WHOLE = 2**20
EVERYWHERE = -1
_WIDTHS = (16, 8, 1)  # LLVM aborts on some odd widths for some processors, so a row is cut into these
_CACHE_LINE = 64
_BYTE, _BIT, _WORD, _FLOAT = IntType(8), IntType(1), IntType(64), FloatType()

Values = Sequence[Value]


@jit_intrinsic(lambda members: (int(members) % 2**64).bit_count())
def size(_: typing.Context, members: types.Integer) -> Intrinsic:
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


class _Piece:
    """Emits the instructions for one vector of a row: `width` values, from `start`."""

    def __init__(self, builder: IRBuilder, start: int, width: int, floats: bool) -> None:
        self.builder, self.start, self.width = builder, _WORD(start), width
        self.kind = VectorType(_FLOAT if floats else _BYTE, width)
        self.add, self._narrow = (builder.fadd, builder.fptrunc) if floats else (builder.add, builder.trunc)

    def _address(self, row: Value) -> Value:
        return self.builder.bitcast(self.builder.gep(row, [self.start]), self.kind.as_pointer())

    def load(self, row: Value) -> Value:
        return self.builder.load(self._address(row), align=1)

    def store(self, row: Value, vector: Value) -> None:
        self.builder.store(vector, self._address(row), align=1)

    def repeated(self, number: Value) -> Value:
        first = self.builder.insert_element(self.kind(None), self._narrow(number, self.kind.element), _WORD(0))
        return self.builder.shuffle_vector(first, first, VectorType(IntType(32), self.width)(None))

    def only_at(self, places: Value, vector: Value) -> Value:
        bits = self.builder.trunc(self.builder.lshr(places, self.start), IntType(self.width))
        return self.builder.select(self.builder.bitcast(bits, VectorType(_BIT, self.width)), vector, self.kind(None))


def _sum(builder: IRBuilder, vectors: list[Value]) -> Value:
    """The total of some vectors of one width. The order is fixed, so every processor gets the same."""
    vector = functools.reduce(builder.fadd, vectors)
    while width := vector.type.count // 2:
        halves = (VectorType(IntType(32), width)(list(range(start, start + width))) for start in (0, width))
        vector = builder.fadd(*(builder.shuffle_vector(vector, vector, half) for half in halves))
    return builder.extract_element(vector, _WORD(0))


def _row_operation(result: types.Type, plain: Callable[..., object]) -> Callable[[Callable[..., Value]], Any]:
    """Make an intrinsic of a function that emits the code for one piece. `plain` does the same when compiling is off.

    The function gets the piece and then the caller's arguments, with rows as addresses and numbers in 64 bits.
    """

    def decorate(emit: Callable[..., Value]) -> object:
        def generate(context: BaseContext, builder: IRBuilder, signature: typing.Signature, values: Values) -> Value:
            arguments = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else context.cast(builder, value, kind, types.float64 if isinstance(kind, types.Float) else types.int64)
                for kind, value in zip(signature.args, values, strict=True)
            ]
            row, *_, length = signature.args
            start, answers = 0, []
            for width in _WIDTHS:
                while start + width <= length.literal_value:
                    answers.append(emit(_Piece(builder, start, width, row.dtype == types.float32), *arguments))
                    start += width
            if result is types.none:
                return context.get_dummy_value()
            return _sum(builder, answers) if result is types.float32 else functools.reduce(builder.or_, answers)

        def typer(_: typing.Context, *kinds: types.Type) -> Intrinsic:
            return (result(*kinds), generate) if isinstance(kinds[-1], types.IntegerLiteral) else None

        # Not functools.wraps: the cache would follow it to `emit`, and miss an edit here.
        typer.__name__, vars(typer)["__signature__"] = emit.__name__, inspect.signature(emit)
        return jit_intrinsic(plain)(typer)

    return decorate


def _flags(places: int, length: int) -> np.ndarray:
    return np.int64(places) >> np.arange(length) & 1 == 1


def _assign(row: np.ndarray, values: np.ndarray) -> None:
    row[: len(values)] = values


@_row_operation(types.int64, lambda row, least, length: int((row[:length] >= least) @ (1 << np.arange(length))))
def at_least(piece: _Piece, row: Value, least: Value, length: Value) -> Value:
    """The places that hold `least` or more."""
    builder = piece.builder
    flags = builder.icmp_unsigned(">=", piece.load(row), piece.repeated(least))
    return builder.shl(builder.zext(builder.bitcast(flags, IntType(piece.width)), _WORD), piece.start)


@_row_operation(types.none, lambda row, places, amount, n: _assign(row, row[:n] + amount * _flags(places, n)))
def add_at(piece: _Piece, row: Value, places: Value, amount: Value, length: Value) -> None:
    """Add an amount, which may be negative, at some places. A row of floats takes a float."""
    piece.store(row, piece.add(piece.load(row), piece.only_at(places, piece.repeated(amount))))


@_row_operation(types.none, lambda row, places, source, length: _assign(row, source[:length] * _flags(places, length)))
def copy_at(piece: _Piece, row: Value, places: Value, source: Value, length: Value) -> None:
    """Set a row to `source` at some places, and to zero elsewhere."""
    piece.store(row, piece.only_at(places, piece.load(source)))


@_row_operation(types.float32, lambda row, places, length: row[:length] @ _flags(places, length))
def total_at(piece: _Piece, row: Value, places: Value, length: Value) -> Value:
    """The sum of a row of floats at some places. `length` must be a multiple of 16."""
    return piece.only_at(places, piece.load(row))


@_row_operation(types.none, lambda row, source, length: _assign(row, 1 / source[:length]))
def invert(piece: _Piece, row: Value, source: Value, length: Value) -> None:
    """Set a row of floats to `1 / source`."""
    piece.store(row, piece.builder.fdiv(piece.kind(1.0), piece.load(source)))


@_row_operation(types.none, lambda row, factors, length: _assign(row, row[:length] * factors[:length]))
def multiply(piece: _Piece, row: Value, factors: Value, length: Value) -> None:
    piece.store(row, piece.builder.fmul(piece.load(row), piece.load(factors)))


@_row_operation(types.none, lambda row, a, other, b, length: _assign(row, a * row[:length] + b * other[:length]))
def blend(piece: _Piece, row: Value, a: Value, other: Value, b: Value, length: Value) -> None:
    """Set a row of floats to `a * row + b * other`. Both factors must be floats."""
    terms = (piece.builder.fmul(piece.load(term), piece.repeated(factor)) for term, factor in ((row, a), (other, b)))
    piece.store(row, piece.add(*terms))


@jit_intrinsic(lambda row, layout: row.view(layout)[0])
def as_record(_: typing.Context, row: types.Array, layout: types.DType) -> Intrinsic:
    """A row of bytes, read and written by field. numba takes a third of a second to compile an array's `view`."""

    def generate(context: BaseContext, builder: IRBuilder, signature: typing.Signature, values: Values) -> Value:
        address = context.make_array(row)(context, builder, values[0]).data
        return builder.bitcast(address, context.get_value_type(layout.dtype))

    return (layout.dtype(row, layout), generate) if row.layout == "C" else None


@jit_intrinsic(lambda record, source: np.copyto(np.asarray(record), source))
def copy_record(_: typing.Context, record: types.Record, source: types.Record) -> Intrinsic:
    """Copy a whole record. LLVM would split an assignment into bytes, which takes seconds to compile for a table."""

    def generate(context: BaseContext, builder: IRBuilder, signature: typing.Signature, values: Values) -> Value:
        cgutils.raw_memmove(builder, *values, _WORD(record.size), 1)
        return context.get_dummy_value()

    return (types.none(record, source), generate) if record == source else None


@jit_intrinsic(lambda record, length: None)
def prefetch(_: typing.Context, record: types.Record, length: types.IntegerLiteral) -> Intrinsic:
    """Start bringing a record's first `length` bytes, or all with WHOLE, into the cache, without waiting for them."""

    def generate(context: BaseContext, builder: IRBuilder, signature: typing.Signature, values: Values) -> Value:
        flag, address = IntType(32), builder.bitcast(values[0], _BYTE.as_pointer())
        kind = FunctionType(VoidType(), [address.type, flag, flag, flag])
        fetch = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        for offset in range(0, min(record.size, length.literal_value), _CACHE_LINE):
            builder.call(fetch, [builder.gep(address, [_WORD(offset)]), flag(0), flag(3), flag(1)])  # read, keep, data
        return context.get_dummy_value()

    return types.none(record, length), generate
