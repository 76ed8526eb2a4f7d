"""What a built-in part can do, a user's class can."""

import numpy as np
import pytest
from harness import ROOT, estimates, launch, study, summary, table
from pytest import approx

from apnet.core.packet import pack_array, unpack_array
from apnet.errors import InputError
from apnet.plugins import (
    Codec,
    Estimate,
    Evidence,
    Fusion,
    NaturalEvidence,
    Numbers,
    Receiver,
    Send,
    setting,
)
from apnet.study import catalogue

STRIPE, CHANGES, SHORTLIST = (
    f"{ROOT}/examples/{name}.py:{name.capitalize()}" for name in ("stripe", "changes", "shortlist")
)
SMALL = {"aps": 4, "users": 3, "pilots": 2, "symbols": 5, "frames": 11, "power_dbm": -8}


def here(name):
    return f"{__file__}:{name}"


class MatchedTable(Receiver):
    """A bound: the matched filter on the true channel."""

    needs_truth, takes_clusters = "channel", True

    def run(self, observation):
        assert observation.true_symbols is None
        h = observation.true_channel
        eta, precision = h.conj().mT @ observation.y_data, (abs(h) ** 2).sum(1)[..., None]
        yield Estimate(h, (yield from self.fuse(eta, precision, observation.constellation.points)))

    def fuse(self, eta, precision, points):
        return (yield Evidence(log_likelihood(eta, precision, points)))


class MatchedNatural(MatchedTable):
    evidence_form = "natural"

    def fuse(self, eta, precision, points):
        return (yield NaturalEvidence(eta, precision))


class MatchedGaussian(MatchedTable):
    evidence_form = "gaussian"

    def fuse(self, eta, precision, points):
        return log_likelihood(*(yield NaturalEvidence(eta, precision)), points)


class Undeclared(MatchedNatural):
    evidence_form = "table"


class Misspelt(MatchedTable):
    needs_truth = "channels"


class Annotated(MatchedTable):
    needs_truth: str = "channel"


def log_likelihood(eta, precision, points):
    return 2 * (eta[..., None] * points.conj()).real - precision[..., None] * abs(points) ** 2


class Cheat(Receiver):
    needs_truth, fuses_evidence, uses_links = "symbols", False, False

    def run(self, observation):
        assert observation.true_channel is None
        belief = 1.0 * (observation.true_symbols[..., None] == np.arange(4))
        yield Estimate(np.zeros_like(observation.y_data[..., :3]), belief)


class Roll(Receiver):
    """Each AP sends its number to its neighbours, and reports the sum of what came."""

    fuses_evidence = False
    to: int = -1
    rows: int = 0

    def run(self, observation):
        assert observation.true_channel is observation.true_symbols is None
        ap, frames = observation.ap, len(observation.gain)
        targets = observation.network.neighbours[ap] if self.to < 0 else [self.to]
        own = np.full((self.rows or frames, 3), ap, np.int16)
        arrived = yield Send(dict.fromkeys(targets, own))
        assert all((array == n).all() and array.dtype == np.int16 for n, array in arrived.items())
        yield Estimate(np.full((frames, 2, 3), sum(arrived), complex))


class Disorderly(Receiver):
    """AP 0 makes two requests in the other order."""

    sums: bool = False

    def run(self, observation):
        frames = len(observation.gain)
        numbers, evidence = Numbers(np.ones((frames, 1))), Evidence(np.zeros((frames, 3, 5, 4)))
        requests = [Send({}), numbers if self.sums else evidence]
        yield requests[observation.ap == 0]
        yield requests[observation.ap != 0]
        yield Estimate(np.zeros((frames, 2, 3)))


class Neighbourly(Receiver):
    """It needs an answer from every neighbour, and then fuses three times."""

    def run(self, observation):
        linked, frames = observation.network.neighbours[observation.ap], len(observation.gain)
        arrived = yield Send(dict.fromkeys(linked, np.ones(frames)))
        assert arrived.keys() == set(linked)
        for _ in range(3):
            total = yield Evidence(np.zeros((frames, 3, 5, 4)))
            yield Estimate(np.zeros((frames, 2, 3)), total)


class Fading(Codec):
    """Rows are sent now and then, and the decoder counts its calls."""

    batched = True

    def __post_init__(self):
        self.calls = 0

    def encode(self, tables):
        self.calls += 1
        is_clear = tables.min((1, 2)) < -40
        return np.ones((len(tables), 1), bool), 1 * (is_clear & (self.calls % 2 == 0))

    def decode(self, data, shape):
        self.calls += 1
        return np.broadcast_to(np.arange(4.0) * self.calls, shape)


class Doubles(Fusion):
    """One hop, with no codec in the way."""

    def fuse(self, own, ap, network):
        return own + sum((yield Send(dict.fromkeys(network.neighbours[ap], own))).values())


class BatchedShortlist(Codec):
    batched = True

    def encode(self, tables):
        return tables > -2

    def decode(self, data, shape):
        return np.where(data, 0, -6.0)


class Truncated(Codec):
    """Sends the first `length` of 20 bytes, and sees to it that no others arrive."""

    batched = True
    length: int = 7

    def encode(self, tables):
        return np.ones((len(tables), 20), np.uint8), np.full(len(tables), self.length)

    def decode(self, data, shape):
        assert set(data.sum(1)) <= {0, self.length}
        return np.zeros(shape)


@pytest.mark.parametrize("modulation", ["qpsk", "16qam"])
@pytest.mark.parametrize("fusion", ["central", "raw"])
def test_every_form_of_the_same_evidence_gives_the_same_decisions(modulation, fusion):
    settings = SMALL | {"modulation": modulation, "fusion": fusion, "bits": 64}
    by_table = estimates(receiver=here("MatchedTable"), **settings)
    assert 0 < np.mean(by_table["symbols"] != by_table["true_symbols"]) < 0.9
    for name in ("MatchedNatural", "MatchedGaussian"):
        found = estimates(receiver=here(name), **settings | {"codec": "natural"})
        assert (found["symbols"] == by_table["symbols"]).all()


def test_natural_evidence_costs_two_or_three_reals():
    receivers = [here("MatchedNatural"), here("MatchedGaussian")]
    rows = summary(receiver=receivers, codec="natural", **SMALL)
    assert [row["bits_per_frame"] for row in rows] == [6 * 15 * reals * 32 for reals in (2, 3)]


def test_a_bound_is_told_its_part_of_the_truth_and_is_marked():
    matched, cheat = summary(receiver=[here("MatchedTable"), here("Cheat")], **SMALL)
    assert matched["bound"] and matched["nmse_db"] is None
    assert cheat["bound"] and cheat["ser"] == 0 and cheat["topology"] is None


def test_with_clusters_a_bound_is_told_of_the_users_that_it_tracks():
    settings = SMALL | {"receiver": here("MatchedTable"), "fusion": "routed", "min_snr_db": -12}
    whole, clustered = (estimates(**settings, clusters=on) for on in (False, True))
    assert (clustered["channel"] == 0).any()
    assert (whole["symbols"] == clustered["symbols"]).all()


@pytest.mark.parametrize("links", [{}, {"loss": 0.5, "delay": 2}, {"fusion": "raw"}], ids=str)
def test_arrays_reach_the_neighbours(links):
    found = estimates(receiver=here("Roll"), topology="star", **SMALL, **links)["channel"]
    assert (found / found[0, 0, 0, 0] * 6)[0, :, 0, 0] == approx([6, 0, 0, 0])


def test_arrays_are_counted_by_their_type():
    whole, cut = summary(receiver=here("Roll"), fail_links=[None, "0-1"], header_bits=5, **SMALL)
    assert (whole["messages_per_frame"], whole["bits_per_frame"]) == (8, 8 * (3 * 16 + 5))
    assert cut["messages_per_frame"] == 6
    (row,) = summary(receiver="pilot", fusion=here("Doubles"), iterations=1, **SMALL)
    assert row["bits_per_frame"] == 8 * 15 * 4 * 64


@pytest.mark.parametrize("dtype", [bool, np.uint8, ">i4", np.float16, np.complex64])
@pytest.mark.parametrize("shape", [(3,), (5, 0), (2, 3, 7)])
def test_an_array_survives_its_payload(dtype, shape):
    array = np.random.default_rng(0).integers(2, size=shape[::-1]).astype(dtype).T
    np.testing.assert_array_equal(unpack_array(pack_array(array)), array, strict=True)


def test_the_stripe_equals_central_mmse_on_any_ranks(tmp_path):
    settings = {"topology": "stripe", "drops": 9, "frames": 1, "power_dbm": 0}
    stripe, mmse = (estimates(receiver=name, **settings) for name in (STRIPE, "mmse"))
    np.testing.assert_allclose(stripe["channel"], mmse["channel"], rtol=1e-8)
    assert (stripe["symbols"] == mmse["symbols"]).all()
    (row,) = study(tmp_path / "one", receiver=STRIPE, **settings)
    assert row["bits_per_frame"] == 15 * 128 * (8 * 18 + 8 * 10)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    done = launch("--receiver", STRIPE, *flags, "--out", tmp_path / "three", ranks=3)
    assert done.returncode == 0, done.stderr
    assert table(tmp_path / "three", "aps") == table(tmp_path / "one", "aps")


@pytest.mark.parametrize("links", [{}, {"fusion": "routed"}, {"loss": 0.3, "delay": 1}], ids=str)
def test_a_batched_codec_equals_the_same_frame_by_frame(links):
    codecs = [SHORTLIST, here("BatchedShortlist")]
    single, batched = summary(receiver="vbep", iterations=4, codec=codecs, **SMALL, **links)
    figures = ["nmse_db", "ser_all_aps", "bits_per_frame", "lost_bits_per_frame"]
    assert [batched[name] for name in figures] == [single[name] for name in figures]


def test_a_codec_with_state_sends_only_changes_and_loses_nothing():
    always, changes = summary(receiver="vbep", codec=[SHORTLIST, CHANGES], **SMALL)
    assert (changes["nmse_db"], changes["ser"]) == (always["nmse_db"], always["ser"])
    assert changes["bits_per_frame"] < 0.7 * always["bits_per_frame"]


def test_a_decoders_state_does_not_depend_on_the_other_frames():
    settings = SMALL | {"receiver": "vbep", "codec": here("Fading"), "power_dbm": 10, "frames": 1}
    alone, among = (estimates(**settings, drops=drops)["channel"][0] for drops in (1, 40))
    np.testing.assert_array_equal(alone, among)


def test_a_receiver_that_needs_all_aps_is_still_counted_on_a_large_network():
    (row,) = summary(receiver=here("Neighbourly"), **SMALL | {"aps": 81, "frames": 1})
    assert (row["fusion_used"], row["rounds"]) == ("consensus", 6)  # 16 hops in 3 fusions


def test_a_row_pays_for_its_length_and_the_rest_never_arrives():
    short, silent = summary(receiver="pilot", codec=here("Truncated"), length=[7, 0], **SMALL)
    assert short["bits_per_frame"] == 6 * 3 * (1 + 5 + 7 * 8)  # whether, how long, and the bytes
    assert silent["messages_per_frame"] == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"receiver": here("Undeclared")}, 'evidence_form must be "natural" or "gaussian"'),
        ({"receiver": here("MatchedGaussian"), "codec": "hard"}, "use --codec natural"),
        ({"receiver": here("Roll"), "to": 3}, "from AP 0 to 3, with no link"),
        ({"receiver": here("Roll"), "rows": 2}, "first axis is the 8 frames"),
        ({"codec": here("Truncated"), "length": 21}, "numbers from 0 to n"),
        ({"receiver": here("Misspelt")}, "None or 'channel' or 'symbols'"),
        ({"receiver": here("Annotated")}, "with no annotation"),
        ({"receiver": here("Disorderly")}, "out of step"),
        ({"receiver": here("Disorderly"), "sums": True}, "out of step"),
        ({"receiver": STRIPE}, "one unbroken chain"),
    ],
    ids=str,
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        summary(**{"receiver": "pilot", **SMALL, "frames": 8} | settings)


def test_a_new_built_in_rule_is_a_class_and_a_line_in_the_table(monkeypatch):
    class Scaled(Fusion):
        weight: float = setting(0.0, "How much a neighbour counts.")

        def fuse(self, own, ap, network):
            received = yield dict.fromkeys(network.neighbours[ap], own)
            return own + self.weight * sum(received.values())

    monkeypatch.setitem(catalogue.BUILT_IN["fusion"], "scaled", Scaled)
    deaf, listening, alone = summary(
        receiver="vbep", fusion=["scaled", "none"], weight=[0, 1], **SMALL
    )
    monkeypatch.setattr(catalogue, "_RULES_FOR_MANY", ("scaled", "consensus"))
    assert summary(receiver="vbep", **SMALL)[0]["weight"] is None  # It may count twice.
    assert listening["ser_all_aps"] < deaf["ser_all_aps"] == alone["ser_all_aps"]
