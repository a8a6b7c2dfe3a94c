"""Run jobs from Python, on the master's host.

>>> Client().cmd("web*", "cmd.run", ["uptime"])
{'web1': ' 10:41:07 up 12 days, ...'}
"""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ...common.data.spelling import job_arguments
from ...common.errors import NoMatchError, NotStartedError, OutcomeUnknownError, UnavailableError, UsageError
from ...common.jobs.outcomes import WholeResult
from ...common.limits import MASTER_RESTART_SECONDS
from ...common.local.address import config_dir_from
from ...common.local.caller import Caller, DaemonAwayError, NotRunningError
from ...common.returners.names import Names, in_order
from .events import EventStream
from .jobs import PublishedJob, StoredJob

__all__ = ["Client", "EventStream", "PublishedJob", "StoredJob"]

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
    ) -> PublishedJob:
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
            **job_arguments([arg] if isinstance(arg, str) else list(arg), dict(kwarg or {})),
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
        return self._start(request, confirm)

    def attach(self, jid: str) -> PublishedJob:
        """A job that was started earlier, with its results so far and to come, and its commands' output."""
        header, pages = self.master.open("watch", {"jid": jid, "output": True})
        return PublishedJob(self.master, header | {"targets": sorted(header["targets"]), "offline": []}, pages)

    def cancel(self, jid: str, timeout: float = 0) -> dict[str, str | None]:
        """Stop a job: on every target that has it, and on each that is offline when it comes back. Gives each target's
        outcome, or None for one that has not confirmed within `timeout` seconds."""
        outcomes: dict[str, str | None] = self.master.call("cancel", {"jid": jid, "timeout": timeout})
        return outcomes

    def _start(self, request: dict[str, Any], confirm: Callable[[int], bool] | None) -> PublishedJob:
        header, pages = self._hand_over(request)
        while confirm and "confirm" in header:
            if not confirm(header["confirm"]):
                raise NotStartedError("Not confirmed, so nothing was run.")
            header, pages = self._hand_over(request | {"confirmed": header["confirm"]})
        return PublishedJob(self.master, header, pages)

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

    def lookup(self, jid: str) -> StoredJob:
        """A job as it stands now, without waiting for anything."""
        return StoredJob(self.master.stream("watch", {"jid": jid, "follow": False}))

    def events(
        self, tag: str = "*", after: int | None = None, *, follow: bool = True, patience: float = 0
    ) -> EventStream:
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
