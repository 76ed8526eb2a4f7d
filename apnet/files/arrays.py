"""Named arrays in NumPy, MATLAB and HDF5 files. Nothing is ever unpickled."""

import re
import uuid
from collections import UserDict
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from apnet.errors import InputError
from apnet.files.access import PathLike, existing, reading

SUFFIXES = (".npz", ".npy", ".mat", ".h5", ".hdf5")


class Array(Protocol):
    """Numbers that may still be on disk: `[a:b]` and `[...]` give NumPy arrays."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, key: Any, /) -> NDArray[Any]: ...


Loaders = dict[str, Callable[[], Array]]


class _Arrays(UserDict[str, Any]):
    """Loads a variable when it is asked for, so that the file's other contents do not matter."""

    def __init__(self, path: PathLike, loaders: Loaders) -> None:
        super().__init__({name: cache(load) for name, load in loaders.items()})
        self._path = path

    def __getitem__(self, name: str) -> Array:
        load = self.data[name]
        with reading(f"{self._path}:{name}", "an array of numbers"):
            array: Array = load()
        if array.dtype.kind not in "biufc":
            raise InputError(f"{self._path}:{name} does not hold numbers. Save a numeric array.")
        return array


def open_arrays(path: PathLike) -> Mapping[str, Array]:
    """A file's variables, with the axes that their author saw. A struct's are `struct.field`."""
    file = existing(path)
    with reading(path, "a NumPy, MATLAB or HDF5 file"):
        with file.open("rb") as stream:
            head = stream.read(128)
        if head.startswith(b"\x93NUMPY"):
            return _Arrays(path, {file.stem: partial(np.load, file, "r", allow_pickle=False)})
        if head.startswith(b"PK"):
            archive = np.load(file, allow_pickle=False)
            return _Arrays(path, {name: partial(archive.get, name) for name in archive})
        if head.startswith(b"# Created by Octave"):
            raise InputError(f"{path} is in Octave's text format. Save it with save -v7.")
        is_matlab_hdf5 = head.startswith(b"MATLAB 7.")  # "7.0" in early releases; v7 has "5.0"
        if file.suffix.lower() == ".mat" and not (is_matlab_hdf5 or head.startswith(b"\x89HDF")):
            return _Arrays(path, _matlab_variables(file))
        if file.suffix.lower() not in (".mat", ".h5", ".hdf5") and not head.startswith(b"\x89HDF"):
            raise InputError(f"{path} is not a .npz, .npy, .mat or .h5 file. Save it as one.")
        _require_h5py(path)
        from apnet.files.hdf5 import variables

        return _Arrays(path, dict(variables(file, matlab=is_matlab_hdf5)))


def split_reference(reference: PathLike) -> tuple[str, str | None]:
    """The path and the variable of "file.mat:variable"; other colons belong to the path."""
    suffixes = "|".join(map(re.escape, SUFFIXES))
    found = re.fullmatch(rf"(.*(?:{suffixes})):(.*)", str(reference), re.IGNORECASE)
    return (found[1], found[2].strip() or None) if found else (str(reference), None)


def is_array_file(reference: PathLike) -> bool:
    return split_reference(reference)[0].lower().endswith(SUFFIXES)


def select(reference: PathLike) -> Array:
    """The array that "file.mat:variable" names; a file's only variable needs no name."""
    path, name = split_reference(reference)
    arrays = open_arrays(path)
    if not arrays:
        raise InputError(f"{path} holds no arrays. Save the numbers as a plain numeric array.")
    if name is None and len(arrays) == 1:
        (name,) = arrays
    if name is None or name.lstrip("/") not in arrays:
        problem = "holds several variables" if name is None else f"has no variable {name!r}"
        raise InputError(
            f"{path} {problem}. Name one of {', '.join(list(arrays)[:30])}, "
            f"as in {path}:{next(iter(arrays))}."
        )
    return arrays[name.lstrip("/")]


def check_writable(path: PathLike) -> None:
    """Refuse a format that `write_arrays` cannot write, before the arrays are made."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES or suffix == ".npy":
        raise InputError(f"Cannot tell the format of {path}. End its name in .npz, .mat or .h5.")
    if suffix in (".h5", ".hdf5"):
        _require_h5py(path)


def _require_h5py(path: PathLike) -> None:
    if not find_spec("h5py"):
        raise InputError(
            f"{path} needs h5py, the library for HDF5, which is not installed. Use Python 3.14,"
            " where it comes with apnet, or install apnet's extra `hdf5`. Or use .npz, or a .mat"
            " file saved with -v7."
        )


def write_arrays(path: PathLike, arrays: Mapping[str, Any]) -> None:
    """Write a new .npz, .mat or .h5 file, whole or not at all."""
    check_writable(path)
    file = Path(path)
    draft = file.with_name(f".{uuid.uuid4().hex}{file.suffix.lower()}")
    try:
        if file.exists():
            raise FileExistsError
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            _write(draft, arrays)
            file.touch(exist_ok=False)  # claims the name, which a rename alone would overwrite
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
    except FileExistsError as error:
        taken = error.filename or path
        raise InputError(f"{taken} exists already. Choose another name, or remove it.") from error
    except OSError as error:
        raise InputError(
            f"Cannot write {path} ({error.strerror or error}). Choose another place, or make room."
        ) from error


def _write(file: Path, arrays: Mapping[str, Any]) -> None:
    if file.suffix == ".npz":
        np.savez(file, **arrays)
    elif file.suffix == ".mat":
        from scipy.io import savemat

        if large := [name for name in arrays if getattr(arrays[name], "nbytes", 0) >= 2**31]:
            raise InputError(f"{large[0]} is over the 2 GB that a .mat variable holds. Use .h5.")
        savemat(file, dict(arrays), long_field_names=True)
    else:
        import h5py

        with h5py.File(file, "w") as store:
            store.update(arrays)


def _matlab_variables(file: Path) -> Loaders:
    from scipy.io import loadmat
    from scipy.sparse import issparse

    def numbers(value: Any) -> Array:
        array: NDArray[Any] = value.toarray() if issparse(value) else value
        # MATLAB stores whole doubles as small integers. loadmat's mat_dtype would undo that,
        # but it drops imaginary parts.
        return array.astype(float) if array.dtype.kind in "iu" else array

    def walk(name: str, value: Any) -> Iterator[tuple[str, Callable[[], Array]]]:
        if type(value) is np.ndarray and value.dtype.names and value.size == 1:
            for field in value.dtype.names:
                yield from walk(f"{name}.{field}", value.flat[0][field])
        else:
            yield name, partial(numbers, value)

    stored = loadmat(file, spmatrix=False)
    contents = {name: value for name, value in stored.items() if name[:2] != "__"}
    return dict(leaf for name, value in contents.items() for leaf in walk(name, value))
