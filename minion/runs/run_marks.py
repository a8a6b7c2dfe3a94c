"""Each state run that may change the host holds a file open, so that a beacon can tell when it begins and ends.

The kernel closes the file however the run ends.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from ...common.jobs.processes import ProcessId


def marks_folder(state_path: Path) -> Path:
    (folder := state_path / "state_runs").mkdir(0o700, exist_ok=True)
    return folder


@contextlib.contextmanager
def marked(state_path: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # the disk is full, there is no state folder, or an outer run has the mark
            mark = marks_folder(state_path) / ProcessId.of(os.getpid()).mark
            stack.enter_context(mark.open("xb"))
            stack.callback(mark.unlink, missing_ok=True)
        yield


def live_marks(folder: Path) -> set[str]:
    """Those that killed runs have left are removed."""
    marks = {name for name in os.listdir(folder) if name.partition(".")[0].isdecimal()}
    live = {mark for mark in marks if ProcessId.of(int(mark.partition(".")[0])).mark == mark}
    for mark in marks - live:
        (folder / mark).unlink(missing_ok=True)
    return live
