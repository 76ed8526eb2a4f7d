"""Which of today's points each stored point is, going by what the user asked for.

Defaults are not compared, so a later apnet may add settings and change defaults freely.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from apnet.errors import InputError
from apnet.files.arrays import split_reference
from apnet.metrics.accuracy import MODEL_SETTINGS
from apnet.results.record import LIMITS, Entry, has_grown
from apnet.results.state import Description
from apnet.settings.kinds import FILE
from apnet.settings.validation import DECLARED, Sweep

Settings = dict[str, Any]


class _Gap(Enum):
    """Why a setting has another value in today's point than in a stored one."""

    GROWN = auto()  # more frames, drops or errors are wanted
    RESOLVED = auto()  # the same is asked for, but apnet now makes something else of it
    APPLIED = auto()  # the same is asked for, and the point no longer ignores it
    OTHER = auto()  # these are two points of one sweep
    CHANGED = auto()  # the user asks for something else


class Heir(NamedTuple):
    """One of today's points that may take a stored point's place. The nearest sorts first."""

    reread: int  # how many settings apnet now takes otherwise
    limits: tuple[float, ...]  # how far each has grown
    renamed: bool  # whether its files have other names
    place: int  # among today's points
    covered: bool  # whether the stored point's figures answer it


class Matcher:
    def __init__(
        self,
        stored: Sequence[Entry],
        then: Mapping[str, list[str]],
        points: Sequence[Description],
        now: Sweep,
    ) -> None:
        self.points, self.today = points, [_by_content(point) for point in points]
        # The receivers are swept by default, and a topology's file may set the number of APs.
        self.names = list(dict.fromkeys(["receiver", *now, *then, "aps"]))
        self.then, self.now = _spelled(then, stored), _spelled(now, points)
        self._index = cache(self._make_index)

    def heirs(self, old: Entry, folder: Path) -> list[Heir]:
        """None at all if apnet no longer makes the point; an error if the user no longer asks."""
        was = _by_content(old)
        fixed = tuple(name for name in self.names if name not in LIMITS)
        signals = tuple(name for name in fixed if name in MODEL_SETTINGS)
        for names in (fixed, signals, ()):  # A large sweep cannot try all pairs.
            places = self._index(names).get(tuple(map(was.get, names)), [])
            gaps = {place: self._gaps(was, self.today[place]) for place in places}
            fitting = [p for p in places if {_Gap.OTHER, _Gap.CHANGED}.isdisjoint(gaps[p].values())]
            if fitting:
                return sorted(self._heir(old, place, gaps[place]) for place in fitting)
        nearest = min(gaps, key=lambda p: _count(gaps[p], _Gap.OTHER, _Gap.CHANGED))
        changed = [name for name, gap in gaps[nearest].items() if gap is _Gap.CHANGED]
        if changed and not old.superseded:
            name = changed[0]
            before, after = old.settings[name], self.points[nearest].settings.get(name)
            edited = f"read another version of {before}"
            raise refusal(
                folder, edited if before == after else f"has {name} = {before}, not {after}"
            )
        return []

    def grown(self, was: Settings, now: Settings) -> list[str]:
        """The limits that the user has raised."""
        return [n for n in LIMITS if n in self.names and self._gap(n, was, now) is _Gap.GROWN]

    def _make_index(self, names: tuple[str, ...]) -> dict[tuple[Any, ...], list[int]]:
        index = defaultdict(list)
        for place, settings in enumerate(self.today):
            index[tuple(map(settings.get, names))].append(place)
        return index

    def _heir(self, old: Entry, place: int, gaps: dict[str, _Gap]) -> Heir:
        now = self.points[place].settings
        resolved, applied = _count(gaps, _Gap.RESOLVED, _Gap.APPLIED)
        limits = tuple(now[name] or float("inf") if name in gaps else 0 for name in LIMITS)
        renamed = any(old.settings[name] != now.get(name) for name in old.inputs)
        return Heir(resolved + applied, limits, renamed, place, not applied)

    def _gaps(self, was: Settings, now: Settings) -> dict[str, _Gap]:
        return {name: gap for name in self.names if (gap := self._gap(name, was, now))}

    def _gap(self, name: str, was: Settings, now: Settings) -> _Gap | None:
        before, after = was.get(name), now.get(name)
        if before == after:
            return None
        if name in LIMITS:
            if was["capture"] and name != "min_errors":  # Its drops may be counted anew.
                return None
            return _Gap.GROWN if has_grown(name, was, now) else _Gap.CHANGED
        if name not in was:  # A new setting's default is what apnet did before it.
            is_default = name in DECLARED and after == DECLARED[name].default
            return _Gap.RESOLVED if is_default else _Gap.OTHER
        if name not in self.now:
            return _Gap.OTHER if name == "receiver" and name not in self.then else _Gap.CHANGED
        values = self.now[name]
        if str(before) in values:
            return _Gap.OTHER if str(after) in values else _Gap.RESOLVED
        if name not in self.then or not self.then[name] <= values:
            return _Gap.CHANGED
        return _Gap.APPLIED if before is None else _Gap.RESOLVED


def refusal(folder: Path, cause: str) -> InputError:
    return InputError(
        f"{folder} holds another study: it {cause}. Name another --out; only more frames, drops or"
        " sweep values extend a study."
    )


def _count(gaps: dict[str, _Gap], *kinds: _Gap) -> tuple[int, ...]:
    return tuple(map(list(gaps.values()).count, kinds))


def content(point: Entry | Description, name: str) -> str:
    """What a setting names, wherever it lies: a file's digest, and the variable or class in it."""
    value = point.settings[name]
    is_data = name not in DECLARED or FILE in DECLARED[name].metadata
    return f"{point.inputs[name]}:{split_reference(value)[1] if is_data else value.split(':')[-1]}"


def _by_content(point: Entry | Description) -> Settings:
    return point.settings | {name: content(point, name) for name in point.inputs}


def _spelled(
    given: Mapping[str, list[Any]], points: Iterable[Entry | Description]
) -> dict[str, set[str]]:
    """The values given, as words, with files by their content."""
    files = {(name, p.settings[name]): content(p, name) for p in points for name in p.inputs}
    return {name: {files.get((name, str(v)), str(v)) for v in given[name]} for name in given}
