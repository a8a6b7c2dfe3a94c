"""Turning the file roots into the entries of a manifest."""

import hashlib
import os

from ...common import limits
from ...common.trees.tree import Entry
from ...common.trees.walking import Found, Listing, warn_unreadable
from .blobs import Blobs

LARGEST_COPIED_BYTES = 16 * limits.MIB  # a larger file is served from its place, for as long as it is unchanged


class Scanner:
    """Reads only the files that have changed since its last scan."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._known: dict[str, tuple[object, Entry]] = {}

    def forget_lost(self) -> None:
        self._known = {path: known for path, known in self._known.items() if self._blobs.has(*known[1][:2])}

    def entries(self, listing: Listing) -> dict[str, Entry]:
        known: dict[str, tuple[object, Entry]] = {}
        entries = {}
        for name, found in listing.files.items():
            stamp, entry = self._known.get(found.path, (None, None))
            if stamp != found.stamp or not entry:
                entry = self._take_in(found)
            if entry:
                entries[name] = entry
                known[found.path] = (found.stamp if found.was_settled else None, entry)
                if entry.size > LARGEST_COPIED_BYTES:
                    self._blobs.in_place[entry.digest] = found
        self._known = known
        return entries

    def _take_in(self, found: Found) -> Entry | None:
        """None if the file has gone, or the master may not read it."""
        try:
            descriptor = os.open(found.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError as error:
            if isinstance(error, PermissionError):
                warn_unreadable(found.path)
            return None
        with open(descriptor, "rb") as file:
            # A folder above may have become a link since the walk judged this path.
            if os.readlink(f"/proc/self/fd/{descriptor}").removesuffix(" (deleted)") != found.path:
                return None
            mode = found.status.st_mode & 0o777
            if os.fstat(descriptor).st_size > LARGEST_COPIED_BYTES:
                return Entry(hashlib.file_digest(file, "sha256").hexdigest(), file.tell(), mode)
            content = file.read()
        return Entry(self._blobs.add([content]), len(content), mode)
