"""How a setting is declared: once, as a dataclass field that is both a TOML key and a flag."""

from collections.abc import Callable
from dataclasses import field
from typing import Annotated, Any

FILE = "file"  # marks, in its annotation, a setting that names a file

# The name of a file, or "file:variable" for one array in a file that holds several.
type File = Annotated[str | None, FILE]


def setting[T](default: T, help: str, *, when: Callable[[Any], bool] | None = None) -> T:
    """A field of a settings group. Its annotation gives the type and the allowed range.

    `when` says, given all the settings of a point, whether this one applies to it. One that
    does not apply is left empty in the results, and does not multiply the point in a sweep.

    >>> from dataclasses import dataclass
    >>> @dataclass
    ... class Mine:
    ...     step: float = setting(0.5, "How far an estimate moves in an iteration.")
    >>> Mine().step
    0.5
    """
    return field(default=default, metadata={"help": help, "when": when})
