"""A replay of an exported capture gives the figures of the run that made it."""

import numpy as np
import pytest
from harness import simulated_capture
from pytest import approx

import apnet

RUN = {"receiver": "vbep", "iterations": 4, "fusion": "routed", "loss": 0.1, "quiet": True}
CHANNELS = np.random.default_rng(0).normal(size=(3, 5, 4, 2, 3, 2)) @ [1, 1j]
MODELS = {
    "plain": {},
    "snr": {"snr_db": 10},
    "controlled": {"power_control": 1, "correlation": "local-scattering"},
    "wrapped": {"wrap_around": True, "layout": "random"},
    "users stay": {"user_positions": np.array([[10.0, 20], [100, 300], [250, 90]])},
    "a prior a frame": {"channels": CHANNELS, "channels_axes": "DFLMK", "snr_db": 10},
}


def figures(results):
    row = results.summary.loc[0]
    return (
        row.loc["frames_run":].drop(["seconds", "fusion_used", "apnet_version"]).to_dict()
        | row[["drops", "frames"]].to_dict()
    )


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_a_replay_equals_its_run(model, tmp_path):
    model = model | {"drops": 3, "frames": 5}
    apnet.save_capture(tmp_path / "c.npz", **model)
    run = apnet.simulate(**model, **RUN, topology="mst", save_estimates=True)
    replay = apnet.simulate(capture=tmp_path / "c.npz", topology="mst", **RUN)
    assert figures(replay) == approx(figures(run), rel=1e-6, nan_ok=True)
    assert replay.summary.apnet_version[0] == run.summary.apnet_version[0]

    saved, capture = run.estimates(), np.load(tmp_path / "c.npz")
    np.testing.assert_allclose(saved["true_channel"], capture["channel"], rtol=1e-12)
    np.testing.assert_allclose(saved["true_symbols"], capture["symbols"], rtol=1e-12)
    error, power = (np.sum(abs(x - capture["channel"]) ** 2) for x in (saved["channel"], 0))
    assert 10 * np.log10(error / power) == approx(run.summary.nmse_db[0])


def test_the_saved_power_leads_back_to_the_channels_that_were_given():
    model = MODELS["a prior a frame"] | {"power_control": 0.5}
    saved = apnet.simulate(**model, **RUN, save_estimates=True).estimates()
    unscaled = saved["true_channel"] / np.sqrt(saved["power"])[:, None, None]
    np.testing.assert_allclose(unscaled, CHANNELS.reshape(15, 4, 2, 3), rtol=1e-12)


def test_drops_may_differ_in_length_and_every_frame_is_played(monkeypatch):
    monkeypatch.setattr("apnet.world.capture.contents._CHUNK", 300)  # A drop spans chunks.
    whole, kept = simulated_capture(drops=3, frames=7), [*range(7), 7, 8, *range(14, 19)]
    capture = {n: a[kept] if a.shape[:1] == (21,) else a for n, a in whole.items()}
    found = apnet.simulate(capture=capture, **RUN, save_estimates=True)
    saved = found.estimates()
    assert saved["drop"].tolist() == [0] * 7 + [1] * 2 + [2] * 5
    np.testing.assert_allclose(saved["true_channel"], capture["channel"], rtol=1e-12)
    assert found.summary.loc[0, ["drops", "frames", "frames_run"]].tolist() == [3, 7, 14]
    assert not found.unfinished
