import itertools

import numpy as np
import pytest
from harness import estimates, launch, simulated_capture, study, summary, table

from apnet.algebra.categorical import ratios_of_table
from apnet.constellation import Constellation
from apnet.core.observation import Observation
from apnet.errors import InputError
from apnet.receivers.refined import restarts
from apnet.receivers.refined.likelihood import fit
from apnet.receivers.refined.search import co_pilot_pairs

# Small, and so short of pilots that ep often locks on to a wrong answer.
CROWDED = {"aps": 9, "users": 6, "pilots": 2, "power_dbm": 24, "drops": 24, "frames": 1}
PRIORS = ["white", "full", "singular", "zero"]


def observed(prior, snr=10.0, frames=5, users=4, pilots=2, slots=6, antennas=2):
    """One AP's observation of random pilots, and the symbols that were sent."""
    rng = np.random.default_rng(1)

    def normal(*shape):
        return rng.normal(scale=0.5**0.5, size=(*shape, 2)) @ [1, 1j]

    gain = snr * rng.uniform(0.1, 1, (frames, users))
    gain[:, 0] *= prior != "zero"
    root, correlation = np.eye(antennas), None
    if prior in ("full", "singular"):
        root = normal(frames, users, antennas, antennas if prior == "full" else 1)
        root *= antennas**0.5 / np.linalg.norm(root, axis=(2, 3), keepdims=True)
        correlation = root @ root.conj().swapaxes(2, 3)
    channel = (root @ normal(frames, users, root.shape[-1], 1))[..., 0] * gain[..., None] ** 0.5
    constellation, sequences = Constellation.named("16qam"), np.fft.fft(np.eye(pilots))
    index = rng.integers(pilots, size=(frames, users))
    sent = rng.integers(16, size=(frames, users, slots))
    x = np.concatenate([sequences[index], constellation.points[sent]], axis=2)
    y = channel.swapaxes(1, 2) @ x + normal(frames, antennas, pilots + slots)
    parts = y[..., :pilots], y[..., pilots:], sequences, index, gain, correlation, constellation
    return Observation(*parts), sent


def certain(symbols):
    return ratios_of_table(-1000.0 * (symbols[..., None] != np.arange(16)))


def dense(observation, frame, symbols):
    """Misfit, log-likelihood and posterior mean, from the Gaussian density of all samples."""
    x = np.hstack([observation.pilots[frame], observation.constellation.points[symbols]])
    y = np.hstack([observation.y_pilot[frame], observation.y_data[frame]]).T.ravel()
    priors = observation.covariance[frame]
    mixings = [np.kron(row[:, None], np.eye(priors.shape[1])) for row in x]
    covariance = np.eye(len(y)) + sum(
        a @ p @ a.conj().T for a, p in zip(mixings, priors, strict=True)
    )
    whitened = np.linalg.solve(covariance, y)
    misfit = (y.conj() @ whitened).real
    mean = [p @ a.conj().T @ whitened for a, p in zip(mixings, priors, strict=True)]
    return misfit, -misfit - np.linalg.slogdet(covariance)[1], np.array(mean)


def figures(row):
    return {name: value for name, value in row.items() if name != "seconds"}


@pytest.mark.parametrize("antennas", [1, 2, 3])
@pytest.mark.parametrize("prior", PRIORS)
def test_the_fit_is_the_gaussian_density_of_the_samples(prior, antennas):
    observation, sent = observed(prior, antennas=antennas)
    pairs = co_pilot_pairs(observation)
    found = fit(observation, certain(sent), pairs)
    for frame, symbols in enumerate(sent):
        misfit, likelihood, mean = dense(observation, frame, symbols)
        assert found.misfit[frame] == pytest.approx(misfit, rel=1e-4)
        np.testing.assert_allclose(found.channel[frame], mean, atol=1e-3)
        for (j, k), gain in zip(pairs[frame], found.gains[frame], strict=True):
            traded = symbols.copy()
            traded[[j, k]] = symbols[[k, j]]
            expected = dense(observation, frame, traded)[1] - likelihood
            # Only the floor under a singular prior sets the two apart.
            assert gain == pytest.approx(expected, rel=2e-3, abs=1e-4)


def test_uncertainty_about_symbols_enters_the_fit_as_an_expectation():
    observation, sent = observed("white", frames=1)
    other = sent.copy()
    other[0, 1, 2] ^= 5
    either = (sent[..., None] == np.arange(16)) | (other[..., None] == np.arange(16))
    found = fit(observation, ratios_of_table(-1000.0 * ~either))
    points = observation.constellation.points
    x = np.hstack([np.hstack([observation.pilots[0], points[s[0]]]) for s in (sent, other)])
    y = np.tile(np.hstack([observation.y_pilot[0], observation.y_data[0]]), 2)
    design = np.vstack([x.T / 2**0.5, np.diag(observation.gain[0] ** -0.5)])
    mean, squares, *_ = np.linalg.lstsq(design, np.vstack([y.T / 2**0.5, np.zeros((4, 2))]))
    np.testing.assert_allclose(found.channel[0], mean, atol=1e-5)
    assert found.misfit[0] == pytest.approx(squares.sum(), rel=1e-5)


@pytest.mark.parametrize("snr", [1e-6, 1, 1e6, 1e12])
@pytest.mark.parametrize("prior", PRIORS)
def test_the_misfit_of_the_truth_is_gamma_at_any_snr(prior, snr):
    observation, sent = observed(prior, snr, frames=1000)
    misfit = fit(observation, certain(sent)).misfit
    # The floor under a singular prior absorbs some noise once 1e-12 of the gain is as large.
    least = 13 if (prior, snr) == ("singular", 1e12) else 15.5
    assert least < misfit.mean() < 16.5
    assert misfit.var() == pytest.approx(misfit.mean(), rel=0.2)


def test_every_pair_on_one_pilot_is_listed_once():
    observation, _ = observed("white", frames=30, users=9, pilots=3)
    for index, pairs in zip(observation.pilot_index, co_pilot_pairs(observation), strict=True):
        shared = [[j, k] for j, k in itertools.combinations(range(9), 2) if index[j] == index[k]]
        assert pairs.tolist() == (shared + [[0, 0]] * 24)[:24]


def test_each_part_improves_on_ep():
    settings = {"pilots": 2, "power_dbm": 24, "drops": 200, "frames": 1, "seed": 3}
    (ep,) = summary(receiver="ep", **settings)
    rows = summary(receiver="refined", restarts=[0, 8], swaps=[0, 4], **settings)
    ser = {(row["restarts"], row["swaps"]): row["ser"] for row in rows}
    assert ser[8, 4] < min(ser[8, 0], ser[0, 4]) <= max(ser[8, 0], ser[0, 4]) < ser[0, 0]
    assert ser[8, 4] < ep["ser"] / 2
    assert rows[-1]["nmse_frame_db"] < ep["nmse_frame_db"] - 1


def test_right_symbols_give_the_channel_of_the_genie():
    settings = {"aps": 4, "users": 3, "power_dbm": 50, "frames": 8}
    refined, genie = (estimates(receiver=r, **settings)["channel"] for r in ("refined", "genie"))
    np.testing.assert_allclose(refined, genie, rtol=1e-6)


def test_a_frame_that_fits_pays_for_two_sums():
    ep, refined = summary(receiver=["ep", "refined"], pilots=8, power_dbm=34, frames=8)
    reals = 8 * 10 * 2 + (3 + 7)  # The evidence; then the test, with room for 56 / 8 pairs.
    assert refined["messages_per_frame"] - ep["messages_per_frame"] == 2 * 2 * 15
    assert refined["bits_per_frame"] - ep["bits_per_frame"] == 2 * 15 * 32 * reals


@pytest.mark.parametrize("wave_bytes", [2**20, 1])
def test_the_batch_changes_no_figure_even_with_losses(monkeypatch, wave_bytes):
    monkeypatch.setattr(restarts, "_WAVE_BYTES", wave_bytes)
    settings = CROWDED | {"loss": 0.3, "pilot_assignment": "random", "iterations": 8}
    whole, plain = summary(receiver="refined", restarts=[4, 0], **settings)
    assert whole["ser"] < plain["ser"]
    monkeypatch.setattr("apnet.study.running.batch_size", lambda *_: 5)
    assert figures(*summary(receiver="refined", restarts=4, **settings)) == figures(whole)


def test_ranks_change_no_figure_even_in_a_broken_network(tmp_path):
    settings = CROWDED | {"receiver": "refined", "loss": 0.2, "fail_aps": "1,3", "fail_at": 4}
    study(tmp_path / "one", **settings)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    done = launch(*flags, "--out", tmp_path / "three", ranks=3)
    assert done.returncode == 0, done.stderr
    for name in ("summary", "iterations", "links", "users"):
        one, three = ([*map(figures, table(tmp_path / run, name))] for run in ("one", "three"))
        assert one == three
    assert len(table(tmp_path / "one", "iterations")) == 21


@pytest.mark.parametrize(
    "settings",
    [
        {"topology": "ring", "fusion": "flood"},
        {"topology": "star", "fusion": "central", "codec": "natural"},
        {"topology": "tree", "codec": "hard", "delay": 1},
        {"fusion": "routed", "bits": 4},
        {"fusion": "alpha"},
        {"fusion": "raw", "bits": 32},
        {"fusion": "raw", "bits": 32, "fail_links": "0-1,0-3"},
        {"fail_links": "0-1,3-4,6-7", "fail_at": 5},
        {"fail_aps": "4", "fail_at": 11},
        {"modulation": "bpsk"},
        {"modulation": "8psk"},
        {"modulation": "64qam", "users": 4, "pilots": 3, "restarts": 2},
        {"correlation": "local-scattering", "azimuth_spread_deg": 0, "elevation_spread_deg": 0},
        {"aps": 1, "users": 2, "pilots": 2},
    ],
    ids=lambda settings: " ".join(map(str, settings.values())),
)
def test_it_lowers_the_error_floor_in_any_setting(settings):
    loud = CROWDED | {"power_dbm": 90, "drops": 8, "iterations": 10}
    ep, refined = summary(receiver=["ep", "refined"], **loud | settings)
    assert refined["nmse_frame_db"] < ep["nmse_frame_db"] - 3


@pytest.mark.parametrize("settings", [{"power_dbm": -40}, {"users": 1, "symbols": 1}])
def test_it_matches_ep_where_there_is_nothing_to_find(settings):
    ep, refined = summary(receiver=["ep", "refined"], **CROWDED | settings)
    assert refined["nmse_frame_db"] == pytest.approx(ep["nmse_frame_db"], abs=0.05)


def test_a_capture_with_an_odd_constellation_and_unheard_users(tmp_path):
    capture = simulated_capture(**CROWDED)
    rng = np.random.default_rng(0)
    amplitude = abs(capture["constellation"][0])
    points = np.array([1.2, -0.5 + 0.7j, -0.7 - 0.7j])
    points *= amplitude / np.mean(abs(points) ** 2) ** 0.5
    capture["gain"][..., :3, 0] = capture["channel"][:, :3, :, 0] = 0
    capture |= {"constellation": points, "symbols": rng.choice(points, capture["symbols"].shape)}
    for name, sent in (("y_pilot", capture["pilots"]), ("y_data", capture["symbols"])):
        clean = capture["channel"] @ sent[..., None, :, :]
        noise = rng.normal(scale=(capture["noise_power"] / 2) ** 0.5, size=(*clean.shape, 2))
        capture[name] = clean + noise @ [1, 1j]
    np.savez(tmp_path / "odd.npz", **capture)
    ep, refined = summary(receiver=["ep", "refined"], capture=str(tmp_path / "odd.npz"))
    assert refined["ser"] < ep["ser"]
    assert refined["nmse_frame_db"] < ep["nmse_frame_db"]


@pytest.mark.parametrize("size", [{"power_dbm": 20}, {"aps": 9, "power_dbm": 8, "symbols": 40}])
def test_an_overloaded_network_is_not_restarted_and_keeps_the_channel_of_ep(size):
    settings = {"users": 40, "pilots": 10, "drops": 8, "frames": 1} | size
    ep, without, refined = summary(receiver=["ep", "refined"], restarts=[0, 8], **settings)
    assert refined["bits_per_frame"] == without["bits_per_frame"]
    assert refined["nmse_db"] == ep["nmse_db"]


def test_an_understated_noise_is_not_restarted(tmp_path):
    capture = simulated_capture(pilots=8, power_dbm=34, frames=16)
    capture["noise_power"] = capture["noise_power"] / 2
    np.savez(tmp_path / "quiet.npz", **capture)
    rows = summary(receiver="refined", restarts=[0, 8], capture=str(tmp_path / "quiet.npz"))
    # Restarting every frame would make the traffic three times as large.
    assert rows[1]["bits_per_frame"] < 1.5 * rows[0]["bits_per_frame"]


def test_large_frames_are_restarted_two_at_a_time():
    small, large = (observed("white", frames=1, slots=slots)[0] for slots in (10, 1000))
    assert restarts.waves(small, 5) == [range(5)]
    assert restarts.waves(large, 5) == [range(n, n + 1) for n in range(5)]
    assert restarts.waves(small, 0) == []


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fusion": "none"}, "needs the links"),
        ({"clusters": True}, "takes no clusters"),
        ({"users": 2049, "aps": 1, "symbols": 1}, "the limit is 2,048"),
    ],
)
def test_what_it_cannot_do_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        summary(receiver="refined", frames=1, **settings)
