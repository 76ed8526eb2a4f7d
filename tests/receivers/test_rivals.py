"""What `gaussian`, `icd`, `known-channel` and `mmse` must all withstand."""

from dataclasses import replace

import numpy as np
import pytest
from receivers.lockstep import run, scene

from apnet.receivers.gaussian import Gaussian
from apnet.receivers.icd import Icd, KnownChannel
from apnet.receivers.mmse import Mmse

RECEIVERS = [Gaussian(12, 0.5), Icd(12, 0.5, 3), Icd(12, 1.0, 4), KnownChannel(12, 0.5), Mmse()]
SCENES = {
    "plain": {},
    "singular": {"rank": 1},
    "zero gains": {"silent": 0.5, "rank": 2},
    "all gains zero": {"silent": 1},
    "one of each": {"aps": 1, "antennas": 1, "users": 1, "pilots": 1, "slots": 1},
    "more users than antennas and slots": {"aps": 1, "users": 7, "slots": 2, "rank": 1},
}
each_receiver = pytest.mark.parametrize("receiver", RECEIVERS, ids=repr)


@each_receiver
@pytest.mark.parametrize("case", SCENES)
def test_estimates_stay_sane_at_any_snr(receiver, case):
    for snr_db in (-90, 0, 60, 120, 150):
        observations, channels = scene(frames=16, snr_db=snr_db, **SCENES[case])
        estimates, belief = run(receiver, observations, channels)
        assert np.isfinite(belief).all()
        assert np.sum(abs(estimates - channels) ** 2) <= 1.5 * np.sum(abs(channels) ** 2) + 1e-50


@each_receiver
def test_no_symbol_is_wrong_when_the_noise_vanishes(receiver):
    observations, channels = scene(frames=16, pilots=3, snr_db=120)
    y = np.concatenate([one.y_data for one in observations], axis=1)
    sent = np.linalg.pinv(np.concatenate(channels, axis=1)) @ y
    decided = observations[0].constellation.points[
        run(receiver, observations, channels)[1].argmax(-1)
    ]
    np.testing.assert_allclose(decided, sent, atol=1e-3)


@each_receiver
@pytest.mark.parametrize("case", ["plain", "zero gains", "one of each"])
def test_a_frame_gives_the_same_bits_in_any_batch(receiver, case):
    observations, channels = scene(frames=19, **SCENES[case])
    estimates, belief = run(receiver, observations, channels)
    for part in (slice(0, 1), slice(18, 19), slice(5, 14)):
        cut = [
            replace(
                one,
                y_pilot=one.y_pilot[part].copy(),
                y_data=one.y_data[part].copy(),
                pilot_index=one.pilot_index[part],
                gain=one.gain[part],
                correlation=None if one.correlation is None else one.correlation[part],
            )
            for one in observations
        ]
        found = run(receiver, cut, channels[:, part])
        np.testing.assert_array_equal(found[0], estimates[:, part])
        np.testing.assert_array_equal(found[1], belief[part])
