"""Random draws that depend on what they are for, and on nothing that was drawn before.

Each (seed, purpose, place, drop, frame) has a stream of its own, so a frame is the same in any
batch and on any rank. The generator is SplitMix64 (Steele, Lea and Flood, 2014), compiled here
because starting one of NumPy's for every AP and frame would cost more than the receivers do.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from apnet.core.arrays import Complexes, Floats, Ints
from apnet.lanes.compiler import kernel, step

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)

# Taylor series in x², highest power first, of atanh(x) / x and sin(x) / x.
_ATANH = tuple(1 / n for n in range(19, 0, -2))
_SINE = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(15, 0, -2))
_ROOT_HALF_BITS = np.float64(0.5**0.5).view(np.int64)


class Frames(NamedTuple):
    """Which frames a batch holds."""

    drop: Ints  # (F,)
    number: Ints  # (F,), within the drop

    @classmethod
    def first_of(cls, drops: Ints) -> Frames:
        """The key of what is drawn once a drop."""
        return cls(drops, np.zeros_like(drops))


class Purpose(IntEnum):
    AP_POSITIONS = 1
    USER_POSITIONS = 2
    SHADOWING = 3
    PILOTS = 4
    CHANNEL = 5
    SYMBOLS = 6
    NOISE = 7
    LOSS = 8
    PILOT_NOISE = 9


def uniform(seed: int, purpose: Purpose, places: Ints, frames: Frames, count: int) -> Floats:
    """(places, F, count) draws from [0, 1). A place is an AP, or a link in some round."""
    draws = np.empty((len(places), len(frames.drop), count))
    # One array type for every caller, so that the kernel is compiled once.
    places, drop, number = (np.array(key, np.int64) for key in (places, *frames))
    _fill_uniform(seed, int(purpose), places, drop, number, draws)
    return draws


def shared(seed: int, purpose: Purpose, frames: Frames, count: int) -> Floats:
    """(F, count) draws from [0, 1) that belong to no AP, and so are the same at all."""
    return uniform(seed, purpose, np.zeros(1, np.int64), frames, count).reshape(-1, count)


def normal(seed: int, purpose: Purpose, places: Ints, frames: Frames, count: int) -> Complexes:
    """(places, F, count) draws from CN(0, 1)."""
    draws = uniform(seed, purpose, places, frames, 2 * count)
    _box_muller(draws.reshape(-1))
    return draws.view(complex)


@step
def _mix(x: np.uint64) -> np.uint64:
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@step
def _stream(key: tuple[int, ...]) -> np.uint64:
    state = np.uint64(0)
    for part in key:
        state = _mix((state + _GOLDEN) ^ np.uint64(part))
    return state


@step
def _draw(stream: np.uint64, position: int) -> float:
    return float(_mix(stream + np.uint64(position + 1) * _GOLDEN) >> np.uint64(11)) * 2.0**-53


@kernel
def _fill_uniform(
    seed: int, purpose: int, places: Ints, drop: Ints, number: Ints, out: Floats
) -> None:
    for p in range(len(places)):
        for f in range(len(drop)):
            stream = _stream((seed, purpose, places[p], drop[f], number[f]))
            for i in range(out.shape[2]):
                out[p, f, i] = _draw(stream, i)


@step
def _series(coefficients: tuple[float, ...], x: float) -> float:
    total = 0.0
    for coefficient in coefficients:
        total = total * (x * x) + coefficient
    return total * x


@step
def _log(x: float) -> float:
    """Split off the power of two that leaves a factor between √½ and √2."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    factor = float(np.int64(bits - (exponent << 52)).view(np.float64))
    return float(exponent) * math.log(2) + 2 * _series(_ATANH, (factor - 1) / (factor + 1))


@kernel
def _box_muller(pairs: Floats) -> None:
    """Turn (u, v) into √(-log(1 - u)) exp(2πj(v - ½)), in place.

    Series stand in for the library's logarithm and sine, which do not run in vector lanes.
    """
    for i in range(len(pairs) // 2):
        radius = math.sqrt(-_log(1 - pairs[2 * i]))
        sine = _series(_SINE, (pairs[2 * i + 1] - 0.5) * (math.pi / 2))  # of a quarter the angle
        sine, cosine = 2 * sine * math.sqrt(1 - sine * sine), 1 - 2 * sine * sine
        pairs[2 * i], pairs[2 * i + 1] = radius * (1 - 2 * sine * sine), radius * 2 * sine * cosine
