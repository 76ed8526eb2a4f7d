"""How a setting is declared: once, as a dataclass field that is both a TOML key and a flag."""

import typing
from collections.abc import Callable
from dataclasses import MISSING, field, fields
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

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


class Declared(NamedTuple):
    hint: Any
    default: Any
    help: str
    when: Callable[[Any], bool] | None
    group: type

    @property
    def metadata(self) -> list[Any]:
        """The bounds and markers in its annotation."""
        return [note for kind in _kinds(self.hint) for note in getattr(kind, "__metadata__", ())]

    @property
    def is_switch(self) -> bool:
        return bool in _kinds(self.hint)

    @property
    def described(self) -> str:
        """The help, with the choices if they are a fixed few."""
        literals = [kind for kind in _kinds(self.hint) if get_origin(kind) is Literal]
        choices = [str(word) for kind in literals for word in get_args(kind)]
        return self.help + (f" One of {', '.join(choices)}." if choices else "")


def _kinds(hint: Any) -> list[Any]:
    """An annotation and all that it is made of. A `type` statement hides those behind its name."""
    if isinstance(hint, typing.TypeAliasType):
        return _kinds(hint.__value__)
    members = get_args(hint)[: 1 if get_origin(hint) is Annotated else None]
    return [hint, *(kind for member in members for kind in _kinds(member))]


def declared_in(group: type) -> dict[str, Declared]:
    hints = typing.get_type_hints(group, include_extras=True)
    return {
        field.name: Declared(
            hints[field.name],
            None if field.default is MISSING else field.default,
            field.metadata.get("help", ""),
            field.metadata.get("when"),
            group,
        )
        for field in fields(group)
    }
