"""Arrays whose every element holds one value for each of eight frames, a *lane* each.

The first axis of such an array counts blocks of eight frames. Its dtype tells a kernel what the
elements are, so each kernel is compiled once for each number of antennas.
"""

import math
from ctypes import addressof, c_char
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

LANES = 8

# Each is a NumPy array in Python. In a kernel its elements are eight numbers, vectors or matrices,
# whose arithmetic no static type can express, so the names are for the reader.
type Lanes = Any  # only for code that takes any kind of element, as this file does
type RealLanes = Lanes  # of `REAL`, or of a narrower real
type ComplexLanes = Lanes  # of `COMPLEX`
type VectorLanes = Lanes  # of `vector(M)`
type HermitianLanes = Lanes  # of `hermitian(M)`


def _dtype(kind: str, parts: int, storage: str = "f8") -> np.dtype[np.void]:
    return np.dtype([(kind, storage, (parts, LANES))])


REAL = _dtype("real", 1)
COMPLEX = _dtype("complex", 2)
# Narrower reals: kernels round on writing to them, and widen on reading.
SINGLE = _dtype("real", 1, "f4")
HALF = _dtype("real", 1, "u2")  # Numba has no float16, so these are its bits.
BYTE = _dtype("real", 1, "u1")


@cache
def vector(size: int) -> np.dtype[np.void]:
    return _dtype("vector", 2 * size)


@cache
def hermitian(size: int) -> np.dtype[np.void]:
    """The dtype of a Hermitian matrix. Entry (i, j ≤ i) has its imaginary part at (j, i)."""
    return _dtype("hermitian", size * size)


@cache
def _row(element: np.dtype[np.void], length: int) -> np.dtype[np.void]:
    return np.dtype([("row", element, (length,))])


def rows(array: Lanes) -> Lanes:
    """A flat view with the last axis as each element's `row`, whose loops a kernel can unroll."""
    length = array.shape[-1]
    return np.ndarray(array.size // length, _row(array.dtype, length), array)


def blocks(frames: int) -> int:
    """How many blocks of eight hold so many frames."""
    return -(-frames // LANES)


def empty(shape: tuple[int, ...], dtype: np.dtype[Any] = REAL) -> Lanes:
    """An array that starts on a cache line, so that no vector straddles two."""
    memory = np.empty(math.prod(shape) * dtype.itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -addressof(c_char.from_buffer(memory)) % 64)


def zeros(shape: tuple[int, ...], dtype: np.dtype[np.void] = REAL) -> Lanes:
    array = empty(shape, dtype)
    parts(array).fill(0)
    return array


def parts(array: NDArray[Any]) -> NDArray[Any]:
    """A plain view of `array`, with two more axes: each element's real numbers, and the lanes."""
    return array.view(np.dtype(array.dtype[0].base)).reshape(*array.shape, *array.dtype[0].shape)


def pack(values: NDArray[Any], dtype: np.dtype[np.void] = REAL) -> Lanes:
    """Put the frames, the first axis of `values`, into lanes. The last fills any spare lanes.

    >>> channels = pack(np.ones((20, 5, 2), complex), vector(2))
    >>> channels.shape, unpack(channels, 20).shape
    ((3, 5), (20, 5, 2))
    """
    if dtype == REAL:
        values = values[..., None]
    elif dtype == COMPLEX or dtype == vector(values.shape[-1]):
        values = np.ascontiguousarray(values[..., None] if dtype == COMPLEX else values, complex)
        values = values.view(float)
    else:
        lower = np.tri(values.shape[-1], dtype=bool)
        values = np.where(lower, values.real, -values.imag).reshape(*values.shape[:-2], -1)
    count = blocks(len(values))
    if len(values) % LANES:
        values = values[np.minimum(np.arange(count * LANES), len(values) - 1)]
    array = empty((count, *values.shape[1:-1]), dtype)
    parts(array).reshape(count, -1, LANES)[...] = values.reshape(count, LANES, -1).swapaxes(1, 2)
    return array


def unpack(array: Lanes, frames: int) -> NDArray[Any]:
    """A plain array of the first `frames` frames: the inverse of `pack`."""
    plain = parts(array)
    values = np.ascontiguousarray(plain.reshape(len(array), -1, LANES).swapaxes(1, 2))
    values = values.reshape(-1, *plain.shape[1:-1])[:frames]
    match array.dtype.names:
        case ("real",):
            return values[..., 0]
        case ("complex",):
            return values.view(complex)[..., 0]
        case ("vector",):
            return values.view(complex)
    size = math.isqrt(values.shape[-1])
    square = values.reshape(*values.shape[:-1], size, size)
    below = np.tril(square, -1) + 1j * np.tril(square.swapaxes(-1, -2), -1)
    return np.asarray(below + below.conj().swapaxes(-1, -2) + square * np.eye(size))
