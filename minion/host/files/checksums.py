"""Hashes as users write them, and as lists of them are published."""

import posixpath
import re

from ....common.errors import TronaError
from .content import Checksum

_BY_LENGTH = {32: "md5", 40: "sha1", 56: "sha224", 64: "sha256", 96: "sha384", 128: "sha512"}
_WRITTEN = re.compile(r"(?:(\w+)[=:])?([0-9a-f]+)")
_LISTED = re.compile(r"(?<![\w./-])[0-9a-fA-F]{32,128}(?![\w./-])")


def parse_checksum(text: str) -> Checksum:
    """`sha256=HEX`, or the digits alone."""
    match = _WRITTEN.fullmatch(text.strip().lower())
    if not match or not (algorithm := _BY_LENGTH.get(len(match[2]))) or match[1] not in (None, algorithm):
        raise TronaError(f"'{text}' is not a whole hash of one of these kinds: {', '.join(_BY_LENGTH.values())}.")
    return Checksum(algorithm, match[2])


def find_checksum(listing: str, name: str) -> Checksum | None:
    """The hash that is listed for a name, in GNU's or BSD's form, or else the only hash that there is."""
    entries = [
        (parse_checksum(match[0]), {posixpath.basename(word) for word in re.split(r"[\s*()]+", line)})
        for line in listing.splitlines()
        if (match := _LISTED.search(line)) and len(match[0]) in _BY_LENGTH
    ]
    named = (checksum for checksum, words in entries if posixpath.basename(name) in words)
    return next(named, entries[0][0] if len(entries) == 1 else None)
