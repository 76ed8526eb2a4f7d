"""run.json: what was asked of a study, and which points that makes."""

import json
import platform
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata
from math import inf
from pathlib import Path
from typing import Any

from apnet.core.version import VERSION
from apnet.errors import InputError
from apnet.files.access import reading
from apnet.files.arrays import split_reference
from apnet.results.state import hashable
from apnet.results.storage import write_file
from apnet.settings.validation import Sweep, flag

FORMAT_VERSION = 2
RECORD = "run.json"
INPUTS = ".inputs"  # the folder of the graphs and arrays that were given in Python
LIMITS = ("drops", "frames", "min_errors")  # the settings that may grow

_PACKAGES = ("numpy", "scipy", "numba", "mpi4py", "networkx")

Record = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    """A point as it was last asked for. Its state may lag behind."""

    settings: dict[str, Any]
    inputs: dict[str, str]
    superseded: bool = False  # The study's command no longer makes it, so it is only kept.


def write_record(folder: Path, sweep: Sweep, ranks: int, points: list[Entry]) -> None:
    words = ["mpirun", "-n", str(ranks)] * (ranks > 1) + ["python", "-m", "apnet.run"]
    for name, values in sweep.items():
        words += [flag(name), *map(str, values)]
    versions = {"apnet": VERSION} | {name: metadata.version(name) for name in _PACKAGES}
    settings = [{name: _finite(v) for name, v in point.settings.items()} for point in points]
    names = dict.fromkeys(name for one in settings for name in one)
    record = {
        "format_version": FORMAT_VERSION,
        "command": shlex.join(words),
        "ranks": ranks,
        "versions": {"python": platform.python_version()} | versions,
        "settings": {name: _distinct(one.get(name) for one in settings) for name in names},
        "points": [
            vars(point) | {"settings": one} for point, one in zip(points, settings, strict=True)
        ],
    }
    write_file(folder / RECORD, json.dumps(record, indent=1).encode())


def _finite(value: Any) -> Any:
    """JSON has no infinity."""
    return str(value) if value in (inf, -inf) else value


def _distinct(values: Iterable[Any]) -> Any:
    found = [value for value in dict.fromkeys(values) if value is not None]
    return found if len(found) > 1 else next(iter(found), None)


def read_record(folder: Path) -> tuple[Record, list[Entry]]:
    with reading(folder / RECORD, "the record of a study"):
        record = json.loads((folder / RECORD).read_bytes())
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was written by a later apnet. Upgrade to use it.")
        # Format 1 leaves out of a point what does not apply to it.
        empty = dict.fromkeys(record["settings"] if record["format_version"] == 1 else ())
        points = []
        for point in record["points"]:
            settings = {
                name: float(value) if value in ("inf", "-inf") else value
                for name, value in hashable(empty | point["settings"]).items()
            }
            points.append(Entry(settings, point["inputs"], point.get("superseded", False)))
        return record, points


def asked(record: Record) -> dict[str, list[str]]:
    """The settings that the user gave, with their values as the command spells them."""
    given: dict[str, list[str]] = {}
    values: list[str] = []
    for word in shlex.split(record["command"]):
        if word.startswith("--"):
            values = given.setdefault(word[2:].replace("-", "_"), [])
        else:
            values.append(word)
    return given


def relocated(value: Any, folder: Path) -> Any:
    """A file in a study's `.inputs` is the one in `folder`, wherever the study lay before."""
    if not isinstance(value, str) or Path(value).parent.name != INPUTS:
        return value
    here = str(folder.expanduser().resolve() / INPUTS / Path(value).name)
    return here if Path(split_reference(here)[0]).is_file() else value


def has_grown(name: str, was: dict[str, Any], now: dict[str, Any]) -> bool:
    """Whether one of the `LIMITS` is higher now. An empty `min_errors` is no limit at all."""
    return bool((now[name] or inf) > (was[name] or inf))
