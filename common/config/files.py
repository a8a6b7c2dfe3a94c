"""A daemon's main config file, its drop-ins and what they include, merged into one map."""

import glob
import os
from pathlib import Path
from typing import Any

from .. import yamlfile
from ..data.nested import merge
from ..disk import is_absent
from ..yamlfile import KeyPath, Place, YamlError


class ConfigFiles:
    def __init__(self, main: Path) -> None:
        self.settings: dict[Any, Any] = {}
        self.places: dict[KeyPath, Place] = {}  # of the values that won
        self.notes: list[str] = []
        self._folder = main.parent
        self._seen: set[str] = set()
        self.faults: list[str] = []  # of files that could not be read
        includes = self._merge(main) if self._matches(main.name) else []
        for path in self._matches(str(self.settings.get("default_include", f"{main.name}.d/*.conf"))):
            self._follow(self._merge(path), path)
        self._follow(includes, main)

    def _merge(self, path: Path) -> list[Any]:
        """Merge one file, unless that has been done. Gives the patterns that it includes."""
        if (real_path := os.path.realpath(path)) in self._seen:
            return []
        self._seen.add(real_path)
        places: dict[KeyPath, Place] = {}
        try:
            # A key with nothing after it is an empty section, and leaves what other files set.
            own = {key: value for key, value in yamlfile.load_map(path, places).items() if value is not None}
        except YamlError as fault:
            self.faults.append(str(fault))
            return []
        self.settings = merge(self.settings, own)
        self.places |= {keys: place for keys, place in places.items() if keys[0] in own}
        include = own.get("include", [])
        return include if isinstance(include, list) else [include]

    def _follow(self, includes: list[Any], source: Path) -> None:
        for pattern in map(str, includes):
            if not (paths := self._matches(pattern)):
                self.notes.append(f"{source}: include: no file matches '{pattern}'.")
            for path in paths:
                self._follow(self._merge(path), path)

    def _matches(self, pattern: str) -> list[Path]:
        # To glob, a folder that cannot be read is empty, and its settings would be dropped without a word.
        folder = self._folder / os.path.dirname(pattern)
        try:
            if not is_absent(folder) and folder.is_dir():
                os.listdir(folder)
        except PermissionError as error:
            self.faults.append(f"{folder}: {error.strerror}. Run as a user who can read it.")
        except OSError as error:
            self.faults.append(f"{error.filename}: {error.strerror}. Repair the link or the mount, or remove it.")
        return [self._folder / name for name in sorted(glob.glob(pattern, root_dir=self._folder))]
