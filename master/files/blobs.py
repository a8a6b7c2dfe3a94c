"""The content that minions can read: each version of a file, kept for the jobs that were promised it."""

import contextlib
import hashlib
import os
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from ...common.disk import TEMPORARY_PREFIX, make_private_folder
from ...common.errors import TronaError
from ...common.trees.walking import Found, stamp_of

KEEP_SECONDS = 6 * 3600


class ContentGoneError(TronaError):
    def __init__(self) -> None:
        super().__init__("A file has changed or gone on the master since this job began. Run the job again.")


class Blobs:
    """Content by name: its digest, or for an operator's upload a random token. Several threads use it at once."""

    def __init__(self, cache_path: Path) -> None:
        self.path = cache_path / "blobs"
        self.in_place: dict[str, Found] = {}

    def has(self, name: str, size: int) -> bool:
        with contextlib.suppress(OSError):
            return name in self.in_place or os.path.getsize(f"{self.path}/{name}") == size
        return False

    def add(self, pieces: Iterable[bytes]) -> str:
        digest = hashlib.sha256()
        if not self.path.is_dir():
            make_private_folder(self.path)
        descriptor, temporary = tempfile.mkstemp(prefix=TEMPORARY_PREFIX, dir=self.path)
        try:
            with open(descriptor, "wb") as file:
                for piece in pieces:
                    digest.update(piece)
                    file.write(piece)
            os.replace(temporary, f"{self.path}/{digest.hexdigest()}")
        except BaseException:
            Path(temporary).unlink(missing_ok=True)
            raise
        return digest.hexdigest()

    def upload(self, name: str, offset: int, data: bytes, held_seconds: float) -> None:
        """Its time is set ahead, so that it outlasts a job that is queued for `held_seconds`."""
        path = make_private_folder(self.path) / name
        try:
            with open(path, "r+b" if offset else "wb") as file:
                file.seek(offset)
                file.write(data)
            os.utime(path, (time.time() + held_seconds,) * 2)
        except OSError as error:
            raise TronaError(f"The master cannot keep the file in {self.path}: {error.strerror}.") from None

    def read(self, parts: Iterable[tuple[str, int, int]]) -> list[bytes]:
        return [self._read(*part) for part in parts]

    def drop(self, names: Iterable[str]) -> None:
        for name in names:
            with contextlib.suppress(OSError):
                (self.path / name).unlink()

    def retire(self, names: Iterable[str]) -> None:
        """Start the clock on content that has left the manifests."""
        for name in names:
            self.in_place.pop(name, None)
            with contextlib.suppress(OSError):
                os.utime(self.path / name)

    def drop_expired(self, in_use: set[str]) -> None:
        with contextlib.suppress(OSError):
            for name in set(os.listdir(self.path)) - in_use:
                if (self.path / name).stat().st_mtime < time.time() - KEEP_SECONDS:
                    (self.path / name).unlink()

    def _read(self, name: str, offset: int, size: int) -> bytes:
        found = self.in_place.get(name)
        try:
            descriptor = os.open(found.path if found else f"{self.path}/{name}", os.O_RDONLY | os.O_NONBLOCK)
            try:
                data = os.pread(descriptor, size, offset)
                is_unchanged = not found or stamp_of(os.fstat(descriptor)) == found.stamp
            finally:
                os.close(descriptor)
        except OSError:
            raise ContentGoneError from None
        if len(data) < size or not is_unchanged:
            raise ContentGoneError
        return data
