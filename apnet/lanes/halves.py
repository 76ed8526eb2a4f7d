"""Conversion between single and half precision, on any processor.

Where the processor has no instruction for it, LLVM calls a library that Numba does not link. So
there the bits are moved by hand, with the same result.
"""

from functools import cache
from typing import Any

from llvmlite import ir
from numba.core.registry import cpu_target

from apnet.lanes.layout import LANES
from apnet.lanes.scalars import Code

SINGLES = ir.VectorType(ir.FloatType(), LANES)
HALVES = ir.VectorType(ir.IntType(16), LANES)  # their bits
_NATIVE = ir.VectorType(ir.HalfType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_EXTRA_BITS = 13  # in a single's mantissa
_EXTRA_BIAS = (127 - 15) << 23  # in its exponent


def to_halves(singles: Any) -> Any:
    """The bits of the nearest half-precision numbers; ties go to even."""
    b = Code.builder
    if _has_instructions():
        return b.bitcast(b.fptrunc(singles, _NATIVE), HALVES)
    bits = b.bitcast(singles, _INTEGERS)
    size = b.and_(bits, _all(0x7FFF_FFFF))
    odd = b.and_(b.lshr(size, _all(_EXTRA_BITS)), _all(1))
    normal = b.lshr(b.add(b.add(size, odd), _all(0xFFF - _EXTRA_BIAS)), _all(_EXTRA_BITS))
    # Adding 0.5 rounds to a multiple of 2^-24, and leaves it in the lowest bits.
    shifted = b.fadd(b.bitcast(size, SINGLES), SINGLES([0.5] * LANES))
    subnormal = b.and_(b.bitcast(shifted, _INTEGERS), _all(0x7FF))
    half = b.select(_below(size, _EXTRA_BIAS + (1 << 23)), subnormal, normal)
    half = b.select(_below(half, 0x7C00), half, _all(0x7C00))  # infinity
    half = b.select(_below(size, 0x7F80_0001), half, _all(0x7E00))  # NaN
    return b.trunc(b.or_(half, b.lshr(b.xor(bits, size), _all(16))), HALVES)


def from_halves(halves: Any) -> Any:
    b = Code.builder
    if _has_instructions():
        return b.fpext(b.bitcast(halves, _NATIVE), SINGLES)
    bits = b.zext(halves, _INTEGERS)
    size = b.and_(bits, _all(0x7FFF))
    # Infinity and NaN keep an exponent of all ones.
    bias = b.select(_below(size, 0x7C00), _all(_EXTRA_BIAS), _all(2 * _EXTRA_BIAS))
    normal = b.add(b.shl(size, _all(_EXTRA_BITS)), bias)
    subnormal = b.fmul(b.sitofp(size, SINGLES), SINGLES([2.0**-24] * LANES))
    single = b.select(_below(size, 0x400), b.bitcast(subnormal, _INTEGERS), normal)
    return b.bitcast(b.or_(single, b.shl(b.xor(bits, size), _all(16))), SINGLES)


@cache
def _has_instructions() -> bool:
    triple, _, listed = cpu_target.target_context.codegen().magic_tuple()
    features = listed.split(",")
    has_f16c = "+f16c" in features and "-avx" not in features
    return has_f16c or triple.startswith(("aarch64", "arm64"))


def _all(number: int) -> Any:
    return _INTEGERS([number] * LANES)


def _below(integers: Any, limit: int) -> Any:
    return Code.builder.icmp_signed("<", integers, _all(limit))
