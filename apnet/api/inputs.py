"""Python objects as settings. Those that stand for files become files, named by their content."""

import hashlib
import io
import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse

from apnet.errors import InputError
from apnet.files.access import PathLike
from apnet.files.graphs import normalise
from apnet.files.tables import whole
from apnet.plugins.part import name_of
from apnet.results.record import INPUTS, RECORD
from apnet.results.storage import Damaged, checking, writable, write_file
from apnet.settings.validation import FILE_SETTINGS
from apnet.study.sweep import load_scenario, override


class Inputs:
    """Keeps the files in a hidden part of `folder`, so that the recorded command works."""

    def __init__(self, folder: Path, notify: Callable[[str], None]) -> None:
        self.folder, self.notify = folder.expanduser().resolve() / INPUTS, notify
        self.added: list[Path] = []

    def settings(self, scenario: PathLike | None, given: Mapping[str, Any]) -> dict[str, Any]:
        """As the command line would give them; `given` overrides the scenario."""
        base = load_scenario(scenario)
        return override(base, {name: self._values(name, value) for name, value in given.items()})

    def discard_unused(self) -> None:
        """After a refusal, leave the folder as it was."""
        record = self.folder.with_name(RECORD)
        in_use = record.read_text(encoding="utf-8") if self.added and record.exists() else ""
        for file in self.added:
            if json.dumps(file.name)[1:-1] not in in_use:
                file.unlink()
        if self.added and not any(self.folder.iterdir()):
            self.folder.rmdir()

    def _values(self, name: str, value: Any) -> Any:
        if name not in FILE_SETTINGS:
            return [_plain(v) for v in value] if isinstance(value, list | tuple) else _plain(value)
        return [self._file(name, one) for one in (value if _is_sweep(value) else [value])]

    def _file(self, name: str, value: Any) -> str | None:
        if value is None or isinstance(value, str | os.PathLike):
            return None if value is None else str(os.fspath(value))
        if isinstance(value, nx.Graph):
            return self._graph(value)
        if isinstance(value, pd.DataFrame) and name not in ("gains", "channels"):
            text = value.to_csv(index=value.index.name is not None, lineterminator="\n").encode()
            return self._keep(name, ".csv", text)
        named = value if isinstance(value, Mapping) else {name: value}
        arrays = {str(key): _numbers(str(key), named[key]) for key in sorted(named, key=str)}
        # Another Python or NumPy may have written other bytes for the same arrays.
        for kept in sorted(self.folder.glob(f"{name}-*.npz")):
            if _holds(kept, arrays):
                return str(kept)
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)  # type: ignore[arg-type]
        return self._keep(name, ".npz", buffer.getvalue())

    def _graph(self, given: nx.Graph) -> str:
        graph = normalise(given, given.name or "The graph")
        for note in graph.graph["notes"][1:]:  # The first comes again when the file is read.
            self.notify(note)
        ids = [name for _, name in graph.nodes(data="name")]
        numbers = [whole(name) for name in ids]
        renumbers = any(
            set(numbers) == set(span) and numbers != list(span)
            for span in (range(len(ids)), range(1, len(ids) + 1))
        )
        if renumbers or len(set(ids)) < len(ids):  # As ids, such names would move or merge APs.
            ids = list(graph)
        nodes = [{"id": ids[ap], "label": label} for ap, label in graph.nodes(data="label")]
        links = [{"source": ids[a], "target": ids[b]} | own for a, b, own in graph.edges(data=True)]
        text = json.dumps({"nodes": nodes, "edges": links}, sort_keys=True).encode()
        return self._keep(re.sub(r"\W+", "_", str(given.name))[:40] or "graph", ".json", text)

    def _keep(self, stem: str, suffix: str, content: bytes) -> str:
        path = self.folder / f"{stem}-{hashlib.sha256(content).hexdigest()[:10]}{suffix}"
        if not path.exists() or path.read_bytes() != content:
            with writable(self.folder):
                self.folder.mkdir(parents=True, exist_ok=True)
            write_file(path, content)
            self.added.append(path)
        return str(path)


def _holds(file: Path, arrays: Mapping[str, NDArray[Any]]) -> bool:
    with suppress(Damaged), checking(file), file.open("rb") as stream, np.load(stream) as kept:
        return list(kept) == list(arrays) and all(
            (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())
            for a, b in zip(kept.values(), arrays.values(), strict=True)
        )
    return False


def _plain(value: Any) -> Any:
    if isinstance(value, type):
        return name_of(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _is_sweep(value: Any) -> bool:
    """Whether this lists several inputs, and not the rows or numbers of one array."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind == "U" and value.ndim == 1
    return isinstance(value, list | tuple) and all(map(_is_whole_input, value))


def _is_whole_input(item: Any) -> bool:
    if item is None or isinstance(item, str | os.PathLike | nx.Graph | Mapping):
        return True
    dimensions = getattr(item, "ndim", 0)
    return dimensions > 1 or (dimensions == 1 and np.iscomplexobj(item))


def _numbers(name: str, value: Any) -> NDArray[Any]:
    try:
        array = np.asarray(value.toarray() if issparse(value) else value, order="C")
    except ValueError:
        array = np.empty(0, object)
    if array.dtype.kind not in "biufc":
        raise InputError(
            f"{name} is no regular array of numbers. Give one, a file's name, or a list of those."
        )
    return array
