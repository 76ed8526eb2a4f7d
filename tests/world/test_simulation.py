import pickle
import subprocess
import sys
import tomllib
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from world.helpers import REALISTIC, arrays_of, assert_same_in_any_batch, signals_of, world_of

from apnet.algebra.draws import Frames
from apnet.errors import InputError
from apnet.settings.model import ModelSettings

ROOT = Path(__file__).parents[2]


def decibels(values):
    return 10 * np.log10(values)


def offsets(world, drop=0):
    return world.user_positions(drop) - world.ap_positions[:, None]


def shadowing(world):
    plain = [
        -30.5 - 18.35 * np.log10((offsets(world, d) ** 2).sum(-1) + 100) for d in range(world.drops)
    ]
    return decibels(signals_of(world).gain) - 110 - np.array(plain)


def test_default_is_the_papers_setting():
    world = world_of()
    np.testing.assert_allclose(world.ap_positions[[1, 4, 15]] * 3 / 400, [(1, 0), (0, 1), (3, 3)])
    signals = signals_of(world)
    distance = np.sqrt((offsets(world) ** 2).sum(-1) + 10**2)
    np.testing.assert_allclose(
        decibels(signals.gain[7]), 14 + 96 - 30.5 - 36.7 * np.log10(distance)
    )
    np.testing.assert_allclose(signals.scale, 10**5.5)
    heard = signals.observations[3]
    assert heard.correlation is None and heard.y_data.shape == (50, 2, 10)
    dft = np.exp(-2j * np.pi / 6 * np.outer(np.arange(8), np.arange(6)))
    np.testing.assert_allclose(heard.pilots[0], dft, atol=1e-12)


def test_users_are_uniform_in_the_square():
    world = world_of(users=500)
    spots = np.vstack([world.user_positions(drop) for drop in range(10)])
    assert all(stats.kstest(axis / 400, "uniform").pvalue > 1e-3 for axis in spots.T)
    assert abs(np.corrcoef(spots.T)[0, 1]) < 0.05


@pytest.mark.parametrize("extra", [{}, REALISTIC])
def test_signals_are_the_channel_times_what_was_sent_plus_white_noise(extra):
    world = world_of(**extra | {"drops": 10, "frames": 30, "modulation": "16qam"})
    a = arrays_of(signals_of(world))
    data = world.constellation.points[a["symbols"]][:, None]
    residues = a["y_pilot"] - a["channels"] @ a["pilots"], a["y_data"] - a["channels"] @ data
    noise = np.concatenate(residues, axis=-1).reshape(300 * 16, -1)
    assert abs(noise.T @ noise.conj() / len(noise) - np.eye(noise.shape[1])).max() < 0.06
    assert abs(noise.T @ noise / len(noise)).max() < 0.08
    assert stats.chisquare(np.bincount(a["symbols"].ravel(), minlength=16)).pvalue > 1e-3


@pytest.mark.parametrize("extra", [{}, REALISTIC])
def test_channels_have_the_covariance_that_receivers_are_told(extra):
    world = world_of(**extra | {"aps": 3, "users": 4, "symbols": 1, "drops": 2, "frames": 5000})
    a = arrays_of(signals_of(world))
    for drop in (slice(5000), slice(5000, None)):
        h, gain, told = a["channels"][drop], a["gain"][drop][0], a["covariance"][drop][0]
        measured = np.einsum("flmk,flnk->lkmn", h, h.conj()) / len(h)
        assert (abs(measured - told).max(axis=(2, 3)) < 0.06 * gain).all()
        np.testing.assert_allclose(np.einsum("lkmm->lk", told), world.antennas * gain)


@pytest.mark.parametrize("extra", [{}, REALISTIC])
def test_snr_db_is_met_in_every_drop_and_realised(extra):
    a = arrays_of(signals_of(world_of(**extra | {"snr_db": 7, "drops": 3, "frames": 1000})))
    np.testing.assert_allclose(decibels(a["gain"].max(1)).mean(1), 7)
    power = (abs(a["channels"]) ** 2).mean(2).reshape(3, 1000, 16, 8).mean(1)
    np.testing.assert_allclose(decibels(power.max(1)).mean(1), 7, atol=0.15)


@pytest.mark.parametrize("extra", [{}, REALISTIC, {"pilot_assignment": "random", "antennas": 1}])
def test_signals_are_identical_in_any_batch_and_for_any_aps(extra):
    assert_same_in_any_batch(world_of(**extra | {"aps": 7, "users": 9, "drops": 7, "frames": 3}))


def test_draws_do_not_depend_on_power_or_on_the_number_of_frames():
    def draws(**settings):
        world = world_of(drops=2, **settings)
        a = arrays_of(signals_of(world, [world.frames + 1]))
        noise = a["y_data"] - a["channels"] @ world.constellation.points[a["symbols"]]
        return a["channels"] / a["scale"], a["symbols"], noise

    for other in ({"power_dbm": 40}, {"snr_db": 0, "power_control": 1}, {"frames": 2}):
        for values, expected in zip(draws(**other), draws(), strict=True):
            np.testing.assert_allclose(values, expected, rtol=1e-9)
    assert not np.isclose(draws(seed=1)[2], draws()[2]).any()


@pytest.mark.parametrize("power", [-40, 90])
@pytest.mark.parametrize("extra", [{}, REALISTIC | {"snr_db": None, "ap_height_m": 0, "area_m": 1}])
@pytest.mark.parametrize(
    "ones", ["aps", "users", "antennas", "pilots", "aps users antennas pilots"]
)
def test_extremes_stay_finite(power, extra, ones):
    settings = extra | dict.fromkeys(ones.split(), 1) | {"power_dbm": power, "frames": 2}
    assert all(np.isfinite(x).all() for x in arrays_of(signals_of(world_of(**settings))).values())


def test_path_loss_heights_and_wrap_around():
    world = world_of(
        area_m=1000, wrap_around=True, path_loss_db=40, path_loss_exponent=2, ap_height_m=25,
        user_height_m=2, frames=1,
    )  # fmt: skip
    assert world.period == 1000
    np.testing.assert_allclose(world.ap_positions[:4, 0], [125, 375, 625, 875])
    images = 1000 * np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)])
    squares = ((offsets(world)[:, :, None] + images) ** 2).sum(-1).min(-1) + 23**2
    np.testing.assert_allclose(signals_of(world).gain[0], 1e7 / squares)


def test_layouts():
    np.testing.assert_allclose(world_of(area_m=400).ap_positions, world_of().ap_positions)
    five = world_of(aps=5).ap_positions * 3 / 400
    np.testing.assert_allclose(five, [(0, 0), (1, 0), (2, 0), (0, 1), (1, 1)])
    stripe = world_of(layout="stripe", aps=8, area_m=2).ap_positions
    assert stripe.T.tolist() == [[0, 1, 2, 2, 2, 1, 0, 0], [0, 0, 0, 1, 2, 2, 2, 1]]
    scattered = world_of(layout="random", aps=1000, area_m=50).ap_positions
    assert stats.kstest(scattered.ravel() / 50, "uniform").pvalue > 1e-3
    assert np.ptp(world_of(aps=1, users=100).user_positions(0), axis=0).min() > 100


@pytest.mark.parametrize("halving", [0, 9, 40])
def test_shadowing_halves_its_correlation_with_distance(halving):
    world = world_of(
        aps=10_000, users=6, area_m=30, shadowing_db=4, shadowing_distance_m=halving, frames=1
    )
    values, spots = shadowing(world)[0], world.user_positions(0)
    apart = np.linalg.norm(spots[:, None] - spots, axis=-1)
    expected = 2 ** (-apart / halving) if halving else np.eye(6)
    np.testing.assert_allclose(values.T @ values / len(values) / 16, expected, atol=0.05)
    assert stats.kstest(values[:, 5] / 4, "norm").pvalue > 1e-3


def test_shadowing_is_correlated_across_the_seam_and_for_users_on_one_spot(tmp_path):
    np.save(tmp_path / "u.npy", [(1.0, 500), (992, 500), (1, 500), (500, 500)])
    world = world_of(
        aps=10_000, area_m=1000, wrap_around=True, shadowing_db=4, path_loss_exponent=0, frames=1,
        user_positions=str(tmp_path / "u.npy"),
    )  # fmt: skip
    measured = np.corrcoef(decibels(signals_of(world).gain[0]).T)
    np.testing.assert_allclose(measured[0], [1, 0.5, 1, 0], atol=0.04)


def test_greedy_pilots_are_the_least_contaminated():
    signals = signals_of(world_of(users=12, pilots=3, pilot_assignment="greedy", drops=9, frames=1))
    for gain, index in zip(signals.gain, signals.observations[0].pilot_index, strict=True):
        assert index[:3].tolist() == [0, 1, 2]
        for k in range(3, 12):
            heard = gain[gain[:, k].argmax(), :k]
            assert index[k] == np.argmin([heard[index[:k] == p].sum() for p in range(3)])


def test_random_pilots_are_uniform_and_kept_through_a_drop():
    world = world_of(aps=1, users=3, pilots=5, pilot_assignment="random", drops=500, frames=2)
    index = signals_of(world).observations[0].pilot_index
    assert (index[::2] == index[1::2]).all()
    assert stats.chisquare(np.bincount(index[::2].ravel(), minlength=5)).pvalue > 1e-3


def test_spare_pilot_slots_add_energy():
    pilots = signals_of(world_of(users=2, pilots=5)).observations[0].pilots[0]
    np.testing.assert_allclose(pilots @ pilots.conj().T, 5 * np.eye(2), atol=1e-12)


@pytest.mark.parametrize("control", [0.3, 1])
def test_fractional_power_control(control):
    full, held = (signals_of(world_of(power_control=c, drops=4, frames=1)) for c in (0, control))
    total = full.gain.sum(1)
    share = (total.min(1, keepdims=True) / total) ** control
    np.testing.assert_allclose(held.scale**2, full.scale**2 * share)
    np.testing.assert_allclose(held.gain, full.gain * share[:, None])


def test_a_recipe_is_small_and_runs_on_a_light_worker():
    recipe = pickle.dumps(world_of(**REALISTIC).scatter(Frames.first_of(np.arange(64)), [3]))
    assert len(recipe) < 5000
    worker = "import pickle, sys; pickle.load(sys.stdin.buffer)(); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", worker], input=recipe, capture_output=True, check=True, cwd=ROOT
    )
    heavy = {"annotated_types", "apnet.files", "h5py", "networkx", "pandas", "pydantic"}
    assert not heavy & set(done.stdout.decode().split())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"layout": "stripe", "wrap_around": True}, "stripe"),
        ({"users": 5000, "shadowing_db": 4}, "shadowing_distance_m"),
    ],
)
def test_settings_that_do_not_fit_together(settings, message):
    with pytest.raises(InputError, match=message):
        world_of(**settings)


def test_which_settings_apply():
    def applying(**chosen):
        settings, rules = ModelSettings(**chosen), fields(ModelSettings)
        return {f.name for f in rules if not f.metadata["when"] or f.metadata["when"](settings)}

    assert applying(capture="x.npz") == {"capture", "seed", "ap_positions"}
    assert applying() - applying(snr_db=0) == {"power_dbm", "noise_dbm"}
    assert "azimuth_spread_deg" in applying(correlation="local-scattering") - applying()
    assert "path_loss_db" in applying() - applying(gains="x.mat")


def test_scenario_files():
    def read(name):
        return tomllib.loads((ROOT / "scenarios" / f"{name}.toml").read_text())

    assert ModelSettings(**read("paper")) == ModelSettings()
    assert signals_of(world_of(**read("long")), [0]).observations[0].y_data.shape == (1, 1, 100)
    book = world_of(**read("book"))
    assert (book.aps, book.period, book.pilots + book.symbols) == (100, 1000, 200)
    assert signals_of(book, [0], [99]).observations[99].correlation.shape == (1, 40, 4, 4)
