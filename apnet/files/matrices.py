"""Adjacency matrices, and how to tell one from an edge list."""

import numpy as np

from apnet.core.arrays import Floats
from apnet.errors import InputError
from apnet.files.network import Link, Network
from apnet.files.tables import Row, Table, is_number

_FIX = (
    "Start an edge list with the header 'source,target'. Make an adjacency matrix square, "
    "with 1 for a link and 0 elsewhere, also on its diagonal."
)


def is_matrix(values: Floats, source: str) -> bool:
    """Whether bare numbers are an adjacency matrix, or else an edge list. Never a guess."""
    count, width = values.shape
    ends = np.sort(values[:, :2], axis=1)
    is_list = (
        width > 1
        and bool(np.all(ends == np.round(ends)) and np.all(ends >= 0))
        and bool(np.all(ends[:, 0] != ends[:, 1]))
        and len(np.unique(ends, axis=0)) == count
    )
    if count == width:
        fits = (
            set(np.diag(values)) in ({0}, {1}, {np.inf})
            or bool(np.isin(values, (0, 1)).all())
            or (width > 2 and np.array_equal(values, values.T))
        )
        if fits != is_list:
            return fits
    # Repeats and loops are normal in a long, narrow list, but also in a matrix that lost a row.
    elif is_list or width == 2 or (ends.max() > 1 and (width == 3 or count > 2 * width)):
        return False
    raise InputError(
        f"Cannot tell whether the {count} x {width} numbers in {source} are an edge list or an "
        f"adjacency matrix. {_FIX}"
    )


def from_matrix(values: Floats, names: list[str], source: str) -> Network:
    """A link wherever the matrix is neither 0 nor infinite."""
    if len(bad := np.argwhere(~(values >= 0))):
        row, column = bad[0]
        raise InputError(
            f"{source} has {values[row, column]:g} in row {row + 1}, column {column + 1}. "
            "An adjacency matrix has 1 for a link, and 0 elsewhere."
        )
    linked = (values != 0) & np.isfinite(values)
    pairs = np.argwhere(np.triu(linked | linked.T)).tolist()
    weighted = bool(np.any(values[linked] != 1))
    return Network(
        {name: {} for name in names},
        [Link(names[a], names[b], {}) for a, b in pairs],
        directed=not np.array_equal(linked, linked.T),
        notes=[f"{source}: every entry but 0 is a link; its size is ignored"] if weighted else [],
    )


def matrix_in(table: Table) -> Network | None:
    """The table as an adjacency matrix, with or without names; None if it is an edge list."""
    if labelled := _with_both_labels(table):
        return labelled
    width = len(table.rows[-1].cells)
    skip = int(not is_number(table.rows[-1].cells[0]))  # a column of names
    start = len(table.rows)
    while start and _is_numeric(table.rows[start - 1], skip, width):
        start -= 1
    rows, above = table.rows[start:], table.rows[:start]
    if not rows or any(len(row.cells) > 1 and _is_numeric(row, 0, len(row.cells)) for row in above):
        return None
    if skip and (len(rows) != width - 1 or width < 4):
        return None
    names = [row.cells[0] for row in rows] if skip else []
    if above and not skip and len(above[-1].cells) == width:
        names = above[-1].cells
    values = np.array([[table.number(row, i) for i in range(skip, width)] for row in rows])
    if len(rows) == width + 1 > 3 and _counts(values[0]) and not np.diag(values[1:]).any():
        names, values = rows[0].cells, values[1:]
    elif len(rows) == width > 3 and _counts(values[0, 1:]) and _counts(values[1:, 0]):
        raise InputError(
            f"The first row and column of {table.source} may be node numbers or links. "
            "Remove them, or leave the corner cell empty."
        )
    if not is_matrix(values, table.source):
        return None
    if len(set(names)) != len(values):
        names = [str(number) for number in range(len(values))]
    return from_matrix(values, names, table.source)


def _with_both_labels(table: Table) -> Network | None:
    """Names along the top and down the side, in any order; a blank cell is no link."""
    for place, header in enumerate(table.rows[:50]):
        count = len(table.rows) - place - 1
        if count < 2 or len(header.cells) not in (count, count + 1):
            continue
        rows = table.rows[place + 1 :]
        corner, columns = header.cells[:-count], header.cells[-count:]
        names = [row.cells[0] for row in rows]
        if set(names) != set(columns) or len(set(names)) < count or any(map(is_number, corner)):
            continue
        widths = {len(row.cells) for row in rows}
        if not corner and widths == {count}:  # the shape of an edge list whose names recur
            continue
        if max(widths) > count + 1:
            widest = max(rows, key=lambda row: len(row.cells))
            raise table.error(widest, f"a matrix of {count} nodes has {count} values a row.")
        order = [columns.index(name) + 1 for name in names]
        values = [[table.number(row, i) if row.cell(i) else 0 for i in order] for row in rows]
        return from_matrix(np.array(values, float), names, table.source)
    return None


def _is_numeric(row: Row, skip: int, width: int) -> bool:
    return len(row.cells) == width and all(map(is_number, set(row.cells[skip:])))


def _counts(values: Floats) -> bool:
    """Whether they run 0, 1, 2, ... or 1, 2, 3, ..."""
    return values[0] in (0, 1) and bool(np.all(np.diff(values) == 1))
