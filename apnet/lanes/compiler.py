"""Numba's decorators, with a cache that is never stale and that many processes can share."""

import hashlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar, cast

import numba
import platformdirs
from filelock import FileLock
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from apnet.lanes.sources import fingerprint

_CACHE = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("apnet"))
_OPTIONS = {"error_model": "numpy", "nogil": True}
_LONGEST_WAIT_S = 120  # for another process to compile a kernel; it may have been suspended


class Compiling:
    """Lets a caller announce compilation, and leave its time out of a measurement."""

    announce: ClassVar[Callable[[], None]] = lambda: None  # called before a kernel is compiled
    seconds = 0.0  # spent on compiling and loading kernels, so far


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` on its first call, for calls from Python, and keep the code on disk."""
    file = Path(function.__code__.co_filename)
    # Numba watches only the function's own file, and would run stale helpers from other files.
    home = _CACHE / f"{file.stem}-{fingerprint(file)}"
    # Numba starts afresh for each copy of the source, and each version of its own or of Python.
    origin = (file, file.stat().st_mtime, numba.__version__, sys.version_info[:2])
    dispatcher = numba.njit(**_OPTIONS)(function)
    compile_or_load = dispatcher.compile

    def compile_in_turn(signature: Any) -> Any:
        began = time.monotonic()
        warm_up()  # Outside the lock.
        # Processes that save different variants in one folder can mix up their files.
        variant = f"{origin} {cpu_target.target_context.codegen().magic_tuple()} {signature}"
        folder = home / f"{function.__name__}-{hashlib.sha256(variant.encode()).hexdigest()[:16]}"
        with global_compiler_lock, _cached_in(folder, dispatcher):
            compiled = compile_or_load(signature)
        Compiling.seconds += time.monotonic() - began
        return compiled

    dispatcher.compile = compile_in_turn
    return cast(F, dispatcher)


@contextmanager
def _cached_in(folder: Path, dispatcher: Any) -> Iterator[None]:
    """One process compiles; the others wait, then load its code.

    The lock only saves work. With no lock to be had, or nowhere to write, each process compiles.
    """
    is_new, lock = True, folder / "lock"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        lock.touch()  # Numba would swap a read-only folder for one without the fingerprint.
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        dispatcher.enable_caching()
        numba.config.CACHE_DIR = usual
        is_new = not any(folder.glob("*/*.nbc"))
    with ExitStack() as held:
        if is_new:
            Compiling.announce()
            with suppress(OSError):
                # A soft lock would outlive a job that was killed on another host.
                held.enter_context(FileLock(lock, _LONGEST_WAIT_S, fallback_to_soft=False))
        yield


def warm_up() -> None:
    """Do now what makes Numba's first call slow."""
    cpu_target.target_context.refresh()


def step[F: Callable[..., Any]](function: F) -> F:
    """Inline `function` into kernels. It may loop, but returns no vector or matrix."""
    options = {
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
        "_nrt": False,
        "forceinline": True,
    }
    return cast(F, numba.njit(**options, **_OPTIONS)(function))
