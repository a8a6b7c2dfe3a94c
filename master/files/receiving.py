"""Files that minions push. All that a minion sends stays in its own folder, in which it can make no link."""

import asyncio
import hashlib
import os
import time
from collections import defaultdict
from pathlib import Path

from ...common import limits
from ...common.codec import pack
from ...common.disk import make_private_folder, sync_folder
from ...common.errors import DeniedError, TronaError, UsageError
from ...common.messages import PushFile
from ...common.trees.tree import digest_of
from ..config import MasterConfig

_MOST_PARTS = 64
_ENTRY_BYTES = 4096  # what a file or folder costs beside its content
_ABANDONED_SECONDS = 600


class Receiver:
    def __init__(self) -> None:
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def receive(self, config: MasterConfig, minion: str, piece: PushFile) -> int | None:
        _check(config, piece)
        # Shielded, so that a minion which hangs up cannot have two threads at work in its folder.
        work = asyncio.create_task(self._in_turn(config, minion, piece))
        work.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(work)

    async def _in_turn(self, config: MasterConfig, minion: str, piece: PushFile) -> int | None:
        async with self._turns[minion]:
            try:
                return await asyncio.to_thread(_store, config, minion, piece)
            except OSError as error:
                raise TronaError(f"The master cannot store /{os.fsdecode(piece.path)}: {error.strerror}.") from None


def _check(config: MasterConfig, piece: PushFile) -> None:
    if not config.file_recv:
        raise DeniedError("The master takes no files. Set `file_recv: true` in its config.")
    if piece.size > config.file_recv_max_size * limits.MIB:
        raise DeniedError(f"The file is over the master's file_recv_max_size, {config.file_recv_max_size:g} MiB.")
    parts = piece.path.split(b"/")
    if b"\0" in piece.path or len(parts) > _MOST_PARTS or {b"", b".", b".."} & set(parts):
        raise UsageError(f"A pushed file's path has 1 to {_MOST_PARTS} parts, and none is empty, '.' or '..'.")
    if piece.offset + len(piece.data) > piece.size:
        raise UsageError("A piece of a pushed file lies past its end.")


def _store(config: MasterConfig, minion: str, piece: PushFile) -> int | None:
    home = make_private_folder(config.cache_path / "minions") / minion
    final = home / "files" / os.fsdecode(piece.path)
    partial = home / "incoming" / f"{hashlib.sha256(pack([piece.path, piece.digest])).hexdigest()}.{piece.size}"
    if not partial.exists():
        if final.is_file() and final.stat().st_size == piece.size and digest_of(final) == piece.digest:
            return None
        partial.parent.mkdir(parents=True, exist_ok=True)
        needed = piece.size + _ENTRY_BYTES * (piece.path.count(b"/") + 1)
        if _promised(home) + _stored(home, final) + needed > config.file_recv_quota * limits.MIB:
            raise DeniedError(
                f"This minion's files on the master would be over file_recv_quota, {config.file_recv_quota:g} MiB. "
                "Remove some there, or raise it."
            )
    with partial.open("ab") as file:
        if file.tell() == piece.offset:
            file.write(piece.data)
        if file.tell() < piece.size:
            return file.tell()
        file.flush()
        os.fsync(file.fileno())  # the minion may now remove its copy
    _finish(partial, final, piece.digest)
    return None


def _finish(partial: Path, final: Path, digest: str) -> None:
    try:
        if digest_of(partial) != digest:
            raise TronaError("The file changed while it was being sent. Push it again.")
        final.parent.mkdir(parents=True, exist_ok=True)
        partial.replace(final)
        sync_folder(final.parent)
    finally:
        partial.unlink(missing_ok=True)


def _promised(home: Path) -> int:
    """What the transfers under way will come to. Abandoned ones are dropped."""
    total = 0
    for partial in (home / "incoming").iterdir():
        if partial.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
            partial.unlink()
        else:
            total += int(partial.suffix[1:]) + _ENTRY_BYTES * _MOST_PARTS
    return total


def _stored(home: Path, replaced: Path) -> int:
    paths = (path for path in (home / "files").rglob("*") if path != replaced)
    return sum(_ENTRY_BYTES + (path.stat().st_size if path.is_file() else 0) for path in paths)
