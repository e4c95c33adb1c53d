"""Short rows as vectors, and whole records. Left to itself numba goes value by value, at a quarter of the speed.

A row is a contiguous array of one-byte values or, where stated, of float32. `length` must be a constant, and `places`
is a set, as in bits.py.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from .jit import jit_intrinsic

WHOLE = 2**20
EVERYWHERE = -1
_WIDTHS = (16, 8, 1)  # LLVM aborts on some odd widths for some processors, so a row is cut into these
_CACHE_LINE = 64
_BYTE, _BIT, _WORD, _FLOAT = ir.IntType(8), ir.IntType(1), ir.IntType(64), ir.FloatType()


class _Piece:
    """Emits the instructions for one stretch of a row."""

    def __init__(self, builder: Any, start: int, width: int, floats: bool) -> None:
        self.builder, self.start, self.width = builder, _WORD(start), width
        self.kind = ir.VectorType(_FLOAT if floats else _BYTE, width)
        self.add, self._narrow = (builder.fadd, builder.fptrunc) if floats else (builder.add, builder.trunc)

    def _address(self, row: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(row, [self.start]), self.kind.as_pointer())

    def load(self, row: Any) -> Any:
        return self.builder.load(self._address(row), align=1)

    def store(self, row: Any, vector: Any) -> None:
        self.builder.store(vector, self._address(row), align=1)

    def repeated(self, number: Any) -> Any:
        first = self.builder.insert_element(self.kind(None), self._narrow(number, self.kind.element), _WORD(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), self.width)(None))

    def only_at(self, places: Any, vector: Any) -> Any:
        bits = self.builder.trunc(self.builder.lshr(places, self.start), ir.IntType(self.width))
        return self.builder.select(self.builder.bitcast(bits, ir.VectorType(_BIT, self.width)), vector, self.kind(None))

    def as_places(self, flags: Any) -> Any:
        bits = self.builder.bitcast(flags, ir.IntType(self.width))
        return self.builder.shl(self.builder.zext(bits, _WORD), self.start)


def _sum(builder: Any, vectors: list[Any]) -> Any:
    """The total of some vectors of one width. The order is fixed, so every processor gets the same."""
    vector = functools.reduce(builder.fadd, vectors)
    while width := vector.type.count // 2:
        halves = (ir.VectorType(ir.IntType(32), width)(list(range(start, start + width))) for start in (0, width))
        vector = builder.fadd(*(builder.shuffle_vector(vector, vector, half) for half in halves))
    return builder.extract_element(vector, _WORD(0))


def _piecewise(result: Any, arguments: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """What numba wants of an intrinsic. `emit` gets each piece, with rows as addresses and numbers in 64 bits."""
    first, *_, length = arguments
    if not isinstance(length, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.float64 if isinstance(kind, types.Float) else types.int64)
            for kind, value in zip(signature.args[:-1], values[:-1], strict=True)
        ]
        start, answers = 0, []
        for width in _WIDTHS:
            while start + width <= length.literal_value:
                answers.append(emit(_Piece(builder, start, width, first.dtype == types.float32), *given))
                start += width
        if result is types.none:
            return context.get_dummy_value()
        return _sum(builder, answers) if result is types.float32 else functools.reduce(builder.or_, answers)

    return result(*arguments), generate


def _flags(places: int, length: int) -> np.ndarray:
    return np.int64(places) >> np.arange(length) & 1 == 1


def _assign(row: np.ndarray, values: np.ndarray) -> None:
    row[: len(values)] = values


@jit_intrinsic(lambda row, least, length: int((row[:length] >= least) @ (1 << np.arange(length))))
def at_least(typing_context: Any, row: Any, least: Any, length: Any) -> Any:
    """The places that hold `least` or more."""

    def emit(piece: _Piece, row: Any, least: Any) -> Any:
        return piece.as_places(piece.builder.icmp_unsigned(">=", piece.load(row), piece.repeated(least)))

    return _piecewise(types.int64, (row, least, length), emit)


@jit_intrinsic(lambda row, places, amount, length: _assign(row, row[:length] + amount * _flags(places, length)))
def add_at(typing_context: Any, row: Any, places: Any, amount: Any, length: Any) -> Any:
    """Add an amount, which may be negative, at some places. A row of floats takes a float."""

    def emit(piece: _Piece, row: Any, places: Any, amount: Any) -> None:
        piece.store(row, piece.add(piece.load(row), piece.only_at(places, piece.repeated(amount))))

    return _piecewise(types.none, (row, places, amount, length), emit)


@jit_intrinsic(lambda row, places, source, length: _assign(row, source[:length] * _flags(places, length)))
def copy_at(typing_context: Any, row: Any, places: Any, source: Any, length: Any) -> Any:
    """Make a row hold what another does at some places, and zero elsewhere."""

    def emit(piece: _Piece, row: Any, places: Any, source: Any) -> None:
        piece.store(row, piece.only_at(places, piece.load(source)))

    return _piecewise(types.none, (row, places, source, length), emit)


@jit_intrinsic(lambda row, places, length: row[:length] @ _flags(places, length))
def total_at(typing_context: Any, row: Any, places: Any, length: Any) -> Any:
    """The sum of a row of floats at some places. `length` must be a multiple of 16."""

    def emit(piece: _Piece, row: Any, places: Any) -> Any:
        return piece.only_at(places, piece.load(row))

    return _piecewise(types.float32, (row, places, length), emit)


@jit_intrinsic(lambda row, source, length: _assign(row, 1 / source[:length]))
def invert(typing_context: Any, row: Any, source: Any, length: Any) -> Any:
    """Make a row of floats hold one over what another does."""

    def emit(piece: _Piece, row: Any, source: Any) -> None:
        piece.store(row, piece.builder.fdiv(piece.kind(1.0), piece.load(source)))

    return _piecewise(types.none, (row, source, length), emit)


@jit_intrinsic(lambda row, factors, length: _assign(row, row[:length] * factors[:length]))
def multiply(typing_context: Any, row: Any, factors: Any, length: Any) -> Any:
    """Multiply a row of floats by another."""

    def emit(piece: _Piece, row: Any, factors: Any) -> None:
        piece.store(row, piece.builder.fmul(piece.load(row), piece.load(factors)))

    return _piecewise(types.none, (row, factors, length), emit)


@jit_intrinsic(lambda row, own, other, others, length: _assign(row, own * row[:length] + others * other[:length]))
def blend(typing_context: Any, row: Any, own: Any, other: Any, others: Any, length: Any) -> Any:
    """Make a row of floats hold `own` times itself, plus `others` times another. Both factors must be floats."""

    def emit(piece: _Piece, row: Any, own: Any, other: Any, others: Any) -> None:
        parts = (piece.builder.fmul(piece.load(each), piece.repeated(by)) for each, by in ((row, own), (other, others)))
        piece.store(row, piece.add(*parts))

    return _piecewise(types.none, (row, own, other, others, length), emit)


@jit_intrinsic(lambda row, layout: row.view(layout)[0])
def as_record(typing_context: Any, row: Any, layout: Any) -> Any:
    """A row of bytes, read and written by field. numba takes a third of a second to compile an array's `view`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = context.make_array(row)(context, builder, values[0]).data
        return builder.bitcast(address, context.get_value_type(layout.dtype))

    return (layout.dtype(row, layout), generate) if row.layout == "C" else None


def _copy_fields(record: Any, source: Any) -> None:
    for name in source.dtype.names:
        record[name] = source[name]


@jit_intrinsic(_copy_fields)
def copy_record(typing_context: Any, record: Any, source: Any) -> Any:
    """As an assignment, which LLVM would take apart byte by byte: for a table, that takes it seconds."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cgutils.raw_memmove(builder, *values, _WORD(record.size), 1)
        return context.get_dummy_value()

    return (types.none(record, source), generate) if record == source else None


@jit_intrinsic(lambda record, length: None)
def prefetch(typing_context: Any, record: Any, length: Any) -> Any:
    """Start bringing a record's first `length` bytes, or all with WHOLE, into the cache, without waiting for them."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flag, address = ir.IntType(32), builder.bitcast(values[0], _BYTE.as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        fetch = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        for offset in range(0, min(record.size, length.literal_value), _CACHE_LINE):
            builder.call(fetch, [builder.gep(address, [_WORD(offset)]), flag(0), flag(3), flag(1)])  # read, keep, data
        return context.get_dummy_value()

    return types.none(record, length), generate
