"""Turning the file roots into the entries of a manifest."""

import errno
import hashlib
import os
from typing import NamedTuple

from ...common import limits
from ...common.trees.tree import Entry
from ...common.trees.walking import Found, Listing, Unserved, why_unreadable
from .blobs import Blobs

LARGEST_COPIED_BYTES = 16 * limits.MIB  # a larger file is served from its place, for as long as it is unchanged


class Layer(NamedTuple):
    """What the file roots, or one commit, add to an environment."""

    files: dict[str, Entry]
    links: dict[str, str]
    unserved: Unserved


class Scanner:
    """Reads only the files that have changed since its last scan."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._known: dict[str, tuple[object, Entry]] = {}

    def forget_lost(self) -> None:
        self._known = {path: known for path, known in self._known.items() if self._blobs.has(*known[1][:2])}

    def layer(self, listing: Listing) -> Layer:
        known: dict[str, tuple[object, Entry]] = {}
        entries, unserved = {}, dict(listing.unserved)
        for name, found in listing.files.items():
            stamp, last = self._known.get(found.path, (None, None))
            entry = last if last and stamp == found.stamp else self._take_in(found)
            if isinstance(entry, str):
                unserved[name] = entry
            elif entry:
                entries[name] = entry
                known[found.path] = (found.stamp if found.was_settled else None, entry)
                if entry.size > LARGEST_COPIED_BYTES:
                    self._blobs.in_place[entry.digest] = found
        self._known = known
        return Layer(entries, listing.links, unserved)

    def _take_in(self, found: Found) -> Entry | str | None:
        """The file's entry, or the reason why it cannot be served. None if it has gone."""
        try:
            descriptor = os.open(found.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError as error:
            return None if error.errno == errno.ENOENT else why_unreadable(error)
        with open(descriptor, "rb") as file:
            # A folder above may have become a link since the walk judged this path.
            if os.readlink(f"/proc/self/fd/{descriptor}").removesuffix(" (deleted)") != found.path:
                return "it was moved while the master was reading it"
            mode = found.status.st_mode & 0o777
            if os.fstat(descriptor).st_size > LARGEST_COPIED_BYTES:
                return Entry(hashlib.file_digest(file, "sha256").hexdigest(), file.tell(), mode)
            content = file.read()
        return Entry(self._blobs.add([content]), len(content), mode)
