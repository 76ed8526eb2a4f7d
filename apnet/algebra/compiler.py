"""Numba's decorators, with a cache that is never stale and that many processes can share."""

import fcntl
import hashlib
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, cast

import numba
import platformdirs
from numba.core.registry import cpu_target

_ROOT = Path(__file__).parents[2]
_CACHE = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("apnet"))
_IMPORT = re.compile(r"^from (apnet[\w.]*) import", re.MULTILINE)
_OPTIONS = {"error_model": "numpy", "nogil": True}


class Compiling:
    """What a caller may want to know of it."""

    announce: ClassVar[Callable[[], None]] = lambda: None  # called before a kernel is compiled
    seconds = 0.0  # spent on compiling and loading kernels, so far


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` on its first call, for calls from Python, and keep the code on disk."""
    file = Path(function.__code__.co_filename)
    dispatcher = numba.njit(**_OPTIONS)(function)
    lock = _enable_cache(dispatcher, file)
    compile_or_load = dispatcher.compile

    def compile_in_turn(signature: Any) -> Any:
        began = time.monotonic()
        warm_up()  # Outside the lock.
        # Numba starts afresh for each copy of the source, and each version of its own.
        with _in_turn(lock, f"{numba.__version__} {file} {file.stat().st_mtime} {signature}\n"):
            compiled = compile_or_load(signature)
        Compiling.seconds += time.monotonic() - began
        return compiled

    dispatcher.compile = compile_in_turn
    return cast(F, dispatcher)


def _enable_cache(dispatcher: Any, file: Path) -> Path | None:
    """The kernel's lock file. With nowhere to write, each process compiles for itself."""
    # Numba watches only the function's own file, and would run stale helpers from other files.
    folder = _CACHE / _fingerprint(file)
    lock = folder / f"{dispatcher.__name__}.lock"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.touch()
    except OSError:
        return None
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    dispatcher.enable_caching()
    numba.config.CACHE_DIR = usual
    return lock


@contextmanager
def _in_turn(lock: Path | None, entry: str) -> Iterator[None]:
    """One process compiles; the others wait, then load its code. The lock lists what is done."""
    if lock is None:
        Compiling.announce()
        yield
        return
    lock.parent.mkdir(parents=True, exist_ok=True)  # The cache may be deleted at any time.
    with lock.open("a+", encoding="utf-8") as file:
        file.seek(0)
        if is_new := entry not in file.read():
            Compiling.announce()
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
        file.write(entry * is_new)


def warm_up() -> None:
    """Do now what makes Numba's first call slow."""
    cpu_target.target_context.refresh()


def step[F: Callable[..., Any]](function: F) -> F:
    """A part of a kernel that has loops of its own. It cannot return a vector or a matrix."""
    options = {
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
        "_nrt": False,
        "forceinline": True,
    }
    return cast(F, numba.njit(**options, **_OPTIONS)(function))


@cache
def _read(file: Path) -> tuple[str, list[Path]]:
    """A file's text, and the files of apnet that it imports."""
    text = file.read_text(encoding="utf-8")
    modules = [_ROOT.joinpath(*name.split(".")) for name in _IMPORT.findall(text)]
    return text, [m / "__init__.py" if m.is_dir() else m.with_suffix(".py") for m in modules]


@cache
def _fingerprint(file: Path) -> str:
    """A hash of `file` and of all that it imports from apnet, however indirectly."""
    files, digest = [file], hashlib.sha256()
    for source in files:
        text, imports = _read(source)
        digest.update(text.encode())
        files += [other for other in dict.fromkeys(imports) if other not in files]
    return f"{file.stem}-{digest.hexdigest()[:16]}"
