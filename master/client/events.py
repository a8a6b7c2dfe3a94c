"""Following the event log through restarts of the master."""

from collections.abc import Iterator
from typing import Any

from ...common.limits import MASTER_RESTART_SECONDS
from ...common.local.caller import Caller, DaemonAwayError


class EventStream:
    """Gives maps of `number`, `time`, `tag` and `data`."""

    def __init__(self, master: Caller, request: dict[str, Any], patience: float) -> None:
        self._master = master
        header, self._pages = master.open("events", request, patience=patience)
        self._request = request | {"after": header["after"]}
        self.has_gap: bool = header["has_gap"]  # retention has dropped some of the events asked for
        self._events: Iterator[dict[str, Any]] = iter(())  # the rest of a page

    def __iter__(self) -> "EventStream":
        return self

    def __next__(self) -> dict[str, Any]:
        # No generator of its own: in a cycle with this object, it would keep a dropped stream's connection open.
        from ..events.shapes import events_in

        while (event := next(self._events, None)) is None:
            try:
                page = next(self._pages)
            except DaemonAwayError:
                header, self._pages = self._master.open("events", self._request, patience=MASTER_RESTART_SECONDS)
                self.has_gap |= header["has_gap"]
            else:
                *_, self._request["after"], _, gone_to = page
                self.has_gap |= bool(gone_to)
                self._events = events_in(page)
        return event

    def close(self) -> None:
        self._events = self._pages = iter(())  # the connection ends with its last reference
