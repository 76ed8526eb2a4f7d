"""Random observations, and a way to run a receiver on them with exact sums and no backhaul."""

from dataclasses import replace

import numpy as np

from apnet.algebra.categorical import ratios_of_natural, table_of_ratios
from apnet.constellation import Constellation
from apnet.core.form import Form
from apnet.core.observation import Observation
from apnet.lanes import layout
from apnet.plugins.requests import Estimate, Numbers


def normal(rng, *shape):
    return rng.normal(size=(*shape, 2)) @ [1, 1j] / np.sqrt(2)


def scene(aps=3, antennas=2, users=3, pilots=2, slots=6, frames=3, snr_db=8, **options):
    """Each AP's observation, and the channels (L, F, M, K). `rank` makes antennas correlated."""
    rng = np.random.default_rng(options.get("seed", 0))
    constellation = Constellation.named(options.get("modulation", "16qam"))
    sequences = np.fft.fft(np.eye(pilots))
    index = np.tile(np.arange(users) % pilots, (frames, 1))
    sent = rng.choice(constellation.points, (frames, users, slots))
    sent = np.concatenate([sequences[index], sent], axis=2)
    observations, channels = [], []
    for _ in range(aps):
        gain = 10 ** ((snr_db + rng.uniform(-10, 10, (frames, users))) / 10)
        gain *= rng.random(gain.shape) >= options.get("silent", 0)
        factor, correlation = np.eye(antennas), None
        if rank := options.get("rank"):
            factor = normal(rng, frames, users, antennas, rank)
            factor *= np.sqrt(antennas) / np.linalg.norm(factor, axis=(2, 3), keepdims=True)
            correlation = factor @ factor.conj().mT
        white = normal(rng, frames, users, factor.shape[-1], 1)
        channels.append((np.sqrt(gain)[..., None] * (factor @ white)[..., 0]).mT)
        y = channels[-1] @ sent + normal(rng, frames, antennas, pilots + slots)
        parts = y[..., :pilots], y[..., pilots:], sequences, index, gain, correlation
        observations.append(Observation(*parts, constellation))
    return observations, np.array(channels)


def run(receiver, observations, channels=None):
    """The last channel estimates (L, F, M, K), and the first AP's belief (F, K, T, S)."""
    frames, constellation = len(observations[0].gain), observations[0].constellation
    if receiver.needs_truth:
        pairs = zip(observations, channels, strict=True)
        observations = [replace(one, true_channel=channel) for one, channel in pairs]
    steps = list(map(receiver.run, observations))
    answer = None
    while True:
        try:
            requests = [one.send(answer) for one in steps]
        except StopIteration:
            break
        if isinstance(requests[0], Estimate):
            estimates = np.array([layout.unpack(one.channel, frames).mT for one in requests])
            belief, answer = table_of_ratios(requests[0].belief, frames), None
        elif isinstance(requests[0], Numbers):
            answer = sum(one.values for one in requests)
        else:
            answer = layout.pack(sum(layout.unpack(one.values, frames) for one in requests))
            if requests[0].form is Form.NATURAL:
                answer = ratios_of_natural(answer, constellation)
    return estimates, belief


def table(eta, lam, constellation):
    points = constellation.points
    logs = 2 * (eta[..., None] * points.conj()).real - lam[..., None] * abs(points) ** 2
    return logs - logs.max(-1, keepdims=True)


def posterior(observation, frame, sent, y, noise):
    """The textbook MMSE estimate (M, K) in y = H sent + noise, and its errors' covariances' sum."""
    users, antennas = len(sent), len(y)
    prior = np.einsum("kj,kab->kajb", np.eye(users), observation.covariance[frame])
    prior = prior.reshape(users * antennas, -1)
    mixing = np.kron(sent.T, np.eye(antennas))
    covariance_of_y = mixing @ prior @ mixing.conj().T + np.diag(np.repeat(noise, antennas))
    gain = prior @ mixing.conj().T @ np.linalg.inv(covariance_of_y)
    error = (prior - gain @ mixing @ prior).reshape(users, antennas, users, antennas)
    return (gain @ y.T.ravel()).reshape(users, antennas).T, np.einsum("kakb->ab", error)


def from_pilots(observation, frame):
    sent = observation.pilots[frame]
    return posterior(observation, frame, sent, observation.y_pilot[frame], np.ones(sent.shape[1]))
