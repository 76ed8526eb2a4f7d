"""Fusion rules against the exact sum, and against what a graph lets an AP know."""

import networkx as nx
import numpy as np
import pytest
from harness import estimates, simulated_capture, summary

from apnet.backhaul.fusion.consensus import default_beta
from apnet.backhaul.fusion.relays import relays_of
from apnet.core.network import Network

SMALL = {"receiver": "vbep", "drops": 3, "frames": 3, "iterations": 6, "bits": 64, "power_dbm": 4}


def assert_same(one, other, tolerance=1e-9):
    error = np.linalg.norm(one["channel"] - other["channel"])
    assert error <= tolerance * np.linalg.norm(other["channel"])
    assert (one["symbols"] == other["symbols"]).all()


@pytest.fixture(scope="module")
def central():
    return estimates(**SMALL, fusion="central")


@pytest.mark.parametrize(
    "settings",
    [
        {"fusion": "flood", "topology": "tree", "rounds": 7},
        {"fusion": "flood", "topology": "stripe", "rounds": 15},
        {"fusion": "flood", "topology": "star", "rounds": 4, "delay": 1},
        {"fusion": "flood", "topology": "star", "rounds": 30, "loss": 0.3},
        {"fusion": "consensus", "rounds": 6},
        {"fusion": "consensus", "rounds": 12, "delay": 1},
        {"fusion": "consensus", "topology": "complete"},
        {"fusion": "central", "topology": "ring"},
        {"fusion": "central", "delay": 2},
        {"fusion": "central", "fail_links": "5-6,9-10", "fail_at": 3},
        {"fusion": "central", "codec": "natural"},
        {"fusion": "routed", "min_snr_db": -np.inf},
        {"fusion": "routed", "min_snr_db": -np.inf, "topology": "ring", "delay": 1},
        {"fusion": "routed", "min_snr_db": -np.inf, "fail_links": "5-6,9-10", "fail_at": 3},
        {"fusion": "pipelined", "min_snr_db": -np.inf, "rounds": 12},
        {"fusion": "raw"},
        {"fusion": "raw", "topology": "stripe", "loss": 0.3, "delay": 1},
    ],
    ids=str,
)
def test_equals_central(settings, central):
    assert_same(estimates(**SMALL | settings), central)


@pytest.mark.parametrize(
    "settings", [{"fusion": "flood", "rounds": 6}, {"topology": "tree", "rounds": 5}], ids=str
)
def test_a_cycle_or_too_few_rounds_make_flood_differ(settings, central):
    with pytest.raises(AssertionError):
        assert_same(estimates(**SMALL | settings), central)


def test_raw_carries_correlations():
    settings = SMALL | {"correlation": "local-scattering"}
    exact = estimates(**settings, fusion="central")
    assert_same(estimates(**settings, fusion="raw"), exact)
    fine, rounded = summary(**settings | {"bits": [64, 12]}, fusion="raw")
    assert rounded["nmse_frame_db"] == pytest.approx(fine["nmse_frame_db"], abs=0.1)


def test_natural_equals_categorical_at_a_fifth_of_the_bits():
    settings = SMALL | {"modulation": "16qam"}
    assert_same(estimates(**settings, codec="natural"), estimates(**settings, codec="categorical"))
    natural, categorical = summary(**settings, codec=["natural", "categorical"])
    assert 5 * natural["bits_per_frame"] == categorical["bits_per_frame"]


@pytest.mark.parametrize(
    ("codec", "bits"),
    [
        *(("categorical", bits) for bits in (2, 16, 32, 64)),
        *(("natural", bits) for bits in (16, 32, 64)),
        ("hard", 32),
        ("compact", 32),
    ],
)
def test_flood_on_the_grid_saturates(codec, bits):
    """Unchecked, the messages would pass 1e100."""
    settings = {"codec": codec, "bits": bits, "rounds": 100, "iterations": 3, "symbols": 4}
    (row,) = summary(receiver="vbep", fusion="flood", frames=2, power_dbm=34, **settings)
    assert row["nmse_db"] < -10
    assert row["ser"] < 0.2


def test_default_fusion_is_near_central():
    settings = {"receiver": "vbep", "drops": 200, "frames": 1}
    (exact,) = summary(**settings, fusion="central")
    rows = summary(**settings, topology=["grid", "tree", "ring"]) + summary(**settings, loss=0.1)
    assert [row["fusion_used"] for row in rows] == ["consensus", "flood", "pipelined", "consensus"]
    for row in rows:
        assert row["nmse_frame_db"] <= exact["nmse_frame_db"] + 0.3
        assert row["ser"] <= 2 * exact["ser"] + 0.001


@pytest.mark.parametrize("fusion", ["consensus", "central", "routed"])
def test_coarse_messages_are_far_better_than_none(fusion):
    settings = {"receiver": "vbep", "drops": 24, "frames": 1, "iterations": 8}
    (alone,) = summary(**settings, fusion="none")
    for row in summary(**settings, fusion=fusion, codec=["hard", "categorical"], bits=1):
        assert row["ser"] < alone["ser"] / 2


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    """Two that differ only in the signals of AP 0. They are weak, so no belief saturates."""
    folder = tmp_path_factory.mktemp("locality")
    arrays = simulated_capture(frames=4, power_dbm=0)
    np.savez(folder / "plain.npz", **arrays)
    arrays["y_data"][:, 0] *= -1j
    np.savez(folder / "changed.npz", **arrays)
    return [str(folder / name) for name in ("plain.npz", "changed.npz")]


@pytest.mark.parametrize("fusion", ["consensus", "flood"])
@pytest.mark.parametrize(
    ("iterations", "rounds", "delay", "reach"),
    [(1, 1, 0, 1), (3, 1, 0, 3), (2, 2, 0, 4), (5, 1, 1, 2), (2, 1, 2, 0)],
)
def test_a_change_travels_one_hop_a_round(captures, fusion, iterations, rounds, delay, reach):
    settings = {"iterations": iterations, "rounds": rounds, "delay": delay, "bits": 64}
    plain, changed = (
        estimates(capture=file, receiver="vbep", fusion=fusion, **settings)["channel"]
        for file in captures
    )
    hops = np.add(*np.divmod(np.arange(16), 4))
    assert ((plain != changed).any((0, 2, 3)) == (hops <= reach)).all()


def network_of(graph):
    graph = nx.convert_node_labels_to_integers(graph, ordering="sorted")
    aps = range(len(graph))
    hops = nx.floyd_warshall_numpy(graph, aps).astype(np.int16)
    return Network(tuple(tuple(sorted(graph[ap])) for ap in aps), hops, np.ones(len(aps), bool))


def copies_heard(network, source, rounds):
    """(rounds, L): how many copies of one AP's word arrive at each AP."""
    relays, heard = relays_of(network), []
    copies = np.array([start == source for start, _ in network.links], float)
    for _ in range(rounds):
        heard.append(np.bincount([end for _, end in network.links], copies, len(network)))
        copies = relays.pass_on(copies)
    return np.array(heard)


@pytest.mark.parametrize("seed", range(8))
def test_relays_reach_every_ap_along_a_shortest_path(seed):
    network = network_of(nx.connected_watts_strogatz_graph(20, 4 + seed // 2, 0.4, seed=seed))
    for source in range(20):
        first = 1 + (copies_heard(network, source, 20) > 0).argmax(0)
        assert (np.delete(first - network.hops[source], source) == 0).all()


@pytest.mark.parametrize(
    "graph", [nx.grid_2d_graph(4, 4), nx.grid_2d_graph(3, 36), nx.complete_graph(7)]
)
def test_relays_count_every_ap_once(graph):
    network = network_of(graph)
    for source in range(len(graph)):
        assert (copies_heard(network, source, 40).sum(0) == (np.arange(len(graph)) != source)).all()
    assert default_beta(network) == np.inf


def test_beta_follows_the_growth_of_echoes():
    """With no cycle under five links, a word goes on over all links but the one it came by."""
    assert default_beta(network_of(nx.petersen_graph())) == pytest.approx(4 / (2 - 1))
    assert default_beta(network_of(nx.cycle_graph(16))) == 1000


@pytest.mark.parametrize("delay", [0, 1])
def test_consensus_weighs_a_ring_as_its_counts_say(delay, tmp_path):
    """APs that all hear the same have the same evidence u, so each belief is a multiple of u.

    On a ring a count settles where c = n / (1 + n / β) and n = 1 + c: for β = 6, at c = 2. A belief
    is then (1 + 2c) u = 5u, the exact sum of five APs; for a larger β it is scaled back to that.
    """
    arrays = simulated_capture(aps=5, frames=4, power_dbm=0)
    for name in ("y_pilot", "y_data", "channel"):
        arrays[name][:] = arrays[name][:, :1]
    arrays["gain"][:] = arrays["gain"][:1]
    np.savez(tmp_path / "alike.npz", **arrays)
    settings = {"capture": str(tmp_path / "alike.npz"), "receiver": "vbep", "bits": 64}
    settings |= {"iterations": 1, "topology": "ring"}
    exact = estimates(**settings, fusion="central")
    tolerance = 1e-3 if delay else 1e-7  # Counts that travel are half floats.
    for beta in (6, 20):
        assert_same(estimates(**settings, beta=beta, rounds=90, delay=delay), exact, tolerance)
    with pytest.raises(AssertionError):
        assert_same(estimates(**settings, beta=3, rounds=90, delay=delay), exact, tolerance)
