"""Files that appear whole or not at all."""

import csv
import os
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
def replacing(path: Path, mode: str = "wb", **options: Any) -> Iterator[IO[Any]]:
    draft = path.with_name(f".{path.name}.part")
    with writable(path):
        try:
            with draft.open(mode, **options) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_table(path: Path, columns: Iterable[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with replacing(path, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        write_rows(file, columns, rows)


def write_rows(file: IO[str], columns: Iterable[str], rows: Iterable[Mapping[str, Any]]) -> None:
    writer = csv.DictWriter(file, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _as_text(cell) for name, cell in row.items()} for row in rows)


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
