"""A receiver, fusion rule or codec with its settings, and how a user's class is found by name."""

import importlib
import importlib.util
import inspect
import sys
import zlib
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from apnet.core.form import Form
from apnet.errors import InputError
from apnet.plugins.codec import Codec
from apnet.plugins.fusion import Fusion
from apnet.plugins.receiver import Receiver

_INTERFACES: dict[str, tuple[type, list[str]]] = {
    "receiver": (Receiver, ["run"]),
    "fusion": (Fusion, ["fuse"]),
    "codec": (Codec, ["encode", "decode"]),
}
_CHOICES: dict[str, list[Any]] = {
    "needs_truth": [None, "channel", "symbols"],
    "evidence_form": [form.value for form in Form],
}
_MAY_BE_ANNOTATED = {"fuses_evidence", "takes_clusters", "linear"}  # The manual has allowed it.
_GIVEN: dict[str, Any] = {}  # the classes that were passed in Python, by name


@dataclass(frozen=True, eq=False)
class Part[T]:
    """A class and its settings. A user's class travels by name, and other ranks load it anew."""

    kind: str  # receiver, fusion or codec
    name: str
    source: type[T] | Path  # the built-in class, or the folder from which to look for a user's
    settings: dict[str, Any]

    def __str__(self) -> str:
        return f"The {self.kind} {self.name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return Part, (self.kind, self.name, self.source, self.settings)

    @cached_property
    def cls(self) -> type[T]:
        if isinstance(self.source, Path):
            return load(self.kind, self.name, self.source)
        return with_settings(self.kind, self.name, self.source)

    @cached_property
    def traits(self) -> T:
        """An instance that only answers questions about the part, and does no AP's work."""
        return self.create()

    def create(self) -> T:
        """APs share no instance, so nothing passes between them but over the links."""
        return self.cls(**self.settings)


def is_plugin(name: str) -> bool:
    return ":" in name


def name_of(cls: type) -> str:
    """A name by which this process finds the class, even one that a function has defined."""
    name = f"{cls.__module__}:{cls.__qualname__}"
    _GIVEN[name] = cls
    return name


def load(kind: str, name: str, folder: Path) -> type:
    """The class that `module:Class` or `file.py:Class` names, as a dataclass."""
    source, _, attribute = name.rpartition(":")
    module = _module(source, folder)
    base, methods = _INTERFACES[kind]
    cls = getattr(module, attribute, None) or _GIVEN.get(name)
    if cls is None:
        fitting = [n for n, c in vars(module).items() if _extends(c, base)]
        hint = f"Its {kind} classes: {', '.join(fitting)}." if fitting else "Define it there."
        where = getattr(module, "__file__", None) or source
        raise InputError(f"{where} has no class {attribute!r}. {hint}")
    if not _extends(cls, base):
        raise InputError(f"{name} is no {kind}: it must subclass apnet.plugins.{base.__name__}.")
    for method in methods:
        if not cls.in_lanes and getattr(cls, method) is getattr(base, method):
            raise InputError(f"The {kind} {name} must define the method `{method}`.")
    return with_settings(kind, name, cls)


def with_settings(kind: str, name: str, cls: Any) -> type:
    """The class as a dataclass, whose fields are its settings."""
    base = _INTERFACES[kind][0]
    if cls is base:  # The idle codec has no settings.
        return _INTERFACES[kind][0]
    for ancestor in reversed(cls.__mro__):
        if _extends(ancestor, base) and "__dataclass_fields__" not in vars(ancestor):
            _make_dataclass(ancestor, name)
    _check_attributes(cls, base, name)
    if fields(cls) and not cls.__dataclass_params__.init:
        raise InputError(
            f"{name} has settings, so it must not define __init__. Rename that to __post_init__."
        )
    return cls  # type: ignore[no-any-return]


def _check_attributes(cls: type, base: type, name: str) -> None:
    """Those by which a part describes itself must be what the base class takes them for."""
    settings = {field.name for field in fields(cls)} - _MAY_BE_ANNOTATED
    for key in (key for key in vars(base) if not key.startswith("_")):
        value, usual = getattr(cls, key), getattr(base, key)
        fits = callable(value) == callable(usual) and value in _CHOICES.get(key, [value])
        if key in settings or not fits:
            wanted = " or ".join(map(repr, _CHOICES.get(key, [])))
            raise InputError(
                f"{name} defines {key!r}, which {base.__name__} has too. Rename it, or give it"
                f" {wanted or 'a value like the base class has'}, with no annotation."
            )


def _make_dataclass(cls: type, name: str) -> None:
    """An __init__ that the user wrote stays in force, in subclasses too."""
    inherited = getattr(cls, "__dataclass_params__", None)
    frozen, init = (inherited.frozen, inherited.init) if inherited else (False, True)
    try:
        dataclass(cls, kw_only=True, frozen=frozen, init=init and "__init__" not in vars(cls))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} has a faulty setting: {error}. Each needs an annotation, and a default that"
            " is a number, a string, a boolean or None, such as `step: float = 0.5`."
        ) from None


def source_file(name: str, folder: Path) -> str | None:
    """None for code typed into an interpreter."""
    file = getattr(_module(name.rpartition(":")[0], folder), "__file__", None)
    return file if file and Path(file).is_file() else None


def _extends(candidate: Any, base: type) -> bool:
    return inspect.isclass(candidate) and issubclass(candidate, base) and candidate is not base


def _module(source: str, folder: Path) -> ModuleType:
    if source.endswith(".py"):
        return _from_file(folder / Path(source).expanduser())
    _search_also(folder)
    try:
        if all(source.split(".")):
            return sys.modules.get(source) or _import_afresh(source)
    except ModuleNotFoundError as error:
        if not f"{source}.".startswith(f"{error.name}."):
            raise  # The module is there; something that it imports is not.
    raise InputError(
        f"There is no module {source!r} in {folder} or on Python's path. Write module:Class, or"
        " path/to/file.py:Class."
    )


def _import_afresh(name: str) -> ModuleType:
    importlib.invalidate_caches()  # A notebook may have written the file a moment ago.
    return importlib.import_module(name)


def _from_file(file: Path) -> ModuleType:
    if not file.is_file():
        raise InputError(f"There is no file {file}. Name it as path/to/file.py:Class.")
    # A name for each version of each file: it shadows no module, and an edit takes effect.
    version = f"{file} {file.stat().st_mtime_ns}"
    name = f"{file.stem}_{zlib.crc32(version.encode()):08x}"
    if name not in sys.modules:
        _search_also(file.parent)
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _search_also(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
