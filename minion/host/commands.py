"""Running a program on this host: its user, environment, input, output and time limit."""

import contextlib
import os
import pwd
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ...common import limits
from ...common.errors import TronaError
from ...common.jobs.processes import JOB_VARIABLE, ProcessTree

_COMMAND_VARIABLE = "TRONA_COMMAND"
_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_LOGIN_SECONDS = 10
_TERM_GRACE_SECONDS = 1
_LONGEST_POLL_SECONDS = 86400  # poll() counts milliseconds in 31 bits
_READ_BYTES = 256 * limits.KIB

OnOutput = Callable[[bytearray], None] | None  # called with all of a stream so far, each time that it grows


class Finished(NamedTuple):
    pid: int
    retcode: int  # negative for a signal
    stdout: str
    stderr: str
    cut_short: str | None  # why Trona ended it


class Account(NamedTuple):
    """Whom a command runs as."""

    user: pwd.struct_passwd
    gid: int

    @classmethod
    def named(cls, user: str | None, group: str | None) -> "Account":
        import grp

        try:
            entry = pwd.getpwuid(int(user or os.geteuid())) if not user or user.isdecimal() else pwd.getpwnam(user)
        except KeyError:
            raise TronaError(f"There is no user '{user}' on this host.") from None
        try:
            gid = entry.pw_gid if not group else int(group) if group.isdecimal() else grp.getgrnam(group).gr_gid
        except KeyError:
            raise TronaError(f"There is no group '{group}' on this host.") from None
        if os.geteuid() != 0 and (entry.pw_uid, gid) != (os.geteuid(), os.getegid()):
            raise TronaError(f"Only a minion that runs as root can run a command as '{user or group}'.")
        return cls(entry, gid)

    def process_options(self) -> dict[str, Any]:
        if os.geteuid() != 0:
            return {}
        groups = os.getgrouplist(self.user.pw_name, self.user.pw_gid)
        return {"user": self.user.pw_uid, "group": self.gid, "extra_groups": groups}

    def login_environment(self) -> dict[str, str]:
        """What the user's profile sets, and nothing of the minion's own environment."""
        user = self.user
        base = {"HOME": user.pw_dir, "USER": user.pw_name, "LOGNAME": user.pw_name, "SHELL": user.pw_shell}
        base["PATH"] = _DEFAULT_PATH
        shell = user.pw_shell if user.pw_shell.endswith(("/bash", "/zsh", "/ksh")) else "/bin/sh"
        script = "printf '\\0'; exec env -0"  # what the profile prints comes before the first NUL
        shown = run([shell, "-l", "-c", script], env=base, cwd="/", account=self, timeout=_LOGIN_SECONDS)
        found = dict(entry.split("=", 1) for entry in shown.stdout.split("\0")[1:] if "=" in entry)
        return {name: value for name, value in (base | found).items() if name not in ("PWD", "SHLVL", "_")}


def start(
    argv: Sequence[str], *, env: Mapping[str, str], cwd: str, account: Account | None, umask: int = -1, **pipes: int
) -> "subprocess.Popen[bytes]":
    job_mark = {JOB_VARIABLE: os.environ[JOB_VARIABLE]} if JOB_VARIABLE in os.environ else {}
    options: dict[str, Any] = {**pipes, **(account.process_options() if account else {})}
    try:
        return subprocess.Popen(
            argv, bufsize=0, env={**env, **job_mark}, cwd=cwd, umask=umask, start_new_session=True, **options
        )
    except OSError as error:
        place = f" in {cwd}" if error.filename == cwd else ""
        raise TronaError(f"Cannot run '{argv[0]}'{place}: {error.strerror}.") from None
    except ValueError as error:
        raise TronaError(f"Cannot run '{argv[0]}': {error}.") from None


def run(
    argv: Sequence[str],
    *,
    env: Mapping[str, str],
    cwd: str,
    account: Account | None = None,
    umask: int = -1,
    stdin: str | None = None,
    merge_stderr: bool = False,
    timeout: float | None = None,
    on_output: OnOutput = None,
    keep_stdin_open: bool = False,
) -> Finished:
    """Wait for the program, and for all that holds its output open. A time limit ends its whole tree."""
    mark = os.urandom(8).hex()
    process = start(
        argv,
        env={**env, _COMMAND_VARIABLE: mark},
        cwd=cwd,
        account=account,
        umask=umask,
        stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
    )
    stdout, stderr, cut_short = bytearray(), bytearray(), None
    tree = ProcessTree(process.pid, f"{_COMMAND_VARIABLE}={mark}")
    with process, contextlib.ExitStack() as at_end:
        try:
            if keep_stdin_open and process.stdin:
                at_end.callback(os.close, os.dup(process.stdin.fileno()))
            _exchange(process, (stdin or "").encode(errors="surrogateescape"), stdout, stderr, timeout, on_output)
        except BaseException as interruption:
            tree.send(signal.SIGTERM)
            tree.end(_TERM_GRACE_SECONDS)
            if isinstance(interruption, subprocess.TimeoutExpired):
                cut_short = f"Timed out after {timeout:g} seconds."
            else:
                raise
    texts = [output.decode(errors="surrogateescape") for output in (stdout, stderr)]
    return Finished(process.pid, process.returncode, texts[0], texts[1], cut_short)


def _exchange(
    process: "subprocess.Popen[bytes]",
    stdin: bytes,
    stdout: bytearray,
    stderr: bytearray,
    timeout: float | None,
    on_output: OnOutput,
) -> None:
    """`Popen.communicate`, but with a bound on the output."""
    deadline = time.monotonic() + timeout if timeout else None
    unsent = memoryview(stdin)
    with selectors.PollSelector() as selector:
        for pipe, output in ((process.stdout, stdout), (process.stderr, stderr)):
            if pipe:
                selector.register(pipe, selectors.EVENT_READ, output)
        if process.stdin:
            os.set_blocking(process.stdin.fileno(), False)
            selector.register(process.stdin, selectors.EVENT_WRITE)
        while selector.get_map():
            for key, _ in selector.select(min(_time_left(deadline) or _LONGEST_POLL_SECONDS, _LONGEST_POLL_SECONDS)):
                if key.data is None:
                    unsent = _send_some(key.fd, unsent)
                    is_open = bool(unsent)
                else:
                    key.data.extend(chunk := os.read(key.fd, _READ_BYTES))
                    is_open = bool(chunk)
                    if chunk and on_output:
                        on_output(key.data)
                if not is_open:
                    selector.unregister(key.fileobj)
                    key.fileobj.close()  # type: ignore[union-attr]
            if len(stdout) + len(stderr) > limits.RESULT_BYTES:
                limit = limits.in_mib(limits.RESULT_BYTES)
                raise TronaError(
                    f"The command's output passed the limit of {limit}, and it was ended. Send it to a file."
                )
    process.wait(_time_left(deadline))


def _time_left(deadline: float | None) -> float | None:
    if deadline is None:
        return None
    if (left := deadline - time.monotonic()) <= 0:
        raise subprocess.TimeoutExpired("", 0)
    return left


def _send_some(descriptor: int, unsent: memoryview) -> memoryview:
    with contextlib.suppress(BrokenPipeError):
        return unsent[os.write(descriptor, unsent) :]
    return unsent[:0]
