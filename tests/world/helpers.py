"""Shorthands for the tests of worlds."""

import pickle

import numpy as np

from apnet.algebra.draws import Frames
from apnet.settings.model import ModelSettings
from apnet.world.opening import open_world

REALISTIC = {
    "layout": "random",
    "wrap_around": True,
    "shadowing_db": 4,
    "correlation": "local-scattering",
    "pilot_assignment": "greedy",
    "power_control": 0.5,
    "snr_db": 10,
    "antennas": 3,
    "pilots": 3,
}


def world_of(**settings):
    return open_world(ModelSettings(**settings), settings)


def signals_of(world, rows=None, aps=None):
    """Through a pickle, as a rank gets them."""
    rows = np.arange(world.drops * world.frames) if rows is None else np.asarray(rows)
    recipe = world.scatter(Frames(*np.divmod(rows, world.frames)), aps or range(world.aps))
    return pickle.loads(pickle.dumps(recipe))()


def arrays_of(signals):
    """Those of the APs as (F, A, ...), and the others as (F, ...)."""
    heard = signals.observations.values()
    names = ("y_pilot", "y_data", "pilots", "covariance")
    arrays = {name: np.stack([getattr(each, name) for each in heard], 1) for name in names}
    if signals.channels is not None:
        arrays["channels"] = np.stack(list(signals.channels.values()), 1)
    if signals.symbols is not None:
        arrays["symbols"] = signals.symbols
    return arrays | {"gain": signals.gain, "scale": signals.scale}


def assert_same_in_any_batch(world):
    whole, rng = arrays_of(signals_of(world)), np.random.default_rng(0)
    total = world.drops * world.frames
    for _ in range(12):
        rows = np.sort(rng.choice(total, rng.integers(1, total + 1), replace=False))
        aps = rng.choice(world.aps, rng.integers(1, world.aps + 1), replace=False).tolist()
        for name, values in arrays_of(signals_of(world, rows, aps)).items():
            expected = whole[name][rows]
            of_aps = name not in ("symbols", "gain", "scale")
            np.testing.assert_array_equal(values, expected[:, aps] if of_aps else expected, name)


def assert_same_observations(a, b, tolerance=1e-12):
    a, b = arrays_of(signals_of(a)), arrays_of(signals_of(b))
    assert a.keys() == b.keys()
    for name in a.keys() - {"scale"}:
        assert a[name].dtype == b[name].dtype and a[name].shape == b[name].shape
        assert abs(a[name] - b[name]).max() <= tolerance * abs(b[name]).max(), name
