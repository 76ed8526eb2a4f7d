"""Tells a damaged file, whose work is done again, from one that cannot be read just now."""

import errno
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from apnet.errors import InputError


class Damaged(InputError):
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
