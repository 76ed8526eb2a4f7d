import numpy as np
import pytest
from harness import ROOT, summary
from receivers.lockstep import from_pilots, posterior, run, scene, table

from apnet.files.scenario import read_scenario
from apnet.receivers.icd import Icd, KnownChannel

DAMPING = 0.7


def detect(observations, frame, channels, errors, iterations):
    """The detector in its usual form, with a K x K posterior in each slot. Arrays are (L, T, K)."""
    constellation = observations[0].constellation
    y = np.array([one.y_data[frame] for one in observations])
    white = channels.conj().mT @ np.linalg.inv(np.eye(y.shape[1]) + errors)
    gram, match = (white @ channels)[:, None], (white @ y).mT
    prior_eta, prior_lam = np.zeros_like(match), np.ones(match.shape)
    for _ in range(iterations):
        cov = np.linalg.inv(gram + prior_lam[..., None] * np.eye(match.shape[2]))
        precision = 1 / np.linalg.diagonal(cov).real
        eta = (cov @ (match + prior_eta)[..., None])[..., 0] * precision - prior_eta
        lam = precision - prior_lam
        belief = table(eta.sum(0), lam.sum(0), constellation)
        odds = np.exp(belief) / np.exp(belief).sum(-1, keepdims=True)
        mean = odds @ constellation.points
        variance = (odds * abs(constellation.points - mean[..., None]) ** 2).sum(-1) + 1e-100
        back_lam = (1 / variance - lam).clip(0, 1e6)
        back_eta = back_lam * (mean / variance - eta) / (1 / variance - lam)
        prior_lam = prior_lam + DAMPING * (back_lam - prior_lam)
        prior_eta = prior_eta + DAMPING * (back_eta - prior_eta)
    return belief.swapaxes(0, 1), mean.T, variance.T


def refit(observation, frame, channel, mean, variance):
    sent = np.hstack([observation.pilots[frame], mean])
    y = np.hstack([observation.y_pilot[frame], observation.y_data[frame]])
    excess = np.mean(abs(channel) ** 2, axis=0) @ variance
    return posterior(observation, frame, sent, y, 1 + np.pad(excess, (y.shape[1] - len(excess), 0)))


@pytest.mark.parametrize(("antennas", "rank"), [(1, None), (2, None), (2, 2), (2, 1)])
@pytest.mark.parametrize("modulation", ["qpsk", "16qam"])
def test_icd_equals_dense_algebra(antennas, rank, modulation):
    observations, _ = scene(antennas=antennas, rank=rank, modulation=modulation, snr_db=3)
    channels, beliefs = run(Icd(8, DAMPING, 3), observations)
    tolerance = 1e-4 if rank == 1 else 1e-6  # The pilots' estimate inverts a loaded prior.
    for frame, found in enumerate(beliefs):
        fits = [from_pilots(one, frame) for one in observations]
        for iterations in (3, 3, 2):
            h, errors = map(np.array, zip(*fits, strict=True))
            belief, *moments = detect(observations, frame, h, errors, iterations)
            fits = [refit(one, frame, h[ap], *moments) for ap, one in enumerate(observations)]
        np.testing.assert_allclose(channels[:, frame], h, atol=tolerance)
        np.testing.assert_allclose(found, belief, rtol=10 * tolerance, atol=10 * tolerance)


def test_known_channel_is_that_detector_with_no_error():
    observations, channels = scene(snr_db=3)
    estimates, beliefs = run(KnownChannel(4, DAMPING), observations, channels)
    np.testing.assert_array_equal(estimates, channels)
    expected, *_ = detect(observations, 0, channels[:, 0], 0, 4)
    np.testing.assert_allclose(beliefs[0], expected, rtol=1e-5, atol=1e-5)


def test_known_channel_meets_the_rayleigh_error_rate_of_bpsk():
    single = {"aps": 1, "antennas": 1, "users": 1, "pilots": 1, "modulation": "bpsk"}
    (row,) = summary(receiver="known-channel", snr_db=5, frames=20_000, iterations=1, **single)
    snr = 10**0.5
    assert row["ser"] == pytest.approx((1 - np.sqrt(snr / (1 + snr))) / 2, rel=0.05)


@pytest.mark.parametrize(
    ("receiver", "iterations", "published"),
    # amichon2/Cell_Free-semiblind-receivers, README.md
    [("icd", 20, 1.6e-3), ("known-channel", 5, 1.2e-3)],
)
def test_long_frames_give_the_published_error_rates(receiver, iterations, published):
    """To the 35% that 200 drops can tell; `scripts/figures long-frames` runs more."""
    settings = read_scenario(ROOT / "scenarios" / "long.toml") | {"drops": 200, "damping": DAMPING}
    (row,) = summary(receiver=receiver, iterations=iterations, fusion="central", **settings)
    assert row["ser"] == pytest.approx(published, rel=0.35)
