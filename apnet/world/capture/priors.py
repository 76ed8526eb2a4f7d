"""A capture's channel priors, as gains and correlations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from apnet.algebra.cholesky import is_definite
from apnet.core.arrays import Bools, Complexes, Floats
from apnet.errors import InputError
from apnet.world.capture.contents import TOLERANCE


def gains_of(prior: NDArray[Any]) -> Floats:
    """(F, L, K), from gains or from covariances."""
    if prior.ndim == 3:
        return prior
    size = prior.shape[-1]
    return np.asarray(sum(prior[..., m, m].real for m in range(size)) / size)


def check_prior(prior: NDArray[Any], title: str) -> None:
    """Refuse gains, (F, L, K), or covariances, (F, L, K, M, M), that no channel could have."""

    def refuse(faulty: Bools, fault: str, fix: str) -> None:
        if faulty.any():
            _, ap, user = np.argwhere(faulty)[0]
            raise InputError(
                f"{title} is {fault} for AP {ap} and user {user} (counting from 0). {fix}"
            )

    gains = gains_of(prior)
    refuse(gains < 0, "negative", "Give powers in linear units, not in dB.")
    if prior.ndim == 3:
        return
    slack = TOLERANCE * gains[..., None, None]
    fix = "Give E[h hᴴ], with the antennas on the last two axes."
    refuse((abs(prior - _adjoint(prior)) > slack).any(axis=(-2, -1)), "not Hermitian", fix)
    lifted = _normalised(prior, gains) + TOLERANCE * np.eye(prior.shape[-1])
    faulty = ~is_definite(lifted) | ((gains == 0) & prior.any(axis=(-2, -1)))
    refuse(faulty, "not positive semi-definite", fix)


def correlations_of(covariances: Complexes) -> Complexes:
    """Hermitian, positive semi-definite and of trace M, whatever rounding did to them."""
    correlations = _normalised(covariances, gains_of(covariances))
    singular = ~is_definite(correlations)
    if singular.any():
        values, vectors = np.linalg.eigh(correlations[singular])
        values = np.maximum(values, 0)
        values /= values.mean(axis=-1, keepdims=True)
        correlations[singular] = _hermitian((vectors * values[:, None]) @ _adjoint(vectors))
    return correlations


def _normalised(covariances: Complexes, gains: Floats) -> Complexes:
    correlations = _hermitian(covariances)
    correlations /= np.where(gains > 0, gains, 1)[..., None, None]
    correlations[gains == 0] = np.eye(covariances.shape[-1])
    return correlations


def _adjoint(matrices: Complexes) -> Complexes:
    return matrices.conj().swapaxes(-2, -1)


def _hermitian(matrices: Complexes) -> Complexes:
    return np.ascontiguousarray((matrices + _adjoint(matrices)) * 0.5)
