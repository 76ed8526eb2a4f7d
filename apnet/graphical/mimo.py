"""MIMO detection: the posterior of x in y = H x + noise is a pairwise field."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from apnet.core.arrays import Bools, Floats, Ints
from apnet.errors import InputError
from apnet.graphical.checks import batch_shape, numbers
from apnet.graphical.enumeration import exact_map
from apnet.graphical.field import PairwiseMRF
from apnet.graphical.propagation import alpha_bp
from apnet.lanes.layout import LANES

# About twice the table entries of the problems that are solved together.
_CHUNK = 2**23
# MMSE takes the SNR as no higher, since the Gram matrix's rounding would then bury the prior.
_HIGHEST_SNR = 1e12


@dataclass(frozen=True, eq=False)
class Detection:
    """What `LinearModel.detect` returns. For a batch, every result has a first axis of problems.

    >>> detection = LinearModel([[1.0]], [0.5], 1.0, [-1, 1]).detect()
    >>> detection.symbols, detection.marginals.round(2)
    (array([1.]), array([[0.27, 0.73]]))
    """

    symbols: NDArray[Any]  # (N,) points of the alphabet
    marginals: Floats  # (N, S), in the order of the alphabet
    converged: bool | Bools
    iterations: int | Ints


class LinearModel:
    """y = H x + Gaussian noise, with each of the N symbols uniform on the S points of `alphabet`.

    `channel` is ([B,] M, N) and `received` ([B,] M). `noise_variance`, a number or (B,), is that
    of one entry of y: of both its parts together if any of the arrays is complex.
    Square QAM is solved as 2N real variables of √S levels; other alphabets as they are.

    >>> model = LinearModel([[1, 0.5], [0.2, 1]], [0.6, -0.7], 0.1, alphabet=[-1, 1])
    >>> model.detect().symbols, model.detect_map()
    (array([ 1., -1.]), array([ 1., -1.]))
    """

    def __init__(
        self,
        channel: ArrayLike,
        received: ArrayLike,
        noise_variance: ArrayLike,
        alphabet: ArrayLike,
    ) -> None:
        h, y, noise, self.alphabet = _checked(channel, received, noise_variance, alphabet)
        self._levels = self.alphabet
        # The states that make up each point: its own, or those of its real and imaginary parts.
        self._point_states = np.arange(len(self.alphabet))[None]
        is_complex = any(map(np.iscomplexobj, (h, y, self.alphabet)))
        parts = np.concatenate([self.alphabet.real, self.alphabet.imag])
        # QPSK that is written as exp(jφ) is square only up to rounding.
        _, first, states = np.unique((parts / abs(parts).max()).round(9), True, True)
        if len(first) ** 2 == len(self.alphabet):
            self._levels, self._point_states = parts[first], states.reshape(2, -1)
            h = np.block([[h.real, -h.imag], [h.imag, h.real]])
            y, noise, is_complex = np.concatenate([y.real, y.imag], -1), noise / 2, False
        # A Gaussian's exponent is -|error|² / variance, times this.
        self._exponent_scale = 1.0 if is_complex else 0.5
        whitened = h.conj().swapaxes(-1, -2) / noise[..., None, None]
        self._gram, self._matched = whitened @ h, np.matmul(whitened, y[..., None])[..., 0]

    def field(self) -> PairwiseMRF:
        """The posterior. For square QAM, the real parts come first, and levels ascend."""
        points, gram = self._levels, self._exponent_scale * self._gram
        linear = 2 * self._exponent_scale * (self._matched[..., None] * points.conj()).real
        unary = linear - _diagonal(gram)[..., None] * abs(points) ** 2
        products = -2 * np.outer(points.conj(), points)
        pairs = combinations(range(gram.shape[-1]), 2)
        return PairwiseMRF(
            unary, {(i, j): (gram[..., i, j, None, None] * products).real for i, j in pairs}
        )

    def detect(self, alpha: float = 0.5, *, mmse_prior: bool = False, **options: Any) -> Detection:
        """By α-BP, with the `iterations`, `tolerance`, `schedule` and `damping` of `alpha_bp`.

        The prior is each variable's Gaussian posterior under linear MMSE.
        """
        results = [piece._propagate(alpha, mmse_prior, options) for piece in self._pieces()]
        beliefs, converged, iterations = map(_join, zip(*results, strict=True))
        parts = zip(np.split(beliefs, len(self._point_states), -2), self._point_states, strict=True)
        marginals = np.prod([part[..., states] for part, states in parts], axis=0)
        return Detection(self.alphabet[marginals.argmax(-1)], marginals, converged, iterations)

    def detect_mmse(self) -> NDArray[Any]:
        """The points nearest to the linear MMSE estimate, once that is rid of its bias."""
        mean, variance = self._gaussian_posterior()
        gain, centre = 1 - variance / self._levels.var(), self._levels.mean()
        distance = abs((mean - centre)[..., None] - gain[..., None] * (self._levels - centre))
        return self._points(distance.argmin(-1))

    def detect_map(self) -> NDArray[Any]:
        """The most likely vector, by enumeration."""
        return self._points(_join([exact_map(piece.field()) for piece in self._pieces()]))

    def _pieces(self) -> Iterator[LinearModel]:
        """The batch in parts, since its fields are far larger than its channels."""
        if self._matched.ndim == 1:
            yield self
            return
        problems, variables = self._matched.shape
        size = LANES * max(1, _CHUNK // (LANES * (variables * len(self._levels)) ** 2))
        for start in range(0, problems, size):
            piece = copy.copy(self)
            piece._matched = self._matched[start : start + size]
            piece._gram = self._gram[start : start + size] if self._gram.ndim > 2 else self._gram
            yield piece

    def _propagate(self, alpha: float, mmse_prior: bool, options: dict[str, Any]) -> Sequence[Any]:
        prior = None
        if mmse_prior:
            mean, variance = self._gaussian_posterior()
            distance = abs(self._levels - mean[..., None]) ** 2
            prior = -self._exponent_scale * distance / variance[..., None]
        result = alpha_bp(self.field(), alpha, log_prior=prior, **options)
        return result.marginals, result.converged, result.iterations

    def _gaussian_posterior(self) -> tuple[NDArray[Any], Floats]:
        """Each variable's mean and variance, were the symbols Gaussian."""
        centre, power = self._levels.mean(), self._levels.var()
        snr = power * _diagonal(self._gram).max(-1, keepdims=True)
        weight = _HIGHEST_SNR / np.maximum(snr, _HIGHEST_SNR)
        prior = np.eye(self._gram.shape[-1]) / power
        covariance = np.linalg.inv(weight[..., None] * self._gram + prior)
        mean = covariance @ (weight * self._matched + centre / power)[..., None]
        return mean[..., 0], _diagonal(covariance)

    def _points(self, states: Ints) -> NDArray[Any]:
        by_states = np.empty((len(self._levels),) * len(self._point_states), self.alphabet.dtype)
        by_states[tuple(self._point_states)] = self.alphabet
        return np.asarray(by_states[tuple(np.split(states, len(self._point_states), axis=-1))])


def _join(pieces: Sequence[Any]) -> Any:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def _diagonal(matrices: NDArray[Any]) -> Floats:
    return np.asarray(np.diagonal(matrices, axis1=-2, axis2=-1).real)


def _checked(*given: ArrayLike) -> list[NDArray[Any]]:
    names = "channel", "received", "noise_variance", "alphabet"
    h, y, noise, alphabet = arrays = list(map(numbers, names, given, strict=True))
    for name, array in zip(names, arrays, strict=True):
        if not np.isfinite(array).all():
            raise InputError(f"{name} holds NaN or an infinity. Give finite numbers.")
    if h.ndim not in (2, 3) or y.ndim not in (1, 2) or y.shape[-1] != h.shape[-2] or not h.size:
        raise InputError(
            f"channel has shape {h.shape} and received {y.shape}, but they must be (antennas,"
            " symbols) and (antennas,), each with or without a first axis of problems."
        )
    if noise.ndim > 1 or np.iscomplexobj(noise) or not (noise > 0).all():
        raise InputError("noise_variance must be a positive real number, or one for each problem.")
    if alphabet.ndim != 1 or not 2 <= len(np.unique(alphabet)) == len(alphabet):
        raise InputError("alphabet must be a list of two or more points, all different.")
    batch_shape({"channel": h.shape[:-2], "received": y.shape[:-1], "noise_variance": noise.shape})
    return [h, y, noise, alphabet if alphabet.imag.any() else alphabet.real]
