"""Which files a module's code comes from."""

import hashlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# Parsing each file would slow every rank's start. A match in a string does no harm.
_IMPORT = re.compile(r"\b(?:from\s+([\w.]+)\s+)?import\b\s*(\([^)]*\)|[^;\n]*)")
_COMMENT_OR_CONTINUATION = re.compile(r"#.*|\\\n")


@cache
def fingerprint(file: Path) -> str:
    """A hash of `file` and of all that it imports from apnet, however indirectly."""
    files, digest = [file], hashlib.sha256()
    for source in files:
        text, imports = _read(source)
        digest.update(text.encode())
        files += [other for other in imports if other not in files]
    return digest.hexdigest()[:16]


@cache
def _read(file: Path) -> tuple[str, list[Path]]:
    """A file's text, and the files that it imports."""
    text = file.read_text(encoding="utf-8")
    if file == _PACKAGE / "__init__.py":  # It names the users' functions, and so all of apnet.
        return text, []
    return text, sorted({path for name in _imported(text) for path in _files(name, file)})


def _imported(text: str) -> Iterator[str]:
    """The dotted names that the import statements load. Some are modules."""
    for package, names in _IMPORT.findall(_COMMENT_OR_CONTINUATION.sub(" ", text)):
        prefix = f"{package}." if package.strip(".") else package
        yield from (prefix + name for name in re.findall(r"[\w.*]+", names))


def _files(name: str, importer: Path) -> Iterator[Path]:
    """The modules and packages along a name that is relative or in apnet."""
    first, *rest = name.split(".")
    if first not in ("", "apnet"):
        return
    places = [_PACKAGE if first else importer.parent]
    for part in rest:  # Each further leading dot leaves an empty part.
        places.append(places[-1] / part if part else places.pop().parent)
    for place in places:
        yield from filter(Path.is_file, (place / "__init__.py", Path(f"{place}.py")))
