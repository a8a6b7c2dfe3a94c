"""One beacon, in a process of its own."""

import contextlib
import ctypes
import os
import signal
import time
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

from ...common import limits
from ...common.clock import uptime
from ...common.codec import pack_for_daemon
from ...common.errors import TronaError
from ...common.functions.context import describe_fault
from ...common.messages import BEACON_TAG_CHARACTERS
from ...common.secrets import secrets_in
from ..context import MinionContext
from ..runs.run_marks import live_marks, marks_folder
from .report import Assignment, Event, Report
from .settings import Beacon, parse

if TYPE_CHECKING:
    from inotify_simple import INotify

_PR_SET_PDEATHSIG = 1
_DEFAULT_INTERVAL = 1.0
_WORTH_A_FORK_SECONDS = 10  # from this interval on, no process waits between readings
_IDLE_SECONDS = 60
_ONE_WRITE_SECONDS = 0.002  # truncating a file and writing it are one edit
_COALESCE_SECONDS = 0.1


def run(assignment: Assignment, context: MinionContext) -> Iterator[Report]:
    # The fork server ends with the daemon. Only the kernel can then end a beacon that is stuck in a loop.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if not assignment.daemon.is_alive():
        return
    try:
        beacon = parse(assignment.name, assignment.config, context.config)
        loop = _users if beacon.options is None else _inotify if beacon.module == "inotify" else _threshold
        with contextlib.closing(loop(beacon, assignment, context)) as reports:
            for report in reports:
                yield report
                if report.is_last:
                    return
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the edge of a beacon
        yield Report(fault=context.secrets.mask(describe_fault(error, "It")), memory=assignment.memory)


def _inotify(beacon: Beacon, assignment: Assignment, context: MinionContext) -> Generator[Report, None, None]:
    from .inotify import Watcher
    from .runs import StateRuns

    queue = _open_queue()
    runs = StateRuns(queue, context.config.state_path) if beacon.shared.disable_during_state_run else None
    watcher, events = Watcher(queue, beacon.options, runs), list[Event]()
    gather = (beacon.shared.interval or _COALESCE_SECONDS) if beacon.options.coalesce else _ONE_WRITE_SECONDS
    while True:
        is_last = beacon.shared.run_once and bool(events)
        yield Report(events=_packed(events, context), pause=_IDLE_SECONDS + gather, is_last=is_last)
        events = watcher.read(_IDLE_SECONDS, gather)


def _threshold(beacon: Beacon, assignment: Assignment, context: MinionContext) -> Generator[Report, None, None]:
    """No reading is taken during a state run. A condition that outlasts the run is still news."""
    from .thresholds import READERS

    interval, memory = beacon.shared.interval or _DEFAULT_INTERVAL, assignment.memory
    marks = marks_folder(context.config.state_path) if beacon.shared.disable_during_state_run else None
    while True:
        is_due = not (marks and live_marks(marks))
        for event in READERS[beacon.module](beacon.options, memory, context) if is_due else ():
            yield Report(events=_packed([event], context), memory=memory, is_partial=True)  # the next disk may hang
        is_last = is_due if beacon.shared.run_once else interval >= _WORTH_A_FORK_SECONDS
        yield Report(memory=memory, pause=interval, is_last=is_last)
        time.sleep(interval)


def _users(beacon: Beacon, assignment: Assignment, context: MinionContext) -> Generator[Report, None, None]:
    from .users import UsersBeacon

    context.secrets.add(*secrets_in(assignment.config))
    own, interval = UsersBeacon(context, beacon, assignment.config), beacon.shared.interval or _DEFAULT_INTERVAL
    turns = _turns_between_runs if beacon.shared.disable_during_state_run else _turns

    def stop(*_: object) -> None:
        try:
            own.close()
        finally:
            os._exit(0)

    signal.signal(signal.SIGTERM, stop)
    with contextlib.closing(own):
        for is_heard in turns(interval, context):
            events = own.read()
            is_last = beacon.shared.run_once and is_heard
            yield Report(events=_packed(events, context) if is_heard else [], pause=interval, is_last=is_last)


def _turns(interval: float, context: MinionContext) -> Iterator[bool]:
    while True:
        yield True
        time.sleep(interval)


def _turns_between_runs(interval: float, context: MinionContext) -> Iterator[bool]:
    """Whether each turn's events count. An extra turn as a state run ends takes up what the run has done."""
    from .runs import StateRuns

    queue = _open_queue()
    runs, has_run = StateRuns(queue, context.config.state_path), False
    while True:
        yield not (runs.going or has_run)
        due, has_run = uptime() + interval, False
        while (left := due - uptime()) > 0 and not (has_run and not runs.going):
            for event in queue.read(int(left * 1000) + 1):
                has_run |= bool(runs.going)
                runs.note(event)


def _open_queue() -> "INotify":
    from inotify_simple import INotify

    try:
        return INotify()
    except OSError as error:
        raise TronaError(f"inotify: {error.strerror}. Check the sysctl fs.inotify.max_user_instances.") from None


def _packed(events: list[Event], context: MinionContext) -> list[tuple[str, bytes]]:
    packed = []
    for event in map(context.secrets.mask, events):
        tag = "".join(mark if mark.isprintable() else "?" for mark in str(event.pop("tag", "")))
        packed.append((tag[:BEACON_TAG_CHARACTERS], pack_for_daemon(event, limits.EVENT_BYTES, "An event's data")))
    return packed
