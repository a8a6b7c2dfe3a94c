"""A job as a client holds it: with its results to come, or as it stands in the store."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ...common.codec import pack, unpack
from ...common.jobs.outcomes import WholeResult, whole_result
from ...common.limits import MASTER_RESTART_SECONDS
from ...common.local.caller import Caller, DaemonAwayError


class StoredJob:
    def __init__(self, watched: Iterable[Any]) -> None:
        self.job: dict[str, Any] = {}
        self.states: dict[str, str] = {}  # by target: waiting, queued, sent, running, unknown or done
        self.results: dict[str, WholeResult] = {}
        for item in watched:
            if isinstance(item, dict):
                self.job = item.get("job", self.job)
                self.states |= item.get("targets", {})
            else:
                self.results |= {result["id"]: result for _, result in _read_page(self.job, item)}


class PublishedJob:
    def __init__(self, master: Caller, header: dict[str, Any], pages: Iterator[Any]) -> None:
        self.jid: str = header["job"]["jid"]
        self.targets: list[str] = header["targets"]
        self.offline: list[str] = header["offline"]
        # Called with a minion and lines from its state run, each with whether it tells of a change or a failure.
        self.on_progress: Callable[[str, list[tuple[bool, str]]], None] | None = None
        self.on_output: Callable[[str, str], None] | None = None  # a minion, and whole lines from its command
        self._job = header["job"]
        self._master = master
        self._pages = pages

    def results(self) -> Iterator[WholeResult]:
        """One result for each target, through restarts of the master.

        `unknown` ones come last, since the real result may yet arrive while other targets are running.
        """
        awaited, unknown = set(self.targets), {}
        for result in self._follow():
            minion = result["id"]
            if minion in awaited:
                unknown[minion] = result
                if result["outcome"] != "unknown":
                    awaited.remove(minion)
                    yield unknown.pop(minion)
            if len(awaited) == len(unknown):
                break
        reason = f"Outcome unknown: the master has stopped. Ask again later with: trona-run jobs.lookup_jid {self.jid}"
        for minion in sorted(awaited):
            yield unknown.get(minion) or whole_result(self._job, minion, {"outcome": "unknown", "value": pack(reason)})

    def _follow(self) -> Iterator[WholeResult]:
        pages, self._pages, after = self._pages, iter(()), 0
        while True:
            try:
                for page in pages:
                    if isinstance(page, dict):
                        self._pass_on(**page)
                        continue
                    for after, result in _read_page(self._job, page):  # noqa: B007 - read after the loop
                        yield result
            except DaemonAwayError:
                pass
            try:
                _, pages = self._master.open(
                    "watch", {"jid": self.jid, "after": after}, patience=MASTER_RESTART_SECONDS
                )
            except DaemonAwayError:
                return

    def _pass_on(self, minion: str, lines: list[tuple[bool, str]], output: str = "") -> None:
        if minion in self.targets:
            if lines and self.on_progress:
                self.on_progress(minion, lines)
            if output and self.on_output:
                self.on_output(minion, output)


def _read_page(job: dict[str, Any], page: list[Any]) -> Iterator[tuple[int, WholeResult]]:
    for number, minion, packed, returner_errors in page:
        later = {"returner_errors": unpack(returner_errors)} if returner_errors else {}
        yield number, whole_result(job, minion, unpack(packed) | later)
