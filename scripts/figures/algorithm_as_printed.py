"""Algorithm 1 as the paper prints it, with a setting for each departure that `vbep` makes.

The printed algorithm starts from unit covariances, does not damp, and resets negative eigenvalues.
Its plain misprints are corrected. It is an ordinary plug-in receiver:

    apnet run --receiver scripts/figures/algorithm_as_printed.py:AsPrinted vbep
"""

from typing import Literal

import numpy as np

from apnet.plugins import Estimate, Evidence, Receiver, setting


class AsPrinted(Receiver):
    """Vectors are columns, and messages have the axes (F, K, T), with T = 1 for the channels'."""

    iterations: int
    damping: float = 1.0
    start: Literal["unit", "pilots"] = setting("unit", "What the first messages are.")
    improper: Literal["reset", "keep"] = setting("reset", "What an improper message becomes.")
    large: float = setting(1e6, "What a negative eigenvalue is reset to, over the noise power.")

    def run(self, observation):
        points, y = observation.constellation.points, observation.y_data.mT[:, None, :, :, None]
        eye, shape = np.eye(y.shape[-2], dtype=complex), (*observation.gain.shape, 1)
        eta, lam = np.zeros((*shape, len(eye), 1), complex), np.tile(eye, (*shape, 1, 1))
        z, z_cov, h, cov = eta, lam, eta, lam
        if self.start == "pilots":
            lam = 0 * lam
            h, cov = convert(*pilot_message(observation, eta, lam))
            z_cov = cov + outer(h)
        for _ in range(self.iterations):
            rest, w = y - others(z), np.linalg.inv(eye + others(z_cov))  # section 5.1
            pilot_eta, pilot_lam = pilot_message(observation, eta, lam)
            match = (h.conj().mT @ w @ rest)[..., 0]  # (104) to (106)
            energy = np.linalg.trace(w @ (cov + outer(h))).real[..., None]
            belief = yield Evidence(2 * (match * points.conj()).real - energy * abs(points) ** 2)

            odds = np.exp(belief)[..., None, None, :]
            m, rho = odds @ points / odds.sum(-1), odds @ abs(points) ** 2 / odds.sum(-1)
            eta = (m.conj() * w @ rest).sum(2, keepdims=True)  # section 5.5
            lam = (rho * w).sum(2, keepdims=True)
            h, cov = convert(eta + pilot_eta, lam + pilot_lam)
            signal_cov = rho * cov + np.maximum(rho - abs(m) ** 2, 0) * outer(h)  # section 5.6
            z, z_cov = self.update(z, z_cov, *convert(m * h, signal_cov), w @ rest, w)
            yield Estimate(h[:, :, 0, :, 0].mT, belief)

    def update(self, z, z_cov, belief_eta, belief_lam, eta, lam):
        """(110), along the eigenvectors of the quotient."""
        precisions, axes = np.linalg.eigh(belief_lam - lam)
        variances = 1 / np.where(precisions == 0, -np.inf, precisions)[..., None, :]
        mean = axes * variances @ axes.conj().mT @ (belief_eta - eta)
        cov = axes * np.where(variances > 0, variances, self.large) @ axes.conj().mT
        moves = (variances > 0).all(-1, keepdims=True) | (self.improper == "reset")
        step = self.damping * moves
        return z + step * (mean - z), z_cov + step * (cov - z_cov)


def pilot_message(observation, eta, lam):
    """(98) to (102), given what the data say of each channel."""
    pilots, index = observation.pilots, observation.pilot_index
    prior = np.linalg.inv(observation.covariance)[:, :, None]
    energy = (abs(pilots) ** 2).sum(-1)[..., None, None, None]
    designal_cov = (pilots.conj() @ observation.y_pilot.mT)[:, :, None, :, None] / energy
    sharing = (index[:, :, None] == index[:, None]) & ~np.eye(index.shape[1], dtype=bool)
    mean, cov = (np.einsum("fkj,fj...->fk...", sharing, x) for x in convert(eta, prior + lam))
    pilot_eta, pilot_lam = convert(designal_cov - mean, np.eye(cov.shape[-1]) / energy + cov)
    return pilot_eta, prior + pilot_lam


def convert(vector, matrix):
    """From mean and covariance to natural parameters, or back."""
    inverse = np.linalg.inv(matrix)
    return inverse @ vector, inverse


def others(values):
    return values.sum(1, keepdims=True) - values


def outer(vector):
    return vector @ vector.conj().mT
