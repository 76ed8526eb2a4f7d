"""One job at a time in a folder, and a killed job keeps no other out."""

import errno
import fcntl
import subprocess
import sys
import time
from unittest.mock import Mock

import pytest
from harness import study

from apnet.errors import InputError
from apnet.results import lock
from apnet.study import running

RUN = {"aps": 4, "users": 3, "pilots": 2, "receiver": "genie", "frames": 8}
HOLDER = """
import errno, fcntl, pathlib, socket, sys, unittest.mock
if sys.argv[2] == "lease":
    fcntl.flock = unittest.mock.Mock(side_effect=OSError(errno.ENOSYS, "no flock"))
    socket.gethostname = lambda: "elsewhere"
from apnet.results import lock
lock._LEASE_SECONDS = 1.0
with lock.holding(pathlib.Path(sys.argv[1]), print):
    print("held", flush=True)
    input()
"""


@pytest.fixture(params=["flock", "lease"])
def kind(request, monkeypatch):
    if request.param == "lease":
        monkeypatch.setattr(fcntl, "flock", Mock(side_effect=OSError(errno.ENOSYS, "no flock")))
        monkeypatch.setattr(lock, "_LEASE_SECONDS", 1.0)
    return request.param


def test_a_second_job_is_refused_until_the_first_is_killed(tmp_path, kind):
    command = [sys.executable, "-c", HOLDER, tmp_path, kind]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout.readline() == b"held\n"
            assert (tmp_path / ".lock").is_file()
            with pytest.raises(InputError, match="Another job is writing"):
                study(tmp_path, **RUN)
        finally:
            holder.kill()
    assert study(tmp_path, **RUN)[0]["frames_run"] == 8


def test_a_second_study_of_one_process_is_refused(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(running, "_run_point", lambda *_: study(tmp_path, **RUN))
    with pytest.raises(InputError, match="Another job is writing"):
        study(tmp_path, **RUN)


@pytest.mark.parametrize("kind", ["lease"], indirect=True)
def test_a_job_that_has_lost_its_lease_stops(tmp_path, kind):
    with lock.holding(tmp_path, print) as check:
        check()
        (tmp_path / ".lease").unlink()
        with pytest.raises(InputError, match="taken over"):
            for _ in range(600):
                time.sleep(0.05)
                check()
