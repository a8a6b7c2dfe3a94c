"""Results that the master has not confirmed, a file each. A job writes its own, daemon or no daemon."""

import contextlib
import logging
import os
import time
from pathlib import Path

import msgspec

from ..disk import TEMPORARY_PREFIX, finished_files, make_private_folder, read_whole, write_whole
from ..errors import ProtocolError
from ..records import decode, encode
from .model import Result

log = logging.getLogger(__name__)

RETURNER_ERRORS_SUFFIX = ".returners"
_ABANDONED_SECONDS = 3600


class Spool:
    """A file's name starts with its jid."""

    def __init__(self, state_path: Path) -> None:
        self._path = state_path / "spool"

    def prepare(self) -> None:
        for leftover in make_private_folder(self._path).glob(f"{TEMPORARY_PREFIX}*"):
            with contextlib.suppress(FileNotFoundError):
                if leftover.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    leftover.unlink()

    def put(self, result: Result, suffix: str = "") -> None:
        write_whole(f"{self._path}/{result.jid}{suffix}", encode(msgspec.structs.replace(result, revealed=b"")))

    def has(self, name: str) -> bool:
        return os.path.exists(f"{self._path}/{name}")

    def size(self, name: str) -> int:
        try:
            return os.path.getsize(f"{self._path}/{name}")
        except OSError:
            return 0

    def names(self) -> list[str]:
        return finished_files(self._path)

    def read(self, name: str) -> Result | None:
        """None if the file is gone, emptied or damaged. A damaged one is set aside."""
        try:
            packed = read_whole(f"{self._path}/{name}")
            return decode(packed, Result) if packed else None
        except FileNotFoundError:
            return None
        except ProtocolError as error:
            log.error("The spooled result %s is damaged, and is set aside: %s", self._path / name, error)
            os.replace(self._path / name, self._path / f".damaged-{name}")
            return None

    def empty(self, name: str) -> None:
        """Free a result's room. The file stays, to show that the job was not cut short."""
        with contextlib.suppress(OSError):
            os.truncate(f"{self._path}/{name}", 0)

    def remove(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(f"{self._path}/{name}")
