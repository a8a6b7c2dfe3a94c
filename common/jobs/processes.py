"""Telling whether a process still lives, and ending it with all that it started."""

import contextlib
import functools
import os
import pwd
import signal
import time
from pathlib import Path
from typing import NamedTuple

from ..disk import read_whole
from ..records import Record

JOB_VARIABLE = "TRONA_JOB"
_POLL_SECONDS = 0.02
_KILL_SECONDS = 5  # a process stuck in the kernel outlasts even SIGKILL


class _Stat(NamedTuple):
    parent: int
    session: int
    start_ticks: int


class ProcessId(Record):
    """Names one process for ever. A pid alone is reused, and start times begin again at each boot."""

    pid: int
    start_ticks: int
    boot: str

    @classmethod
    def of(cls, pid: int) -> "ProcessId":
        stat = _stat(pid)
        return cls(pid=pid, start_ticks=stat.start_ticks if stat else -1, boot=boot_id())

    def is_alive(self) -> bool:
        stat = _stat(self.pid)
        return stat is not None and stat.start_ticks == self.start_ticks and self.boot == boot_id()

    @property
    def mark(self) -> str:
        """The value of JOB_VARIABLE in the environment of all that this process starts."""
        return f"{self.pid}.{self.start_ticks}"

    def tree(self) -> "ProcessTree":
        return ProcessTree(self.pid if self.is_alive() else None, f"{JOB_VARIABLE}={self.mark}")


class ProcessTree:
    """A process, its descendants, the sessions that any of them lead, and whatever inherited its `mark`.

    The mark is an entry of the environment. It finds a descendant that has left both parent and session.
    """

    def __init__(self, root: int | None, mark: str) -> None:
        # Start times by pid, the root first: a job must get a signal before it sees its command die of it.
        self._known = {root: stat.start_ticks if (stat := _stat(root)) else -1} if root else {}
        self._mark = mark.encode()

    def send(self, signal_number: int) -> bool:
        """Whether any process was left to signal."""
        members = self._members()
        for pid in members:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal_number)
        return bool(members)

    def end(self, grace_seconds: float = 0) -> None:
        """Block until the tree is gone, killing what is left after the grace."""
        kill_at = time.monotonic() + grace_seconds
        while (now := time.monotonic()) < kill_at + _KILL_SECONDS and self.send(
            signal.SIGKILL if now >= kill_at else 0
        ):
            time.sleep(_POLL_SECONDS)

    def _members(self) -> list[int]:
        pids = (int(name) for name in os.listdir("/proc") if name.isdecimal())
        table = {pid: stat for pid in pids if pid != os.getpid() and (stat := _stat(pid))}
        # One that has ended is kept, since its session may live on, until another process has its pid.
        known = self._known = {
            pid: start for pid, start in self._known.items() if pid not in table or table[pid].start_ticks == start
        }
        known |= {pid: stat.start_ticks for pid, stat in table.items() if pid not in known and self._is_marked(pid)}
        while found := {
            pid: stat.start_ticks
            for pid, stat in table.items()
            if pid not in known and (stat.parent in known or stat.session in known)
        }:
            known |= found
        return [pid for pid in known if pid in table]

    def _is_marked(self, pid: int) -> bool:
        try:
            return self._mark in read_whole(f"/proc/{pid}/environ").split(b"\0")
        except OSError:
            return False


@functools.cache
def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


@functools.cache
def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def describe_exit(status: int) -> str:
    """`status` is an exit status, or a signal's number negated."""
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"


def _stat(pid: int) -> _Stat | None:
    """None if the process has ended, even if nobody has collected it yet."""
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            fields = file.read(4096).rpartition(b") ")[2].split()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return None
    return None if not fields or fields[0] in b"ZX" else _Stat(int(fields[1]), int(fields[3]), int(fields[19]))
