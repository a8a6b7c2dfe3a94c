"""Hashes as users write them, and as lists of them are published."""

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from ....common.errors import TronaError
from .content import Checksum

_BY_LENGTH = {32: "md5", 40: "sha1", 56: "sha224", 64: "sha256", 96: "sha384", 128: "sha512"}
_WRITTEN = re.compile(r"(?:(\w+)[=:])?([0-9a-f]+)")
_LISTED = re.compile(r"(?<![\w./-])[0-9a-fA-F]{32,128}(?![\w./-])")
_WORD = re.compile(r"[^\s*()]+")
_BSD_NAME = re.compile(r"[\w/-]+ ?\((.*)\) ?=")
_SIZE_OR_MARK = re.compile(r"^(\d+\s+|\*)")  # Debian's lists give the size, and GNU's mark a binary file


def parse_checksum(text: str) -> Checksum:
    """`sha256=HEX`, or the digits alone."""
    match = _WRITTEN.fullmatch(text.strip().lower())
    if not match or not (algorithm := _BY_LENGTH.get(len(match[2]))) or match[1] not in (None, algorithm):
        raise TronaError(f"'{text}' is not a whole hash of one of these kinds: {', '.join(_BY_LENGTH.values())}.")
    return Checksum(algorithm, match[2])


def find_checksum(listing: str, listed_as: str | None, paths: Sequence[str]) -> Checksum | None:
    """The hash that a list gives a file. None if it gives none, or several that differ.

    `listed_as` is the file's name in the list. Without it, the name that has most in common with the end of one of
    `paths` counts, and the only hash of a list counts under any name.
    """
    entries = [entry for line in listing.splitlines() if (entry := _entry(line))]
    if listed_as:
        if exact := [entry for entry in entries if entry.name == _steps(listed_as)]:
            return _agreed(exact)
        if "/" in listed_as:  # it tells one folder's file from another's, so no file of another folder will do
            ending = _steps(listed_as)
            below = [entry for entry in entries if entry.name[-len(ending) :] == ending]
            return _agreed(below or [entry for entry in entries if len(entries) == 1 and len(entry.name) < 2])
    for path in map(_steps, filter(None, [listed_as, *paths])):
        if most := max((entry.likeness(path) for entry in entries), default=0):
            return _agreed([entry for entry in entries if entry.likeness(path) == most])
    return _agreed(entries)


class _Entry(NamedTuple):
    checksum: Checksum
    name: list[str]  # the steps of its path
    line: str

    def likeness(self, path: list[str]) -> float:
        """The number of last steps that are the same. A name that has no other steps is a little better."""
        same = sum(self.name[-count:] == path[-count:] for count in range(1, min(len(self.name), len(path)) + 1))
        if not same:  # in a layout that we do not know, such as a table in release notes
            return 0.5 * any([posixpath.basename(word)] == path[-1:] for word in _WORD.findall(self.line))
        return same + 0.5 * (same == len(self.name))


def _entry(line: str) -> _Entry | None:
    if not (match := _LISTED.search(line)) or len(match[0]) not in _BY_LENGTH:
        return None
    before, after = line[: match.start()].strip(), line[match.end() :].strip()
    if tagged := _BSD_NAME.fullmatch(before):
        name = tagged[1]
    elif after and (not before or before.endswith((":", "="))):
        name = _SIZE_OR_MARK.sub("", after)
    else:
        name = "".join(before.split()[:1]).rstrip(":")
    return _Entry(parse_checksum(match[0]), _steps(name), line)


def _steps(path: str) -> list[str]:
    return [step for step in path.split("/") if step not in ("", ".")]


def _agreed(entries: list[_Entry]) -> Checksum | None:
    """A list may give one file a hash of each kind."""
    checksums = {entry.checksum for entry in entries}
    is_one_file = len(checksums) == len({checksum.algorithm for checksum in checksums})
    return max(checksums, key=lambda checksum: len(checksum.value)) if checksums and is_one_file else None
