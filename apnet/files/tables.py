"""Text tables as people and spreadsheets save them, split into rows of cells."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from apnet.errors import InputError
from apnet.files.access import PathLike, read_text, reading

# A spreadsheet's #N/A or #REF! is a bad value, not a comment.
_COMMENT = re.compile(r"""\s*"?(?!#N/A|#[A-Z/0]+[!?])(#+|%+|//|```)\s*(\w+:\s+)?""")
_UNIT = re.compile(r"(?i)|-|[(\[].*[)\]]|[kcm]?m|met(re|er)s|ft|deg(rees)?|°|%|[µμum]s|.bps|rounds")
_PLAIN = re.compile(r"(?i)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf)")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([, ']\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([. ']\d{3})+(,\d*)?"),
}


class Row(NamedTuple):
    line: int
    cells: list[str]  # stripped, with no blank ones at the end

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    source: str
    rows: list[Row]
    separator: str = ","
    comments: list[Row] = field(default_factory=list)  # those above the first row
    header: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def error(self, row: Row, problem: str) -> InputError:
        return InputError(f"{self.source}, line {row.line}: {problem}")

    def under_header(self, is_header: Callable[[list[str]], bool]) -> Table | None:
        """The rows below the header, which may follow a title or be a comment; None if none."""
        for place, row in enumerate(self.rows[:50]):
            if is_header(row.cells):
                return self.from_row(place + 1, row.cells)
        width = max(len(row.cells) for row in self.rows)
        for row in reversed(self.comments):
            if len(row.cells) == width and is_header(row.cells):
                return self.from_row(0, row.cells)
        return None

    def from_row(self, start: int, header: list[str]) -> Table:
        """The rows from `start` on. A row of units joins the header, and a repeated one goes."""
        rows = [row for row in self.rows[start:] if row.cells != header]
        notes = list(self.notes)
        if titles := self.rows[: max(start - bool(header), 0)]:
            notes.append(f"{self.source}: skipped the title, up to line {titles[-1].line}")
        if header and rows and all(map(_UNIT.fullmatch, rows[0].cells)):
            units = rows.pop(0)
            header = [f"{name} {units.cell(i).strip('-')}".strip() for i, name in enumerate(header)]
        if not rows:
            raise InputError(f"{self.source} has a header but no rows below it. Add the data.")
        widest = max(rows, key=lambda row: len(row.cells))
        spare = len(header) - len(widest.cells)
        # Between spaces, a name of two words would shift every column after it.
        if header and (spare < 0 or (spare and self.separator == " ")):
            raise self.error(
                widest,
                f"there are {len(widest.cells)} values under {len(header)} column names. Give "
                "each column one name, write decimals with a point, and quote text that holds "
                "a separator.",
            )
        return replace(self, rows=rows, header=header, notes=notes)

    def number(self, row: Row, column: int) -> float:
        text = row.cell(column)
        values = {mark: value for mark in ".," if (value := _parse(text, mark)) is not None}
        if len(set(values.values())) == 1:
            return values.popitem()[1]
        if values and self._decimal_mark:
            return values[self._decimal_mark]
        name = self.header[column] if self.header else f"column {column + 1}"
        if values:
            low, high = sorted(values.values(), key=abs)
            problem = f"{text} ({name}) may be {low:g} or {high:g}. Write {low:.4f} or {high:g}."
        elif text:
            problem = f"{text[:40]!r} ({name}) is not a number. Write it as in -12.5."
        else:
            problem = f"{name} has no value. Fill it in, or remove the line."
        raise self.error(row, problem)

    @cached_property
    def _decimal_mark(self) -> str | None:
        """What settles 1.234 and 1,234: the file's other numbers, or else its separator."""
        cells = {cell for row in self.rows for cell in row.cells if "." in cell or "," in cell}
        fits = ([mark for mark in ".," if _parse(cell, mark) is not None] for cell in cells)
        shown = {marks[0] for marks in fits if len(marks) == 1}
        if not shown:
            usual = "," if self.separator == ";" else "."
            other = "." if usual == "," else ","
            return None if any(other in cell and is_number(cell) for cell in cells) else usual
        return shown.pop() if len(shown) == 1 else None


def read_table(path: PathLike) -> Table:
    """Cells split at tabs, semicolons, commas, bars or spaces; blank rows and comments go."""
    lines = read_text(path).split("\n")
    if re.fullmatch(r'"?sep=."?\s*', lines[0]):  # Excel's hint
        lines[0] = ""
    remarks = {n: line for n, line in enumerate(lines, 1) if _COMMENT.match(line)}
    data = ["" if n in remarks else re.sub(r"\s#\s[^\"]*$", "", s) for n, s in enumerate(lines, 1)]
    separator = _separator([line for line in data if line.strip()][:200])
    with reading(path, "a table; check its quotation marks"):
        rows = _split(data, separator)
    if not rows:
        raise InputError(f"{path} holds no data, only blank lines or comments. Add the data.")
    comments = [
        Row(number, [cell.strip(' "') for cell in _tidy(text, separator).split(separator)])
        for number, line in remarks.items()
        if number < rows[0].line and (text := _COMMENT.sub("", line, count=1).rstrip(" \t,;"))
    ]
    margin = min(next(i for i, cell in enumerate(row.cells) if cell) for row in rows)
    rows = [Row(row.line, row.cells[margin:]) for row in rows] if margin else rows
    notes = []
    if len(rows) > 1 and re.fullmatch(r"(?i)(grand )?(totals?|sum):?", rows[-1].cells[0]):
        notes.append(f"{path}: skipped the totals on line {rows.pop().line}")
    return Table(str(path), rows, separator, comments, notes=notes)


def is_number(text: str) -> bool:
    return _parse(text, ".") is not None or _parse(text, ",") is not None


def whole(text: str) -> int | None:
    """The integer that 7, 07, 7.0 or 7e0 stands for."""
    if text.isdecimal() and len(text) < 100:
        return int(text)
    value = None if _GROUPED["."].fullmatch(text) else _parse(text.replace(",", "."), ".")
    return int(value) if value is not None and math.isfinite(value) and value % 1 == 0 else None


def words(name: str) -> list[str]:
    """A column name's words, each once, in lower case: "Rate (Mbps)" gives rate, mbps."""
    plain = unicodedata.normalize("NFKC", name).lower().replace("μ", "u")
    return list(dict.fromkeys(re.findall(r"[^\W_]+|%", plain)))


@lru_cache(maxsize=1024)
def _parse(text: str, decimal_mark: str) -> float | None:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
    if _GROUPED[decimal_mark].fullmatch(text):
        text = re.sub(rf"[^-+\d{decimal_mark}]", "", text)
    if decimal_mark == ",":
        text = "" if "." in text else text.replace(",", ".")
    return float(text) if _PLAIN.fullmatch(text) else None


def _tidy(line: str, separator: str) -> str:
    """Where spaces separate: one between cells, and none before a unit such as (m)."""
    if separator != " ":
        return line
    return " ".join(re.sub(r'\s#[^"]*$|(?<=\w) (?=[(\[])', "", line).split())


def _separator(lines: list[str]) -> str:
    """The first separator that splits at least half of the lines."""
    bare = [re.sub(r'"[^"]*"|\{.*\}', "_", line).strip(" ") for line in lines]
    # Among bare numbers, tabs and spaces are alike, however they are mixed.
    numeric = all(re.fullmatch(r"[-+.\deE \t]*", line) for line in bare)
    for separator in "" if numeric else "\t;|,":
        if 2 * sum(_splits(line, separator) for line in bare) >= len(bare):
            return separator
    return " "


def _splits(line: str, separator: str) -> bool:
    parts = line.split()
    if separator == "," and len(parts) > 1:  # in "1 2 0,5" the comma is a decimal one
        return any("," in part and not re.fullmatch(r"[-+]?\d+,[\de+-]+%?", part) for part in parts)
    if separator == "\t":  # tabs that only indent or align are spaces
        return "\t" in line.strip() and not re.search(r"[,;]\t|(^|\t)[-\d.]+ +[-\d.]+(\s|$)", line)
    return separator in line


def _split(lines: list[str], separator: str) -> list[Row]:
    lines = [_tidy(line, separator) for line in lines]
    # Strict, so that an unclosed quote cannot swallow the rows below; spaces after one may go.
    text = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', "\n".join(lines), flags=re.MULTILINE)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows = []
    for record in reader:
        cells = [cell.strip() for cell in record]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(reader.line_num, cells))
    return rows
