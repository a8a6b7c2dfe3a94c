"""`parallel: true`: one state in a process of its own."""

import dataclasses
import os
import signal
import traceback
from collections.abc import Callable

from ..codec import pack, unpack
from ..disk import nameless_file
from ..errors import ProtocolError
from ..jobs.processes import describe_exit
from .report import Report


class Background:
    def __init__(self, work: Callable[[], Report]) -> None:
        self._handover = nameless_file()  # unlike a pipe, it never fills
        self._pid = os.fork()
        if not self._pid:
            try:
                with open(self._handover, "wb") as handover:
                    handover.write(pack(dataclasses.astuple(work())))
            except KeyboardInterrupt:
                pass
            except BaseException:  # noqa: BLE001 - the child must never return into the run
                traceback.print_exc()
            finally:
                os._exit(0)

    def has_ended(self) -> bool:
        return os.waitid(os.P_PID, self._pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def interrupt(self) -> None:
        os.kill(self._pid, signal.SIGINT)

    def wait(self) -> Report:
        status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        with open(self._handover, "rb") as handover:
            handover.seek(0)
            try:
                return Report(*unpack(handover.read()))
            except ProtocolError:
                return Report(False, f"Its process {describe_exit(status)} without a result.")
