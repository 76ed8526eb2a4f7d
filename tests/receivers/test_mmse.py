import numpy as np
import pytest
from harness import estimates, summary
from receivers.lockstep import from_pilots, run, scene, table

from apnet.constellation import Constellation
from apnet.core.observation import Observation
from apnet.receivers.mmse import Mmse

# One AP's part of an output of functionChannelEstimates, in emilbjornson/cell-free-book (efe7d7f).
BOOK = {
    "power": 100,
    "pilot_index": [0, 1, 0],
    "first_rows_of_covariances": [
        [0.39528220878 + 0j, -0.28476923323 - 0.21167477095j],
        [0.0051130041246 + 0j, -0.005031229647 + 0.00052794081672j],
        [0.032635835749 + 0j, 0.013970371568 + 0.020180312658j],
    ],
    "despread": [
        [-19.312670616 + 0.53293889826j, 6.493858458 - 7.8626146101j],
        [-0.35023956664 - 0.54247246378j, 0.25970170775 - 0.64557906505j],
    ],
    "estimates": [
        [-0.81512726324 + 0.068800546236j, 0.43552376793 - 0.46431349757j],
        [-0.0091129371053 + 0.0017988159449j, 0.009233751226 - 0.001492414224j],
        [-0.1340476713 - 0.040038627323j, -0.10335019054 + 0.069766000598j],
    ],
}
# An input and output of the LMMSE equaliser of Sionna 2.2.0.
SIONNA = {
    "channel": [
        [
            0.088904691935 - 0.3848492175j,
            -0.093412244661 - 0.22365798546j,
            0.45284719895 + 0.29106674361j,
            0.074175584186 + 0.73716827301j,
        ],
        [
            -0.37877544624 - 0.090887731785j,
            0.25568631537 + 0.96623558627j,
            0.92206727458 - 0.47036366443j,
            0.66968737136 + 0.24855515422j,
        ],
        [
            -0.4976159574 + 0.63884989205j,
            -0.89478810324 + 0.066476733262j,
            -0.440721599 - 0.52573336103j,
            0.029221880236 - 0.65175826394j,
        ],
        [
            -1.6440450272 - 0.32366103525j,
            -0.15470906923 + 0.15570146499j,
            -0.88099207956 - 0.71390786399j,
            -0.51779121215 - 0.14790946745j,
        ],
    ],
    "y": [
        0.24084258666 - 0.3173197238j,
        0.052795931937 + 3.1622002774j,
        1.8808250016 + 0.86002758749j,
        0.10913523032 + 0.39448071344j,
    ],
    "noise": 2,
    "estimates": [
        0.22962815505 - 1.0251009542j,
        0.6910828359 - 0.010342378719j,
        -0.8616951719 + 1.4890288671j,
        0.1532083617 + 1.2741991664j,
    ],
    "variances": [0.76313942251, 1.118227942, 1.3969749164, 1.9294031752],
}


@pytest.mark.parametrize("receiver", ["pilot", "mmse"])
def test_pilot_estimates_equal_the_cell_free_book(receiver, tmp_path):
    covariance = [[[a, b], [np.conj(b), a]] for a, b in BOOK["first_rows_of_covariances"]]
    amplitude, sequences = np.sqrt(BOOK["power"]), np.array([[1, 1], [1, -1]])
    np.savez(
        tmp_path / "book.npz",
        y_pilot=(np.transpose(BOOK["despread"]) @ sequences / 2)[None, None],
        y_data=np.ones((1, 1, 2, 1), complex),
        pilots=amplitude * sequences[BOOK["pilot_index"]],
        constellation=amplitude * Constellation.named("qpsk").points,
        noise_power=1.0,
        covariance=[covariance],
    )
    found = estimates(capture=str(tmp_path / "book.npz"), receiver=receiver)["channel"]
    np.testing.assert_allclose(found[0, 0].T, BOOK["estimates"], rtol=1e-8)


def test_detection_equals_sionna():
    """Two APs share the four antennas, and pilots of great energy give them the exact channel."""
    constellation, sequences = Constellation.named("16qam"), 1e7 * np.eye(4, dtype=complex)
    channels = np.reshape(SIONNA["channel"], (2, 1, 2, 4)) / np.sqrt(SIONNA["noise"])
    samples = np.reshape(SIONNA["y"], (2, 1, 2, 1)) / np.sqrt(SIONNA["noise"])
    prior = np.arange(4)[None], np.ones((1, 4)), None, constellation
    pairs = zip(channels, samples, strict=True)
    _, belief = run(Mmse(), [Observation(h @ sequences, y, sequences, *prior) for h, y in pairs])
    precision = 1 / np.array(SIONNA["variances"])
    expected = table(SIONNA["estimates"] * precision, precision, constellation)
    np.testing.assert_allclose(belief[0, :, 0], expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("rank", [None, 2])
def test_sums_give_the_detector_of_all_antennas(rank):
    observations, _ = scene(rank=rank, frames=1)
    channels, errors = zip(*(from_pilots(one, 0) for one in observations), strict=True)
    h, y = np.vstack(channels), np.vstack([one.y_data[0] for one in observations])
    noise = np.eye(6) + np.einsum("lj,lab->lajb", np.eye(3), errors).reshape(6, 6)
    combiner = h.conj().T @ np.linalg.inv(h @ h.conj().T + noise)
    share = np.diag(combiner @ h).real[:, None]
    expected = table(combiner @ y / (1 - share), share / (1 - share), observations[0].constellation)
    np.testing.assert_allclose(run(Mmse(), observations)[1][0], expected, atol=1e-7)


def test_traffic_is_the_terms_up_and_down_the_tree():
    (row,) = summary(receiver="mmse", frames=3)
    assert row["messages_per_frame"] == 2 * 15
    assert row["bits_per_frame"] == 2 * 15 * 64 * (8 * 8 + 2 * 8 * 10)


@pytest.mark.parametrize("power_dbm", [4, 90])
def test_raw_samples_give_the_same_decisions(power_dbm):
    settings = {"receiver": "mmse", "power_dbm": power_dbm, "drops": 24, "frames": 1, "pilots": 8}
    summed, raw = estimates(**settings), estimates(fusion="raw", bits=64, **settings)
    np.testing.assert_array_equal(summed["symbols"], raw["symbols"])
