"""Calling one returner, in a process of its own, so that a hang or a crash costs only that call."""

import contextlib
import os
import select
import signal
import sys
from typing import Any, NoReturn

from ..errors import suggestion
from ..functions.context import Context, describe_fault
from ..functions.registry import Registry
from ..jobs.processes import describe_exit
from .names import BUILT_IN

_LONGEST_FAULT = 1000
_DONE, _FAILED = b"+", b"-"


class Returners:
    def __init__(self, context: Context) -> None:
        config = context.config
        self._context = context
        self._registry = Registry(BUILT_IN, config.folders(config.returner_dirs), context)
        self._seconds = config.returner_timeout
        self.hang_fault = f"It did not finish within returner_timeout ({self._seconds:g} s)."

    def unknown(self, name: str) -> str | None:
        names = self._registry.module_names()
        return None if name in names else f"There is no returner '{name}'.{suggestion(name, names)}"

    def call(self, name: str, function: str, value: Any) -> str | None:
        """What went wrong, if anything."""
        verdict, report_to = os.pipe()
        if not (pid := os.fork()):
            self._call_and_exit(f"{name}.{function}", value, report_to)
        os.close(report_to)
        with open(verdict, "rb", buffering=0) as reports:
            answered = select.select([reports], [], [], self._seconds)[0]
            report = reports.read(4 * _LONGEST_FAULT + 1) if answered else b""
        if not answered:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
            os.kill(pid, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if report:
            return None if report == _DONE else report[1:].decode(errors="replace")
        return f"Its process {describe_exit(status)}." if answered else self.hang_fault

    def _call_and_exit(self, function: str, value: Any, report_to: int) -> NoReturn:
        try:
            os.setpgid(0, 0)
            try:
                self._registry.get(function).call(self._context, [value], {})
                report = _DONE
            except (Exception, SystemExit) as error:  # noqa: BLE001 - the edge of a returner
                report = _FAILED + describe_fault(error, function)[:_LONGEST_FAULT].encode(errors="backslashreplace")
            with contextlib.suppress(OSError):
                sys.stdout.flush()
            os.write(report_to, report)
        finally:
            os._exit(0)
