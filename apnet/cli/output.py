"""The command's error messages, and output that survives a closed pipe."""

import io
import sys
import traceback
from collections.abc import Buffer

from apnet.errors import ApError, InputError

BAD_INPUT, FAULT, INTERRUPTED = 2, 1, 130


class _Pipe(io.FileIO):
    def write(self, data: Buffer, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return memoryview(data).nbytes


def ignore_closed_pipes() -> None:
    """Once `head` has read enough, drop the output, and still finish the results and report."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream and stream is getattr(sys, f"__{name}__"):
            pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
            text = io.TextIOWrapper(pipe, stream.encoding, stream.errors, line_buffering=True)
            setattr(sys, name, text)


def explain(error: BaseException, rank: int = 0) -> int:
    """Tell the user why the job ends, and return its exit status."""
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
