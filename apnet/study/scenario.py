"""A scenario file's settings, and how flags or keyword arguments override them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from apnet import topology
from apnet.files.access import PathLike
from apnet.files.scenario import read_scenario
from apnet.settings.validation import as_list
from apnet.study.catalogue import BUILT_IN
from apnet.study.plan import FILE_SETTINGS

_ALTERNATIVES = {"power_dbm": "snr_db", "snr_db": "power_dbm"}


def load_scenario(path: PathLike | None) -> dict[str, Any]:
    """Its settings, not yet checked. A file that it names is looked for beside it first."""
    if path is None:
        return {}
    folder, names = Path(path).parent, set(topology.BUILT_IN).union(*BUILT_IN.values())

    def locate(value: Any) -> Any:
        if not isinstance(value, str) or value in names:
            return value
        is_there = any((folder / file).is_file() for file in (value, value.rpartition(":")[0]))
        return str(folder / value) if is_there else value

    settings = read_scenario(path)
    paths = settings.keys() & {*FILE_SETTINGS, *BUILT_IN}
    return settings | {name: [locate(one) for one in as_list(settings[name])] for name in paths}


def override(scenario: Mapping[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """`given` wins. One way to set the power replaces the other too, unless it is only unset."""
    replaced = {
        other
        for name, other in _ALTERNATIVES.items()
        if any(str(value).lower() != "none" for value in as_list(given.get(name)))
    }
    return {name: value for name, value in scenario.items() if name not in replaced} | given
