"""A study's files: each is written whole or not at all, and checked for damage when it is read."""

import csv
import errno
import io
import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from apnet.errors import InputError

# A spreadsheet takes a cell that starts with one of these for a formula, unless ' precedes it.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


@contextmanager
def writable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Results saved before are whole. Make room, or"
            " name a folder that may be written with --out."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    draft = path.with_name(f".{path.name}.part")
    with writable(path):
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_file(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def as_csv(columns: Iterable[str], rows: Iterable[Mapping[str, Any]]) -> bytes:
    text = io.StringIO(newline="")
    writer = csv.DictWriter(text, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _as_text(cell) for name, cell in row.items()} for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


class Damaged(InputError):
    """A file whose work is done again, unlike one that cannot be read just now."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is cut short or damaged. Run the study's command again, with its folder as"
            " --out, to make it anew."
        )


@contextmanager
def checking(path: Path) -> Iterator[None]:
    """Turn a parser's error into `Damaged`. EINVAL is one too: a seek before the file's start."""
    try:
        yield
    except InputError, MemoryError, FileNotFoundError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise InputError(
                f"Cannot read {path}: {error.strerror}. Check its permissions and its disk."
            ) from error
        raise Damaged(path) from error


def open_archive(file: IO[bytes]) -> zipfile.ZipFile:
    """Open a zip file, and check its index against its count of members, as it has no CRC."""
    archive = zipfile.ZipFile(file)
    file.seek(-12, os.SEEK_END)
    if int.from_bytes(file.read(2), "little") != len(archive.namelist()):
        raise zipfile.BadZipFile("members are missing")
    return archive
