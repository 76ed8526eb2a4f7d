"""estimates/<point>.npz, gathered batch by batch in a journal so that no frame stays in memory.

The journal starts with an empty .npy array, which gives the type of its entries. Each frame then
has one entry, which ends in a checksum.
"""

import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from apnet.results.storage import Damaged, checking, open_archive, replacing, writable

Arrays = Mapping[str, NDArray[Any]]  # each has a row for each frame; `drop` and `frame` say which

_CHECKSUM = "checksum"
_BYTES_AT_ONCE = 1 << 22


class Journal:
    def __init__(self, folder: Path, number: int) -> None:
        self.final = folder / "estimates" / f"{number}.npz"
        self.path = folder / "state" / f"{number}.estimates"

    def holds(self, done: NDArray[np.int32]) -> bool:
        """Whether the frames that a tally counts are all here, and whole."""
        if self.path.exists():
            return _are_done(self._read_journal(int(done.sum())), done)
        return _are_done(self._read_final(), done)

    def discard(self) -> None:
        self.final.unlink(missing_ok=True)
        self.path.unlink(missing_ok=True)

    def rewind(self, frames: int) -> None:
        """Get ready to append after so many frames, which it must hold."""
        if self.path.exists():  # Frames that were written but not tallied will come again.
            dtype, start = self._layout()
            with writable(self.path):
                os.truncate(self.path, start + frames * dtype.itemsize)
        elif frames:  # A finished point is being extended.
            with replacing(self.path) as file:
                for arrays in self._read_final():
                    _write_entries(file, arrays)

    def append(self, arrays: Arrays) -> None:
        with writable(self.path), self.path.open("ab") as file:
            _write_entries(file, arrays)
            file.flush()
            os.fsync(file.fileno())  # No saved tally may count frames that a crash would lose.

    def publish(self, frames: int) -> None:
        """Turn the journal into the .npz file, sorted by drop and then by frame."""
        if not self.path.exists():
            return
        keys = [(part["frame"].copy(), part["drop"].copy()) for part in self._read_journal(frames)]
        order = np.lexsort(np.concatenate(keys, axis=1))
        dtype, start = self._layout()
        with writable(self.final):
            self.final.parent.mkdir(exist_ok=True)
        with replacing(self.final) as file, zipfile.ZipFile(file, "w") as archive:
            for name in (dtype.names or ())[:-1]:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    kind, shape = npy.dtype_to_descr(dtype[name].base), dtype[name].shape
                    header = {"descr": kind, "fortran_order": False, "shape": (frames, *shape)}
                    npy.write_array_header_1_0(member, header)
                    for chunk in _chunks(frames, dtype.itemsize):
                        # Mapped anew each time, or all its pages would count as ours.
                        entries: NDArray[Any] = np.memmap(self.path, dtype, "r", start, frames)
                        member.write(entries[name][order[chunk]].tobytes())
        with writable(self.path):
            self.path.unlink()

    def load(self, done: NDArray[np.int32]) -> dict[str, NDArray[Any]]:
        """The published arrays, whole."""
        if not _are_done(self._read_final(), done):
            raise Damaged(self.final)
        with checking(self.final), np.load(self.final) as stored:
            return dict(stored)

    def _layout(self) -> tuple[np.dtype[Any], int]:
        """The type of the entries, and where they start."""
        with checking(self.path), self.path.open("rb") as file:
            return _read_header(file)[1], file.tell()

    def _read_journal(self, frames: int) -> Iterator[Arrays]:
        with checking(self.path), self.path.open("rb") as file:
            _, dtype = _read_header(file)
            for chunk in _chunks(frames, dtype.itemsize):
                entries = _read_rows(file, dtype, len(chunk))
                if entries[_CHECKSUM].tolist() != _checksums(entries):
                    raise Damaged(self.path)
                yield {name: entries[name] for name in dtype.names or ()}

    def _read_final(self) -> Iterator[Arrays]:
        """The archive checks each member's checksum as its last byte is read."""
        with checking(self.final), self.final.open("rb") as file, ExitStack() as stack:
            archive = stack.enter_context(open_archive(file))
            members = {
                name.removesuffix(".npy"): stack.enter_context(archive.open(name))
                for name in archive.namelist()
            }
            headers = {name: _read_header(member) for name, member in members.items()}
            rows = {name: np.dtype((kind, shape[1:])) for name, (shape, kind) in headers.items()}
            (frames,) = {shape[0] for shape, _ in headers.values()}
            for chunk in _chunks(frames, sum(row.itemsize for row in rows.values())):
                yield {name: _read_rows(members[name], rows[name], len(chunk)) for name in members}
            if any(member.read(1) for member in members.values()):
                raise Damaged(self.final)


def _chunks(rows: int, row_bytes: int) -> Iterator[range]:
    step = max(1, _BYTES_AT_ONCE // row_bytes)
    return (range(rows)[first : first + step] for first in range(0, rows, step))


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    npy.read_magic(file)
    shape, _, dtype = npy.read_array_header_1_0(file)
    return shape, dtype


def _read_rows(file: IO[bytes], row: np.dtype[Any], count: int) -> NDArray[Any]:
    return np.frombuffer(file.read(count * row.itemsize), row, count)


def _write_entries(file: IO[bytes], arrays: Arrays) -> None:
    columns = [(name, array.dtype, array.shape[1:]) for name, array in arrays.items()]
    entries = np.empty(len(arrays["drop"]), [*columns, (_CHECKSUM, "<u4")])
    for name, array in arrays.items():
        entries[name] = array
    entries[_CHECKSUM] = _checksums(entries)
    if not file.tell():
        np.save(file, entries[:0])
    file.write(entries.data)


def _checksums(entries: NDArray[Any]) -> list[int]:
    """A CRC for each entry. It covers the dtype too, and so the journal's header."""
    start = zlib.crc32(repr(entries.dtype.descr).encode())
    rows = entries.view(np.uint8).reshape(len(entries), -1)
    return [zlib.crc32(row, start) for row in rows[:, : -entries[_CHECKSUM].itemsize]]


def _are_done(parts: Iterable[Arrays], done: NDArray[np.int32]) -> bool:
    """Whether these are the first `done` frames of each drop, once each."""
    with suppress(Damaged, FileNotFoundError, KeyError):
        drops = np.repeat(np.arange(len(done)), done)
        frames = np.arange(len(drops)) - (np.cumsum(done) - done)[drops]
        keys = np.concatenate([np.stack([part["frame"], part["drop"]]) for part in parts], axis=1)
        return np.array_equal(keys[:, np.lexsort(keys)], [frames, drops])
    return False
