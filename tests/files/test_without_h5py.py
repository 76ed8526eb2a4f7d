"""As on Python 3.15, for which h5py has no build."""

import sys

import pytest

import apnet
from apnet.errors import InputError
from apnet.files.arrays import write_arrays

SIGNATURE = b"\x89HDF\r\n\x1a\n"
FILES = {"a.h5": SIGNATURE, "a.mat": b"MATLAB 7.3 MAT-file".ljust(512) + SIGNATURE}


@pytest.fixture(autouse=True)
def hide_h5py(monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("setting", ["capture", "channels", "gains", "topology", "ap_positions"])
def test_reading_is_refused(tmp_path, saved, name, setting):
    with pytest.raises(InputError, match=rf"{name} needs h5py.*Python 3\.14.*-v7"):
        apnet.simulate(out=tmp_path / "out", **{setting: saved(FILES[name], name)})
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["a.h5", "a.HDF5"])
def test_writing_is_refused_before_any_work(tmp_path, monkeypatch, name):
    monkeypatch.delattr("apnet.api.captures.plan")
    for write in (apnet.save_capture, lambda path: write_arrays(path, {"y": [1]})):
        with pytest.raises(InputError, match="needs h5py"):
            write(tmp_path / "new" / name)
    assert not list(tmp_path.iterdir())
