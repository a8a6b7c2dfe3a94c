"""The proc folder: a file for each running job, for any process on the host to read.

It is a view. The supervisor counts from its ledger, so a lost or damaged file changes no decision.
"""

import contextlib
import os
from collections.abc import Container
from pathlib import Path

from ..disk import finished_files, make_private_folder, read_whole, write_whole
from ..errors import ProtocolError
from ..records import Record, decode, encode
from .model import Job
from .processes import ProcessId


class Running(Record):
    job: Job
    process: ProcessId


class ProcFolder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def add(self, running: Running) -> None:
        if not self._path.is_dir():
            make_private_folder(self._path)
        write_whole(
            f"{self._path}/{running.job.jid}",
            encode(Running(job=running.job.masked(), process=running.process)),
            durable=False,
        )

    def remove(self, jid: str) -> None:
        for name in (jid, _cancellation_name(jid), _following_name(jid)):
            with contextlib.suppress(OSError):
                os.unlink(f"{self._path}/{name}")

    def find(self, jid: str) -> Running | None:
        try:
            running = decode(read_whole(f"{self._path}/{jid}"), Running) if jid.isdecimal() else None
        except (OSError, ProtocolError):
            return None
        return running if running and running.process.is_alive() else None

    def running(self) -> list[Running]:
        return [running for jid in finished_files(self._path) if (running := self.find(jid))]

    def remove_stale(self, except_jids: Container[str]) -> None:
        for jid in finished_files(self._path):
            if jid not in except_jids and not self.find(jid):
                self.remove(jid)

    def note_cancellation(self, jid: str, reason: str) -> None:
        """Say why the job is about to die, so that its supervisor does not call it a crash."""
        write_whole(self._path / _cancellation_name(jid), os.fsencode(reason), durable=False)

    def cancellation(self, jid: str) -> str | None:
        try:
            return os.fsdecode(read_whole(f"{self._path}/{_cancellation_name(jid)}"))
        except OSError:
            return None

    def note_following(self, jid: str) -> None:
        """Tell the job that somebody wants its commands' output as it comes."""
        with contextlib.suppress(OSError):
            (self._path / _following_name(jid)).touch()

    def is_followed(self, jid: str) -> bool:
        return os.path.exists(f"{self._path}/{_following_name(jid)}")


def _following_name(jid: str) -> str:
    return f".followed-{jid}"


def _cancellation_name(jid: str) -> str:
    return f".cancelled-{jid}"
