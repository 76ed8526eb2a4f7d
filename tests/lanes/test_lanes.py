"""The eight-lane arithmetic against NumPy's."""

import numpy as np
import pytest

from apnet.lanes import layout
from apnet.lanes.compiler import kernel
from apnet.lanes.functions import (
    cross,
    dot,
    exp,
    inverse_and_log_det,
    inverse_if_definite,
    load,
    log,
    outer,
    sandwich,
    trace,
    trace_of_product,
    where,
    zero_like,
)
from apnet.lanes.layout import COMPLEX, REAL, hermitian, pack, unpack, vector

FRAMES = 21


@kernel
def evaluate(a, b, u, v, matrices, vectors, reals, complexes):
    for i in range(len(a)):
        matrices[i, 0], reals[i, 0] = inverse_and_log_det(a[i])
        matrices[i, 1], definite = inverse_if_definite(b[i])
        reals[i, 1] = where(definite, 1.0, 0.0)
        matrices[i, 2] = sandwich(b[i], a[i])
        matrices[i, 3] = cross(u[i], v[i]) - outer(u[i]) * 2 + 3
        reals[i, 2] = trace_of_product(a[i], b[i]) - trace(b[i])
        complexes[i] = dot(u[i], v[i])
        total = zero_like(u[i])
        for _ in range(3):
            total += b[i] @ (u[i] * (2 + 1j))
        vectors[i] = total


@kernel
def elementary(x, exponential, logarithm):
    for i in range(len(x)):
        exponential[i] = exp(x[i])
        logarithm[i] = log(exp(x[i]))


@kernel
def copy(source, target):
    for i in range(len(source)):
        target[i] = load(source[i])


def outer_product(u, v):
    return u[:, :, None] * v[:, None].conj()


@pytest.mark.parametrize("size", [1, 2, 3, 7])
def test_matrix_operations(size):
    rng = np.random.default_rng(size)
    root = rng.normal(size=(2, FRAMES, size, size + 2, 2)) @ [1, 1j]
    a, b = root @ root.conj().swapaxes(-1, -2)
    b -= np.median(np.linalg.eigvalsh(b)[:, 0]) * 1.01 * np.eye(size)
    u, v = rng.normal(size=(2, FRAMES, size, 2)) @ [1, 1j]
    shapes = [((3, 4), hermitian(size)), ((3,), vector(size)), ((3, 3), REAL), ((3,), COMPLEX)]
    outputs = [layout.empty(*shape) for shape in shapes]
    packed = [pack(x, hermitian(size)) for x in (a, b)] + [pack(x, vector(size)) for x in (u, v)]
    evaluate(*packed, *outputs)
    matrices, vectors, reals, complexes = (unpack(x, FRAMES) for x in outputs)

    def close(actual, expected):
        np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-11)

    definite = np.linalg.eigvalsh(b)[:, 0] > 0
    assert 0 < definite.sum() < FRAMES
    close(matrices[:, 0], np.linalg.inv(a))
    close(reals[:, 0], np.linalg.slogdet(a)[1])
    close(reals[:, 1], definite)
    close(matrices[definite, 1], np.linalg.inv(b[definite]))
    close(matrices[:, 2], b @ a @ b)
    expected = outer_product(u, v) + outer_product(v, u) - 2 * outer_product(u, u)
    close(matrices[:, 3], expected + 3 * np.eye(size))
    close(reals[:, 2], np.trace(a @ b - b, axis1=1, axis2=2).real)
    close(complexes, (u.conj() * v).sum(1))
    close(vectors, 3 * (2 + 1j) * np.einsum("fij,fj->fi", b, u))


def test_exp_and_log_are_good_to_rounding():
    x = np.random.default_rng(0).uniform(-300, 700, 4000) * np.repeat([1, 1e-3], 2000)
    exponential, logarithm = layout.empty((500,)), layout.empty((500,))
    elementary(pack(x), exponential, logarithm)
    np.testing.assert_allclose(unpack(exponential, 4000), np.exp(x), rtol=1e-15)
    np.testing.assert_allclose(unpack(logarithm, 4000), x, rtol=1e-15, atol=1e-15)


@pytest.mark.parametrize(
    ("dtype", "plain"), [(layout.SINGLE, "f4"), (layout.HALF, "f2"), (layout.BYTE, "u1")]
)
def test_narrow_storage_rounds_as_numpy_does(dtype, plain):
    x = np.random.default_rng(0).uniform(0, 255, 64)
    narrow, wide = layout.empty((8,), dtype), layout.empty((8,))
    copy(pack(x), narrow)
    copy(narrow, wide)
    np.testing.assert_array_equal(unpack(wide, 64), x.astype(plain))
