"""Files, folders and links, and edits to the text of files."""

from .data import serialize
from .editing import append, blockreplace, comment, keyvalue, line, prepend, replace, uncomment
from .folders import directory
from .links import symlink
from .moving import copy, rename
from .presence import absent, exists, missing, touch
from .trees import recurse
from .whole import managed

__all__ = [
    "absent", "append", "blockreplace", "comment", "copy", "directory", "exists", "keyvalue", "line", "managed",
    "missing", "prepend", "recurse", "rename", "replace", "serialize", "symlink", "touch", "uncomment",
]  # fmt: skip
