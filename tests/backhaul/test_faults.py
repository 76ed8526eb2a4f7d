"""Failing APs and links, loss, delay and silence."""

import numpy as np
import pytest
from harness import estimates, simulated_capture, study, summary, table

from apnet.errors import InputError

RULES = ["consensus", "flood", "central", "routed", "pipelined", "alpha", "raw", "none"]
EXACT = [
    {"fusion": "central"},
    {"fusion": "routed", "min_snr_db": -np.inf},
    {"fusion": "raw"},
    {"fusion": "flood", "topology": "stripe", "rounds": 15},
]
SMALL = {"receiver": "vbep", "iterations": 4, "bits": 64}


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    """Writes the file of one capture as the given APs alone would have it."""
    folder, arrays = tmp_path_factory.mktemp("parts"), simulated_capture(drops=9, frames=1)

    def of(aps):
        part = {name: arrays[name][:, aps] for name in ("y_pilot", "y_data", "channel", "gain")}
        file = folder / f"{'-'.join(map(str, aps))}.npz"
        np.savez(file, **arrays | part | {"ap_positions": arrays["ap_positions"][aps]})
        return str(file)

    return of


def central_over(capture, aps):
    return estimates(**SMALL, capture=capture(aps), fusion="central", topology="star")


def assert_close(channel, expected):
    assert np.linalg.norm(channel - expected) <= 1e-9 * np.linalg.norm(expected)


@pytest.mark.parametrize("rule", EXACT[:3], ids=str)
def test_with_the_centre_dead_the_rest_are_a_network_of_their_own(capture, rule):
    rest = [ap for ap in range(16) if ap != 5]
    damaged = estimates(**SMALL, **rule, capture=capture(list(range(16))), fail_aps="5")
    expected = central_over(capture, rest)
    assert_close(damaged["channel"][:, rest], expected["channel"])
    assert (damaged["symbols"] == expected["symbols"]).all()


@pytest.mark.parametrize("rule", [*EXACT, {"rounds": 4}], ids=str)
def test_a_graph_cut_in_two_is_two_networks(capture, rule):
    cut = "4-8" if "topology" in rule else "4-8,5-9,6-10,7-11"
    damaged = estimates(**SMALL, **rule, capture=capture(list(range(16))), fail_links=cut)
    for half in (list(range(8)), list(range(8, 16))):
        assert_close(damaged["channel"][:, half], central_over(capture, half)["channel"])


@pytest.mark.parametrize("fail_at", [1, 3])
def test_the_next_strongest_ap_takes_over_from_a_dead_root(fail_at):
    """The only user's root dies, and routed fusion over all others is still the exact sum."""
    world = {"users": 1, "frames": 9, "power_dbm": -6}
    root = simulated_capture(**world)["gain"].argmax()
    settings = SMALL | world | {"fail_aps": str(root), "fail_at": fail_at}
    routed, central = (estimates(**settings, **rule) for rule in (EXACT[1], EXACT[0]))
    assert_close(routed["channel"], central["channel"])
    assert (routed["symbols"] == central["symbols"]).all()


@pytest.mark.parametrize("fusion", RULES[:-2])
def test_a_failure_changes_nothing_before_its_iteration(fusion, tmp_path):
    settings = {"receiver": "vbep", "frames": 8, "iterations": 6, "fusion": fusion, "bits": 64}
    study(tmp_path / "whole", **settings)
    study(tmp_path / "damaged", **settings, fail_aps="5", fail_links="0-1", fail_at=4)
    whole, damaged = (
        [float(row["nmse_db"]) for row in table(tmp_path / name, "iterations")]
        for name in ("whole", "damaged")
    )
    assert (abs(np.subtract(whole, damaged)) < 1e-9).tolist() == [True] * 3 + [False] * 3


@pytest.mark.parametrize("fail_at", [1, 5])
def test_every_rule_carries_on_without_an_ap(fail_at, tmp_path):
    settings = {"receiver": "vbep", "drops": 24, "frames": 1, "fail_aps": "5", "fail_at": fail_at}
    *fused, alone = study(tmp_path, **settings, fusion=RULES)
    for row in fused:
        assert row["ser"] < alone["ser"] / 2
        assert row["nmse_frame_db"] < alone["nmse_frame_db"] - 1
    for link in table(tmp_path, "links"):
        if "5" in (link["source"], link["target"]):  # Four iterations, and routed's set-up.
            assert float(link["bits_per_frame"]) <= (fail_at - 1) * 7680 + 200


@pytest.mark.parametrize(
    ("fusion", "codec"),
    [("consensus", "categorical"), ("central", "categorical"), ("routed", "natural")],
)
def test_lost_updates_leave_nothing_stale(fusion, codec):
    """`pilot`'s evidence never changes, so in the end every AP must hold the exact sum."""
    settings = {"receiver": "pilot", "frames": 9, "iterations": 50, "min_snr_db": -np.inf, "aps": 9}
    (exact,) = summary(**settings, fusion="central")
    (row,) = summary(**settings, fusion=fusion, codec=codec, loss=0.2, delay=1, tolerance=1e-6)
    assert row["ser_all_aps"] == exact["ser_all_aps"] > 0


@pytest.mark.parametrize("codec", ["categorical", "compact"])
def test_words_under_way_at_a_failure_do_not_reach_the_new_trees(codec):
    """`pilot`'s evidence never changes, and `pipelined` starts afresh with its new trees."""
    settings = {"receiver": "pilot", "fusion": "pipelined", "codec": codec, "delay": 2, "rounds": 1}
    settings |= {"fail_aps": "5", "drops": 9, "frames": 1}
    early = estimates(**settings, fail_at=1, iterations=7)
    late = estimates(**settings, fail_at=4, iterations=10)
    assert (late["symbols"] == early["symbols"]).all()


def test_links_that_lose_nearly_all_are_no_worse_than_none():
    settings = {"receiver": "vbep", "frames": 8, "iterations": 4}
    (alone,) = summary(**settings, fusion="none")
    for row in summary(**settings, fusion=RULES[:-2], loss=1 - 1e-9):
        assert (row["ser"], row["nmse_db"]) == pytest.approx((alone["ser"], alone["nmse_db"]))


def test_a_failure_after_the_last_iteration_changes_nothing():
    settings = {"receiver": "vbep", "frames": 8, "iterations": 4, "fusion": ["central", "raw"]}
    whole, late = summary(**settings), summary(**settings, fail_aps="5", fail_at=5)
    assert [row["nmse_db"] for row in late] == pytest.approx([row["nmse_db"] for row in whole])


def test_settled_aps_fall_silent():
    """On the grid a message is final after as many rounds as its longest path has hops."""
    settings = {"receiver": "pilot", "fusion": "consensus", "frames": 9, "tolerance": 1e-4}
    short, long = summary(**settings, iterations=[6, 40])
    assert short["bits_per_frame"] == long["bits_per_frame"]
    assert long["rounds_per_frame"] <= 6


def test_tolerance_saves_bits_and_keeps_the_accuracy():
    always, settling = summary(receiver="vbep", drops=60, frames=1, tolerance=[0, 0.3])
    assert settling["bits_per_frame"] < 0.8 * always["bits_per_frame"]
    assert settling["nmse_frame_db"] < always["nmse_frame_db"] + 0.1


@pytest.mark.parametrize(
    "settings",
    [
        {"codec": ["categorical", "natural", "hard", "compact"]},
        {"tolerance": 0.1, "bits": [3, 32]},
        {"tolerance": [0, 0.1], "loss": 0.3, "delay": 1, "header_bits": 5},
        {"codec": "compact", "loss": 0.3},
        {"fail_aps": "4", "fail_links": "0-1,0-3", "fail_at": [1, 3], "loss": 0.1},
    ],
    ids=str,
)
def test_the_batch_size_changes_no_digit(settings, monkeypatch):
    def rows(size):
        monkeypatch.setattr("apnet.study.running.batch_size", lambda *_: size)
        world = {"aps": 9, "users": 3, "symbols": 4, "drops": 4, "frames": 3, "power_dbm": 0}
        found = summary(receiver="vbep", iterations=4, fusion=RULES, **world, **settings)
        return [row | {"seconds": 0} for row in found]

    assert rows(8) == rows(16)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fail_aps": "16"}, "APs are 0 to 15"),
        ({"fail_aps": "5;6"}, "as in 5 or 5,10"),
        ({"fail_aps": ",".join(map(str, range(16)))}, "Leave one alive"),
        ({"fail_links": "0-5"}, "no such link"),
        ({"fail_links": "5"}, "as in 5-6"),
        ({"fusion": "raw", "bits": 20}, "1 to 16, 32 or 64"),
        ({"bits": 12}, "1 to 8, 16, 32 or 64"),
        ({"codec": "natural", "bits": 8}, "16, 32 or 64"),
        ({"codec": "natural", "receiver": "ep", "modulation": "16qam"}, "use --codec categorical"),
    ],
    ids=str,
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        summary(**{"receiver": "vbep"} | settings)


@pytest.mark.parametrize(
    ("column", "value", "message"), [("loss", 1, "fail_links"), ("delay", 10**9, "latency_us")]
)
def test_a_link_that_never_delivers_is_refused(column, value, message, tmp_path):
    (tmp_path / "links.csv").write_text(f"source,target,{column}\n0,1,0\n1,2,{value}\n")
    with pytest.raises(InputError, match=message):
        summary(receiver="vbep", topology=str(tmp_path / "links.csv"))
