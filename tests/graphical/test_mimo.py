"""MIMO detection against the likelihood itself, and against published error rates."""

import runpy
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from apnet.constellation import Constellation
from apnet.errors import InputError
from apnet.graphical import LinearModel

SCRIPTS = Path(__file__).parents[2] / "examples" / "alpha_bp"
ALPHABETS = {name: Constellation.named(name).points for name in ("bpsk", "qpsk", "8psk", "16qam")}
ALPHABETS["16qam"] = np.random.default_rng(0).permutation(ALPHABETS["16qam"])
ALPHABETS["real"] = np.array([3.0, 0.0, 1.0])


def transmit(name, problems, antennas, users, noise):
    rng, alphabet = np.random.default_rng(1), ALPHABETS[name]
    parts = [1.0] if name == "real" else np.array([1, 1j]) / np.sqrt(2)
    channel = rng.normal(size=(problems, antennas, users, len(parts))) @ parts
    sent = rng.choice(alphabet, (problems, users))
    error = np.sqrt(noise) * rng.normal(size=(problems, antennas, len(parts))) @ parts
    return channel, np.einsum("bmn,bn->bm", channel, sent) + error, sent


@pytest.mark.parametrize("name", ALPHABETS)
def test_map_is_the_nearest_vector(name):
    channel, received, _ = transmit(name, 30, 2, 3, 0.5)
    vectors = np.array(list(product(ALPHABETS[name], repeat=3)))
    distance = np.linalg.norm(channel @ vectors.T - received[..., None], axis=1)
    model = LinearModel(channel, received, 0.5, ALPHABETS[name])
    assert_array_equal(model.detect_map(), vectors[distance.argmin(1)])


@pytest.mark.parametrize("name", ALPHABETS)
@pytest.mark.parametrize("prior", [False, True])
def test_one_symbol_has_its_exact_posterior(name, prior):
    (h,), (y,), _ = transmit(name, 1, 3, 1, 2.0)
    points = ALPHABETS[name]
    exponent = (abs(y[:, None] - h * points) ** 2).sum(0) / 2.0
    if prior:  # The Gaussian posterior is the likelihood again, times a Gaussian prior.
        exponent = 2 * exponent + abs(points - points.mean()) ** 2 / points.var()
    weights = np.exp(-exponent / (2 if name == "real" else 1))
    detection = LinearModel(h, y, 2.0, points).detect(mmse_prior=prior)
    assert_allclose(detection.marginals, [weights / weights.sum()], atol=1e-8)


@pytest.mark.parametrize("name", ALPHABETS)
def test_unbiased_mmse_is_map_for_one_symbol(name):
    channel, received, _ = transmit(name, 200, 2, 1, 1.0)
    model = LinearModel(channel, received, 1.0, ALPHABETS[name])
    assert_array_equal(model.detect_mmse(), model.detect_map())


@pytest.mark.parametrize("shared", [False, True])
def test_a_batch_in_pieces_equals_its_problems(shared, monkeypatch):
    monkeypatch.setattr("apnet.graphical.mimo._CHUNK", 1)
    channel, received, _ = transmit("16qam", 11, 4, 3, 0.1)
    noise, points = np.full(11, 0.1) if shared else np.linspace(0.1, 1, 11), ALPHABETS["16qam"]
    given = (channel[0], received, 0.1) if shared else (channel, received, noise)
    together = LinearModel(*given, points).detect(mmse_prior=True, iterations=20)
    for b in range(11):
        model = LinearModel(channel[0 if shared else b], received[b], noise[b], points)
        alone = model.detect(mmse_prior=True, iterations=20)
        assert_allclose(alone.marginals, together.marginals[b], atol=1e-9)


def test_published_error_rates():
    """Liu et al., "α Belief Propagation as Fully Factorized Approximation", at an SNR of 40."""
    published = {"BP": 0.1315, "MMSE": 0.0308, "α = 0.2": 0.02715, "α = 0.4": 0.01125}
    published |= {"α = 0.4 + MMSE": 0.0033, "MAP": 0.00035}
    error_rates = runpy.run_path(SCRIPTS / "mimo.py")["error_rates"]
    measured = error_rates(np.random.default_rng(0), 5000, 40, 50)
    for name, rate in published.items():
        # Each side has 5,000 trials, and errors come about two to a trial.
        assert measured[name] == pytest.approx(rate, abs=3 * np.sqrt(rate / 5000)), name


@pytest.mark.parametrize(("script", "size"), [("fields", "--graphs"), ("mimo", "--trials")])
def test_scripts_draw_their_figures(script, size, tmp_path, monkeypatch):
    out = tmp_path / "new" / "figure.png"
    monkeypatch.setattr(sys, "argv", ["script", size, "8", "--out", str(out)])
    runpy.run_path(SCRIPTS / f"{script}.py", run_name="__main__")
    assert out.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"received": np.ones(3)}, "received"),
        ({"channel": np.full((2, 2), np.nan)}, "channel holds NaN"),
        ({"noise_variance": 0}, "positive"),
        ({"alphabet": [1, 1]}, "all different"),
        ({"received": np.ones((3, 2)), "noise_variance": [1, 2]}, "3 problems"),
    ],
)
def test_bad_models_are_refused(change, message):
    given = {"channel": np.eye(2), "received": [1, 1], "noise_variance": 1, "alphabet": [-1, 1]}
    with pytest.raises(InputError, match=message):
        LinearModel(**given | change)


def test_rounding_in_the_alphabet_changes_no_marginal():
    channel, received, _ = transmit("qpsk", 50, 4, 4, 0.1)
    exact = ALPHABETS["qpsk"]
    rounded = np.exp(1j * np.angle(exact))
    assert len(np.unique([rounded.real, rounded.imag])) > 2
    clean, model = (LinearModel(channel, received, 0.1, points) for points in (exact, rounded))
    found, wanted = model.detect(iterations=5), clean.detect(iterations=5)
    assert_allclose(found.marginals, wanted.marginals, atol=1e-9)
    assert np.isin(model.detect_map(), rounded).all()
    assert_allclose(model.detect_map(), clean.detect_map())


@pytest.mark.parametrize("noise", [1e-16, 1e-30])
def test_noiseless_mmse_is_the_pseudo_inverse_even_with_too_few_antennas(noise):
    channel, received, _ = transmit("8psk", 100, 2, 3, 0)
    estimate, points = np.linalg.pinv(channel) @ received[..., None], ALPHABETS["8psk"]
    found = LinearModel(channel, received, noise, points).detect_mmse()
    assert_array_equal(found, points[abs(estimate - points).argmin(-1)])
