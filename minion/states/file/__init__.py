"""Files, folders and links, and edits to the text of files."""

from .folders import directory
from .links import symlink
from .presence import absent, exists, missing, touch
from .whole import managed

__all__ = ["absent", "directory", "exists", "managed", "missing", "symlink", "touch"]
