"""Reboot or stop the host."""

import contextlib
import signal
import time

from ...common.clock import uptime
from ...common.errors import TronaError, UsageError
from ...common.jobs.procfiles import ProcFolder
from ...common.jobs.reboots import Reboot, RebootNote
from ..context import MinionContext
from ..host import systemd
from ..host.tools import ask, failure, output_of

_LONGEST_SECONDS = 3 * 86400  # for each of the two times; the master waits a week at most
_POLL_SECONDS = 1
# A transient timer, which gives the job's result a moment to leave the host.
_SHORTLY = ("systemd-run", "--quiet", "--collect", "--on-active=2", "--timer-property=AccuracySec=100ms")


def reboot(context: MinionContext, at_time: int | None = None, timeout: float = 600) -> str:
    """Reboot, now or in `at_time` minutes. The job succeeds when the host is back with a new boot id.

    It fails if the host has not gone down `timeout` seconds after that time, and the master waits as long for the
    host's return. Called by trona-call, a state or another function, it only asks for the reboot.
    A host whose minion would not start again with its present config is not rebooted.

    trona -b 1 'web*' system.reboot
    """
    if not 0 < timeout <= _LONGEST_SECONDS:
        raise UsageError(f"timeout must be more than 0 and at most {_LONGEST_SECONDS} seconds.")
    if systemd.is_booted() and systemd.look("trona-minion").is_running:
        systemd.check_trona_config("trona-minion.service", "The host was not rebooted")
    if not (context.job and context.is_daemons_job and context.called_directly):
        return _ask_for("-r", at_time, "reboot")
    command, seconds = _shutdown_command("-r", at_time), 60 * (at_time or 0) + timeout
    expected = Reboot(started=time.time(), deadline=uptime() + seconds, timeout=timeout)
    note = RebootNote(context.config.state_path, context.job.jid)
    if not context.job.local:
        with contextlib.suppress(TronaError):  # the master then says `unknown` until the host is back
            context.ask_master("Progress", {"jid": context.job.jid, "lines": [(True, "Rebooting")], "away": seconds})
    if at_time:
        _call_off_if_cancelled(ProcFolder(context.config.proc_path), context.job.jid)
    try:
        note.write(expected)
        if (finished := ask(*command)).retcode > 0:  # a signal may come from the very shutdown that it began
            raise failure(" ".join(command), finished)
        while uptime() < expected.deadline:
            time.sleep(_POLL_SECONDS)
        raise TronaError(expected.overdue)
    except OSError as error:
        raise TronaError(f"Not rebooted: {error.strerror} for {context.config.state_path}.") from None
    finally:
        note.remove()  # a reboot kills this process, and never gets here


def shutdown(at_time: int | None = None) -> str:
    """Power the host off, now or in `at_time` minutes."""
    return _ask_for("-P", at_time, "power off")


def poweroff() -> str:
    """Power the host off."""
    return shutdown()


def halt() -> str:
    """Stop the host, and leave its power on."""
    return _ask_for("-H", None, "halt")


def _ask_for(flag: str, minutes: int | None, verb: str) -> str:
    delay = _SHORTLY if not minutes and systemd.is_booted() else ()
    output_of(*delay, *_shutdown_command(flag, minutes))
    return f"The host is set to {verb} {f'in {minutes} min' if minutes else 'now'}."


def _shutdown_command(flag: str, minutes: int | None) -> list[str]:
    if not 0 <= 60 * (minutes or 0) <= _LONGEST_SECONDS:
        raise UsageError(f"at_time must be from 0 to {_LONGEST_SECONDS // 60} minutes.")
    return ["shutdown", flag, f"+{minutes}" if minutes else "now"]


def _call_off_if_cancelled(proc: ProcFolder, jid: str) -> None:
    """The init system holds the delayed reboot, so ending this process would not stop it."""

    def on_term(*_: object) -> None:
        if proc.cancellation(jid):
            ask("shutdown", "-c")
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)

    signal.signal(signal.SIGTERM, on_term)
