"""The table that a run ends with."""

import re

import numpy as np
import pytest
from harness import simulated_capture, summary

from apnet.cli.summary import render

QUICK = {"aps": 4, "frames": 2, "iterations": 2}


@pytest.mark.parametrize("name", ["beta", "fail_aps", "snr_db", "min_errors"])
def test_a_point_without_a_setting_is_told_from_one_with_it(name):
    header = render(summary(**QUICK, **{name: [None, 2]})).splitlines()[0].split()
    assert name in header and "topology" not in header


def test_a_capture_is_not_asked_for_more_drops(tmp_path):
    np.savez(tmp_path / "c.npz", **simulated_capture(frames=2))
    assert "--drops" not in render(summary(capture=str(tmp_path / "c.npz"), receiver="genie"))
    assert "--drops" in render(summary(frames=2, receiver="genie"))


def test_the_mean_of_frames_leads_and_the_pooled_nmse_has_its_upper_limit():
    (row,) = rows = summary(**QUICK, receiver="pilot")
    header, _, line, *_ = render(rows).splitlines()
    assert re.search(r"frame NMSE dB +NMSE dB +at most", header)
    figures = [f"{row['nmse_frame_db']:.2f}", f"{row['nmse_db']:.2f}", f"{row['nmse_db_high']:.1f}"]
    assert line.split()[3:6] == figures


def test_a_diverged_point_is_named_and_has_no_upper_limit():
    rows = summary(receiver="vbep", damping=[0.5, 1], snr_db=30, drops=200, frames=1)
    assert rows[1]["nmse_db"] > 20 and rows[1]["nmse_db_high"] is None
    assert re.search(r"Diverged: point 1 \(\d+ of 200 frames\)\..* Lower --damping", render(rows))
    assert "Diverged" not in render(rows[:1])


@pytest.mark.parametrize(
    ("failures", "differ"),
    [
        ({"fail_aps": [None, "1"]}, True),
        ({"fail_aps": "1", "fail_at": [2, 3]}, True),
        ({"fail_aps": "1", "fail_at": 2}, False),
        ({"fail_aps": ["1,2", "2,1"]}, False),
        ({"fail_aps": [None, "1"], "fail_at": 3}, False),
    ],
)
def test_points_with_different_live_aps_get_a_line(failures, differ):
    assert ("live APs only" in render(summary(**QUICK, **failures))) == differ
