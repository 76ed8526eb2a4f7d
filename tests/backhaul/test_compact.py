"""The compact codec: its messages, what it leaves unsaid, and what that costs a receiver."""

import numpy as np
import pytest
from harness import simulated_capture, summary

from apnet.algebra.categorical import table_of_ratios
from apnet.backhaul.codecs.compact import Compact
from apnet.constellation import Constellation
from apnet.core.form import Form
from apnet.core.packet import Packet
from apnet.lanes import layout
from apnet.plugins.link import LinkEnd, Role, partial_layout
from apnet.plugins.requests import LaneEvidence

SLOTS = 6
FAR_END = {Role.CHILD: Role.PARENT, Role.PARENT: Role.CHILD, Role.PEER: Role.PEER}
COMPACT = {"receiver": "vbep", "fusion": "routed", "codec": "compact"}


class Link:
    """Both ends of a line. Tables are (records, slots, options) log-probabilities."""

    def __init__(self, frame, options, role, slack=1.0, reliable=True, frames=None):
        records = partial_layout(np.asarray(frame), frames or max(frame) + 1)
        constellation = Constellation(np.exp(2j * np.pi * np.arange(options) / options))
        self.records = len(frame)
        self.near, self.far = (
            Compact(slack).open_link(
                LinkEnd(records, end, constellation, reliable),
                layout.zeros((records.rows, SLOTS, options - 1)),
            )
            for end in (role, FAR_END[role])
        )

    def send(self, table, lost=None):
        packet = self.near.send(ratios(table))
        if packet is not None:
            self.far.receive(packet._replace(bits=0, lost=lost))
        return packet

    def answer(self, table):
        self.near.receive(self.far.send(ratios(table)))

    @property
    def gaps(self):
        return -table_of_ratios(self.far.received, self.records)


def ratios(table):
    return layout.pack(table[..., 1:] - table[..., :1])


def random_table(rng, records, options):
    scale = 10 ** rng.uniform(-2, 6, (records, SLOTS, 1))
    return scale * rng.normal(size=(records, SLOTS, options))


def gaps_of(table):
    return table.max(-1, keepdims=True) - table


@pytest.mark.parametrize("slack", [0.1, 1.0, 4.0])
@pytest.mark.parametrize("options", [2, 5, 256])
@pytest.mark.parametrize("role", [Role.CHILD, Role.PEER])
def test_evidence_arrives_within_the_slack_or_a_share_of_its_size(role, options, slack):
    rng = np.random.default_rng(options)
    link, table = (
        Link(rng.integers(9, size=21), options, role, slack),
        random_table(rng, 21, options),
    )
    link.send(table)
    true = gaps_of(table)
    assert (abs(link.gaps - true) <= np.maximum(1.2 * slack, min(slack, 1) * true)).all()
    clear = true.max(-1) > slack
    assert (link.gaps.argmin(-1) == true.argmin(-1))[clear].all()
    assert not link.gaps[~clear].any()


@pytest.mark.parametrize("slack", [0.1, 1.0, 4.0])
@pytest.mark.parametrize("options", [2, 5, 256])
def test_totals_follow_every_change_that_matters(options, slack):
    rng = np.random.default_rng(options)
    link = Link(rng.integers(9, size=21), options, Role.PARENT, slack)
    table = random_table(rng, 21, options)
    link.send(table)
    assert (link.gaps.argmin(-1) == table.argmax(-1)).all()
    for _ in range(5):
        table = np.where(rng.random((21, SLOTS, 1)) < 0.2, random_table(rng, 21, options), table)
        link.send(table)
        true = gaps_of(table)
        assert abs(np.exp(-link.gaps) - np.exp(-true)).max() <= slack
        assert (link.gaps[true > 15] > 30).all() or slack > 1


@pytest.mark.parametrize("role", Role)
@pytest.mark.parametrize("options", [2, 5])
def test_a_message_is_its_counted_bits_and_stands_alone(role, options):
    rng = np.random.default_rng(1)
    frame = rng.integers(40, size=70)
    link = Link(frame, options, role, frames=40)
    alone = {f: Link([0] * (frame == f).sum(), options, role) for f in np.unique(frame)}
    table = random_table(rng, 70, options)
    for _ in range(4):
        packet = link.send(table)
        assert len(packet.payload) == -(-packet.bits.sum() // 8)
        assert (packet.sent == (packet.bits > 0)).all()
        messages = np.split(np.unpackbits(packet.payload), packet.bits.cumsum())
        for f, single in alone.items():
            own = single.near.send(ratios(table[frame == f]))
            assert (own.bits[0] if own else 0) == packet.bits[f]
            if own:
                followed = np.append(messages[f], rng.integers(2, size=64))
                single.far.receive(Packet(np.packbits(followed), 0, own.sent))
            assert (single.gaps == link.gaps[frame == f]).all()
        table = np.where(rng.random((70, SLOTS, 1)) < 0.1, random_table(rng, 70, options), table)


def test_sure_decisions_cost_their_entropy():
    """One long message of fair coins: a bit each can hardly be beaten, and is nearly reached."""
    table = 100.0 * np.eye(2)[np.random.default_rng(0).integers(2, size=(2000, SLOTS))]
    link = Link([0] * 2000, 2, Role.PARENT)
    assert 0.999 < link.send(table).bits[0] / table[..., 0].size < 1.02
    assert (link.gaps.argmin(-1) == table.argmax(-1)).all()


@pytest.mark.parametrize("role", Role)
def test_what_was_said_is_not_said_again(role):
    link, table = Link([0, 0, 1], 5, role), random_table(np.random.default_rng(2), 3, 5)
    assert link.send(table) is not None
    assert link.send(table) is None


def test_a_child_speaks_only_against_a_sure_total():
    link, agreeing = Link([0, 1], 2, Role.CHILD), np.tile([0.0, 30.0], (2, SLOTS, 1))
    link.answer(agreeing)
    assert link.send(agreeing) is None
    agreeing[1, 3] = 8, 0
    assert link.send(agreeing).sent.tolist() == [False, True]
    assert np.argwhere(link.gaps).tolist() == [[1, 3, 1]]


@pytest.mark.parametrize("role", Role)
def test_lost_messages_are_not_used_and_are_made_good(role):
    rng = np.random.default_rng(3)
    frame = np.arange(30) // 2
    lossy, reliable = Link(frame, 5, role, reliable=False), Link(frame, 5, role)
    for turn in range(100):
        if turn < 6:
            table = random_table(rng, 30, 5)
        before, lost = lossy.gaps, rng.random(15) < (0.5 if turn < 6 else turn < 80)
        lossy.send(table, lost)
        reliable.send(table)
        assert (lossy.gaps == before)[lost[frame]].all()
        if turn == 79:
            assert (lossy.gaps != reliable.gaps).any()
    assert (lossy.gaps == reliable.gaps).all()


def constellations():
    rng, qam = np.random.default_rng(4), Constellation.named("16qam").points
    for name, reals in {"bpsk": 1, "qpsk": 2, "8psk": 7, "16qam": 6, "256qam": 30}.items():
        yield Constellation.named(name).points, reals
    yield rng.permutation(qam) * np.exp(0.3j), 6
    yield np.append(qam[:-1], 2 + 2j), 15
    yield np.array([-3, -1, 1, 3], complex), 3
    yield rng.normal(size=(9, 2)) @ [1, 1j], 8


@pytest.mark.parametrize(("points", "reals"), list(constellations()))
def test_splitting_a_square_into_axes_loses_nothing(points, reals):
    codec, constellation = Compact(1.0), Constellation(points)
    natural = np.random.default_rng(5).normal(size=(3, 2, SLOTS, 3))
    carried = codec.to_summands(LaneEvidence(layout.pack(natural), Form.NATURAL), constellation)
    assert carried.shape[-1] == reals
    table = natural @ [2 * points.real, 2 * points.imag, -(abs(points) ** 2)]
    restored = table_of_ratios(codec.from_summands(carried, Form.NATURAL, constellation), 3)
    np.testing.assert_allclose(-restored, gaps_of(table), atol=1e-12)


def assert_near_central(settings, **backhaul):
    (exact,) = summary(receiver=(COMPACT | backhaul)["receiver"], fusion="central", **settings)
    (row,) = summary(**COMPACT | backhaul, **settings)
    assert row["nmse_frame_db"] <= exact["nmse_frame_db"] + 0.3
    assert row["ser"] <= 1.5 * exact["ser"] + 0.0005
    return row


def test_the_papers_setting_takes_under_8000_bits():
    row = assert_near_central({"drops": 500, "frames": 1})
    assert row["bits_per_frame"] < 8000
    # For each of 8 users: 15 SNRs, 20 bits of names with them, 15 roots, and up to 15 joins.
    assert 8 * (15 * 7 + 20 + 15 * 4) < row["setup_bits_per_frame"] <= 8 * (15 * 12 + 20)


@pytest.mark.parametrize(
    ("settings", "backhaul"),
    [
        ({"power_dbm": 34}, {}),
        ({"power_dbm": 24, "modulation": "16qam"}, {}),
        ({}, {"loss": 0.1}),
        ({}, {"fusion": "central"}),
        ({}, {"fusion": "consensus"}),
        ({}, {"receiver": "pilot"}),
    ],
)
def test_accuracy_holds(settings, backhaul):
    assert_near_central({"drops": 300, "frames": 1} | settings, **backhaul)


@pytest.mark.parametrize("receiver", ["vbep", "ep"])
def test_a_constellation_with_no_labels(tmp_path, receiver):
    arrays = simulated_capture(drops=100, frames=1, aps=4, users=4, power_dbm=34)
    arrays["constellation"] = np.append(arrays["constellation"], [0, 2 * arrays["symbols"].max()])
    np.savez(tmp_path / "six.npz", **arrays)
    assert_near_central({"capture": str(tmp_path / "six.npz")}, receiver=receiver)


def test_less_slack_costs_more_bits():
    rows = summary(**COMPACT, slack=[4, 1, 0.25], aps=4, drops=50, frames=1, power_dbm=4)
    assert rows[0]["bits_per_frame"] < rows[1]["bits_per_frame"] < rows[2]["bits_per_frame"]
    assert rows[0]["ser"] > rows[2]["ser"]


def test_results_are_finite_at_any_power():
    sweep = {"receiver": ["vbep", "ep", "pilot"], "fusion": ["routed", "consensus"]}
    rows = summary(**COMPACT | sweep, power_dbm=[-40, 90], aps=4, users=4, frames=8, iterations=8)
    assert all(np.isfinite([row["nmse_db"], row["ser"]]).all() for row in rows)
    assert all(row["ser"] < 0.01 for row in rows if row["power_dbm"] == 90)
