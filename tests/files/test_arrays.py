import pickle
from importlib.util import find_spec

import numpy as np
import pytest
from scipy.io import savemat

from apnet.errors import InputError
from apnet.files.arrays import open_arrays, select, write_arrays

SIGNAL = np.random.default_rng(0).normal(size=(5, 3, 4, 2)) @ (1, 1j)
HDF5 = pytest.param("a.h5", marks=pytest.mark.skipif(not find_spec("h5py"), reason="needs h5py"))
FORMATS = ["a.npz", "a.mat", HDF5, "A.NPZ", "A.MAT"]


@pytest.mark.parametrize("name", FORMATS)
def test_round_trip(tmp_path, name):
    write_arrays(tmp_path / name, {"y": SIGNAL, "noise": np.float64(0.5)})
    arrays = open_arrays(tmp_path / name)
    assert set(arrays) == {"y", "noise"}
    assert (arrays["y"].shape, arrays["y"].dtype) == (SIGNAL.shape, complex)
    np.testing.assert_array_equal(arrays["y"][1:3], SIGNAL[1:3])
    assert arrays["noise"][...].item() == 0.5
    with pytest.raises(InputError, match="exists"):
        write_arrays(tmp_path / name, {"y": 0 * SIGNAL})
    np.testing.assert_array_equal(select(f"{tmp_path / name}:y")[...], SIGNAL)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_full_disk_leaves_nothing(tmp_path, monkeypatch):
    def fill(file, **arrays):
        file.write_bytes(b"PK")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", fill)
    with pytest.raises(InputError, match="No space"):
        write_arrays(tmp_path / "a.npz", {"y": SIGNAL})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("header", [b"MATLAB 7.3 MAT-file", b"MATLAB 7.0 MAT-file"])
def test_matlab_v73(tmp_path, header):
    h5py = pytest.importorskip("h5py")
    path = tmp_path / "a.mat"
    with h5py.File(path, "w", userblock_size=512) as store:
        store["run/y"] = np.rec.fromarrays([SIGNAL.real.T, SIGNAL.imag.T], names="real,imag")
        store["#refs#/a"] = [0]
        for name, kind in (("title", b"char"), ("none", b"double")):
            store[name] = np.zeros(2, np.uint16)
            store[name].attrs["MATLAB_class"] = np.bytes_(kind)
        store["none"].attrs["MATLAB_empty"] = 1
        store.update({"S/data": [7.0], "S/ir": [1], "S/jc": [0, 0, 0, 1]})
        store["S"].attrs["MATLAB_sparse"] = 2
    with path.open("r+b") as stream:
        stream.write(header)
    arrays = open_arrays(path)
    assert set(arrays) == {"run.y", "title", "none", "S"}
    assert arrays["run.y"].shape == SIGNAL.shape
    np.testing.assert_array_equal(arrays["run.y"][...], SIGNAL)
    np.testing.assert_array_equal(arrays["run.y"][2:4], SIGNAL[2:4])
    assert arrays["S"][...].tolist() == [[0, 0, 0], [0, 0, 7]]
    assert arrays["none"].shape == (0, 0)
    with pytest.raises(InputError, match="numbers"):
        arrays["title"]


def test_matlab_v5_structs_and_small_integers(tmp_path):
    savemat(tmp_path / "a.mat", {"run": {"y": SIGNAL, "db": np.uint8(90)}, "title": "text"})
    arrays = open_arrays(tmp_path / "a.mat")
    np.testing.assert_array_equal(arrays["run.y"][...], SIGNAL)
    assert (-arrays["run.db"][...]).item() == -90


def test_choosing_a_variable(tmp_path):
    np.save(tmp_path / "a:b.npy", SIGNAL)
    np.testing.assert_array_equal(select(tmp_path / "a:b.npy")[...], SIGNAL)
    np.savez(tmp_path / "a.npz", first=1, second=2)
    for ending in ("", ":third"):
        with pytest.raises(InputError, match="first, second"):
            select(f"{tmp_path}/a.npz{ending}")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_nothing_is_unpickled(tmp_path):
    trap = np.array([Trap(tmp_path / "sprung")])
    np.savez(tmp_path / "a.npz", trap=trap, y=SIGNAL)
    np.save(tmp_path / "b.npy", trap)
    (tmp_path / "c.npz").write_bytes(pickle.dumps(trap))
    for reference in ("a.npz:trap", "b.npy", "c.npz"):
        with pytest.raises(InputError):
            select(tmp_path / reference)
    assert not (tmp_path / "sprung").exists()
    assert select(tmp_path / "a.npz:y").shape == SIGNAL.shape


@pytest.mark.parametrize("name", FORMATS[:3])
def test_a_file_cut_short(tmp_path, name):
    path = tmp_path / name
    write_arrays(path, {"y": SIGNAL})
    whole = path.read_bytes()
    for length in np.linspace(1, len(whole) - 9, 12, dtype=int):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=name):
            select(path)[...]
