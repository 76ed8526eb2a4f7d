import numba
import numpy as np
import pytest
from scipy import stats

from apnet.algebra.draws import Frames, Purpose, _box_muller, _draw, normal, shared, uniform


def frames(drops, numbers):
    return Frames(*np.divmod(np.arange(drops * numbers), numbers))


def test_generator_is_splitmix64():
    def splitmix64(state):
        while True:
            state = z = (state + 0x9E3779B97F4A7C15) % 2**64
            z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
            z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
            yield z ^ z >> 31

    draw = numba.njit(lambda stream, position: _draw(stream, position))
    for position, bits in zip(range(20), splitmix64(2**64 - 5), strict=False):
        assert draw(np.uint64(2**64 - 5), position) == (bits >> 11) / 2**53


def test_series_equal_the_library_functions():
    pairs = np.random.default_rng(0).random((5000, 2))
    pairs[:4] = [(0, 0), (2**-53, 0.5), (1 - 2**-53, 1 - 2**-53), (1 - 0.5**0.5, 0.25)]
    expected = np.sqrt(-np.log(1 - pairs[:, 0])) * np.exp(2j * np.pi * (pairs[:, 1] - 0.5))
    _box_muller(pairs.reshape(-1))
    np.testing.assert_allclose(pairs.view(complex)[:, 0], expected, rtol=1e-14)


@pytest.mark.parametrize("seed", [0, 1, 2**63 - 1])
def test_distributions(seed):
    flat = uniform(seed, Purpose.SYMBOLS, np.arange(10), frames(10, 10), 100).ravel()
    assert flat.min() >= 0 and flat.max() < 1
    assert stats.kstest(flat, "uniform").pvalue > 1e-3
    z = normal(seed, Purpose.NOISE, np.arange(10), frames(10, 10), 100).ravel()
    for part in (z.real, z.imag, (z * np.exp(0.7j)).real):
        assert stats.kstest(part * 2**0.5, "norm").pvalue > 1e-3
    assert stats.kstest(abs(z) ** 2, "expon").pvalue > 1e-3


def test_neighbouring_keys_give_unrelated_streams():
    purposes = (Purpose.CHANNEL, Purpose.SYMBOLS, Purpose.NOISE)
    z = np.array(
        [[normal(s, p, np.arange(8), frames(8, 8), 16) for p in purposes] for s in range(8)]
    ).reshape(8, 3, 8, 8, 8, 16)
    assert len(np.unique(z)) == z.size
    for axis in range(z.ndim):
        products = np.delete(z, 0, axis) * np.delete(z, -1, axis).conj()
        assert abs(products.mean()) < 4 / products.size**0.5


@pytest.mark.parametrize("draw", [uniform, normal])
def test_a_draw_depends_on_its_key_alone(draw):
    batch = frames(3, 5)
    whole = draw(7, Purpose.NOISE, np.arange(6), batch, 67)
    rng = np.random.default_rng(0)
    for count in range(1, 68):
        places, rows = rng.choice(6, rng.integers(1, 4)), rng.choice(15, rng.integers(1, 4))
        part = draw(7, Purpose.NOISE, places, Frames(batch.drop[rows], batch.number[rows]), count)
        np.testing.assert_array_equal(part, whole[places][:, rows, :count])


def test_what_is_drawn_once_a_drop_is_shared_by_its_frames():
    draws = shared(0, Purpose.PILOTS, Frames.first_of(np.array([4, 4, 5])), 3)
    assert (draws[0] == draws[1]).all() and (draws[0] != draws[2]).all()
