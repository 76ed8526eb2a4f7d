"""This process's rank and launcher. All of this runs before NumPy and MPI are loaded."""

import os
from contextlib import suppress
from typing import NamedTuple

from apnet.core.host import allowed_cores, usable_cores


class Launch(NamedTuple):
    rank: int = 0
    size: int | None = 1  # None if only MPI can tell
    open_mpi: bool = False  # whether the launcher is Open MPI's

    @property
    def alone(self) -> bool:
        """Whether rank 0 does all the work, without MPI."""
        return self.size == 1


def prepare() -> Launch:
    """Set what the libraries read as they load, unless the user has."""
    # Threads for small matrices only get in the way, and all the more so beside other ranks.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    launch = detect_launch()
    # Its launchers cannot start the bundled MPICH. With an ABI, mpi4py ignores a named library.
    if launch.open_mpi and not os.environ.get("MPI4PY_LIBMPI"):
        os.environ.setdefault("MPI4PY_MPIABI", "openmpi")
    if not launch.alone and _looks_crowded(launch):
        os.environ.setdefault("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1")
    # With these, 16 ranks fit into the 64 MB of shared memory that a container often has.
    os.environ.setdefault("UCX_TLS", "^posix")
    os.environ.setdefault("MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_NUM_CELLS", "16")
    return launch


def detect_launch() -> Launch:
    """From the environment. One launcher may run in another's job, so the innermost come first."""
    if size := _number("OMPI_COMM_WORLD_SIZE"):
        return Launch(_number("OMPI_COMM_WORLD_RANK"), size, open_mpi=True)
    if "PRTE_LAUNCHED" in os.environ:  # prterun
        return Launch(_number("PMIX_RANK"), None, open_mpi=True)
    if "PMI_PORT" in os.environ and "PMI_ID" in os.environ:  # mpirun -pmi-port
        return Launch(_number("PMI_ID"), None)
    if size := _number("PMI_SIZE"):
        launch = Launch(_number("PMI_RANK"), size)
    elif size := _number("SLURM_STEP_NUM_TASKS"):
        launch = Launch(_number("SLURM_PROCID"), size)
    else:
        return Launch(_number("PMIX_RANK"), None) if "PMIX_RANK" in os.environ else Launch()
    by_mpirun = "MPI_LOCALNRANKS" in os.environ
    return launch if by_mpirun or not _is_typed() else launch._replace(size=1)


def _number(variable: str) -> int:
    return int(os.environ.get(variable) or 0)


def _is_typed() -> bool:
    """Whether this is one command in the shell of `srun --pty`, and so not one of srun's tasks."""
    if "SLURM_PTY_PORT" not in os.environ:
        return False
    with suppress(KeyError, OSError):  # Such a shell gives each command its own process group.
        return os.getpgrp() != os.getpgid(int(os.environ["SLURM_TASK_PID"]))
    return True


def _looks_crowded(launch: Launch) -> bool:
    """A guess at whether this host's ranks share cores, for before they can ask each other."""
    per_host = (launch.size or 1) / (_number("SLURM_STEP_NUM_NODES") or 1)
    # The launcher keeps all the cores, even if it binds each rank to one.
    cores = usable_cores(allowed_cores() | allowed_cores(os.getppid()))
    return (_number("MPI_LOCALNRANKS") or per_host) > cores
