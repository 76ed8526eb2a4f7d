"""Spatial correlation of a uniform linear array under Gaussian local scattering.

R[m, n] = E exp(2πj spacing (n - m) sin(azimuth + δ) cos(elevation + ε)), for Gaussian δ and ε.

Since sin a cos b = (sin(a + b) + sin(a - b)) / 2, the Jacobi-Anger expansion turns the exponential
into Σ J_p(x) J_q(x) exp(j(p + q)a) exp(j(p - q)b), with x = π spacing (n - m). The expectation
only tapers each term, so no integral is left.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from apnet.core.arrays import Complexes, Floats
from apnet.lanes.compiler import kernel, step
from apnet.world.propagation import LOADING, offset

_NEGLIGIBLE = 1e-15
_BLOCK = 128  # links summed side by side, in vector lanes


@dataclass(frozen=True)
class Scattering:
    """Arrays lie along the y axis. Spreads are standard deviations in radians."""

    antennas: int
    spacing: float  # wavelengths
    azimuth_spread: float
    elevation_spread: float

    def between(self, aps: Floats, users: Floats, period: float) -> Complexes:
        """(A, D, K, M, M), for APs at (A, 3) and users at (D, K, 3)."""
        angles = np.empty((2, len(aps), *users.shape[:2]))
        _directions(angles, aps, users, period)
        return self.correlation(angles[0], angles[1])

    def correlation(self, azimuth: Floats, elevation: Floats) -> Complexes:
        """(..., M, M), with a unit diagonal."""
        size = self.antennas
        out = np.empty((azimuth.size, size, size), complex)
        tapers = self._taper(self.azimuth_spread), self._taper(self.elevation_spread)
        _sum_series(out, azimuth.ravel(), elevation.ravel(), self._bessel, *tapers)
        return out.reshape(*azimuth.shape, size, size)

    @cached_property
    def _bessel(self) -> Floats:
        """[lag, p]: J_p(π spacing lag), the Fourier coefficients of exp(jx sin θ); p may be < 0."""
        x = np.pi * self.spacing * np.arange(self.antennas)
        points = 2 * math.ceil(x[-1] + 10 * x[-1] ** (1 / 3) + 10)
        wave = np.exp(1j * np.outer(x, np.sin(2 * np.pi * np.arange(points) / points)))
        return np.asarray(np.fft.fft(wave).real / points)

    def _taper(self, spread: float) -> Floats:
        """E cos(uδ) for the harmonics u that matter, doubled where u also stands for -u."""
        taper = np.exp(-0.5 * (spread * np.arange(self._bessel.shape[1])) ** 2)
        taper[1:] *= 2
        return np.asarray(taper[: max(np.count_nonzero(taper > _NEGLIGIBLE), 2)])


@kernel
def _directions(out: Floats, aps: Floats, users: Floats, period: float) -> None:
    for a in range(len(aps)):
        for d in range(len(users)):
            for k in range(users.shape[1]):
                x, y, z = offset(aps[a], users[d, k], period)
                out[0, a, d, k] = math.atan2(y, x)
                out[1, a, d, k] = math.atan2(z, math.sqrt(x * x + y * y))


@step
def _harmonics(out: Floats, angles: Floats) -> None:
    """out[:, u] = cos(u angles), sin(u angles), by turning on from the harmonic before."""
    cos, sin = out[0], out[1]
    for i in range(len(angles)):
        cos[0, i], sin[0, i], cos[1, i], sin[1, i] = 1, 0, math.cos(angles[i]), math.sin(angles[i])
    for u in range(2, len(cos)):
        for i in range(len(angles)):
            cos[u, i] = cos[u - 1, i] * cos[1, i] - sin[u - 1, i] * sin[1, i]
        for i in range(len(angles)):
            sin[u, i] = sin[u - 1, i] * cos[1, i] + cos[u - 1, i] * sin[1, i]


@kernel
def _sum_series(
    out: Complexes, a: Floats, b: Floats, bessel: Floats, taper_a: Floats, taper_b: Floats
) -> None:
    """With u = p + q and v = p - q, even terms are real and odd ones imaginary."""
    size, orders = bessel.shape[0], bessel.shape[1] // 2
    waves_a, waves_b = np.empty((2, len(taper_a), _BLOCK)), np.empty((2, len(taper_b), _BLOCK))
    sums = np.empty((2, size, _BLOCK))
    for start in range(0, len(a), _BLOCK):
        links = min(_BLOCK, len(a) - start)
        _harmonics(waves_a, a[start : start + links])
        _harmonics(waves_b, b[start : start + links])
        sums.fill(0.0)
        for lag in range(1, size):
            for u in range(len(taper_a)):
                for v in range(u % 2, min(len(taper_b), 2 * orders - u), 2):
                    weight = bessel[lag, (u + v) // 2] * bessel[lag, (u - v) // 2]
                    weight *= taper_a[u] * taper_b[v]
                    if abs(weight) > _NEGLIGIBLE:
                        total, wave_a, wave_b = sums[u % 2, lag], waves_a[u % 2, u], waves_b[0, v]
                        for i in range(links):
                            total[i] += weight * wave_a[i] * wave_b[i]
        for i in range(links):
            for m in range(size):
                out[start + i, m, m] = 1
                for n in range(m + 1, size):
                    value = complex(sums[0, n - m, i], sums[1, n - m, i]) * (1 - LOADING)
                    out[start + i, m, n], out[start + i, n, m] = value, value.conjugate()
