"""Turning the file roots into manifests, and keeping each version of a file for the jobs that were promised it."""

import contextlib
import hashlib
import logging
import os
import time
from collections.abc import Iterable
from pathlib import Path

from ...common import limits
from ...common.disk import make_private_folder, write_whole
from ...common.errors import TronaError
from ...common.trees.tree import Entry
from ...common.trees.walking import Found, Listing, stamp_of

log = logging.getLogger(__name__)

LARGEST_COPIED_BYTES = 16 * limits.MIB  # a larger file is served from its place, for as long as it is unchanged
_KEEP_SECONDS = 6 * 3600


class ContentGoneError(TronaError):
    def __init__(self) -> None:
        super().__init__("A file has changed on the master since this job began. Run the job again.")


class Blobs:
    """Content by name: its digest, or for an operator's upload a random token."""

    def __init__(self, cache_path: Path) -> None:
        self.path = cache_path / "blobs"
        self.in_place: dict[str, Found] = {}

    def add(self, content: bytes) -> str:
        digest = hashlib.sha256(content).hexdigest()
        write_whole(make_private_folder(self.path) / digest, content, durable=False)
        return digest

    def read(self, parts: Iterable[tuple[str, int, int]]) -> list[bytes]:
        return [self._read(*part) for part in parts]

    def retire(self, names: Iterable[str], in_use: set[str]) -> None:
        """Start the clock on content that has left a manifest, and drop what has been out for long."""
        for name in names:
            with contextlib.suppress(OSError):
                os.utime(self.path / name)
        self.in_place = {digest: found for digest, found in self.in_place.items() if digest in in_use}
        with contextlib.suppress(OSError):
            for name in set(os.listdir(self.path)) - in_use:
                if (self.path / name).stat().st_mtime < time.time() - _KEEP_SECONDS:
                    (self.path / name).unlink()

    def _read(self, name: str, offset: int, size: int) -> bytes:
        found = self.in_place.get(name)
        try:
            descriptor = os.open(found.path if found else f"{self.path}/{name}", os.O_RDONLY | os.O_NONBLOCK)
        except OSError:
            raise ContentGoneError from None
        try:
            data = os.pread(descriptor, size, offset)
            if len(data) < size or (found and stamp_of(os.fstat(descriptor)) != found.stamp):
                raise ContentGoneError
            return data
        finally:
            os.close(descriptor)


class Scanner:
    """Reads only the files that have changed since its last scan."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._known: dict[str, tuple[object, Entry]] = {}

    def forget(self, digests: set[str]) -> None:
        self._known = {path: known for path, known in self._known.items() if known[1].digest not in digests}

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
                log.warning("%s is not served, since the master may not read it.", found.path)
            return None
        with open(descriptor, "rb") as file:
            # A folder above may have become a link since the walk judged this path.
            if os.readlink(f"/proc/self/fd/{descriptor}").removesuffix(" (deleted)") != found.path:
                return None
            mode = found.status.st_mode & 0o777
            if os.fstat(descriptor).st_size > LARGEST_COPIED_BYTES:
                return Entry(hashlib.file_digest(file, "sha256").hexdigest(), file.tell(), mode)
            content = file.read()
        return Entry(self._blobs.add(content), len(content), mode)
