"""Complex vectors and Hermitian matrices of eight lanes, for any number of antennas.

Each result has one place on the kernel's stack, which the next turn of a loop overwrites. So
carry a value from turn to turn with `+=` or in an array, never by `previous = current`.
"""

from collections.abc import Callable, Iterator
from typing import Any, Self

from apnet.lanes.loops import Index, Memory, each, integer, sum_of_products
from apnet.lanes.scalars import Code, Complex, Mask, Real, multiply_add


class Tensor:
    """What vectors and matrices share: arithmetic on their real parts, one by one."""

    def __init__(self, size: int, memory: Memory | None = None) -> None:
        self.size = size
        self.memory = memory or Memory.reserve(size * self.width)

    @property
    def width(self) -> int:
        raise NotImplementedError

    def _places(self) -> Iterator[Index]:
        for row in each(self.size):
            for column in each(self.width):
                yield row * self.width + column

    def assign(self, rule: Callable[..., Real], *sources: Tensor) -> Self:
        for place in self._places():
            self.memory[place] = rule(*(source.memory[place] for source in sources))
        return self

    def map(self, rule: Callable[..., Real], *others: Self) -> Self:
        return type(self)(self.size).assign(rule, self, *others)

    def __add__(self, other: Self) -> Self:
        return self.map(Real.__add__, other)

    def __sub__(self, other: Self) -> Self:
        return self.map(Real.__sub__, other)

    def __neg__(self) -> Self:
        return self.map(Real.__neg__)

    def __mul__(self, factor: Real | float) -> Self:
        return self.map(lambda x: x * factor)

    __rmul__ = __mul__

    def select(self, mask: Mask, other: Self) -> Self:
        return self.map(lambda a, b: a.select(mask, b), other)


class Vector(Tensor):
    @property
    def width(self) -> int:
        return 2

    @classmethod
    def of(cls, size: int, entry: Callable[[Index], Any]) -> Vector:
        vector = cls(size)
        for i in each(size):
            value = entry(i)
            imag = value.imag if isinstance(value, Complex) else Real(0)
            vector.memory[i * 2], vector.memory[i * 2 + 1] = value.real, imag
        return vector

    def __getitem__(self, i: Index) -> Complex:
        return Complex(self.memory[i * 2], self.memory[i * 2 + 1])

    def __mul__(self, factor: Complex | Real | float) -> Vector:
        return Vector.of(self.size, lambda i: self[i] * factor)

    __rmul__ = __mul__

    def dot(self, other: Vector) -> Complex:
        """The inner product selfᴴ other."""
        return sum_of_products(self.size, lambda i: (self[i].conj(), other[i]))


class Hermitian(Tensor):
    @property
    def width(self) -> int:
        return self.size

    @classmethod
    def of(cls, size: int, entry: Callable[[Index, Index], Any]) -> Hermitian:
        return cls(size).fill(entry)

    def fill(self, entry: Callable[[Index, Index], Any]) -> Hermitian:
        """Set each entry on and below the diagonal."""
        for i in each(self.size):
            self.set_diagonal(i, entry(i, i).real)
            for j in each(self.size, 0, i):
                self.set_below(i, j, entry(i, j))
        return self

    def diagonal(self, i: Index) -> Real:
        return self.memory[i * (self.size + 1)]

    def set_diagonal(self, i: Index, value: Real) -> None:
        self.memory[i * (self.size + 1)] = value

    def below(self, i: Index, j: Index) -> Complex:
        return Complex(self.memory[i * self.size + j], self.memory[j * self.size + i])

    def set_below(self, i: Index, j: Index, value: Complex) -> None:
        self.memory[i * self.size + j], self.memory[j * self.size + i] = value.real, value.imag

    def __getitem__(self, at: tuple[Index, Index]) -> Any:
        i, j = at
        if isinstance(i, int) and isinstance(j, int):
            return self.diagonal(i) if i == j else self.below(i, j) if i > j else self[j, i].conj()
        stored = self.below(i, j)
        lower, upper = (Mask(Code.builder.icmp_signed(r, integer(i), integer(j))) for r in "><")
        imag = stored.imag.select(lower, (-stored.real).select(upper, 0))
        return Complex(stored.imag.select(upper, stored.real), imag)

    def __add__(self, other: Hermitian | Real | float) -> Hermitian:
        """A number stands for that multiple of the identity."""
        if isinstance(other, Hermitian):
            return super().__add__(other)
        total = self.map(Real)
        for i in each(self.size):
            total.set_diagonal(i, self.diagonal(i) + other)
        return total

    def __matmul__(self, v: Vector) -> Vector:
        def row(i: Index) -> Complex:
            return sum_of_products(self.size, lambda j: (self[i, j], v[j]))

        return Vector.of(self.size, row)

    def column(self, j: Index) -> Vector:
        return Vector.of(self.size, lambda i: self[i, j])

    def trace(self) -> Real:
        total = Memory.reserve(1)
        total[0] = self.diagonal(0)
        for i in each(self.size, 1):
            total[0] += self.diagonal(i)
        return total[0]

    def trace_of_product(self, other: Hermitian) -> Real:
        """tr(self @ other). Entries off the diagonal count twice, but are stored once."""
        sums = Memory.reserve(2)
        sums[0] = sums[1] = Real(-0.0)
        for i in each(self.size):
            sums[0] += self.diagonal(i) * other.diagonal(i)
            for j in each(self.size, 0, i):
                a, b = self.below(i, j), other.below(i, j)
                sums[1] = sums[1] + a.real * b.real + a.imag * b.imag
        return sums[0] + 2 * sums[1] if self.size > 1 else sums[0]

    def around(self, middle: Hermitian) -> Hermitian:
        """The product self @ middle @ self."""
        result = Hermitian(self.size)
        for j in each(self.size):
            column = self @ (middle @ self.column(j))
            result.set_diagonal(j, column[j].real)
            for i in each(self.size, j + 1):
                result.set_below(i, j, column[i])
        return result

    def sweep(self, visit: Callable[[Real], None] = lambda pivot: None) -> Hermitian:
        """The inverse, by Gauss-Jordan elimination, showing each pivot to `visit`.

        Sweeping a row and column keeps the matrix Hermitian; sweeping all leaves -self⁻¹.
        """
        if self.size == 2:
            return self._adjugate_inverse(visit)
        a = self.map(Real)
        for k in each(self.size):
            pivot, column = a.diagonal(k), a.column(k)
            visit(pivot)
            reciprocal = 1 / pivot
            scaled = column * reciprocal
            a._subtract_outer(scaled, column)
            for j in each(self.size, 0, k):
                a.set_below(k, j, scaled[j].conj())
            for i in each(self.size, k + 1):
                a.set_below(i, k, scaled[i])
            a.set_diagonal(k, -reciprocal)
        return a.assign(Real.__neg__, a)

    def _adjugate_inverse(self, visit: Callable[[Real], None]) -> Hermitian:
        """The 2 x 2 inverse with one division. Waiting for a second would slow whole kernels."""
        a, b, d = self.diagonal(0), self.below(1, 0), self.diagonal(1)
        determinant = a * d - (b.real * b.real + b.imag * b.imag)
        visit(a)
        visit(determinant / a)
        scale = 1 / determinant
        entries: dict[Any, Any] = {(0, 0): d * scale, (1, 0): b * -scale, (1, 1): a * scale}
        return Hermitian.of(2, lambda i, j: entries[i, j])

    def _subtract_outer(self, u: Vector, v: Vector) -> None:
        self.fill(lambda i, j: multiply_add(self.below(i, j), -u[i], v[j].conj()))
