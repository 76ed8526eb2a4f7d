"""The receivers' equations in plain NumPy, one frame at a time, with an exact sum over the APs.

It shares no code with apnet, and takes other routes where there are some: it never inverts the
prior in `vbep`, and `ep` goes through the symbols one by one.
"""

from itertools import product

import numpy as np
from numpy.linalg import eigvalsh, inv, slogdet, solve


def outer(v):
    return np.outer(v, v.conj())


def softmax(logs):
    weights = np.exp(logs - logs.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


class Frame:
    """One frame of a capture, scaled to unit noise and symbol power."""

    def __init__(self, capture, f):
        amplitude = np.sqrt(np.mean(abs(capture["constellation"]) ** 2))
        sigma = np.sqrt(capture["noise_power"])
        self.scale = amplitude / sigma
        self.points, self.pilots = (
            capture["constellation"] / amplitude,
            capture["pilots"] / amplitude,
        )
        self.y_pilot, self.y = capture["y_pilot"][f] / sigma, capture["y_data"][f] / sigma
        self.sent = capture["symbols"][f] / amplitude
        self.aps, self.antennas, self.slots = self.y.shape
        self.users, self.eye = len(self.pilots), np.eye(self.antennas)
        prior = capture.get("covariance")
        if prior is None:
            prior = capture["gain"][..., None, None] * self.eye
        self.prior = (prior[f] if prior.ndim == 5 else prior) * self.scale**2

    def physical(self, means):
        return np.swapaxes(means, 1, 2) / self.scale

    def posterior(self, ap, k, precision, natural):
        cov = solve(self.eye + self.prior[ap, k] @ precision, self.prior[ap, k])
        return cov @ natural, cov

    def from_pilots(self, ap, k, lam, eta):
        """(100) to (102), without the prior."""
        energy = np.vdot(self.pilots[k], self.pilots[k]).real
        rest, noise = self.y_pilot[ap] @ self.pilots[k].conj() / energy, self.eye / energy
        for j in range(self.users):
            if j != k and np.allclose(self.pilots[j], self.pilots[k]):
                mean, cov = self.posterior(ap, j, lam[j], eta[j])
                rest, noise = rest - mean, noise + cov
        return inv(noise), solve(noise, rest)

    def zeros(self, *shape):
        means = np.zeros((self.aps, self.users, *shape, self.antennas), complex)
        return means, means[..., None] * self.eye

    def cancel(self, ap, k, t, z, z_cov):
        others = np.arange(self.users) != k
        return self.y[ap, :, t] - z[ap, others, t].sum(0), self.eye + z_cov[ap, others, t].sum(0)


def exact_channel(frame, sent, y):
    """The posterior mean, as the textbook's Ξ Aᴴ (A Ξ Aᴴ + I)⁻¹ y of the stacked model."""
    a, means = np.kron(sent.T, frame.eye), []
    for ap in range(frame.aps):
        prior = np.einsum("kj,kmn->kmjn", np.eye(frame.users), frame.prior[ap]).reshape(
            a.shape[1], -1
        )
        received = a @ prior @ a.conj().T + np.eye(len(a))
        means.append(prior @ a.conj().T @ solve(received, y[ap].T.ravel()))
    return frame.physical(np.reshape(means, (frame.aps, frame.users, -1)))


def genie(frame):
    sent = np.hstack([frame.pilots, frame.sent])
    return exact_channel(frame, sent, np.concatenate([frame.y_pilot, frame.y], axis=2)), None


def start(frame):
    (h, cov), (eta, lam), (z, z_cov) = frame.zeros(), frame.zeros(), frame.zeros(frame.slots)
    for ap, k in np.ndindex(h.shape[:2]):
        h[ap, k], cov[ap, k] = frame.posterior(ap, k, *frame.from_pilots(ap, k, lam[ap], eta[ap]))
        z_cov[ap, k] = cov[ap, k] + outer(h[ap, k])
    return h, cov, z, z_cov


def pilot(frame):
    h, _, _, z_cov = start(frame)
    logs = np.zeros((frame.users, frame.slots, len(frame.points)))
    for ap, k, t in product(range(frame.aps), range(frame.users), range(frame.slots)):
        noise = frame.eye + z_cov[ap, :, t].sum(0) - outer(h[ap, k])
        misses = frame.y[ap, :, t, None] - np.outer(h[ap, k], frame.points)
        logs[k, t] -= (misses.conj() * solve(noise, misses)).sum(0).real
    return exact_channel(frame, frame.pilots, frame.y_pilot), logs.argmax(-1)


def move_signal(z, z_cov, mean, cov, rest, noise, damping):
    if eigvalsh(noise - cov)[0] > 0:
        z += damping * (mean + cov @ solve(noise - cov, mean - rest) - z)
        z_cov += damping * (cov + cov @ solve(noise - cov, cov) - z_cov)


def vbep(frame, iterations, damping=0.5):
    (h, cov, z, z_cov), (eta, lam), points = start(frame), frame.zeros(), frame.points
    for _ in range(iterations):
        cancelled = {at: frame.cancel(*at, z, z_cov) for at in np.ndindex(z.shape[:3])}
        told = {(a, k): frame.from_pilots(a, k, lam[a], eta[a]) for a, k in np.ndindex(h.shape[:2])}
        logs = np.zeros((frame.users, frame.slots, len(points)))
        for (ap, k, t), (rest, noise) in cancelled.items():
            logs[k, t] += 2 * (points.conj() * np.vdot(h[ap, k], solve(noise, rest))).real
            logs[k, t] -= (
                abs(points) ** 2 * np.trace(solve(noise, cov[ap, k] + outer(h[ap, k]))).real
            )
        m, rho = softmax(logs) @ points, softmax(logs) @ abs(points) ** 2
        for (ap, k), (pilot_lam, pilot_eta) in told.items():
            slots = [(t, *cancelled[ap, k, t]) for t in range(frame.slots)]
            lam[ap, k] = sum(rho[k, t] * inv(noise) for t, _, noise in slots)
            eta[ap, k] = sum(m[k, t].conj() * solve(noise, rest) for t, rest, noise in slots)
            mean, c = frame.posterior(ap, k, lam[ap, k] + pilot_lam, eta[ap, k] + pilot_eta)
            h[ap, k], cov[ap, k] = mean, c
            for t, rest, noise in slots:
                z_belief = rho[k, t] * c + (rho[k, t] - abs(m[k, t]) ** 2) * outer(mean)
                move_signal(
                    z[ap, k, t], z_cov[ap, k, t], m[k, t] * mean, z_belief, rest, noise, damping
                )
    return frame.physical(h), logs.argmax(-1)


def mixture(weights, parts):
    mean = sum(w * m for w, (m, _) in zip(weights, parts, strict=True))
    return mean, sum(w * (c + outer(m - mean)) for w, (m, c) in zip(weights, parts, strict=True))


def ep(frame, iterations, damping=0.5):
    (h, _, z, z_cov), (eta, lam), points = start(frame), frame.zeros(frame.slots), frame.points

    def belief(ap, k):
        pilot_lam, pilot_eta = frame.from_pilots(ap, k, lam[ap].sum(1), eta[ap].sum(1))
        return pilot_lam + lam[ap, k].sum(0), pilot_eta + eta[ap, k].sum(0)

    for _ in range(iterations):
        logs, seen = np.zeros((frame.users, frame.slots, len(points))), {}
        for ap, k, t in np.ndindex(z.shape[:3]):
            all_lam, all_eta = belief(ap, k)
            m, v = frame.posterior(ap, k, all_lam - lam[ap, k, t], all_eta - eta[ap, k, t])
            rest, noise = frame.cancel(ap, k, t, z, z_cov)
            given = []
            for i, s in enumerate(points):
                total_cov, miss = abs(s) ** 2 * v + noise, rest - s * m
                logs[k, t, i] -= slogdet(total_cov)[1] + np.vdot(miss, solve(total_cov, miss)).real
                gain = s.conj() * v @ inv(total_cov)
                given.append((m + gain @ miss, v - s * gain @ v))
            seen[ap, k, t] = m, v, rest, noise, given
        for at, (m, v, rest, noise, given) in seen.items():
            weights = softmax(logs[at[1:]])
            mean, cov = mixture(weights, given)
            if eigvalsh(inv(cov) - inv(v))[0] > 0:
                lam[at] += damping * (inv(cov) - inv(v) - lam[at])
                eta[at] += damping * (solve(cov, mean) - solve(v, m) - eta[at])
            signals = [(s * a, abs(s) ** 2 * c) for s, (a, c) in zip(points, given, strict=True)]
            move_signal(z[at], z_cov[at], *mixture(weights, signals), rest, noise, damping)
    for ap, k in np.ndindex(h.shape[:2]):
        h[ap, k] = frame.posterior(ap, k, *belief(ap, k))[0]
    return frame.physical(h), logs.argmax(-1)
