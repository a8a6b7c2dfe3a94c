"""Edits to one file take turns, so that none is based on text that another is about to replace.

The lock is not on the file or its folder, where any user who can read them could hold it. It is one byte of an empty
private file, chosen by a hash of the edited file's identity. The kernel releases it however its process ends.
"""

import contextlib
import dataclasses
import fcntl
import os
import time
import zlib
from collections.abc import Callable, Iterator

from ...common.disk import make_private_folder
from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Done, Plan

_WAIT_SECONDS = 120
_MOST_ATTEMPTS = 5


class ChangedMeanwhileError(TronaError):
    """Another program, which knows nothing of the lock, has changed the file since it was read."""

    def __init__(self, path: str) -> None:
        super().__init__(f"Another program keeps changing {path}, so it was left alone.")


def locked_plan(context: Context, path: str, make_plan: Callable[[], Plan]) -> Plan:
    """Give the plan that `make_plan` makes from the content of `path`, with an action that is safe beside other edits.

    The action takes the file's lock, calls `make_plan` again and carries out that fresh plan, so `make_plan` must do
    all the reading. Planning takes no lock. Do not nest these plans.
    """
    planned = make_plan()

    def act() -> Done | None:
        with edit_lock(context, path):
            for _ in range(_MOST_ATTEMPTS):
                if not (fresh := make_plan()).action:
                    return Done(fresh.comment, {})
                with contextlib.suppress(ChangedMeanwhileError):
                    return fresh.action() or (None if fresh.changes == planned.changes else Done(changes=fresh.changes))
        raise ChangedMeanwhileError(path)

    return dataclasses.replace(planned, action=act) if planned.action else planned


@contextlib.contextmanager
def edit_lock(context: Context, path: str) -> Iterator[None]:
    """Hold a file, which need not exist, against the edits of other processes."""
    descriptor = os.open(_lock_file(context), os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        byte, give_up = zlib.crc32(_identity(path)) >> 1, time.monotonic() + _WAIT_SECONDS
        while not _try_byte(descriptor, byte):
            if time.monotonic() > give_up:
                raise TronaError(f"Another job has been editing {path} for {_WAIT_SECONDS} s, so it was left alone.")
            time.sleep(0.01)
        yield
    finally:
        os.close(descriptor)


def _lock_file(context: Context) -> str:
    """Root has one for the whole host, so that minions with different configs take turns too."""
    if os.geteuid() == 0 and os.access("/run", os.W_OK):
        return "/run/trona-edits.lock"
    return str(make_private_folder(context.config.state_path) / "edits.lock")


def _identity(path: str) -> bytes:
    """A file with several names keeps its inode through an edit, and any other keeps its real path."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        if (status := os.stat(path)).st_nlink > 1:
            return f"{status.st_dev}:{status.st_ino}".encode()
    return os.fsencode(os.path.realpath(path))


def _try_byte(descriptor: int, byte: int) -> bool:
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
    except (BlockingIOError, PermissionError):
        return False
    return True
