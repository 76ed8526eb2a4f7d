"""The functions of eight-lane values that kernels and formulas call."""

from typing import Any

from apnet.lanes.formula import formula
from apnet.lanes.loops import Memory
from apnet.lanes.matrices import Hermitian, Tensor, Vector
from apnet.lanes.scalars import Complex, Mask, Real


@formula
def load(x: Any) -> Any:
    """A copy of an array's element, or a number broadcast to all lanes."""
    return x.map(Real) if isinstance(x, Tensor) else x


@formula
def zero_like(x: Any) -> Any:
    if isinstance(x, Tensor):
        return x.map(lambda _: Real(0))
    return Complex(Real(0), Real(0)) if isinstance(x, Complex) else Real(0)


@formula
def where(mask: Mask, a: Any, b: Any) -> Any:
    return (Real(a) if isinstance(a, int | float) else a).select(mask, b)


@formula
def anywhere(mask: Mask) -> bool:
    """Whether any lane is true: the one way for a kernel to branch on lanes."""
    return mask.anywhere()  # type: ignore[no-any-return]


@formula
def maximum(a: Real, b: Real | float) -> Real:
    return a.select(a > b, b)


@formula
def minimum(a: Real, b: Real | float) -> Real:
    return a.select(a < b, b)


@formula
def exp(x: Real) -> Real:
    return x.exp()


@formula
def log(x: Real) -> Real:
    return x.log()


@formula
def sqrt(x: Real) -> Real:
    return x.sqrt()


@formula
def floor(x: Real) -> Real:
    return x.floor()


@formula
def rint(x: Real) -> Real:
    return x.rint()


@formula
def join(real: Real, imag: Real) -> Complex:
    return Complex(real, imag)


@formula
def split(z: Complex) -> tuple[Real, Real]:
    return z.real, z.imag


@formula
def real_part(z: Complex) -> Real:
    return z.real


@formula
def conj(z: Complex) -> Complex:
    return z.conj()


@formula
def power(x: Complex | Vector) -> Real:
    """The squared magnitude |x|²."""
    return x.dot(x).real if isinstance(x, Vector) else x.real * x.real + x.imag * x.imag


@formula
def dot(u: Vector, v: Vector) -> Complex:
    """The inner product uᴴ v."""
    return u.dot(v)


@formula
def outer(v: Vector) -> Hermitian:
    """The outer product v vᴴ."""
    return Hermitian.of(v.size, lambda i, j: v[i] * v[j].conj())


@formula
def cross(u: Vector, v: Vector) -> Hermitian:
    """The Hermitian sum of outer products u vᴴ + v uᴴ."""
    return Hermitian.of(u.size, lambda i, j: u[i] * v[j].conj() + v[i] * u[j].conj())


@formula
def sandwich(a: Hermitian, middle: Hermitian) -> Hermitian:
    """The product a @ middle @ a."""
    return a.around(middle)


@formula
def trace(a: Hermitian) -> Real:
    return a.trace()


@formula
def trace_of_product(a: Hermitian, b: Hermitian) -> Real:
    return a.trace_of_product(b)


@formula
def inverse(a: Hermitian) -> Hermitian:
    """The inverse of a positive definite matrix."""
    return a.sweep()


@formula
def inverse_if_definite(a: Hermitian) -> tuple[Hermitian, Mask]:
    """The inverse, and the lanes in which `a` is positive definite: it is of no use in others."""
    least = Memory.reserve(1)
    least[0] = a.diagonal(0)

    def visit(pivot: Real) -> None:
        least[0] = minimum(pivot, least[0])

    return a.sweep(visit), least[0] > 0


@formula
def inverse_and_log_det(a: Hermitian) -> tuple[Hermitian, Real]:
    total = Memory.reserve(1)
    total[0] = Real(-0.0)

    def visit(pivot: Real) -> None:
        total[0] += pivot.log()

    return a.sweep(visit), total[0]
