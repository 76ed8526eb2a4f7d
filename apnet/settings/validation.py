"""From what a user wrote, in a flag, a file or a call, to checked values."""

import difflib
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pydantic

from apnet.errors import InputError
from apnet.settings.declare import FILE, Declared, declared_in
from apnet.settings.job import GROUPS, JobSettings

Sweep = dict[str, list[Any]]  # the values given for each setting

_SEVERAL = "give several values with spaces between them, or as a list in a scenario or in Python."

DECLARED = {name: one for group in GROUPS for name, one in declared_in(group).items()}
FILE_SETTINGS = [name for name, one in DECLARED.items() if FILE in one.metadata]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def suggest(word: str, known: Iterable[str], otherwise: str) -> str:
    if "," in word:
        return _SEVERAL
    close = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f"did you mean {close[0]}?" if close else otherwise


def as_list(values: Any) -> list[Any]:
    several = isinstance(values, list | tuple | range) or np.ndim(values) == 1
    return [v.item() if isinstance(v, np.generic) else v for v in (values if several else [values])]


def validate(given: Mapping[str, Any], declared: Mapping[str, Declared]) -> Sweep:
    sweep = {}
    for name, values in given.items():
        if name not in declared:
            hint = suggest(name, declared, "--help lists the settings.")
            raise InputError(f"There is no setting {name!r}; {hint}")
        checked = [_check(name, declared[name], value) for value in as_list(values)]
        sweep[name] = list(dict.fromkeys(checked))
        if not checked:
            raise InputError(f"{name} has no value; give one, or leave it out.")
        if len(sweep[name]) > 1 and declared[name].group is JobSettings:
            raise InputError(f"{name} takes one value, not {len(checked)}.")
    return sweep


def _readings(value: Any, has_default: bool) -> list[Any]:
    """What a word may mean, the likeliest first: QPSK is qpsk, 1e3 is 1000, and "none" unsets."""
    if not isinstance(value, str):
        return [value]
    word = value.strip().lower()
    if word == "none":
        return [value, word, None] if has_default else [None, value, word]
    return (
        [value, word, float(word)] if re.fullmatch(r"\d+(\.\d+)?e\+?\d+", word) else [value, word]
    )


def _check(name: str, declared: Declared, value: Any) -> Any:
    adapter = pydantic.TypeAdapter(declared.hint, config={"coerce_numbers_to_str": True})
    complaint = ""
    for attempt in _readings(value, declared.default is not None):
        try:
            checked = adapter.validate_python(attempt)
        except pydantic.ValidationError as error:
            complaint = complaint or error.errors()[0]["msg"].replace("Input should", "it should")
            continue
        if isinstance(value, bool) and not isinstance(checked, bool):
            complaint = "it is not a switch"
        elif isinstance(checked, float) and math.isnan(checked):
            complaint = "it should be a number"
        else:
            return checked
    if isinstance(value, str) and re.search(r"[,;:]", value):
        raise InputError(
            f"{name} cannot be {value!r}: write a decimal with a point, and {_SEVERAL}"
        )
    raise InputError(f"{name} cannot be {value!r}: {complaint}.")
