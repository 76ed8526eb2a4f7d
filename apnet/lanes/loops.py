"""Loops over antennas: written out for a few, so that values stay in registers; real for many."""

from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from apnet.lanes.scalars import DOUBLES, Code, Complex, Real, multiply_add

_MOST_UNROLLED = 4
_INTEGER = ir.IntType(64)


class Counter:
    """An index that is known only at run time."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __add__(self, other: Index) -> Counter:
        return Counter(Code.builder.add(self.value, integer(other)))

    def __mul__(self, other: int) -> Counter:
        return Counter(Code.builder.mul(self.value, integer(other)))

    __radd__ = __add__


Index = int | Counter


def integer(index: Index) -> Any:
    return index.value if isinstance(index, Counter) else _INTEGER(index)


def each(size: int, start: Index = 0, stop: Index | None = None) -> Iterator[Index]:
    """Like `range(start, stop)`, along an axis of length `size`."""
    stop = size if stop is None else stop
    if size <= _MOST_UNROLLED and isinstance(start, int) and isinstance(stop, int):
        yield from range(start, stop)
        return
    with cgutils.for_range(Code.builder, integer(stop), integer(start)) as loop:
        yield Counter(loop.index)


class Memory:
    """Consecutive reals, in an array or on the kernel's stack."""

    def __init__(self, pointer: Any) -> None:
        self.pointer = pointer

    @classmethod
    def reserve(cls, count: int) -> Memory:
        with Code.builder.goto_entry_block():
            space = Code.builder.alloca(ir.ArrayType(DOUBLES, count))
        return cls(Code.builder.bitcast(space, DOUBLES.as_pointer()))

    def __getitem__(self, index: Index) -> Real:
        return Real(Code.builder.load(Code.builder.gep(self.pointer, [integer(index)]), align=8))

    def __setitem__(self, index: Index, x: Real) -> None:
        Code.builder.store(x.value, Code.builder.gep(self.pointer, [integer(index)]), align=8)


def sum_of_products(size: int, factors: Callable[[Index], tuple[Any, Any]]) -> Complex:
    a, b = factors(0)
    first, total = a * b, Memory.reserve(2)
    total[0], total[1] = first.real, first.imag
    for i in each(size, 1):
        partial = multiply_add(Complex(total[0], total[1]), *factors(i))
        total[0], total[1] = partial.real, partial.imag
    return Complex(total[0], total[1])
