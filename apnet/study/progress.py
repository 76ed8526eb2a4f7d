"""A study's notices and its progress bar, on stderr."""

import sys
import threading
import time
from typing import Any

from tqdm import tqdm


class _Bar(tqdm):  # type: ignore[misc]
    """Redrawn in place, on a terminal."""

    seconds_between, layout = 0.2, "{l_bar}{bar}|"
    monitor_interval = 0  # No thread of its own.


# The default lock is a semaphore with a helper process, which complains when MPI aborts a job.
_Bar.set_lock(threading.RLock())


class _Lines(_Bar):
    """A whole line now and then, for a log file and for `mpirun`, whose output is no terminal."""

    seconds_between, layout = 5.0, "{desc}: {percentage:.0f}% done"

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:  # Otherwise tqdm is erasing the bar.
            print(self, file=sys.stderr, flush=True)


class Progress:
    silent_seconds = 0.0  # A study that ends sooner shows no progress.

    def __init__(self, quiet: bool = False) -> None:
        self.quiet, self.on_terminal = quiet, sys.stderr.isatty()
        self.bar: Any = None

    def notify(self, line: str) -> None:
        if not self.quiet:
            (_Bar.write if self.on_terminal else print)(line, file=sys.stderr)

    def start(self, points: int, frames: int) -> None:
        self.points, self.total, self.done = points, frames, 0
        self.shown_from = time.monotonic() + self.silent_seconds

    def skip(self, frames: int) -> None:
        self.total -= frames

    def advance(self, point: int, frames: int) -> None:
        self.done += frames
        if self.quiet or time.monotonic() < self.shown_from or self.done == self.total:
            return
        title = f"Point {point + 1} of {self.points}"
        if self.bar is None:  # Only now, as the first batch loads the kernels and skews the rate.
            self.bar = self._open(title)
        else:
            self.bar.desc, self.bar.total = title, self.total
            self.bar.update(frames)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()

    def _open(self, title: str) -> _Bar:
        kind = _Bar if self.on_terminal else _Lines
        bar = kind(
            desc=title,
            total=self.total,
            initial=self.done,
            bar_format=kind.layout,
            mininterval=kind.seconds_between,
            miniters=1,
            smoothing=0,
            unit=" frames",
            unit_scale=True,
            leave=False,
            dynamic_ncols=self.on_terminal,
        )
        bar.bar_format += " [{rate_noinv_fmt}, {remaining} left]"  # The first line has no rate.
        return bar
