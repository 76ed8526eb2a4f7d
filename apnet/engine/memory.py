"""How a process holds its memory while it runs batches."""

import ctypes
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import numpy as np

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's numbers for them
_LARGEST_IN_HEAP = 32 << 20
_KEPT = 1 << 30
_DEEP_STACK = 256 << 20


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Keep freed arrays for the next batch, which would otherwise pay for every page again."""
    library = ctypes.CDLL(None)
    if not hasattr(library, "malloc_trim"):  # Only glibc needs this, or has it.
        yield
        return
    library.mallopt(_MMAP_THRESHOLD, _LARGEST_IN_HEAP)
    library.mallopt(_TRIM_THRESHOLD, _KEPT)
    # NumPy asks for huge pages under large arrays, and the heap keeps them for the small ones.
    # These are never touched, and so take no memory.
    [np.empty(_LARGEST_IN_HEAP - 4096, np.uint8) for _ in range(_KEPT // _LARGEST_IN_HEAP // 2)]
    try:
        yield
    finally:
        library.mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_IN_HEAP)
        library.malloc_trim(0)


def on_deep_stack[T](work: Callable[[], T]) -> T:
    """Run `work` in a thread with a large stack, where kernels keep their M x M matrices."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    usual = threading.stack_size(_DEEP_STACK)
    threading.Thread(target=run, daemon=True).start()
    threading.stack_size(usual)
    return outcome.result()
