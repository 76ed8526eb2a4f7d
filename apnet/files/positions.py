"""AP and user positions, from tables and from arrays."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from apnet.core.arrays import Floats
from apnet.errors import InputError
from apnet.files.access import PathLike
from apnet.files.arrays import is_array_file, select
from apnet.files.geodesy import project
from apnet.files.tables import Table, is_number, read_table, whole, words

_AXES = {
    "x": ("x", "xpos", "posx", "east", "easting"),
    "y": ("y", "ypos", "posy", "north", "northing"),
    "z": ("z", "zpos", "posz", "height"),
    "latitude": ("lat", "latitude"),
    "longitude": ("lon", "lng", "long", "longitude"),
}
_METRES = {"km": 1e3, "cm": 1e-2, "mm": 1e-3, "ft": 0.3048, "feet": 0.3048}
_ROLES = {"ap": "AP", "bs": "AP", "ue": "user", "user": "user"}
_FILLERS = {
    *("pos", "position", "coord", "coordinate", "loc", "location", "site", "node", "antenna"),
    *("in", "m", "metres", "meters", "deg", "degrees", "dd", "wgs84", *_ROLES),
}
_NAME_THE_COLUMNS = "Name the columns x and y (metres), or latitude and longitude (degrees)."


@dataclass(frozen=True)
class Positions:
    aps: Floats | None  # (L, 2) in metres, or (L, 3) with heights
    users: Floats | None
    notes: list[str]
    ap_names: list[str] | None = None


@dataclass
class _Sites:
    source: str
    metres: Floats | None = None  # (N, 2)
    degrees: Floats | None = None  # (N, 2): latitude, longitude
    heights: Floats | None = None
    names: list[str] | None = None
    notes: list[str] = field(default_factory=list)


def read_positions(aps: PathLike | None, users: PathLike | None) -> Positions:
    """Positions in metres. Latitudes and longitudes of both files share one projection."""
    references = {"AP": aps, "user": users}
    files = {role: _read(str(path), role) for role, path in references.items() if path is not None}
    degrees = [sites.degrees for sites in files.values() if sites.degrees is not None]
    projected = bool(files) and len(degrees) == len(files)
    if projected:
        sources = " and ".join(sites.source for sites in files.values())
        for sites, metres in zip(files.values(), project(degrees, sources), strict=True):
            sites.metres = metres
    points, notes = {}, []
    for role, sites in files.items():
        if sites.metres is None:
            raise InputError(
                f"{sites.source} gives latitudes and longitudes, but the other positions are in "
                "metres. Give APs and users in the same way."
            )
        points[role] = sites.metres
        if sites.heights is not None:
            points[role] = np.column_stack([sites.metres, sites.heights])
        notes += [_describe(sites.source, points[role], role, projected), *sites.notes]
    names = files["AP"].names if "AP" in files else None
    return Positions(points.get("AP"), points.get("user"), notes, names)


def _describe(source: str, points: Floats, role: str, projected: bool) -> str:
    width, depth = np.ptp(points[:, :2], axis=0)
    repeats = len(points) - len(np.unique(points, axis=0))
    return (
        f"{source}: {len(points)} {role} positions over {width:,.0f} m by {depth:,.0f} m"
        + (", from latitude and longitude" if projected else "")
        + (", with heights" if points.shape[1] == 3 else "")
        + (f"; {repeats} repeat an earlier position, and are kept" if repeats else "")
    )


def _read(reference: str, role: str) -> _Sites:
    if Path(reference).suffix.lower() in (".graphml", ".gml", ".json", ".xlsx", ".xls"):
        raise InputError(f"Positions are not read from {reference}. Give CSV, .mat or .npz.")
    if is_array_file(reference):
        sites = _from_array(reference)
    else:
        table = read_table(reference)
        headed = table.under_header(_has_axes)
        sites = _from_columns(headed, role) if headed else _from_bare_table(table)
    for values in (sites.metres, sites.degrees, sites.heights):
        if values is not None and len(bad := np.argwhere(~np.isfinite(values))):
            raise InputError(f"{reference}: position {bad[0, 0] + 1} is not finite. Correct it.")
    if sites.degrees is None and sites.metres is not None:
        span, far = np.ptp(sites.metres, axis=0).max(), np.abs(sites.metres).max()
        if 0 < span < 0.5 and 2 < far <= 180:
            raise InputError(
                f"The positions in {reference} lie within {span:.2g} of each other, like degrees "
                "and unlike metres. Give them as CSV columns named latitude and longitude."
            )
    return sites


def _from_array(reference: str) -> _Sites:
    values = np.asarray(select(reference)[...])
    shape = values.shape
    if values.dtype.kind == "c":
        if values.size and values.size == max(shape, default=1):
            return _Sites(
                reference, np.column_stack([values.real.flat, values.imag.flat]).astype(float)
            )
    elif values.size and (values := np.atleast_2d(values)).ndim == 2:
        for points in (values, values.T):
            if points.shape[1] in (2, 3):
                return _from_points(reference, points.astype(float))
    raise InputError(
        f"{reference} is a {values.dtype} array of shape {shape}. Positions are N x 2 or N x 3 "
        "in metres, or one vector of complex numbers x + iy."
    )


def _from_points(source: str, points: Floats) -> _Sites:
    return _Sites(source, points[:, :2], heights=points[:, 2] if points.shape[1] == 3 else None)


def _from_bare_table(table: Table) -> _Sites:
    """With no header, a row is x, y and perhaps a height, after a name if there is one."""
    first = table.rows[0].cells
    named = int(not is_number(first[0]))
    numbers = first[named:]
    if len(numbers) not in (2, 3) or not all(map(is_number, numbers)):
        raise table.error(
            table.rows[0],
            f"found {', '.join(first)[:100]!r}, but no positions. {_NAME_THE_COLUMNS}",
        )
    table = table.from_row(0, ["name"] * named + ["x", "y", "z"][: len(numbers)])
    points = np.column_stack([_column(table, i) for i in range(named, len(first))])
    if len(numbers) == 3 and len(points) > 1:
        numbered = np.all(np.diff(points[:, 0]) == 1)
        if numbered or not np.all((points[:, 2] >= 0) & (points[:, 2] <= 100)):
            raise InputError(
                f"The three columns of {table.source} may be id, x, y or x, y, z. Add a header."
            )
    sites = _from_points(table.source, points)
    sites.names = [row.cells[0] for row in table.rows] if named else None
    sites.notes = [*table.notes, f"{table.source}: no header, so read as {', '.join(table.header)}"]
    return sites


def _axis(name: str) -> str | None:
    core = [word for word in words(name) if word not in _FILLERS and word not in _METRES]
    return next((axis for axis, names in _AXES.items() if "".join(core) in names), None)


def _has_axes(cells: list[str]) -> bool:
    axes = set(map(_axis, cells))
    return {"x", "y"} <= axes or {"latitude", "longitude"} <= axes


def _from_columns(table: Table, role: str) -> _Sites:
    table = _rows_of(table, role)
    columns: dict[str, Floats] = {}
    for i, name in enumerate(table.header):
        axis = _axis(name)
        if axis is None and (near := set(words(name)[:1]) & {"x", "y", "z"}):
            raise InputError(
                f"{table.source} has a column {name!r}. To use it, call it {near.pop()} and give "
                "metres; to leave it out, give it an unrelated name."
            )
        if axis in columns:
            raise InputError(f"{table.source} has two columns for {axis}. Keep one.")
        if axis and any(row.cell(i) for row in table.rows):
            scale = next((_METRES[word] for word in words(name) if word in _METRES), 1.0)
            columns[axis] = scale * _column(table, i)

    def pair(a: str, b: str) -> Floats | None:
        return np.column_stack([columns[a], columns[b]]) if {a, b} <= set(columns) else None

    metres, degrees = pair("x", "y"), pair("latitude", "longitude")
    if metres is None and degrees is None:
        raise InputError(f"{table.source} has a column of coordinates with no values. Fill it in.")
    return _Sites(table.source, metres, degrees, columns.get("z"), _names(table), table.notes)


def _rows_of(table: Table, role: str) -> Table:
    """One file may list APs and users, told apart by a column."""
    for i, name in enumerate(table.header):
        roles = [_ROLES.get(row.cell(i).lower()) for row in table.rows]
        if name.lower() in ("type", "kind", "role") and {"AP", "user"} <= set(roles):
            rows = [row for row, its in zip(table.rows, roles, strict=True) if its == role]
            note = f"{table.source}: took the {len(rows)} of {len(roles)} rows that are {role}s"
            return replace(table, rows=rows, notes=[*table.notes, note])
    return table


def _names(table: Table) -> list[str] | None:
    for i, name in enumerate(table.header):
        if words(name) and set(words(name)) <= {"name", "id", "label", "ap", "node", "site"}:
            cells = [row.cell(i) for row in table.rows]
            return [cell if (n := whole(cell)) is None else str(n) for cell in cells]
    return None


def _column(table: Table, column: int) -> Floats:
    return np.array([table.number(row, column) for row in table.rows])
