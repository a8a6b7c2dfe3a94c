"""Results that a returner has still to take: `returners/<name>/<jid>` in the state folder.

A result is put here before the first attempt, so a crash cannot lose it. The returners of one result share
one file through hard links, and whoever calls them holds its lock.
"""

import contextlib
import logging
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from .. import limits
from ..disk import finished_files, make_private_folder, sync_folder, try_lock
from ..errors import TronaError

log = logging.getLogger(__name__)

MOST_RESULTS = 10_000
MOST_BYTES = 256 * limits.MIB
_AFTER_HANG_SECONDS = 30
_FAILING_SECONDS = 86400


class Backlog:
    def __init__(self, state_path: Path) -> None:
        self._path = state_path / "returners"

    @contextlib.contextmanager
    def holding(self, jid: str, packed: bytes, names: list[str]) -> Iterator[None]:
        """Add a result for each returner, and keep retries away from it meanwhile."""
        draft = make_private_folder(self._path) / f".{jid}"
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb", buffering=0) as file:
            try:
                try_lock(file.fileno())
                if file.write(packed) < len(packed):
                    raise OSError("the disk is full")
                os.fsync(file.fileno())
                for name in names:
                    with contextlib.suppress(FileExistsError):
                        os.link(draft, make_private_folder(self._path / name) / jid)
                    sync_folder(self._path / name)
            finally:
                draft.unlink()
            yield

    def names(self) -> list[str]:
        """The returners that have something waiting."""
        return [name for name in finished_files(self._path) if finished_files(self._path / name)]

    def waiting(self, name: str) -> Iterator[tuple[str, BinaryIO]]:
        """Each result that nobody else is working on, locked."""
        for jid in self.trim(name):
            with contextlib.suppress(FileNotFoundError), (self._path / name / jid).open("rb") as file:
                if try_lock(file.fileno()) and (self._path / name / jid).exists():
                    yield jid, file

    def remove(self, name: str, jid: str) -> None:
        (self._path / name / jid).unlink(missing_ok=True)

    def note_failure(self, name: str, jid: str, *, hung: bool) -> None:
        with contextlib.suppress(OSError):
            os.utime(self._path / name / jid)
            if hung:
                (self._path / name / ".hung").touch()

    def note_attempt(self, name: str, *, failed: bool) -> None:
        with contextlib.suppress(OSError, TronaError):
            if failed:
                (make_private_folder(self._path / name) / ".failed").touch()
            else:
                (self._path / name / ".failed").unlink(missing_ok=True)

    def failing(self) -> list[str]:
        """The returners whose last call failed, unless nothing has called them for a day."""
        names = []
        for name in finished_files(self._path):
            with contextlib.suppress(OSError):
                if time.time() - os.stat(f"{self._path}/{name}/.failed").st_mtime < _FAILING_SECONDS:
                    names.append(name)
        return names

    def hung_lately(self, name: str) -> bool:
        """If so, new results go straight to the backlog, or every job would leave a process waiting."""
        try:
            return 0 <= time.time() - (self._path / name / ".hung").stat().st_mtime < _AFTER_HANG_SECONDS
        except OSError:
            return False

    def note_recovery(self, name: str) -> None:
        (self._path / name / ".hung").unlink(missing_ok=True)

    def trim(self, name: str) -> list[str]:
        """Drop the oldest results that are past the bounds. Gives the rest, those least recently tried first."""
        kept: dict[str, float] = {}
        size = dropped = 0
        for jid in reversed(finished_files(self._path / name)):
            with contextlib.suppress(FileNotFoundError):
                stat = (self._path / name / jid).stat()
                size += stat.st_size
                if len(kept) < MOST_RESULTS and size <= MOST_BYTES:
                    kept[jid] = stat.st_mtime
                else:
                    self.remove(name, jid)
                    dropped += 1
        if dropped:
            log.error("The backlog of the returner %s is full, so its %d oldest results are dropped.", name, dropped)
        return sorted(kept, key=lambda jid: (kept[jid], jid))
