"""Holds a study's folder against other jobs, on this host and on others."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

from apnet.errors import InputError
from apnet.results.storage import writable

_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_LEASE_SECONDS = 30.0


@contextmanager
def holding(folder: Path, notify: Callable[[str], None]) -> Iterator[Callable[[], None]]:
    """Gives a check to make before writing, as a job that was suspended may have lost its lease."""
    with writable(folder):
        try:
            lock = _acquire(folder, notify)
        except Timeout:
            raise InputError(
                f"Another job is writing to {folder}. Wait, or name another --out."
            ) from None

    def check() -> None:
        if isinstance(lock, SoftFileLease) and lock.compromise:
            raise InputError(f"Another job has taken over {folder}. Let that one finish the study.")

    try:
        yield check
    finally:
        lock.release()


def _acquire(folder: Path, notify: Callable[[str], None]) -> BaseFileLock:
    # filelock's own stand-in for flock would outlive a job that is killed on another host.
    lock: BaseFileLock = FileLock(folder / ".lock", fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        lock = SoftFileLease(folder / ".lease", lease_duration=_LEASE_SECONDS)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            notify(f"Waiting {_LEASE_SECONDS:.0f} s to see whether the job in {folder} still runs.")
            lock.acquire(timeout=1.2 * _LEASE_SECONDS)
    return lock
