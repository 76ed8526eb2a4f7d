"""The tables, against the same figures worked out afresh from the saved estimates."""

import numpy as np
import pytest
from harness import simulated_capture, study, summary, table
from pytest import approx


def decibels(x):
    return 10 * np.log10(x)


@pytest.fixture(scope="module", params=[{}, {"clusters": True, "min_snr_db": -5}], ids=str)
def run(request, tmp_path_factory):
    out = tmp_path_factory.mktemp("figures")
    capture = simulated_capture(drops=21, frames=1, modulation="16qam", power_dbm=10)
    np.savez(out / "c.npz", **capture)
    settings = {"capture": str(out / "c.npz"), "receiver": "vbep"} | request.param
    (row,) = study(out / "r", save_estimates=True, **settings)
    return out / "r", row, capture, np.load(out / "r/estimates/0.npz"), settings


def column(folder, name, field):
    return [float(row[field]) for row in table(folder, name)]


def test_channel_errors(run):
    folder, row, capture, found, _ = run
    error, power = abs(found["channel"] - capture["channel"]) ** 2, abs(capture["channel"]) ** 2

    def nmse(*axes):
        return decibels(error.sum(axes) / power.sum(axes))

    assert row["nmse_db"] == approx(nmse(0, 1, 2, 3))
    assert row["nmse_frame_db"] == approx(nmse(1, 2, 3).mean())
    assert column(folder, "aps", "nmse_db") == approx(nmse(0, 2, 3))
    assert column(folder, "users", "nmse_db") == approx(nmse(0, 1, 2))
    below = [(nmse(1, 2) <= edge).mean() for edge in column(folder, "distribution", "nmse_db")]
    assert column(folder, "distribution", "share") == approx(below)


def test_symbol_and_bit_errors(run):
    folder, row, capture, found, _ = run
    step = np.diff(np.unique(capture["constellation"].real))[0]
    gray = np.array([[0, 0], [0, 1], [1, 1], [1, 0]])

    def bits(symbols):
        return gray[np.rint(np.stack([symbols.real, symbols.imag]) / step + 1.5).astype(int)]

    flips = bits(found["symbols"]) != bits(capture["symbols"])
    wrong = flips.any((0, -1))
    assert row["ser"] == approx(wrong.mean()) and row["ser"] > 0
    assert row["ber"] == approx(flips.mean())
    assert column(folder, "users", "ser") == approx(wrong.mean((0, 2)))


def test_the_snr_is_that_at_the_strongest_ap(run):
    _, row, capture, *_ = run
    power = np.mean(abs(capture["constellation"]) ** 2) / capture["noise_power"]
    assert row["realised_snr_db"] == approx(decibels(capture["gain"].max(1) * power).mean())


def test_an_iteration_is_the_end_of_a_shorter_run(run):
    folder, *_, settings = run
    (short,) = summary(iterations=3, rounds=1, **settings)
    for name in ("nmse_db", "nmse_frame_db", "ser", "bits_per_frame"):
        assert column(folder, "iterations", name)[2] == approx(short[name])


def test_links_add_up(run):
    folder, row, *_ = run
    assert sum(column(folder, "links", "bits_per_frame")) == approx(row["bits_per_frame"])


def test_lone_aps_decide_worse_than_the_strongest():
    alone, fused = summary(receiver="vbep", fusion=["none", "central"], power_dbm=5)
    assert alone["ser_all_aps"] > 2 * alone["ser"]
    assert fused["ser_all_aps"] == approx(fused["ser"], abs=1e-4)


def test_a_capture_without_truth_gives_the_same_estimates_and_no_errors(tmp_path):
    capture = simulated_capture(frames=5)
    np.savez(tmp_path / "with.npz", **capture)
    del capture["channel"], capture["symbols"]
    np.savez(tmp_path / "without.npz", **capture)
    files = [str(tmp_path / "with.npz"), str(tmp_path / "without.npz")]
    rows = study(tmp_path / "r", capture=files, receiver=["vbep", "genie"], save_estimates=True)
    assert [row["receiver"] for row in rows] == ["vbep", "genie", "vbep"]
    assert rows[2]["nmse_db"] is rows[2]["ser"] is None
    seeing, blind = (np.load(tmp_path / f"r/estimates/{n}.npz") for n in (0, 2))
    for name in ("channel", "symbols"):
        np.testing.assert_array_equal(seeing[name], blind[name])
