"""Which modules there are, and which names they may take, without running any."""

import contextlib
import functools
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..disk import read_whole


class Source(NamedTuple):
    own_name: str  # its file's, or its entry point's
    location: Path | str  # a file, or an installed module
    virtual_names: frozenset[str] | None = None  # those that its text spells out; None without a `__virtual__`

    @property
    def names(self) -> set[str]:
        return {self.own_name, *(self.virtual_names or ())}


def modules_in(folder: Path) -> dict[str, Path]:
    try:
        names = [name for name in os.listdir(folder) if not name.startswith(("_", "."))]
    except OSError:
        return {}
    packages = {name: path for name in names if "." not in name and (path := folder / name / "__init__.py").exists()}
    return packages | {name[:-3]: folder / name for name in names if name.endswith(".py")}


def source_at(name: str, path: Path) -> Source:
    try:
        status = path.stat()
        return Source(name, path, _virtual_names(str(path), status.st_ctime_ns, status.st_size))
    except OSError:  # loading it will say why
        return Source(name, path)


@functools.lru_cache(1024)
def _virtual_names(path: str, *version: int) -> frozenset[str] | None:
    """Parsing would cost every job milliseconds for each file, so this only searches."""
    text = read_whole(path)
    if b"__virtual__" not in text:
        return None
    return names_in(text)


def names_in(text: bytes) -> frozenset[str]:
    """The names that a module's `__virtual__` and `__virtualname__` spell out."""
    body = re.search(rb"def __virtual__.*(?:\n(?:[\s#].*)?)*", text)
    answers = re.findall(rb"""\b(?:return|else|and|or)[ (]+u?(['"]?)(\w+)\1""", body[0]) if body else []
    constants = {b"__virtualname__", *(word for quote, word in answers if not quote)}
    assigned = re.findall(rb"""\n(\w+) *= *u?['"](\w+)['"]""", b"\n" + text)
    names = [word for quote, word in answers if quote] + [word for name, word in assigned if name in constants]
    return frozenset(name.decode() for name in names)


def installed(kind: str) -> Iterator[Source]:
    """The modules that packages offer in the entry point group `trona.<kind>`."""
    group = f"trona.{kind}"
    if any(f"[{group}]".encode() in text for text in _entry_point_files()):  # the import alone takes 30 ms
        from importlib.metadata import entry_points

        yield from (Source(entry.name, entry.module) for entry in entry_points(group=group))


def _entry_point_files() -> Iterator[bytes]:
    for folder in filter(os.path.isdir, sys.path):
        with contextlib.suppress(OSError):
            for name in os.listdir(folder):
                if name.endswith((".dist-info", ".egg-info")):
                    with contextlib.suppress(OSError):
                        yield read_whole(f"{folder}/{name}/entry_points.txt")
