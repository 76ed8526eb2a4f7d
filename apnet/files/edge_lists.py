"""Edge lists: a link a row, with its two ends and then its properties."""

import ast
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from apnet.errors import InputError
from apnet.files.access import reading
from apnet.files.network import LINK_PROPERTIES, Link, Network, property_name
from apnet.files.tables import Row, Table, is_number, whole, words

_SOURCES = {"source", "src", "from", "start", "origin"}
_TARGETS = {"target", "dst", "dest", "destination", "to", "end"}
_FILLERS = {"node", "ap", "id", "name", "site"}
_MEASURES = {
    *("loss", "delay", "rate", "latency"),
    *("weight", "w", "cost", "length", "distance", "dist", "m", "km", "capacity", "bandwidth"),
}
_NUMBERED_END = re.compile(r"(node|ap|site|end|endnodes|vertex|router|id)_?[12abijuv]|[ijuv]")
_ARROW = re.compile(r"<?-+>?")
_ADD_HEADER = "Start the file with a header such as 'source,target,loss'."


def headed(table: Table) -> Table | None:
    """The rows below a header that says which columns are the source and the target."""
    if found := table.under_header(lambda cells: _end_columns(cells) is not None):
        return found
    # A comment that names link properties is the header even if the rows do not fit it.
    for row in table.comments:
        if _end_columns(row.cells) == (0, 1) and _names_properties(row.cells):
            return table.from_row(0, row.cells)
    return None


def from_edge_list(table: Table) -> Network:
    counts: list[int] = []
    if not table.header:
        table, counts = _without_counts(_plain_header(table))
    a, b = _ends(table)
    _check_columns(table)
    links = [_link(table, row, a, b) for row in table.rows]
    nodes: dict[str, dict[str, str]] = {end: {} for link in links for end in (link.a, link.b)}
    spelling: dict[str, str] = {}
    for node in nodes:
        if (other := spelling.setdefault(node.casefold(), node)) != node:
            raise InputError(
                f"{table.source} has both {other!r} and {node!r}. Spell them alike if they are "
                "one node, and rename one if they are two."
            )
    if counts and counts not in ([len(nodes)], [len(links)], [len(nodes), len(links)]):
        raise InputError(
            f"{table.source} starts with the counts {' and '.join(map(str, counts))}, but then "
            f"has {len(nodes)} nodes and {len(links)} links. Correct the counts or the links."
        )
    return Network(nodes, links, notes=table.notes)


def _end_columns(cells: list[str]) -> tuple[int, int] | None:
    names = ["".join(word for word in words(cell) if word not in _FILLERS) for cell in cells]
    source, target = (
        [i for i, name in enumerate(names) if name in known] for known in (_SOURCES, _TARGETS)
    )
    # In prose, such as "Links from 1 to 9", the two words are not side by side.
    if len(source) == len(target) == 1 and (
        abs(source[0] - target[0]) == 1 or not {"from", "to"} & set(names)
    ):
        return source[0], target[0]
    return None


def _numbered_ends(cells: list[str]) -> list[int]:
    """Columns such as node1 and node2, which could also be the names of two linked nodes."""
    return [i for i, cell in enumerate(cells) if _NUMBERED_END.fullmatch("_".join(words(cell)))]


def _ends(table: Table) -> Sequence[int]:
    if named := _end_columns(table.header):
        return named
    if len(numbered := _numbered_ends(table.header)) == 2:
        return numbered
    if all(_MEASURES & set(words(name)) for name in table.header[2:]):
        return 0, 1
    raise InputError(
        f"Cannot tell which of the columns {', '.join(table.header)} in {table.source} are a "
        "link's ends. Name them source and target; if that line is a title, begin it with #."
    )


def _names_properties(cells: list[str]) -> bool:
    if any(cell.startswith("{") or is_number(cell) for cell in cells):
        return False
    return any(property_name(cell) in LINK_PROPERTIES for cell in cells[2:])


def _plain_header(table: Table) -> Table:
    """Set aside titles and a header of other words. Their first cells name no linked node."""
    if found := table.under_header(_names_properties):
        return found
    uses = Counter(cell for row in table.rows for cell in row.cells[:2])

    def is_apart(row: Row) -> bool:
        return all(not is_number(cell) and (uses[cell] == 1 or not cell) for cell in row.cells[:2])

    apart = list(takewhile(is_apart, table.rows))
    below = table.rows[len(apart) :]
    if not apart or not below:
        return table
    cells, link = apart[-1].cells, below[0]
    numbered = all(is_number(cell) for row in below for cell in row.cells[:2])
    if len(cells) != len(link.cells) or len(cells) == 1:
        return table.from_row(len(apart), [])
    above_numbers = any(
        is_number(a) > is_number(b) for a, b in zip(link.cells[2:], cells[2:], strict=True)
    )
    alike = any(row.cells[0].startswith(cells[0][:-1]) for row in below if len(cells[0]) > 1)
    if numbered or above_numbers or (len(_numbered_ends(cells)) == 2 and not alike):
        return table.from_row(len(apart), cells)
    return table  # perhaps a link that is cut off from the rest, which must be reported


def _without_counts(table: Table) -> tuple[Table, list[int]]:
    """Set aside the numbers of nodes and links with which some formats begin."""
    if table.header:
        return table, []
    head = list(takewhile(lambda row: len(row.cells) == 1, table.rows[:-1][:2]))
    first, rest = table.rows[0], table.rows[1:]
    ends = {cell for row in rest for cell in row.cells[:2]}
    if rest and [whole(cell) for cell in first.cells] == [len(ends), len(rest)]:
        if len(rest[0].cells) == 2:
            raise table.error(
                first,
                "this may be a link, or the numbers of nodes and links. If it is a link, add the "
                "header 'source,target'; if not, remove it.",
            )
        head = [first]
    counts = [count for row in head for cell in row.cells if (count := whole(cell)) is not None]
    rows = [_without_arrow(row) for row in table.rows[len(head) :]]
    _check_shape(table, rows)
    return replace(table, rows=rows), counts


def _check_shape(table: Table, rows: list[Row]) -> None:
    """With no header, the rows must look like links and like nothing else."""
    widths = [len(list(takewhile(lambda cell: cell[:1] != "{", row.cells))) for row in rows]
    usual = Counter(widths).most_common(1)[0][0]
    for row, width in zip(rows, widths, strict=True):
        if width != usual:
            raise table.error(
                row,
                f"it has {width} values, but other lines have {usual}. Give one link a line, "
                f"and begin other lines with #. {_ADD_HEADER}",
            )
    names = {row.cells[0] for row in rows if not is_number(row.cells[0])}
    if usual > 2 and len(names) == len(rows) > 1 and any(is_number(r.cells[1]) for r in rows):
        raise table.error(
            rows[0],
            "each row is a name and then numbers. If this is an adjacency matrix, give it one "
            f"column for each row. If it is an edge list: {_ADD_HEADER}",
        )


def _without_arrow(row: Row) -> Row:
    return Row(row.line, row.cells[:1] + row.cells[2:]) if _ARROW.fullmatch(row.cell(1)) else row


def _check_columns(table: Table) -> None:
    names = [property_name(name) for name in table.header]
    if names[:2] == ["x", "y"] and not _end_columns(table.header):
        raise InputError(f"{table.source} holds positions, not links. Give it as --ap-positions.")
    for given, name in zip(table.header, names, strict=True):
        for known, (meaning, _) in LINK_PROPERTIES.items():
            if name == known and names.count(name) > 1:
                raise InputError(f"{table.source} has two columns {known}. Keep one.")
            if name != known and known.split("_")[0] in name.split("_"):
                raise InputError(
                    f"{table.source} has a column {given!r}. To use it, call it {known} and give "
                    f"{meaning}; to leave it out, give it an unrelated name."
                )


def _link(table: Table, row: Row, a: int, b: int) -> Link:
    ends = [row.cell(a), row.cell(b)]
    if not all(ends):
        raise table.error(row, "a link needs two ends, as in '0 1' or '0,1'. Add the other one.")
    # Unless the header names the ends, fractions show a file of another kind.
    if any(whole(end) is None and is_number(end) for end in ends) and not _end_columns(
        table.header
    ):
        raise table.error(row, f"a link's ends are whole numbers or names. {_ADD_HEADER}")
    source, target = (end if (n := whole(end)) is None else str(n) for end in ends)
    if not table.header and row.cell(2).startswith("{"):  # as NetworkX writes attributes
        with reading(f"{table.source}, line {row.line},", "a link with attributes"):
            text = table.separator.join(row.cells[2:])
            text = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", text)
            return Link(source, target, dict(ast.literal_eval(text)), row.line)
    names = table.header or [f"column {i + 1}" for i in range(len(row.cells))]
    values = {
        name: _property(table, row, column) if property_name(name) in LINK_PROPERTIES else None
        for column, name in enumerate(names)
        if name and column not in (a, b)
    }
    return Link(source, target, values, row.line)


def _property(table: Table, row: Row, column: int) -> float | None:
    text = row.cell(column)
    if text in ("", "-"):
        return None
    if text.endswith("%") and property_name(table.header[column]) == "loss":
        return table.number(Row(row.line, [*row.cells[:column], text[:-1].strip()]), column) / 100
    return table.number(row, column)
