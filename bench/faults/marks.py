"""The file to which every job appends its start and its end."""

import threading
from pathlib import Path
from typing import NamedTuple

from trona.common.jobs.processes import ProcessId, boot_id

FUNCTION = "mark.run"


class Execution(NamedTuple):
    """One run of one job on one minion. The job returns the same words as its receipt."""

    minion: str
    jid: str
    label: str  # what was asked for once: a call of the client, a schedule's moment, or else the jid
    process: str

    @property
    def process_id(self) -> ProcessId:
        pid, start_ticks = map(int, self.process.split("."))
        return ProcessId(pid=pid, start_ticks=start_ticks, boot=boot_id())


class Marks:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.started: list[Execution] = []
        self.ended: list[Execution] = []
        self._alive: list[Execution] = []
        self._offset = 0
        self._lock = threading.Lock()
        path.touch()

    def refresh(self) -> list[Execution]:
        """Read the new marks. Gives the executions whose process lives, which it does for a time after its end mark."""
        with self._lock, self.path.open("rb") as file:
            file.seek(self._offset)
            known = len(self.started)
            while (line := file.readline()).endswith(b"\n"):
                self._offset += len(line)
                event, *receipt = line.decode().split()
                (self.started if event == "start" else self.ended).append(Execution(*receipt))
            self._alive = [each for each in (*self._alive, *self.started[known:]) if each.process_id.is_alive()]
            return self._alive
