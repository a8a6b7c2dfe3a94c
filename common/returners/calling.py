"""Calling one returner, in a process of its own, so that a hang or a crash costs only that call."""

import contextlib
import os
import select
import signal
import sys
from typing import Any, NamedTuple, NoReturn

from ..errors import suggestion
from ..functions.context import Context, describe_fault
from ..functions.registry import Registry
from ..jobs.processes import describe_exit
from .names import BUILT_IN
from .settings import ReturnKwargsError

_LONGEST_FAULT = 1000
_DONE, _FAILED, _FAILED_FOR_GOOD = b"+", b"-", b"!"
_ORPHAN_SECONDS = 2


class Failure(NamedTuple):
    text: str
    hung: bool = False
    is_final: bool = False  # no retry could succeed


class Returners:
    def __init__(self, context: Context) -> None:
        config = context.config
        self._context = context
        self._registry = Registry(BUILT_IN, config.returner_paths, context, kind="returners", ban=self._ban)
        self._seconds = config.returner_timeout

    def unknown(self, name: str) -> str | None:
        if refusal := self._context.config.returner_refusal(name):
            return f"The returner '{name}' is disabled: {refusal}."
        if self._registry.has_module(name):
            return None
        return f"There is no returner '{name}'.{suggestion(name, self._registry.module_names())}"

    def _ban(self, name: str) -> str | None:
        return self._context.config.returner_refusal(name.partition(".")[0])

    def call(self, name: str, function: str, value: Any) -> Failure | None:
        if unknown := self.unknown(name):
            return Failure(unknown)
        try:
            report, status = self._call_in_child(f"{name}.{function}", value)
        except OSError as error:
            return Failure(f"No process could be started for it: {error.strerror}.")
        if report is None:
            return Failure(f"It did not finish within returner_timeout ({self._seconds:g} s).", hung=True)
        if not report:
            return Failure(f"Its process {describe_exit(status)}.")
        verdict, text = report[:1], report[1:].decode(errors="replace")
        return None if verdict == _DONE else Failure(text, is_final=verdict == _FAILED_FOR_GOOD)

    def _call_in_child(self, function: str, value: Any) -> tuple[bytes | None, int]:
        """The child's report, or None if none came in time, and its exit status."""
        _flush_output()  # or the child would print it again
        verdict, report_to = os.pipe()
        with open(verdict, "rb", buffering=0) as reports:
            with open(report_to, "wb", buffering=0):
                if not (pid := os.fork()):
                    self._call_and_exit(function, value, report_to)
            report, waiter = None, select.poll()
            waiter.register(reports, select.POLLIN)
            try:
                if waiter.poll(self._seconds * 1000):
                    report = reports.read(select.PIPE_BUF)
            finally:  # Ctrl-C too
                if report is None:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(pid, signal.SIGKILL)
                    os.kill(pid, signal.SIGKILL)
        return report, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def _call_and_exit(self, function: str, value: Any, report_to: int) -> NoReturn:
        try:
            os.setpgid(0, 0)
            os.dup2(2, 1)  # what it prints must not mix with trona-call's result
            # If the caller is killed, nobody else would end a hang, which holds the result's lock in the backlog.
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_REAL, self._seconds + _ORPHAN_SECONDS)
            try:
                self._registry.get(function).call(self._context, [value], {})
                report = _DONE
            except (Exception, SystemExit) as error:  # noqa: BLE001 - the edge of a returner
                report = _FAILED_FOR_GOOD if isinstance(error, ReturnKwargsError) else _FAILED
                report += describe_fault(error, function)[:_LONGEST_FAULT].encode(errors="backslashreplace")
            _flush_output()
            os.write(report_to, report[: select.PIPE_BUF])
        finally:
            os._exit(0)


def _flush_output() -> None:
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
