"""The marker of the settings that name a file."""

from enum import Enum
from typing import Annotated


class Marker(Enum):
    FILE = "file"


FILE = Marker.FILE

# The name of a file, or "file:variable" for one array in a file that holds several.
type File = Annotated[str | None, FILE]
