"""Run jobs from Python, on the master's host.

>>> Client().cmd("web*", "cmd.run", ["uptime"])
{'web1': ' 10:41:07 up 12 days, ...'}
"""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..common.codec import pack, unpack
from ..common.errors import NoMatchError, NotStartedError, OutcomeUnknownError, UnavailableError, UsageError
from ..common.jobs.outcomes import WholeResult, whole_result
from ..common.local.address import config_dir_from
from ..common.local.caller import Caller, DaemonAwayError, NotRunningError
from ..common.returners.names import Names, in_order

MASTER_RESTART_SECONDS = 60.0
_RETRY_SECONDS = 0.1

Tgt = str | Sequence[str]


class Client:
    """Safe to share between threads. Faults are subclasses of `trona.common.errors.TronaError`."""

    def __init__(self, config_dir: str | os.PathLike[str] | None = None) -> None:
        self.master = Caller("master", config_dir_from(config_dir))
        self.cause: dict[str, Any] | None = None  # in a reaction's runner, which its jobs inherit

    def cmd(
        self,
        tgt: Tgt,
        fun: str,
        arg: Sequence[Any] = (),
        kwarg: Mapping[str, Any] | None = None,
        tgt_type: str = "glob",
        timeout: float | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """`{minion: return}`. A target without a return has a string that says why. Empty if nothing matches."""
        results = self.cmd_iter(tgt, fun, arg, kwarg, tgt_type, timeout, **options)
        return {result["id"]: result["return"] for result in results}

    def cmd_iter(self, *args: Any, **kwargs: Any) -> Iterator[WholeResult]:
        """Start a job as `publish` does, and give each target's whole result as it arrives."""
        try:
            return self.publish(*args, **kwargs).results()
        except NoMatchError:
            return iter(())

    def cmd_async(self, *args: Any, **kwargs: Any) -> str:
        """Start a job as `publish` does, and give its jid."""
        return self.publish(*args, **kwargs, follow=False).jid

    def publish(
        self,
        tgt: Tgt,
        fun: str,
        arg: Sequence[Any] = (),
        kwarg: Mapping[str, Any] | None = None,
        tgt_type: str = "glob",
        timeout: float | None = None,
        *,
        queue: float | None = None,
        maxrunning: int | None = None,
        metadata: Any = None,
        ret: Names = None,
        ret_config: str = "",
        ret_kwargs: Mapping[str, Any] | None = None,
        delimiter: str = ":",
        batch: int | str | None = None,
        batch_wait: float = 0,
        max_fail: int | str | None = None,
        subset: int | None = None,
        output: bool = False,
        confirm: Callable[[int], bool] | None = None,
        secrets: Sequence[str] = (),
        conceal: bool = False,
        words: bool = False,
        follow: bool = True,
    ) -> "PublishedJob":
        """Start a job. `timeout` is the time that a target has to take it, and `queue` holds it that long
        for offline ones. With `words`, `arg` is parsed like a command line. `batch` makes it a rollout. With `output`,
        commands' lines go to the job's `on_output`. `confirm` is asked about a count of hosts past `confirm_over`.
        The history masks the texts in `secrets` and, with `conceal`, the whole of each return. Raises NoMatchError."""
        if batch is None and (batch_wait or max_fail is not None):
            raise UsageError("A wait between batches, or a limit on failures, needs a batch size (-b).")
        batches = {"sizes": str(batch), "wait": batch_wait, "max_fail": None if max_fail is None else str(max_fail)}
        request = {
            "token": os.urandom(16).hex(),
            "tgt": tgt if isinstance(tgt, str) else list(tgt),
            "tgt_type": tgt_type,
            "delimiter": delimiter,
            "fun": fun,
            "arg": [arg] if isinstance(arg, str) else list(arg),
            "kwarg": dict(kwarg or {}),
            "words": words,
            "timeout": timeout,
            "queue": queue,
            "maxrunning": maxrunning,
            "metadata": metadata,
            "ret": in_order(ret),
            "ret_config": ret_config,
            "ret_kwargs": dict(ret_kwargs or {}),
            "secrets": list(secrets),
            "conceal": conceal,
            "sudo_user": os.environ.get("SUDO_USER"),
            "cause": self.cause,
            "follow": follow,
            "output": output,
            "batches": None if batch is None else batches,
            "subset": subset,
            "confirmed": 0 if confirm else None,
        }
        header, pages = self._hand_over(request)
        while confirm and "confirm" in header:
            if not confirm(header["confirm"]):
                raise NotStartedError("Not confirmed, so nothing was run.")
            header, pages = self._hand_over(request | {"confirmed": header["confirm"]})
        return PublishedJob(self.master, header, pages)

    def attach(self, jid: str) -> "PublishedJob":
        """A job that was started earlier, with its results so far and to come, and its commands' output."""
        header, pages = self.master.open("watch", {"jid": jid, "output": True})
        return PublishedJob(self.master, header | {"targets": sorted(header["targets"]), "offline": []}, pages)

    def cancel(self, jid: str, timeout: float = 0) -> dict[str, str | None]:
        """Stop a job: on every target that has it, and on each that is offline when it comes back. Gives each target's
        outcome, or None for one that has not confirmed within `timeout` seconds."""
        outcomes: dict[str, str | None] = self.master.call("cancel", {"jid": jid, "timeout": timeout})
        return outcomes

    def _hand_over(self, request: dict[str, Any]) -> tuple[Any, Iterator[Any]]:
        try:
            return self.master.open("publish", request)
        except NotRunningError:
            raise
        except (DaemonAwayError, OutcomeUnknownError):
            give_up = time.monotonic() + MASTER_RESTART_SECONDS
        while time.monotonic() < give_up:  # the token makes this safe, whether or not the master had stored the job
            with contextlib.suppress(UnavailableError, OutcomeUnknownError):
                return self.master.open("publish", request)
            time.sleep(_RETRY_SECONDS)
        raise OutcomeUnknownError(
            "The master or its store stopped while taking the job, and has not come back. "
            "Before you run it again, look for it with: trona-run jobs.list_jobs"
        )

    def lookup(self, jid: str) -> "StoredJob":
        """A job as it stands now, without waiting for anything."""
        stored = StoredJob()
        for item in self.master.stream("watch", {"jid": jid, "follow": False}):
            if isinstance(item, dict):
                stored.job = item.get("job", stored.job)
                stored.states |= item.get("targets", {})
            else:
                stored.results |= {result["id"]: result for _, result in _read_page(stored.job, item)}
        return stored

    def events(
        self, tag: str = "*", after: int | None = None, *, follow: bool = True, patience: float = 0
    ) -> "EventStream":
        """Events whose tag matches a glob, from now or from after a number. It outlasts restarts of the master.

        `patience` is the seconds to wait for a master that is away at the start.
        """
        if after is not None and not 0 <= after < 2**62:
            raise UsageError(f"There is no event {after}: 'after' is an event's number, or 0 for the whole log.")
        return EventStream(self.master, {"tag": tag, "after": after, "follow": follow}, patience)

    def preview(self, tgt: Tgt, tgt_type: str = "glob", delimiter: str = ":") -> list[str]:
        """The accepted minions that a target matches."""
        matches: list[str] = self.master.call("preview", {"tgt": tgt, "tgt_type": tgt_type, "delimiter": delimiter})
        return matches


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
        from .events.shapes import events_in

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


class StoredJob:
    def __init__(self) -> None:
        self.job: dict[str, Any] = {}
        self.states: dict[str, str] = {}  # by target: waiting, queued, sent, running, unknown or done
        self.results: dict[str, WholeResult] = {}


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
