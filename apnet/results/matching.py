"""Matches a folder's stored points to the points requested now, by the settings that were given.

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
from apnet.settings.validation import DECLARED, FILE_SETTINGS, Sweep

Settings = dict[str, Any]


class _Cause(Enum):
    """Why a setting has another value in a requested point than in a stored one."""

    GROWN = auto()  # more frames, drops or errors are wanted
    REINTERPRETED = auto()  # the same is asked for, but apnet now makes something else of it
    APPLIED = auto()  # the same is asked for, and the point no longer ignores it
    OTHER = auto()  # these are two points of one sweep
    CHANGED = auto()  # the user asks for something else


class Match(NamedTuple):
    """A requested point that may continue or replace a stored one. The closest sorts first."""

    reinterpreted: int  # how many settings apnet now takes otherwise
    limits: tuple[float, ...]  # how far each has grown
    renamed: bool  # whether its files have other names
    position: int  # among the requested points
    answered: bool  # whether the stored figures hold for it


class Matcher:
    """`then` and `now` are the values given for each setting, in the stored command and today."""

    def __init__(
        self,
        stored: Sequence[Entry],
        then: Mapping[str, list[str]],
        points: Sequence[Description],
        now: Sweep,
    ) -> None:
        self.points, self.requested = points, [_by_content(point) for point in points]
        # The receivers are swept by default, and a topology's file may set the number of APs.
        self.names = list(dict.fromkeys(["receiver", *now, *then, "aps"]))
        self.then, self.now = _as_text(then, stored), _as_text(now, points)
        self._lookup = cache(self._make_lookup)

    def matches(self, old: Entry, folder: Path) -> list[Match]:
        """Closest first; none if apnet no longer makes the point. Raises if the user changed it."""
        was = _by_content(old)
        fixed = tuple(name for name in self.names if name not in LIMITS)
        signals = tuple(name for name in fixed if name in MODEL_SETTINGS)
        for names in (fixed, signals, ()):  # A large sweep cannot try all pairs.
            positions = self._lookup(names).get(tuple(map(was.get, names)), [])
            causes = {p: self._causes(was, self.requested[p]) for p in positions}
            conflicts = {p: _count(causes[p], _Cause.OTHER, _Cause.CHANGED) for p in positions}
            if fitting := [p for p in positions if not any(conflicts[p])]:
                return sorted(self._match(old, p, causes[p]) for p in fitting)
        nearest = min(positions, key=conflicts.__getitem__)
        changed = [name for name, cause in causes[nearest].items() if cause is _Cause.CHANGED]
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
        return [n for n in LIMITS if n in self.names and self._cause(n, was, now) is _Cause.GROWN]

    def _make_lookup(self, names: tuple[str, ...]) -> dict[tuple[Any, ...], list[int]]:
        lookup = defaultdict(list)
        for position, settings in enumerate(self.requested):
            lookup[tuple(map(settings.get, names))].append(position)
        return lookup

    def _match(self, old: Entry, position: int, causes: dict[str, _Cause]) -> Match:
        now = self.points[position].settings
        reinterpreted, applied = _count(causes, _Cause.REINTERPRETED, _Cause.APPLIED)
        limits = tuple(now[name] or float("inf") if name in causes else 0 for name in LIMITS)
        renamed = any(old.settings[name] != now.get(name) for name in old.inputs)
        return Match(reinterpreted + applied, limits, renamed, position, not applied)

    def _causes(self, was: Settings, now: Settings) -> dict[str, _Cause]:
        return {name: cause for name in self.names if (cause := self._cause(name, was, now))}

    def _cause(self, name: str, was: Settings, now: Settings) -> _Cause | None:
        before, after = was.get(name), now.get(name)
        if before == after:
            return None
        if name in LIMITS:
            if was["capture"] and name != "min_errors":  # Its drops may be counted anew.
                return None
            return _Cause.GROWN if has_grown(name, was, now) else _Cause.CHANGED
        if name not in was:  # A new setting's default is what apnet did before it.
            is_default = name in DECLARED and after == DECLARED[name].default
            return _Cause.REINTERPRETED if is_default else _Cause.OTHER
        if name not in self.now:
            return _Cause.OTHER if name == "receiver" and name not in self.then else _Cause.CHANGED
        values = self.now[name]
        if str(before) in values:
            return _Cause.OTHER if str(after) in values else _Cause.REINTERPRETED
        if name not in self.then or not self.then[name] <= values:
            return _Cause.CHANGED
        return _Cause.APPLIED if before is None else _Cause.REINTERPRETED


def refusal(folder: Path, cause: str) -> InputError:
    return InputError(
        f"{folder} holds another study: it {cause}. Name another --out; only more frames, drops or"
        " sweep values extend a study."
    )


def _count(causes: dict[str, _Cause], *kinds: _Cause) -> tuple[int, ...]:
    return tuple(map(list(causes.values()).count, kinds))


def content(point: Entry | Description, name: str) -> str:
    """What a setting names, wherever it lies: a file's digest, and the variable or class in it."""
    value = point.settings[name]
    is_data = name not in DECLARED or name in FILE_SETTINGS
    return f"{point.inputs[name]}:{split_reference(value)[1] if is_data else value.split(':')[-1]}"


def _by_content(point: Entry | Description) -> Settings:
    return point.settings | {name: content(point, name) for name in point.inputs}


def _as_text(
    given: Mapping[str, list[Any]], points: Iterable[Entry | Description]
) -> dict[str, set[str]]:
    """The values given, as text, with files by their content."""
    files = {(name, p.settings[name]): content(p, name) for p in points for name in p.inputs}
    return {name: {files.get((name, str(v)), str(v)) for v in given[name]} for name in given}
