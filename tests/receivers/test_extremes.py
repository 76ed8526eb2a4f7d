"""Every built-in receiver stays finite at the edges."""

import math

import numpy as np
import pytest
from harness import simulated_capture, summary

from apnet.study.catalogue import BUILT_IN

RECEIVERS = list(BUILT_IN["receiver"])


def assert_finite(rows):
    for row in rows:
        assert all(math.isfinite(x) for x in row.values() if isinstance(x, float)), row
        assert row["receiver"] == "known-channel" or row["nmse_frame_db"] < 3


@pytest.mark.parametrize(
    "settings",
    [
        {"power_dbm": [-40, 60, 90], "modulation": ["qpsk", "16qam"]},
        {"power_dbm": [-40, 90], "antennas": 4, "correlation": "local-scattering", "aps": 4},
        {"users": 1},
        {"aps": 1},
        {"antennas": 1, "pilots": 1},
        {"users": 1, "aps": 1, "antennas": 1, "pilots": 1, "symbols": 1},
    ],
    ids=str,
)
def test_edges_of_the_model(settings):
    assert_finite(summary(receiver=RECEIVERS, drops=8, frames=1, **settings))


def test_the_most_antennas():
    sizes = {"antennas": 64, "aps": 1, "users": 2, "symbols": 2, "frames": 2, "snr_db": 10}
    ep, genie = summary(receiver=["ep", "genie"], iterations=8, **sizes)
    assert ep["nmse_db"] == pytest.approx(genie["nmse_db"], abs=0.1)


def test_gains_of_zero(tmp_path):
    capture = simulated_capture(frames=8)
    capture["gain"][:, 0] = capture["gain"][3] = 0
    np.savez(tmp_path / "c.npz", **capture)
    assert_finite(summary(capture=str(tmp_path / "c.npz"), receiver=RECEIVERS))
