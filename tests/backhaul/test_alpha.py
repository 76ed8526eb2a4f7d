"""Alpha fusion reaches the marginals of the field that it stands for, and beats flooding."""

import networkx as nx
import numpy as np
import pytest
from harness import summary
from numpy.testing import assert_allclose
from scipy.special import softmax

from apnet.algebra.categorical import ratios_of_table, table_of_ratios
from apnet.backhaul.codecs.categorical import Categorical
from apnet.backhaul.fusion.alpha import Alpha
from apnet.constellation import Constellation
from apnet.core.network import Network
from apnet.errors import InputError
from apnet.graphical import PairwiseMRF, alpha_bp, exact_marginals
from apnet.plugins.part import Part
from apnet.plugins.port import Port

FRAMES, SLOTS = 3, 2


def fuse(graph, evidence, modulation, alpha, coupling, iterations):
    """Each AP's marginals of its (F, T, L, S) log-evidence, after a round in each iteration."""
    aps = range(len(graph))
    hops = nx.floyd_warshall_numpy(graph, aps).astype(np.int16)
    network = Network(tuple(tuple(sorted(graph[ap])) for ap in aps), hops, np.ones(len(aps), bool))
    batch = np.zeros(FRAMES, int), np.zeros(1, int), np.arange(FRAMES) == 0, iterations
    codec = Part("codec", "", Categorical, {"tolerance": 0.0, "bits": 64, "clip": 12.0})
    points, sessions = Constellation.named(modulation), [Alpha(1, alpha, coupling) for _ in aps]
    for ap in aps:
        list(sessions[ap].connect(Port(ap, network, codec, points, None, *batch)))
    for _ in range(iterations):
        sums = [sessions[ap].fuse(ratios_of_table(evidence[:, :, ap]), ap, network) for ap in aps]
        sent, beliefs = [next(each).packets for each in sums], []
        for ap in aps:
            with pytest.raises(StopIteration) as end:
                sums[ap].send({other: sent[other][ap] for other in graph[ap]})
            beliefs.append(table_of_ratios(end.value.value, FRAMES))
    return softmax(np.stack(beliefs, axis=2), axis=-1).reshape(-1, *evidence.shape[2:])


def field(graph, evidence, coupling):
    agreement = coupling * np.eye(evidence.shape[-1])
    unary = evidence.reshape(-1, *evidence.shape[2:])
    return PairwiseMRF(unary, dict.fromkeys(graph.edges, agreement))


@pytest.mark.parametrize(("modulation", "points"), [("bpsk", 2), ("qpsk", 4), ("8psk", 8)])
@pytest.mark.parametrize(("scale", "coupling"), [(2, 2), (1000, 100)])
def test_plain_bp_on_a_tree_is_exact(modulation, points, scale, coupling):
    tree = nx.Graph([(0, 1), (1, 2), (1, 3), (3, 4)])
    evidence = scale * np.random.default_rng(0).normal(size=(FRAMES, SLOTS, 5, points))
    fused = fuse(tree, evidence, modulation, 1, coupling, iterations=3)
    assert_allclose(fused, exact_marginals(field(tree, evidence, coupling)), atol=1e-9)


@pytest.mark.parametrize("alpha", [0.4, 1, 1.2])
def test_cycles_reach_the_fixed_point_of_the_library(alpha):
    graph = nx.wheel_graph(5)
    evidence = 2 * np.random.default_rng(1).normal(size=(FRAMES, SLOTS, 5, 4))
    expected = alpha_bp(field(graph, evidence, 0.8), alpha)
    assert expected.converged.all()
    assert_allclose(fuse(graph, evidence, "qpsk", alpha, 0.8, 100), expected.marginals, atol=1e-7)


def test_fewer_errors_than_flood_on_the_grid_for_the_same_bits():
    flood, alpha = summary(receiver="vbep", fusion=["flood", "alpha"], drops=40, frames=4)
    assert alpha["ser"] < 0.7 * flood["ser"]
    assert alpha["nmse_frame_db"] < flood["nmse_frame_db"]
    assert alpha["bits_per_frame"] == flood["bits_per_frame"]


@pytest.mark.parametrize(
    "settings",
    [
        {"power_dbm": 60, "alpha": 1.9, "coupling": 100, "rounds": 5},
        {"loss": 0.3, "delay": 1},
        {"fail_aps": "5", "fail_at": 3},
        {"bits": 4},
        {"codec": "hard"},
    ],
)
def test_hard_conditions_stay_finite_and_useful(settings):
    (row,) = summary(receiver="vbep", fusion="alpha", frames=8, **settings)
    assert row["nmse_db"] < -10
    assert row["ser"] < 0.1


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"alpha": 0}, "alpha"), ({"coupling": 0}, "coupling"), ({"codec": "natural"}, "categorical")],
)
def test_refusals(settings, message):
    with pytest.raises(InputError, match=message):
        summary(receiver="vbep", fusion="alpha", **settings)
