"""[mpirun -n N] python -m apnet.run [SCENARIO.toml] [--flag VALUE ...]

Imports wait until they are needed: the environment must be set before NumPy and MPI load, and
only rank 0 needs the libraries for parsing, graphs, tables and plots.
"""

import gc
import signal
import sys
import time
import traceback
import warnings
from typing import TYPE_CHECKING

from apnet.cli.streams import ignore_closed_pipes
from apnet.errors import ApError, InputError
from apnet.transport.launcher import Launch, prepare

if TYPE_CHECKING:
    from apnet.transport.base import Transport

BAD_INPUT, FAULT, INTERRUPTED = 2, 1, 130


def main() -> int:
    launch = prepare()
    if launch.alone or {"-h", "--help"} & set(sys.argv):
        if launch.rank:
            return 0
        launch = Launch()
    ignore_closed_pipes()
    gc.set_threshold(200_000)  # Little here is cyclic garbage, and looking for it is not free.
    # Rank 0 saves what is done and ends the job; the others wait for that.
    for interruption in (signal.SIGINT, signal.SIGTERM):
        signal.signal(interruption, signal.SIG_IGN if launch.rank else signal.default_int_handler)
    try:
        transport = _connect(launch)
    except InputError as error:
        return 0 if launch.rank else _explain(error, 0)
    return _work(transport) if transport.rank else _coordinate(transport)


def _connect(launch: Launch) -> Transport:
    if launch.alone:
        from apnet.transport.base import Transport

        return Transport()
    try:
        # mpi4py warns, on every rank, of the mismatch that `connect` tells once.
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
        # Where all ranks meet one fault, the first to tell it ends the job before the next can.
        time.sleep(min(0.5 + 0.25 * transport.rank, 5))
        transport.abort(_explain(error, transport.rank))
    return 0


def _coordinate(transport: Transport) -> int:
    coordinator = None
    try:
        from apnet.cli.coordinator import coordinate
        from apnet.engine.coordinator import Coordinator

        coordinator = Coordinator(transport)
        coordinate(sys.argv[1:], coordinator)
        return 0
    except BaseException as error:
        status = _explain(error, 0)
    if coordinator is None or coordinator.at_work:
        transport.abort(status)
    coordinator.dismiss()
    return status


def _explain(error: BaseException, rank: int) -> int:
    """Tell the user why the job ends, and choose its status."""
    if isinstance(error, SystemExit) and not error.code:  # --help
        return 0
    if isinstance(error, InputError):
        message, status = str(error), BAD_INPUT
    elif isinstance(error, KeyboardInterrupt):
        message, status = "Interrupted. The same command with this --out goes on.", INTERRUPTED
    else:
        traceback.print_exception(error.__cause__ if isinstance(error, ApError) else error)
        message = str(error) if isinstance(error, ApError) else f"Rank {rank} failed: {error!r}"
        status = FAULT
    print(f"apnet: {message}", file=sys.stderr, flush=True)
    return status


if __name__ == "__main__":
    status = main()
    gc.freeze()  # Collecting the libraries' objects at exit would take every rank 0.1 s.
    sys.exit(status)
