"""Real and complex numbers of eight lanes.

These objects exist only while a kernel is compiled: each operation on them writes the vector
instruction that will do it. `formula.py` makes them usable from Numba.
"""

import math
from functools import cache
from typing import Any, ClassVar, overload

from llvmlite import ir
from numba.core.cgutils import get_or_insert_function
from numpy.polynomial import Chebyshev, Polynomial

from apnet.lanes.layout import LANES

DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
FLAGS = ir.VectorType(ir.IntType(1), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
# Fusing a product with a sum is the only liberty taken, so every lane rounds alike.
_FUSE = ("contract",)


class Code:
    """Where instructions are being written. Numba compiles one function at a time."""

    builder: ClassVar[Any] = None


class Mask:
    """The outcome of a comparison, lane by lane."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __and__(self, other: Mask) -> Mask:
        return Mask(Code.builder.and_(self.value, other.value))

    def __or__(self, other: Mask) -> Mask:
        return Mask(Code.builder.or_(self.value, other.value))

    def anywhere(self) -> Any:
        bits = Code.builder.bitcast(self.value, ir.IntType(LANES))
        return Code.builder.icmp_unsigned("!=", bits, bits.type(0))


class Real:
    value: Any

    def __init__(self, value: Any) -> None:
        """From an LLVM vector, or from a number that all lanes share."""
        if isinstance(value, Real):
            value = value.value
        self.value = DOUBLES([float(value)] * LANES) if isinstance(value, int | float) else value

    def _combine(self, instruction: str, other: Any) -> Any:
        if not isinstance(other, Real | int | float):
            return NotImplemented
        return Real(getattr(Code.builder, instruction)(self.value, Real(other).value, flags=_FUSE))

    def _compare(self, relation: str, other: Real | float) -> Mask:
        return Mask(Code.builder.fcmp_ordered(relation, self.value, Real(other).value))

    def _intrinsic(self, name: str) -> Real:
        signature = ir.FunctionType(DOUBLES, [DOUBLES])
        function = get_or_insert_function(
            Code.builder.module, signature, f"llvm.{name}.v{LANES}f64"
        )
        return Real(Code.builder.call(function, [self.value]))

    def __add__(self, other: Real | float) -> Real:
        return self._combine("fadd", other)  # type: ignore[no-any-return]

    def __sub__(self, other: Real | float) -> Real:
        return self._combine("fsub", other)  # type: ignore[no-any-return]

    def __mul__(self, other: Real | float) -> Real:
        return self._combine("fmul", other)  # type: ignore[no-any-return]

    def __truediv__(self, other: Real | float) -> Real:
        return self._combine("fdiv", other)  # type: ignore[no-any-return]

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: float) -> Real:
        return Real(other) - self

    def __rtruediv__(self, other: float) -> Real:
        return Real(other) / self

    def __neg__(self) -> Real:
        return Real(Code.builder.fneg(self.value))

    def __abs__(self) -> Real:
        return self._intrinsic("fabs")

    def __lt__(self, other: Real | float) -> Mask:
        return self._compare("<", other)

    def __le__(self, other: Real | float) -> Mask:
        return self._compare("<=", other)

    def __gt__(self, other: Real | float) -> Mask:
        return self._compare(">", other)

    def __ge__(self, other: Real | float) -> Mask:
        return self._compare(">=", other)

    def __eq__(self, other: Real | float) -> Mask:  # type: ignore[override]
        return self._compare("==", other)

    def __ne__(self, other: Real | float) -> Mask:  # type: ignore[override]
        return self._compare("!=", other)

    @property
    def real(self) -> Real:
        return self

    def conj(self) -> Real:
        return self

    def select(self, mask: Mask, other: Real | float) -> Real:
        return Real(Code.builder.select(mask.value, self.value, Real(other).value))

    def floor(self) -> Real:
        return self._intrinsic("floor")

    def rint(self) -> Real:
        return self._intrinsic("rint")

    def sqrt(self) -> Real:
        return self._intrinsic("sqrt")

    def exp(self) -> Real:
        """The exponential, for x up to 700. Below -300 it stays 1e-130, as subnormals are slow."""
        x = self.select(self > -300, -300)
        # Adding 1.5 * 2^52 rounds to a whole number, and leaves it in the lowest bits.
        shifted = x * math.log2(math.e) + 1.5 * 2**52
        n = shifted - 1.5 * 2**52
        rest = x - n * 0.693145751953125 - n * 1.42860682030941723212e-6  # ln 2, in two parts
        series = rest._polynomial(_exp_series())
        exponent = Code.builder.shl(shifted._bits(), _INTEGERS([52] * LANES))
        return Real(Code.builder.bitcast(Code.builder.add(series._bits(), exponent), DOUBLES))

    def log(self) -> Real:
        """The logarithm of x > 0: split off the power of two, and sum the series of artanh."""
        builder, bits, shift = Code.builder, self._bits(), _INTEGERS([52] * LANES)
        n = builder.ashr(builder.sub(bits, Real(math.sqrt(0.5))._bits()), shift)
        mantissa = Real(builder.bitcast(builder.sub(bits, builder.shl(n, shift)), DOUBLES))
        s = (mantissa - 1) / (mantissa + 1)
        series = s * (s * s)._polynomial([2 / (2 * i + 1) for i in range(10)])
        return Real(builder.sitofp(n, DOUBLES)) * math.log(2) + series

    def _bits(self) -> Any:
        return Code.builder.bitcast(self.value, _INTEGERS)

    def _polynomial(self, coefficients: list[float]) -> Real:
        """The even and odd terms apart, so that the processor can work on both at once."""
        square, halves = self * self, []
        for terms in (coefficients[::2], coefficients[1::2]):
            half = Real(terms[-1])
            for coefficient in terms[-2::-1]:
                half = half * square + coefficient
            halves.append(half)
        return halves[0] + self * halves[1]


@cache
def _exp_series() -> list[float]:
    """Taylor's series on |x| < ln(2) / 2, shortened to degree 10 through Chebyshev's."""
    taylor = Polynomial([1 / math.factorial(i) for i in range(16)])
    shortened = taylor.convert([-0.35, 0.35], Chebyshev).cutdeg(10)
    return [float(coefficient) for coefficient in shortened.convert(kind=Polynomial).coef]


class Complex:
    def __init__(self, real: Real, imag: Real) -> None:
        self.real, self.imag = real, imag

    def __add__(self, other: Complex | Real) -> Complex:
        if isinstance(other, Complex):
            return Complex(self.real + other.real, self.imag + other.imag)
        return Complex(self.real + other, self.imag)

    def __sub__(self, other: Complex | Real) -> Complex:
        return self + -other

    @overload
    def __mul__(self, other: Complex | Real | float) -> Complex: ...
    @overload
    def __mul__(self, other: Any) -> Any: ...
    def __mul__(self, other: Any) -> Any:
        a, b = self.real, self.imag
        if isinstance(other, Complex):
            return Complex(a * other.real - b * other.imag, a * other.imag + b * other.real)
        if isinstance(other, Real | int | float):
            return Complex(a * other, b * other)
        return NotImplemented

    def __truediv__(self, other: Real) -> Complex:
        return self * (1 / other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: Real) -> Complex:
        return -self + other

    def __neg__(self) -> Complex:
        return Complex(-self.real, -self.imag)

    def conj(self) -> Complex:
        return Complex(self.real, -self.imag)

    def select(self, mask: Mask, other: Complex) -> Complex:
        return Complex(self.real.select(mask, other.real), self.imag.select(mask, other.imag))


def multiply_add(total: Any, a: Any, b: Any) -> Any:
    """`total + a * b`, ordered so that every product fuses with a sum."""
    if all(isinstance(x, Complex) for x in (total, a, b)):
        real = total.real + a.real * b.real - a.imag * b.imag
        return Complex(real, total.imag + a.real * b.imag + a.imag * b.real)
    return total + a * b
