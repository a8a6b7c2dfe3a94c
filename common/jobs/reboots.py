"""A job that ends with the host's next boot.

Its process leaves a note on disk before it asks for the reboot. The daemon that finds the note under another boot id
gives the job its result.
"""

import contextlib
import os
import time
from pathlib import Path

from ..codec import pack
from ..disk import read_whole, write_whole
from ..errors import ProtocolError
from ..records import Record, decode, encode
from .model import Job, Result
from .processes import boot_id


class Reboot(Record):
    started: float  # on the wall clock, the only one that outlasts a boot
    deadline: float  # the `uptime()` by which the host must have gone down
    timeout: float

    @property
    def overdue(self) -> str:
        return (
            f"The host has not gone down within {self.timeout:g} s of the time set for its reboot, and the job will "
            "not ask again. See `systemctl list-jobs` and the journal there."
        )

    def success(self, job: Job) -> Result:
        return Result(
            jid=job.jid,
            outcome="ok",
            value=pack(f"The host is back, with boot id {boot_id()}."),
            retcode=0,
            started=self.started,
            duration=max(0, time.time() - self.started),
            job=job.masked() if job.local else None,
        )


class RebootNote:
    def __init__(self, state_path: Path, jid: str) -> None:
        self._path = f"{state_path}/reboot-{jid}"

    def write(self, reboot: Reboot) -> None:
        write_whole(self._path, encode(reboot))

    def read(self) -> Reboot | None:
        try:
            return decode(read_whole(self._path), Reboot)
        except (OSError, ProtocolError):
            return None

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self._path)
