"""Sizes that follow from users' files, and must agree with each other and with the settings."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from annotated_types import Le

from apnet.errors import InputError
from apnet.settings.model import ModelSettings
from apnet.settings.validation import DECLARED


class Sizes:
    """Settles `aps`, `users` and the like, remembering where each came from."""

    def __init__(self, settings: ModelSettings, given: Collection[str]) -> None:
        self._settings, self._given = settings, given
        self._found: dict[str, Any] = {}
        self._sources: dict[str, str] = {}

    def found(self, source: str, **sizes: int) -> None:
        for name, size in sizes.items():
            limit = next(bound.le for bound in DECLARED[name].metadata if isinstance(bound, Le))
            if size > limit:  # type: ignore[operator]
                raise InputError(
                    f"{source} has {name} = {size}, and the limit is {limit}. Check its axes."
                )
            if name in self._given and getattr(self._settings, name) != size:
                raise InputError(
                    f"{source} has {name} = {size}, but {name} is set to "
                    f"{getattr(self._settings, name)}. Leave that setting out."
                )
            if self._found.setdefault(name, size) != size:
                raise InputError(
                    f"{source} has {name} = {size}, but {self._sources[name]} has "
                    f"{self._found[name]}. Check their axes, and that they are of one network."
                )
            self._sources[name] = source

    def offered(self, **sizes: int) -> None:
        """Sizes that hold only where the user has not chosen."""
        self._found |= {name: size for name, size in sizes.items() if name not in self._given}

    def settled(self) -> ModelSettings:
        """The settings, with the sizes that were found."""
        return replace(self._settings, **self._found)
