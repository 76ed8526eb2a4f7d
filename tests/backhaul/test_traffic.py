"""Traffic against closed forms, for the default 16 APs, 8 users, 2 antennas and 6 + 10 slots."""

import pytest
from harness import study, summary, table

ITERATIONS, SYMBOLS = 20, 8 * 10
MESSAGE = SYMBOLS * 3 * 32
RADIUS = 4  # hops from AP 5 to AP 15
HOPS = 32  # from every AP to AP 5, added up
SAMPLES = 2 * 2 * (6 + 10)  # reals at one AP


def point(**settings):
    (row,) = summary(**{"receiver": "vbep", "frames": 5} | settings)
    return row


@pytest.mark.parametrize(
    ("settings", "messages", "bits", "rounds"),
    [
        ({}, 960, 7_372_800, 20),
        ({"topology": "tree"}, 600, 4_608_000, 20),
        ({"topology": "ring", "fusion": "flood"}, 640, 640 * MESSAGE, 20),
        ({"rounds": 3}, 3 * 960, 3 * 7_372_800, 60),
        ({"fusion": "central"}, 600, 4_608_000, 20 * 2 * RADIUS),
        ({"fusion": "none"}, 0, 0, 0),
        ({"receiver": "pilot"}, 30, 30 * MESSAGE, 2 * RADIUS),
        ({"receiver": "pilot", "fusion": "consensus"}, 960, 7_372_800, 20),
        ({"header_bits": 100}, 960, 960 * (MESSAGE + 100), 20),
        ({"bits": 3}, 960, 960 * SYMBOLS * (2 + 3 * 3), 20),
        ({"codec": "natural", "bits": 16}, 960, 960 * SYMBOLS * 2 * 16, 20),
        ({"codec": "hard"}, 960, 960 * SYMBOLS * 2, 20),
        # On links that are not sound, a count of 16 bits goes with each consensus message.
        ({"delay": 1}, 960, 960 * (MESSAGE + 16), 20),
        ({"fusion": "central", "delay": 2}, 600, 4_608_000, 20 * 2 * RADIUS * 3),
        ({"fusion": "central", "delay": 2, "latency_us": 0}, 600, 4_608_000, 20 * 2 * RADIUS * 3),
        ({"fail_aps": "5"}, 20 * 40, 20 * 40 * MESSAGE, 20),
        ({"fusion": "flood", "fail_aps": "5"}, 20 * 40, 20 * 40 * MESSAGE, 20),
        ({"fusion": "flood", "fail_links": "5-6", "fail_at": 11}, 940, 940 * MESSAGE, 20),
    ],
    ids=str,
)
def test_messages_bits_and_rounds(settings, messages, bits, rounds):
    row = point(**settings)
    assert row["messages_per_frame"] == row["delivered_messages_per_frame"] == messages
    assert row["bits_per_frame"] == row["delivered_bits_per_frame"] == bits
    assert row["rounds_per_frame"] == rounds


@pytest.mark.parametrize("frames", [1, 4])
def test_raw_pays_for_samples_scales_and_once_a_drop_for_gains(frames):
    row = point(fusion="raw", drops=3, frames=frames)
    set_up = HOPS * 8 * 8 / frames
    assert HOPS * SAMPLES * 8 == 16_384
    assert row["bits_per_frame"] == 16_384 + HOPS * 8 + set_up
    assert row["setup_bits_per_frame"] == set_up
    assert row["messages_per_frame"] == 15 + 15 / frames
    assert row["rounds_per_frame"] == RADIUS + RADIUS / frames


def test_routed_with_every_ap_sends_each_user_over_a_spanning_tree():
    one, four = (point(fusion="routed", min_snr_db=float("-inf"), frames=n) for n in (1, 4))
    assert one["setup_bits_per_frame"] == 4 * four["setup_bits_per_frame"] > 0
    assert one["bits_per_frame"] - one["setup_bits_per_frame"] == 4_608_000


@pytest.mark.parametrize(("fusion", "rounds"), [("flood", 20), ("central", 20 * 2 * RADIUS)])
def test_a_round_takes_latency_plus_bits_over_rate(fusion, rounds):
    row = point(fusion=fusion, rate_mbps=100, latency_us=7, header_bits=20)
    assert row["decode_time_us"] == pytest.approx(rounds * (7 + (MESSAGE + 20) / 100))


def test_gigabits_follow_from_a_frame_of_16_samples():
    assert point(bandwidth_mhz=100)["backhaul_gbps"] == pytest.approx(7_372_800 * 100e6 / 16 / 1e9)


def test_links_and_iterations_add_up_to_the_summary(tmp_path):
    (row,) = study(tmp_path, receiver="vbep", frames=9, fusion="routed", tolerance=0.1, loss=0.2)
    bits = [float(link["bits_per_frame"]) for link in table(tmp_path, "links")]
    assert sum(bits) == pytest.approx(row["bits_per_frame"])
    assert max(bits) == pytest.approx(row["busiest_link_bits_per_frame"])
    spent = float(table(tmp_path, "iterations")[-1]["bits_per_frame"])
    assert spent == pytest.approx(row["bits_per_frame"])


def test_lost_messages_are_paid_for():
    row = point(fusion="flood", loss=0.25, frames=40)
    lost = row["lost_messages_per_frame"]
    assert row["bits_per_frame"] == 7_372_800
    assert lost == pytest.approx(240, abs=4 * (960 * 0.25 * 0.75 / 40) ** 0.5)
    assert row["lost_bits_per_frame"] == pytest.approx(lost * MESSAGE)
    assert row["delivered_messages_per_frame"] == pytest.approx(960 - lost)


def test_raw_repeats_a_message_until_it_is_acknowledged():
    """A message takes 1 / (1 - loss) tries on average, and gets one acknowledgement."""
    sound, lossy = summary(receiver="vbep", fusion="raw", loss=[0, 0.5], drops=200, frames=1)
    assert lossy["nmse_db"] == sound["nmse_db"]
    assert lossy["delivered_messages_per_frame"] == pytest.approx(2 * 30)
    assert lossy["delivered_bits_per_frame"] == pytest.approx(sound["bits_per_frame"] + 30)
    assert lossy["lost_messages_per_frame"] == pytest.approx(30, abs=4 * (30 * 2 / 200) ** 0.5)


def test_a_topology_file_sets_single_links(tmp_path):
    file = tmp_path / "links.csv"
    file.write_text("source,target,loss,rate_mbps,latency_us\n0,1,0.5,,\n1,2,0,10,50\n2,3,,,\n")
    (row,) = study(tmp_path / "out", receiver="vbep", topology=str(file), loss=0.1, frames=50)
    for link in table(tmp_path / "out", "links"):
        loss = (0.5, 0, 0.1)[min(int(link["source"]), int(link["target"]))]
        deviation = (ITERATIONS * loss * (1 - loss) / 50) ** 0.5
        assert abs(float(link["lost_messages_per_frame"]) - ITERATIONS * loss) <= 4 * deviation
    assert row["decode_time_us"] == pytest.approx(ITERATIONS * (50 + MESSAGE / 10))


def test_fronthaul_formulas():
    """Per AP of 4 antennas, from the constants in github.com/ozlemtugfedemir/O-RAN-cell-free."""
    row = point(antennas=4, bandwidth_mhz=20)
    assert row["split_8_gbps"] == pytest.approx(16 * 2.94912)
    assert row["split_7_2_gbps"] == pytest.approx(16 * 1.61345, rel=1e-5)
    # A frame has K T numbers after local combining, against M (P + T) before.
    assert row["local_combining_gbps"] / row["split_7_2_gbps"] == pytest.approx(80 / 64)
    assert point(bandwidth_mhz=100)["split_8_gbps"] == pytest.approx(row["split_8_gbps"] * 5 / 2)
