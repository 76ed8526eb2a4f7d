"""The examples in apnet's docstrings run as doctests."""

import pytest

# Importing these starts MPI or needs h5py, and they have no examples.
collect_ignore = ["apnet/transport/mpi.py", "apnet/transport/heartbeat.py", "apnet/files/hdf5.py"]


@pytest.fixture(autouse=True)
def _examples_write_into_an_empty_folder(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
