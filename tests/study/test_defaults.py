"""No ordinary command misleads: defaults suit the graph and the receiver, and failures are met."""

import networkx as nx
import numpy as np
import pytest
from harness import estimates, summary
from pytest import approx

import apnet
from apnet.algebra.draws import Frames
from apnet.backhaul.links import Link, LinkModel, OutgoingLinks
from apnet.backhaul.meter import Meter
from apnet.core.packet import Packet
from apnet.plugins import Estimate, Evidence, Numbers, Receiver
from apnet.plugins.port import Round

MESSAGE = 80 * 3 * 32
EVERY_RECEIVER = "pilot vbep ep refined gaussian icd mmse known-channel genie".split()  # noqa: SIM905


class MatchedFilter(Receiver):
    """The same evidence in each of its fusions, and an estimate in each of its steps."""

    fusions: int = 1
    steps: int = 1

    def run(self, observation):
        channel = observation.y_pilot @ observation.pilots.conj().mT / observation.pilots.shape[2]
        points = observation.constellation.points
        table = ((channel.conj().mT @ observation.y_data)[..., None] * points.conj()).real
        for _ in range(self.fusions):
            total = yield Evidence(table)
        for _ in range(self.steps):
            yield Estimate(channel, total)


class Longer(MatchedFilter):
    iterations: int = 40


class Stopping(MatchedFilter):
    """It fuses once here, but has the sums with which it could go on in another frame."""

    def run(self, observation):
        yield Numbers(np.ones((len(observation.gain), 1)))
        yield from super().run(observation)


class Clashing(MatchedFilter):
    seconds: float = 1.0


OWN = f"{__file__}:MatchedFilter"


def results(row):
    return {name: x for name, x in row.items() if not name.startswith(("fail_", "seconds"))}


@pytest.mark.parametrize("seed", range(6))
def test_by_default_no_graph_counts_evidence_twice(seed, tmp_path):
    """With steady evidence and time enough, every AP must end with the exact sum."""
    graph = nx.connected_watts_strogatz_graph(12, 2 + seed % 3, 0.3, seed=seed)
    nx.write_edgelist(graph, tmp_path / "graph.txt", data=False)
    settings = {"receiver": OWN, "topology": str(tmp_path / "graph.txt"), "power_dbm": -10}
    settings |= {"drops": 16, "frames": 1, "fusions": 12, "bits": 64}
    (default,), (exact,) = summary(**settings), summary(**settings, fusion="central")
    assert default["ser_all_aps"] == exact["ser_all_aps"]


def test_closing_the_stripe_into_a_ring_does_no_harm():
    settings = {"receiver": "vbep", "snr_db": 5, "drops": 300, "frames": 1, "seed": 3}
    stripe, ring = summary(**settings, topology=["stripe", "ring"])
    (echoing,) = summary(**settings, topology="ring", fusion="consensus")
    assert ring["ser"] < 1.01 * stripe["ser"] < echoing["ser"]


def test_new_trees_are_filled_even_if_the_failure_comes_last():
    settings = {"receiver": "vbep", "topology": "ring", "snr_db": 5, "drops": 50, "frames": 1}
    whole, cut = summary(**settings, fail_links=[None, "1-2"], fail_at=20)
    assert cut["ser"] == approx(whole["ser"], rel=0.02)


@pytest.mark.parametrize(
    ("settings", "rounds"),
    [
        ({}, 1),
        ({"aps": 64, "topology": "stripe"}, 4),  # 63 hops in 20 iterations
        ({"aps": 64, "topology": "ring"}, 4),  # as far, by way of a root
        ({"aps": 21, "topology": "stripe"}, 1),
        ({"aps": 22, "topology": "stripe"}, 2),
        ({"iterations": 1}, 6),
        ({"receiver": OWN, "fusions": 2}, 3),
        ({"aps": 64, "topology": "stripe", "clusters": True}, 1),
        ({"aps": 64, "topology": "stripe", "rounds": 2}, 2),
    ],
    ids=str,
)
def test_the_rounds_are_the_fewest_that_cross_the_graph(settings, rounds):
    (row,) = summary(**{"receiver": "vbep", "frames": 1, "users": 2} | settings)
    assert row["rounds"] == rounds


@pytest.mark.parametrize("links", [{}, {"topology": "stripe"}, {"loss": 0.4, "delay": 2}], ids=str)
@pytest.mark.parametrize("receiver", [{"receiver": "pilot"}, {"receiver": OWN, "steps": 3}])
def test_a_receiver_that_fuses_once_gets_the_exact_sum_and_pays_once(receiver, links):
    settings = {"frames": 9, "power_dbm": -5, "bits": 64} | receiver
    (row,), (exact,) = summary(**settings, **links), summary(**settings, fusion="raw")
    assert row["ser_all_aps"] == exact["ser_all_aps"] > 0
    acknowledgements = 30 * ("loss" in links)
    assert row["delivered_bits_per_frame"] == approx(30 * 2 * MESSAGE + acknowledgements)


def test_every_receiver_and_bound_follows_a_failure():
    """The APs that are left must score as they do in the intact network, or they were not alone."""
    settings = {"receiver": EVERY_RECEIVER, "frames": 4, "iterations": 2, "quiet": True}
    found = apnet.simulate(**settings, fail_aps="4,15,7")
    assert found.summary.receiver.tolist() == EVERY_RECEIVER
    aps = found.aps.assign(scored=found.aps[["nmse_db", "ser"]].notna().any(axis=1))
    assert (aps.scored == ~aps.ap.isin([4, 7, 15])).all()


@pytest.mark.parametrize("receiver", ["mmse", "pilot", "genie", OWN])
def test_a_receiver_without_iterations_meets_a_failure_from_the_start(receiver):
    settings = {"receiver": receiver, "frames": 8, "power_dbm": 0}
    (whole,), (first,) = summary(**settings), summary(**settings, fail_aps="5,6,9,10")
    (later,) = summary(**settings, fail_aps="5,6,9,10", fail_at=[2, 20])
    assert results(later) == results(first) != results(whole)


@pytest.mark.parametrize(
    "rule", [{}, {"fusion": "routed", "codec": "compact"}, {"tolerance": 0.1}], ids=str
)
def test_a_failure_that_never_comes_changes_no_figure(rule):
    settings = {"frames": 8, **rule}
    whole, late = summary(**settings), summary(**settings, fail_aps="5", fail_at=99)
    assert [*map(results, late)] == [*map(results, whole)]


def test_a_failure_does_not_make_the_other_links_repeat_themselves():
    settings = {"receiver": "vbep", "frames": 8, "fusion": "routed", "codec": "compact"}
    whole, *damaged = summary(**settings, fail_links=[None, "0-1"], fail_at=[1, 20])
    assert all(row["bits_per_frame"] < 2 * whole["bits_per_frame"] for row in damaged)


def test_a_bound_meets_a_failure_that_only_a_longer_receiver_lives_to_see():
    receivers = [f"{__file__}:Longer", "genie"]
    rows = summary(receiver=receivers, steps=40, frames=1, fail_aps="5", fail_at=30)
    assert [row["dead_aps"] for row in rows] == ["5", "5"]


def test_a_receiver_that_may_stop_early_is_not_taken_to_fuse_once():
    (row,) = summary(receiver=f"{__file__}:Stopping", steps=6, frames=1)
    assert (row["fusion_used"], row["rounds"]) == ("consensus", 1)


def test_beta_does_not_apply_to_a_tree(capsys):
    found = apnet.simulate(receiver="vbep", topology="tree", beta=[2, 5], frames=1)
    assert found.summary.beta.isna().tolist() == [True]
    assert "beta applies to none of these points" in capsys.readouterr().err
    rows = summary(receiver="vbep", topology=["tree", "ring"], beta=[2, 5], frames=1)
    assert [(row["fusion_used"], row["beta"]) for row in rows] == [
        ("flood", None),
        ("consensus", 2),
        ("consensus", 5),
    ]


def test_only_a_point_that_diverged_has_diverged_frames():
    wild, tame = summary(receiver="vbep", damping=[1, 0.5], snr_db=30, drops=200, frames=1)
    assert wild["nmse_db"] > 20 and wild["diverged_frames"] > 0 == tame["diverged_frames"]
    (faded,) = summary(receiver="pilot", aps=1, antennas=1, users=1, snr_db=0, frames=2000)
    assert faded["diverged_frames"] == 0


def test_a_receiver_that_decides_no_symbols_saves_none():
    assert "symbols" not in estimates(receiver="genie", frames=2)


def test_a_setting_named_like_a_figure_is_refused():
    with pytest.raises(apnet.InputError, match="has a setting 'seconds'"):
        summary(receiver=f"{__file__}:Clashing")


@pytest.mark.parametrize("bits", [200, np.int64(200), np.uint8(200), np.full(3, 200, np.uint8)])
def test_bits_of_any_integer_type_count_for_every_frame(bits):
    link, meter = Link(0.0, 0, 1000.0, 5.0), Meter(3)
    link_model, frames = (
        LinkModel({0: {1: link}, 1: {0: link}}, 100, 0),
        Frames.first_of(np.arange(3)),
    )
    wires = OutgoingLinks(0, link_model, frames, meter)
    wires.carry(Round({1: Packet(np.zeros(75, np.uint8), bits)}), 0)
    wires.flush()
    assert meter.links[0, 1][:2] == [3, 900]
