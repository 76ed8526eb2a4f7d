"""Each way to start the command runs one study, or is refused once."""

import os
import subprocess
import sys

import pytest
from harness import command, environment, launch, table

from apnet.transport.launcher import Launch, prepare

SMALL = ["--aps", 3, "--receiver", "genie", "--frames", 8]
OPEN_MPI = {"OMPI_COMM_WORLD_SIZE": "4", "OMPI_COMM_WORLD_RANK": "2"}
SRUN = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"}
PMI = {"PMI_SIZE": "4", "PMI_RANK": "0"}
PTY = {"SLURM_PTY_PORT": "1", "SLURM_TASK_PID": str(os.getpid())}


def run(words, cwd, variables=(), **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 200, **options}
    variables = environment(**dict(variables))
    return subprocess.run(
        words, cwd=cwd, env=variables, stdin=subprocess.DEVNULL, text=True, check=False, **options
    )


@pytest.mark.parametrize(
    ("variables", "expected", "abi"),
    [
        ({}, Launch(0, 1), None),
        (PMI | SRUN, Launch(0, 4), None),
        (SRUN | PTY, Launch(0, 4), None),  # srun --pty python
        (SRUN | {"PMIX_RANK": "0"}, Launch(0, 4), None),
        (SRUN | {"PMI_PORT": "host:1", "PMI_ID": "3"}, Launch(3, None), None),
        (SRUN | {"PRTE_LAUNCHED": "1", "PMIX_RANK": "3"}, Launch(3, None, True), "openmpi"),
        (OPEN_MPI, Launch(2, 4, True), "openmpi"),
        (OPEN_MPI | {"MPI4PY_LIBMPI": "/site/libmpi.so"}, Launch(2, 4, True), None),
    ],
)
def test_what_each_launcher_tells(monkeypatch, variables, expected, abi):
    monkeypatch.setattr(os, "environ", dict(variables))
    assert prepare() == expected
    assert os.environ.get("MPI4PY_MPIABI") == abi


def test_ranks_that_are_not_told_their_number_run_one_study(tmp_path):
    mpirun, *rest = command(*SMALL, ranks=3)
    done = run([mpirun, "-pmi-port", *rest], tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Results are in") == len(list(tmp_path.glob("results/*"))) == 1


def test_a_launcher_that_mpi_does_not_hear_is_refused_once(tmp_path):
    variables = {"PRTE_LAUNCHED": "1", "MPI4PY_MPIABI": "none"}
    first, second = (launch(*SMALL, cwd=tmp_path, PMIX_RANK=rank, **variables) for rank in "01")
    assert (first.returncode, second.stderr) == (2, "") and "MPI4PY_LIBMPI" in first.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("pmi", "ranks"), [({}, 1), (PMI, 1), (PMI, 2)])
def test_a_command_in_the_shell_of_srun_pty(tmp_path, pmi, ranks):
    words = command(*SMALL, "--out", "r", ranks=ranks)
    done = run(words, tmp_path, SRUN | PTY | pmi, process_group=0)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Results are in") == len(table(tmp_path / "r", "summary")) == 1


@pytest.mark.parametrize(("variables", "ranks"), [(SRUN, 1), ({}, 3)])
def test_help_is_given_once_under_any_launcher(variables, ranks):
    done = launch("--help", ranks=ranks, **variables)
    assert (done.returncode, done.stdout.count("usage:")) == (0, 1)


def test_no_rank_outlives_its_abort(tmp_path):
    program = """
from mpi4py import MPI
from apnet.transport.mpi import MpiTransport
class Returning(MPI.Intracomm):
    def Abort(self, status): pass
MpiTransport(Returning(MPI.COMM_SELF)).abort(7)
print("alive")
"""
    done = run([sys.executable, "-c", program], tmp_path)
    assert (done.returncode, done.stdout) == (7, "")


def test_a_reader_that_leaves_early_loses_nothing(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    study = command(*SMALL, "--out", "r")
    export = [sys.executable, "-m", "apnet.export", "results", "r", "r.mat"]
    assert run(study, tmp_path, stdout=writing, stderr=writing).returncode == 0
    for words in (command("--help"), export):
        done = run(words, tmp_path, stdout=writing)
        assert (done.returncode, done.stderr) == (0, "")
    os.close(writing)
    assert (tmp_path / "r.mat").exists()
