"""Running a job for a command that waits for it. The job has its own process, so a crash is a failed result."""

import contextlib
import os
import signal
import traceback
from pathlib import Path
from typing import BinaryIO, NoReturn

from ..disk import nameless_file
from ..errors import ProtocolError, TronaError
from ..functions.context import Context
from ..functions.execution import execute
from ..functions.exiting import finish_up
from ..records import decode, encode
from .model import Job, Result, without_return
from .processes import JOB_VARIABLE, ProcessId, describe_exit
from .procfiles import ProcFolder, Running

_TERM_GRACE_SECONDS = 2


def run_in_foreground(job: Job, context: Context, proc_path: Path) -> Result:
    """Ctrl-C, SIGTERM and SIGHUP end the job with all that it started, and raise KeyboardInterrupt."""
    proc = ProcFolder(proc_path)
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) == signal.SIG_DFL:  # under nohup, SIGHUP stays ignored
            signal.signal(stop, signal.default_int_handler)
    # A file and not a pipe, which a process that the job leaves behind could hold open.
    with open(nameless_file(), "w+b") as handover:
        if not (pid := os.fork()):
            _be_the_job(job, context, proc if os.path.exists(proc_path.parent) else None, handover)
        process = ProcessId.of(pid)
        try:
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            handover.seek(0)
            with contextlib.suppress(ProtocolError):
                return decode(handover.read(), Result)
            _end_tree(process)
            if reason := proc.cancellation(job.jid):
                return without_return(job, "cancelled", reason)
            return without_return(job, "failed", f"Its process {describe_exit(status)} before the function returned.")
        except KeyboardInterrupt:
            _end_tree(process)
            raise
        finally:
            proc.remove(job.jid)


def _be_the_job(job: Job, context: Context, proc: ProcFolder | None, handover: BinaryIO) -> NoReturn:
    status = 1
    try:
        process = ProcessId.of(os.getpid())
        os.environ[JOB_VARIABLE] = process.mark
        os.dup2(2, 1)  # what the function prints must not mix with the result
        if proc:
            with contextlib.suppress(OSError, TronaError):  # any user may call with --local
                proc.add(Running(job=job, process=process))
        result = execute(job, context)
        if os.getpid() == process.pid:  # or the function forked, and this copy is not the job
            handover.write(encode(result))
            handover.flush()
        finish_up()
        status = 0
    except KeyboardInterrupt:
        pass
    except BaseException:  # noqa: BLE001 - the child must never return into the command
        traceback.print_exc()
    finally:
        os._exit(status)


def _end_tree(process: ProcessId) -> None:
    tree = process.tree()
    tree.send(signal.SIGTERM)
    tree.end(_TERM_GRACE_SECONDS)
