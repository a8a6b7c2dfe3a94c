"""What passes between the daemon and a beacon's worker."""

from typing import Any

from ...common.jobs.processes import ProcessId
from ...common.records import Record

Event = dict[Any, Any]  # as in Salt, the key `tag` is the end of the event's tag
Memory = dict[str, Any]  # what a beacon has reported already, by subject. It outlasts the worker and the daemon


class Assignment(Record):
    name: str
    config: list[dict[Any, Any]]
    memory: Memory
    daemon: ProcessId


class Report(Record):
    """Sent after each reading, so it also shows that the beacon has not hung."""

    events: list[tuple[str, bytes]] = []  # the end of each tag, and the packed data
    memory: Memory = {}
    pause: float = 0  # the longest that the worker now waits
    is_partial: bool = False  # the reading goes on, and may yet fail
    is_last: bool = False  # the worker ends, and the next reading takes a new one
    fault: str = ""
