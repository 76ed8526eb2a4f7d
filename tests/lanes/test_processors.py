"""Kernels on this processor, and on the first x86-64 ones, which lack F16C, FMA and SSE4."""

import platform
import subprocess
import sys

import numpy as np
import pytest
from harness import environment, launch, table

OLD = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ""}
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 processor")


def check_rounding():
    from apnet.lanes import layout
    from apnet.lanes.compiler import kernel
    from apnet.lanes.functions import floor, load, rint

    @kernel
    def round_all(x, halves, out):
        for i in range(len(x)):
            halves[i] = load(x[i])
            out[i, 0], out[i, 1], out[i, 2] = load(halves[i]), floor(x[i]), rint(x[i])

    # Every half, every tie between two of them, the singles next to those, and random ones.
    every = np.arange(2**16, dtype="u2").view("f2").astype("f4")
    ties = np.append((every[1:] + every[:-1]) / 2, np.float32([65520, -65520]))
    random = np.random.default_rng(0).integers(2**32, size=10**5, dtype="u4").view("f4")
    near = [np.nextafter(ties, side) for side in (-np.inf, np.inf)]
    x = np.concatenate([every, ties, *near, random]).astype(float)
    packed = layout.pack(x)
    halves, out = layout.empty(packed.shape, layout.HALF), layout.empty((len(packed), 3))
    round_all(packed, halves, out)
    half, known = x.astype("f2"), ~np.isnan(x)
    np.testing.assert_array_equal(layout.unpack(halves, len(x))[known], half.view("u2")[known])
    np.testing.assert_array_equal(layout.unpack(out, len(x)).T, [half, np.floor(x), np.rint(x)])


@pytest.mark.parametrize("processor", [{}, pytest.param(OLD, marks=on_x86)], ids=["this", "old"])
def test_rounding_is_numpys(processor):
    subprocess.run([sys.executable, "-Wignore", __file__], env=environment(**processor), check=True)


@on_x86
def test_sixteen_bit_messages_give_the_same_figures_on_an_old_processor(tmp_path):
    arguments = ["--receiver", "pilot", "--bits", 16, "--power-dbm", 0, "--frames", 16]
    for name, processor in (("this", {}), ("old", OLD)):
        done = launch(*arguments, "--out", tmp_path / name, **processor)
        assert done.returncode == 0, done.stderr
    (this,), (old,) = (table(tmp_path / name, "summary") for name in ("this", "old"))
    assert float(old["ser"]) == float(this["ser"]) > 0
    assert float(old["nmse_db"]) == pytest.approx(float(this["nmse_db"]))


if __name__ == "__main__":
    check_rounding()
