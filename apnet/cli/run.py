"""`apnet run`: rank 0 coordinates the study, and any other rank is a worker.

Imports wait until they are needed: the environment must be set before NumPy and MPI load, and
only rank 0 needs the libraries for parsing, graphs, tables and plots.
"""

import gc
import signal
import time
import warnings
from typing import TYPE_CHECKING

import apnet
from apnet.cli.output import explain
from apnet.errors import InputError
from apnet.transport.launcher import Launch, prepare

if TYPE_CHECKING:
    from apnet.engine.coordinator import Coordinator
    from apnet.transport.base import Transport


def main(argv: list[str], program: str) -> int:
    launch = prepare()
    if launch.alone or {"-h", "--help"} & set(argv):
        if launch.rank:
            return 0
        launch = Launch()
    gc.set_threshold(200_000)  # Little here is cyclic garbage, and looking for it is not free.
    # Rank 0 saves what is done and ends the job; the others wait for that.
    for interruption in (signal.SIGINT, signal.SIGTERM):
        signal.signal(interruption, signal.SIG_IGN if launch.rank else signal.default_int_handler)
    try:
        transport = _connect(launch)
    except InputError as error:
        return 0 if launch.rank else explain(error)
    status = _work(transport) if transport.rank else _coordinate(transport, argv, program)
    gc.freeze()  # Collecting the libraries' objects at exit would take every rank 0.1 s.
    return status


def _connect(launch: Launch) -> Transport:
    if launch.alone:
        from apnet.transport.base import Transport

        return Transport()
    try:
        # mpi4py warns, on every rank, of the mismatch that `connect` reports once.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            from apnet.transport.mpi import connect
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"The MPI library for this launcher cannot be loaded ({str(error).splitlines()[0]})."
            " Use the mpirun that came with apnet, or name the library in MPI4PY_LIBMPI."
        ) from error
    return connect(launch)


def _work(transport: Transport) -> int:
    try:
        from apnet.engine.coordinator import serve

        serve(transport)
    except BaseException as error:
        # Where all ranks meet one fault, the first to report it ends the job before the next can.
        time.sleep(min(0.5 + 0.25 * transport.rank, 5))
        transport.abort(explain(error, transport.rank))
    return 0


def _coordinate(transport: Transport, argv: list[str], program: str) -> int:
    coordinator = None
    try:
        from apnet.engine.coordinator import Coordinator

        coordinator = Coordinator(transport)
        _run_study(coordinator, argv, program)
        return 0
    except BaseException as error:
        status = explain(error)
    if coordinator is None or coordinator.workers_busy:
        transport.abort(status)
    coordinator.stop_workers()
    return status


def _run_study(coordinator: Coordinator, argv: list[str], program: str) -> None:
    from apnet.cli.arguments import parse
    from apnet.cli.summary import render
    from apnet.study.progress import Progress
    from apnet.study.running import run_study

    outcome = run_study(parse(argv, program), coordinator, Progress())
    print(render(outcome.summary), flush=True)
    coordinator.stop_workers()
    print(f"Results are in {outcome.folder}", flush=True)
    if outcome.job.report:
        print(f"The report is {apnet.write_report(apnet.Results(outcome.folder))}")
