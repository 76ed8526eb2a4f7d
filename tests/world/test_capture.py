import itertools
import tracemalloc

import numpy as np
import pytest
from scipy.io import savemat
from world.helpers import (
    REALISTIC,
    arrays_of,
    assert_same_in_any_batch,
    assert_same_observations,
    signals_of,
    world_of,
)

from apnet.errors import InputError
from apnet.world.export import capture_arrays

SMALL = {"aps": 5, "users": 4, "pilots": 3, "symbols": 7, "drops": 6, "frames": 1}


def exported(**settings):
    return capture_arrays(world_of(**SMALL | settings))


def as_matlab_keeps(array):
    """At least two axes, and no trailing ones of length 1 beyond those."""
    array = array.reshape(-1, 1) if array.ndim < 2 else array
    while array.ndim > 2 and array.shape[-1] == 1:
        array = array[..., 0]
    return array


def save_v73(path, arrays):
    with pytest.importorskip("h5py").File(path, "w", userblock_size=512) as store:
        for name, array in arrays.items():
            stored = np.ascontiguousarray(as_matlab_keeps(array).T)
            if np.iscomplexobj(stored):
                stored = stored.view([("real", float), ("imag", float)])
            store[name] = stored
            store[name].attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


@pytest.fixture
def replay(tmp_path):
    numbers = itertools.count()

    def save_and_open(arrays, form="npz", **settings):
        path = tmp_path / f"{next(numbers)}.{form.split()[0]}"
        if form == "npz":
            np.savez(path, **arrays)
        elif form == "mat":
            savemat(path, {name: as_matlab_keeps(array) for name, array in arrays.items()})
        elif form == "mat v7.3":
            save_v73(path, arrays)
        else:
            with pytest.importorskip("h5py").File(path, "w") as store:
                store.update(arrays)
        return world_of(capture=str(path), **settings)

    return save_and_open


def test_scaling_by_hand(replay):
    world = replay(
        {
            "y_pilot": np.reshape([3, 6], (1, 1, 1, 2)),
            "y_data": np.reshape([9j, -3], (1, 1, 1, 2)),
            "pilots": [[2, 2], [4, -4], [2, 2]],
            "constellation": [2j, -2, 2, -2j],
            "noise_power": 9,
            "gain": [[9, 18, 0]],
            "channel": np.reshape([3, 1.5j, 0], (1, 1, 1, 3)),
            "symbols": [[[2, 2j], [-2j, -2], [2, 2]]],
        }
    )
    signals = signals_of(world)
    heard = signals.observations[0]
    assert (world.amplitude, world.noise_power) == (2, 9)
    assert world.constellation.points.tolist() == [1j, -1, 1, -1j]
    assert heard.sequences.tolist() == [[1, 1], [2, -2]]
    assert heard.pilot_index.tolist() == [[0, 1, 0]]
    assert signals.symbols.tolist() == [[[2, 0], [3, 1], [2, 2]]]
    np.testing.assert_allclose([heard.y_pilot[0, 0], heard.y_data[0, 0]], [[1, 2], [3j, -1]])
    np.testing.assert_allclose(heard.gain, [[4, 8, 0]])
    np.testing.assert_allclose(signals.channels[0], [[[2, 1j, 0]]])
    np.testing.assert_allclose(signals.scale, 2 / 3)


@pytest.mark.parametrize("form", ["npz", "mat", "mat v7.3", "h5"])
@pytest.mark.parametrize("extra", [{}, {"drops": 1, "frames": 4}, REALISTIC | {"frames": 2}])
def test_an_export_reads_back_the_same(replay, form, extra):
    world = world_of(**SMALL | extra)
    again = replay(capture_arrays(world), form)
    assert_same_observations(again, world)
    assert (again.drops == 1) == (world.drops == 1)
    np.testing.assert_array_equal(again.ap_positions, world.ap_positions)


def test_an_export_is_in_watts():
    arrays = exported(power_dbm=20, noise_dbm=-90, path_loss_exponent=0, path_loss_db=70)
    np.testing.assert_allclose(abs(arrays["constellation"]) ** 2, 0.1)
    np.testing.assert_allclose(arrays["noise_power"], 1e-12)
    np.testing.assert_allclose(arrays["gain"], 1e-7)


@pytest.mark.parametrize("form", ["mat", "mat v7.3"])
def test_any_axes_of_length_one_as_matlab_saves_them(replay, form):
    names = ("aps", "antennas", "users", "pilots", "symbols", "drops")
    for n, sizes in enumerate(itertools.product((1, 2), repeat=6)):
        world = world_of(**dict(zip(names, sizes, strict=True)), frames=1, snr_db=10)
        arrays = capture_arrays(world)
        if n.bit_count() % 2:
            arrays["covariance"] = arrays.pop("gain")[..., None, None] * np.eye(world.antennas)
            arrays["constellation"] = arrays["constellation"][None]
        assert_same_observations(replay(arrays, form), world)


def test_a_struct_and_other_letter_case(replay, tmp_path):
    arrays = exported()
    savemat(tmp_path / "s.mat", {"run": {k.title(): v for k, v in arrays.items()}, "who": "me"})
    world = world_of(capture=str(tmp_path / "s.mat"), power_dbm=3)
    assert_same_observations(world, replay(arrays))
    assert "Arrays not used: who" in world.notes


@pytest.mark.parametrize(("volts", "sent"), [(1e6, 1), (1e-6, 1e3), (1e12, 1e-9)])
def test_any_consistent_units(replay, volts, sent):
    arrays = exported(**REALISTIC)
    factors = dict.fromkeys(("pilots", "constellation", "symbols"), sent)
    factors |= {"y_pilot": volts, "y_data": volts, "noise_power": volts**2}
    factors |= {"channel": volts / sent, "covariance": (volts / sent) ** 2}
    scaled = {name: array * factors.get(name, 1) for name, array in arrays.items()}
    assert_same_observations(replay(scaled), replay(arrays))


def test_single_precision_and_singular_covariances(replay):
    arrays = exported(**REALISTIC, azimuth_spread_deg=0, elevation_spread_deg=0)
    arrays["covariance"][:, 1, 2] = 0
    arrays["covariance"][:, 2, 1] = np.diag([1, 0, 0]) * abs(arrays["covariance"]).mean()
    single = {k: v.astype("F" if np.iscomplexobj(v) else "f") for k, v in arrays.items()}
    world = replay(single)
    assert_same_observations(world, replay(arrays), 1e-6)
    assert_same_in_any_batch(world)
    for heard in signals_of(world).observations.values():
        assert np.linalg.eigvalsh(heard.correlation).min() > -1e-14
        np.testing.assert_allclose(np.einsum("fkmm->fk", heard.correlation), 3)


@pytest.mark.parametrize("extra", [{}, REALISTIC | {"drops": 1, "frames": 5}])
def test_identical_in_any_batch(replay, extra):
    assert_same_in_any_batch(replay(exported(**extra), "mat v7.3"))


@pytest.mark.parametrize("absent", [{"channel"}, {"symbols"}, {"channel", "symbols"}])
def test_the_truth_is_optional(replay, absent):
    world = replay({name: array for name, array in exported().items() if name not in absent})
    signals = signals_of(world)
    assert world.knows_channels == (signals.channels is not None) == ("channel" not in absent)
    assert world.knows_symbols == (signals.symbols is not None) == ("symbols" not in absent)


def test_boosted_pilots_and_a_poor_prior_are_not_taken_for_mixed_units(replay):
    arrays = exported(drops=20, snr_db=30)
    arrays["y_pilot"] += 9 * arrays["channel"] @ arrays["pilots"]
    arrays["pilots"] *= 10
    arrays["gain"] *= 10
    np.testing.assert_allclose(abs(signals_of(replay(arrays)).observations[0].sequences), 10)


def test_notes_give_the_snr(replay):
    assert "12.0 dB on average" in replay(exported(snr_db=12)).notes[-1]


def poked(index, value):
    def change(array):
        array[index] = value(array[index]) if callable(value) else value
        return array

    return change


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("y_pilot", lambda a: a[:-1], r"y_pilot has the shape \(7, 5, 2, 3\).*F = 8"),
        ("y_data", lambda a: a[:0], "y_data is empty"),
        ("y_data", poked((4, 1, 1, 1), np.nan), "y_data holds NaN or infinity in frame 4"),
        ("channel", poked((5, 0, 0, 0), np.inf), "channel holds NaN"),
        ("channel", lambda a: a.swapaxes(2, 3), r"must be \(F, L, M, K\)"),
        ("pilots", np.transpose, r"pilots has the shape \(3, 4\).*P = 3"),
        ("pilots", poked((1, 0), 0), "user 1 .* neither equal nor orthogonal"),
        ("pilots", poked(3, lambda row: 2 * row), "user 3 .* Fold each user's power"),
        ("pilots", poked(3, lambda row: -row), "user 3 .* Fold each user's power"),
        ("pilots", poked(2, 0), "row of zeros"),
        ("gain", lambda a: 10 * np.log10(a), "gain is negative.*not in dB"),
        ("gain", lambda a: a * 1j, "gain is complex"),
        ("gain", lambda a: a.swapaxes(1, 2), r"\(L, K\) or \(F, L, K\)"),
        ("pilots", lambda a: a / abs(a), "y_pilot is .* dB weaker than"),
        ("channel", lambda a: a * 1e5, "channel is .* dB stronger than"),
        ("gain", np.sqrt, "dB weaker than"),
        ("noise_power", lambda a: -96, "noise_power is -96"),
        ("noise_power", lambda a: 0, "above zero"),
        ("noise_power", lambda a: [a, a], "must be a scalar"),
        ("noise_power", lambda a: 1, "dB weaker than"),
        ("constellation", lambda a: a[:1], "from 2 to"),
        ("constellation", lambda a: a[[0, 1, 2, 3, 0]], "twice"),
        ("constellation", lambda a: a.view(float).reshape(4, 2), r"must be \(S\)"),
        ("symbols", poked((5, 3, 6), 3), "holds 3.* not in the constellation"),
        ("ap_positions", np.transpose, r"must be \(L, 2 or 3\)"),
        ("ap_positions", poked((1, 1), np.nan), "ap_positions holds NaN"),
        ("covariance", poked((3, 2, 1, 0, 1), 0), "not Hermitian for AP 2 and user 1"),
        ("covariance", poked((3, 2, 1), [[1, 2], [2, 1]]), "not positive semi-definite"),
        ("covariance", poked((3, 2, 1), [[1, 0], [0, -1]]), "not positive semi-definite"),
        ("covariance", poked((3, 2, 1), np.negative), "negative"),
    ],
)
def test_bad_arrays(replay, name, change, message):
    arrays = exported(
        drops=8, power_dbm=17, correlation="local-scattering" if name == "covariance" else "none"
    )
    with pytest.raises(InputError, match=message):
        replay(arrays | {name: change(arrays[name])})


@pytest.mark.parametrize(
    ("name", "typed", "message"),
    [
        ("y_data", "ydata", "no array y_data, but has ydata"),
        ("gain", "gains", "no array gain, but has gains"),
        ("gain", "covarience", "no array covariance, but has covarience"),
        ("channel", "channels", "no array channel, but has channels"),
        ("noise_power", "sigma2", "no array noise_power. A capture needs"),
    ],
)
def test_misnamed_arrays(replay, name, typed, message):
    with pytest.raises(InputError, match=message):
        replay({typed if key == name else key: array for key, array in exported().items()})


def test_sizes_that_the_user_set_must_agree(replay):
    assert replay(exported(), aps=5).aps == 5
    with pytest.raises(InputError, match="has aps = 5, but aps is set to 16"):
        replay(exported(), aps=16)


@pytest.mark.parametrize("form", ["h5", "mat v7.3"])
def test_memory_does_not_grow_with_frames(replay, form):
    def peak(frames):
        path = replay(exported(drops=frames, symbols=200, users=2), form).notes[0].split(": ")[0]
        tracemalloc.start()
        arrays_of(signals_of(world_of(capture=path), range(frames - 8, frames)))
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(3000) < 1.1 * peak(1400)
