"""Where each frame has a prior of its own, it counts as a drop and pays for its own set-up."""

import numpy as np
import pytest
from harness import simulated_capture, summary
from world.helpers import signals_of, world_of

RUN = {"receiver": "vbep", "iterations": 3}
CHANNELS = np.random.default_rng(0).normal(size=(3, 5, 4, 2, 3, 2)) @ [1, 1j]


def given_channels(folder, channels=CHANNELS):
    np.save(folder / "h.npy", channels)
    return {"channels": str(folder / "h.npy"), "channels_axes": "DFLMK", "snr_db": 3}


def given_capture(folder, drop_index=None):
    """Fifteen frames with fifteen priors, in three drops."""
    arrays = simulated_capture(aps=4, users=3, drops=15, frames=1, snr_db=3)
    np.savez(folder / "c.npz", **arrays, drop_index=drop_index or np.arange(15) // 5)
    return {"capture": str(folder / "c.npz")}


def rows_by_batch_size(monkeypatch, settings):
    for size in (1, 4, 15):
        monkeypatch.setattr("apnet.study.running.batch_size", lambda *_, size=size: size)
        yield summary(**settings, **RUN)[0] | {"seconds": None}


@pytest.mark.parametrize("source", [given_channels, given_capture])
@pytest.mark.parametrize("rule", [{}, {"fusion": "routed"}, {"fusion": "raw"}], ids=str)
def test_the_batch_size_changes_no_digit(source, rule, tmp_path, monkeypatch):
    first, *others = rows_by_batch_size(monkeypatch, source(tmp_path) | rule)
    np.testing.assert_equal(others, [first] * 2)


@pytest.mark.parametrize("source", [given_channels, given_capture])
def test_the_users_trees_are_the_same_in_any_batch(source, tmp_path, monkeypatch):
    """With clusters, the batch moves the estimates by rounding in any world."""
    first, *others = rows_by_batch_size(monkeypatch, source(tmp_path) | {"clusters": True})
    close = {k: pytest.approx(v, rel=1e-12) for k, v in first.items() if isinstance(v, float)}
    assert others == [first | close] * 2


def test_each_frame_pays_for_a_whole_set_up(tmp_path):
    (own,) = summary(**given_channels(tmp_path), **RUN, fusion="raw")
    np.save(tmp_path / "g.npy", np.ones((4, 3)))
    gains = {"gains": str(tmp_path / "g.npy"), "gains_axes": "LK"}
    (shared,) = summary(**given_channels(tmp_path), **gains, **RUN, fusion="raw")
    assert own["setup_bits_per_frame"] == pytest.approx(5 * shared["setup_bits_per_frame"])
    assert shared["setup_bits_per_frame"] > 0


def test_even_one_frame_tells_whether_the_priors_of_its_world_vary(tmp_path):
    def vary(settings):
        return signals_of(world_of(**settings), [0]).priors_vary

    assert vary(given_channels(tmp_path)) and vary(given_capture(tmp_path))
    assert vary(given_capture(tmp_path, [*range(14), 13]))
    assert not vary(given_capture(tmp_path, [*range(15)]))
    assert not vary(given_channels(tmp_path, CHANNELS[:, [0, 0]]))
    assert not vary({"drops": 3, "frames": 5})
