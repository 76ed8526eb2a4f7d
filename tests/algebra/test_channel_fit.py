"""The one Cholesky and the one joint channel fit, against NumPy's dense algebra."""

import numpy as np
import pytest
from receivers.lockstep import normal, scene

from apnet.algebra.channel_fit import fit_known_symbols
from apnet.algebra.cholesky import cholesky, is_definite
from apnet.lanes import layout


@pytest.mark.parametrize("size", [1, 2, 7])
def test_the_factor_is_numpys(size):
    a = normal(np.random.default_rng(size), 11, 3, size, size + 1)
    gram = a @ a.conj().mT
    found = np.tril(layout.unpack(cholesky(gram), 11))
    np.testing.assert_allclose(found, np.linalg.cholesky(gram), atol=1e-12)
    shifted = gram - np.eye(size) * 1.01 * np.median(np.linalg.eigvalsh(gram)[..., 0])
    np.testing.assert_array_equal(is_definite(shifted), np.linalg.eigvalsh(shifted)[..., 0] > 0)


@pytest.mark.parametrize("snr_db", [-60, 10, 110])
@pytest.mark.parametrize("rank", [1, 3])
def test_the_fit_is_least_squares_in_the_priors_own_space(rank, snr_db):
    (observation,), _ = scene(aps=1, antennas=3, rank=rank, silent=0.2, snr_db=snr_db)
    rng = np.random.default_rng(0)
    values, vectors = np.linalg.eigh(observation.covariance)
    roots = vectors[..., -rank:] * np.sqrt(values[..., None, -rank:])
    symbols = normal(rng, 3, 3, 6)
    x = np.concatenate([observation.pilots, symbols], axis=2)
    y = (roots @ normal(rng, 3, 3, rank, 1))[..., 0].mT @ x + normal(rng, 3, 3, 8)
    observation.y_pilot[...], observation.y_data[...] = y[..., :2], y[..., 2:]
    for f, found in enumerate(layout.unpack(fit_known_symbols(observation, symbols), 3)):
        design = np.einsum("kt,kmr->mtkr", x[f], roots[f]).reshape(24, -1)
        design = np.vstack([design, np.eye(3 * rank)])
        white, *_ = np.linalg.lstsq(design, np.pad(y[f].ravel(), (0, 3 * rank)))
        expected = (roots[f] @ white.reshape(3, rank, 1))[..., 0]
        # At the highest SNR, the noise in an estimate is 1e-6 of the channel.
        assert np.linalg.norm(found - expected) <= 1e-6 * np.linalg.norm(expected) + 1e-50
