"""The estimate of memory against what runs allocate, and what follows from it."""

import tracemalloc

import numpy as np
import pytest
from harness import summary

from apnet.errors import InputError
from apnet.receivers.refined.search import Search
from apnet.study import resources
from apnet.study.peak import PROCESS_BYTES, host_bytes
from apnet.study.plan import plan
from apnet.study.resources import batch_size, peak_bytes
from apnet.study.sweep import check
from apnet.transport.base import Transport

LONG = {"symbols": 300}
CORRELATED = {"correlation": "local-scattering", "antennas": 4}


def planned(**settings):
    (point,) = plan(check(settings)[0], Transport(), lambda _: None)
    return point


def ranks(size, local):
    transport = Transport()
    transport.size, transport.local = size, local
    return transport


@pytest.fixture
def ratio(monkeypatch):
    """The estimate of a run's arrays, over the most that it allocates."""
    monkeypatch.setattr(
        "apnet.engine.memory._KEPT", 0
    )  # Its reserve is traced, though never touched.

    def measure(**settings):
        settings = {"frames": 8, "iterations": 2} | settings
        summary(seed=1, **settings)  # It loads the kernels.
        tracemalloc.start()
        try:
            summary(**settings)
            allocated = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        return (peak_bytes(planned(**settings), Transport()) - PROCESS_BYTES) / allocated

    return measure


@pytest.fixture
def memory(monkeypatch):
    return lambda size: monkeypatch.setattr(resources, "usable_memory", lambda: size)


@pytest.mark.parametrize(
    "settings",
    [
        {"receiver": "pilot", "users": 200, "pilots": 1000, "aps": 4},
        {"receiver": "vbep", **LONG},
        {"receiver": "vbep", "modulation": "16qam", "delay": 3, "iterations": 4, "symbols": 100},
        {"receiver": "vbep", "fusion": "raw", **LONG},
        {"receiver": "vbep", "clusters": True, "max_hops": 2, "aps": 64, "users": 64},
        {"receiver": "ep", "fusion": "central", **LONG},
        {"receiver": "gaussian", "codec": "natural", **LONG},
        {"receiver": "refined", "users": 300, "pilots": 2, "aps": 4, "restarts": 0, "swaps": 0},
        {"receiver": "icd", "users": 200, "aps": 2, "refit_every": 1},
        {"receiver": "known-channel", **LONG},
        {"receiver": "mmse", "users": 100},
        {"receiver": "genie", "users": 2000},
        {"receiver": "genie", "users": 200, "aps": 2, **LONG},
        {"receiver": "genie", "users": 50, "aps": 2, **LONG, **CORRELATED},
        {"receiver": "icd", "users": 50, "aps": 2, "refit_every": 1, **CORRELATED},
        {"receiver": "genie", "users": 500, "shadowing_db": 4, "drops": 8, "frames": 1},
        {"receiver": "genie", "users": 500, **CORRELATED},
    ],
    ids=lambda settings: " ".join(map(str, settings.values())),
)
def test_the_estimate_is_near_what_a_run_allocates(settings, ratio):
    assert 1 / 1.5 < ratio(**settings) < 1.5


@pytest.mark.parametrize("symbols", [50, 300])
def test_refined_is_estimated_for_a_batch_whose_every_frame_restarts(symbols, ratio, monkeypatch):
    def none(search, frames):
        return np.zeros(frames.sum(), bool)

    monkeypatch.setattr(Search, "limit", 1.0)
    monkeypatch.setattr(Search, "_overloaded", none)
    monkeypatch.setattr(Search, "_evenly_noisy", none)
    assert 1 / 1.25 < ratio(receiver="refined", symbols=symbols, aps=4, swaps=0) < 1.25


@pytest.mark.parametrize(
    "settings",
    [
        {"receiver": "mmse", "users": 2000},
        {"receiver": "icd", "users": 10_000},
        {"receiver": "genie", "users": 20_000, "pilots": 2048},
        {"receiver": "refined", "symbols": 30_000},
        {"receiver": "vbep", "symbols": 1000, "delay": 500, "rounds": 30},
        {"receiver": "vbep", "symbols": 100_000, "users": 20_000, "clusters": True},
        {"receiver": "genie", "aps": 10_000, "users": 20_000},
    ],
)
def test_what_does_not_fit_is_refused_with_the_estimate(settings, memory):
    memory(8e9)
    with pytest.raises(InputError, match=r"[\d.]+ GB of memory, and there is 8.0 GB"):
        planned(**settings)


def test_batches_shrink_to_fit_a_small_container(memory):
    point = planned(receiver="vbep", aps=100, frames=100_000)
    roomy = batch_size(point, Transport())
    assert peak_bytes(point, Transport()) > 0.5e9
    memory(0.5e9)
    assert 8 < batch_size(point, Transport()) < roomy
    assert peak_bytes(point, Transport()) < 0.5e9


def test_batches_that_may_stop_early_depend_on_no_host(memory):
    settings = {"receiver": "vbep", "aps": 100, "frames": 100_000, "min_errors": 100}
    point = planned(**settings)
    size = batch_size(point, Transport())
    memory(0.5e9)
    assert batch_size(point, ranks(200, 4)) == batch_size(point, Transport()) == size
    with pytest.raises(InputError, match="Leave out min_errors"):
        planned(**settings)


def test_the_papers_setting_keeps_its_batch(memory):
    memory(8e9)
    point = planned(receiver="vbep", frames=100_000, min_errors=100)
    assert batch_size(point, Transport()) == 496


def test_other_hosts_take_their_share_but_not_the_coordinators():
    long, wide = planned(receiver="vbep", symbols=5000), planned(receiver="genie", users=5000)
    for point, least, most in ((long, 1 / 16, 1 / 4), (wide, 1 / 4, 1)):
        alone, first = (
            host_bytes(point, t, 8) - PROCESS_BYTES for t in (Transport(), ranks(16, 1))
        )
        assert least < first / alone < most
