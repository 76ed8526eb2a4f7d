"""With more users than slots, `genie` solves a system of the size of the samples."""

import numpy as np
import oracle
import pytest
from harness import estimates, simulated_capture

CROWDED = {"aps": 2, "users": 12, "pilots": 3, "symbols": 4, "antennas": 3, "frames": 11}

pytestmark = pytest.mark.parametrize("correlation", ["none", "local-scattering"])


def test_it_equals_the_oracle(correlation):
    settings = CROWDED | {"correlation": correlation}
    capture, found = simulated_capture(**settings), estimates(receiver="genie", **settings)
    for f, channel in enumerate(found["channel"]):
        exact, _ = oracle.genie(oracle.Frame(capture, f))
        assert np.linalg.norm(channel - exact) < 1e-9 * np.linalg.norm(exact)


def test_the_batch_changes_no_digit(correlation, monkeypatch):
    found = []
    for size in (1, 16):
        monkeypatch.setattr("apnet.study.running.batch_size", lambda *_, size=size: size)
        found.append(estimates(receiver="genie", correlation=correlation, **CROWDED)["channel"])
    np.testing.assert_array_equal(*found)
