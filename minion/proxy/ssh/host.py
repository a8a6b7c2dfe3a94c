"""A host that is reached with the system's ssh.

The remote command is always the same, and reads one line of shell from its input. So nothing of a job is in ssh's
arguments, and the account's login shell, whichever it is, parses none of it.
"""

import contextlib
import hashlib
import os
import shlex
import shutil
import socket
import subprocess
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import IO, Any

from ....common.disk import locked_folder, make_private_folder, nameless_file
from ....common.errors import TronaError, UsageError
from ....common.jobs.processes import JOB_VARIABLE
from ....common.records import encode
from ...host import commands
from .settings import parse_settings

_SSH_FAILED = 255
_REMOTE_COMMAND = """exec /bin/sh -c 'IFS= read -r trona_line && eval "$trona_line"'"""
# A script that ends with 255 leaves this mark on its error output, which tells it from a failure of ssh.
_MARK = "\0trona\0"
_PRELUDE = r"""trona_nl=$(printf '\nx'); trona_nl=${trona_nl%x}; fail() { printf '\0trona\0%s' "$1" >&2; exit 255; }"""
_OPTIONS = """
    BatchMode=yes StrictHostKeyChecking=yes UpdateHostKeys=no CheckHostIP=no PreferredAuthentications=publickey
    ForwardAgent=no ForwardX11=no LogLevel=ERROR ServerAliveInterval=10 ServerAliveCountMax=3
"""


def quoted(text: str) -> str:
    """As one word of a script, on one line."""
    if "\0" in text:
        raise UsageError("A command, its input or a path cannot hold a NUL character on a proxy.")
    return shlex.quote(text).replace("\n", "'\"$trona_nl\"'")


class SshHost:
    """A script is lines that each end a command. It may call `fail MESSAGE`, which raises TronaError here."""

    def __init__(self, given: dict[str, Any], cache_path: Path) -> None:
        self._settings = settings = parse_settings(given)
        self.name = f"{settings.user}@{settings.host} port {settings.port}"
        self._folder = make_private_folder(cache_path / "ssh")
        self._environment = {key: value for key, value in os.environ.items() if key != JOB_VARIABLE}
        self._files = contextlib.ExitStack()
        identity, known_hosts = self._identity(), self._known_hosts()
        # A connection is reused only by those who would have made the very same one.
        self._control = hashlib.sha256(encode(settings) + identity + known_hosts).hexdigest()[:24]
        self._options = [*_OPTIONS.split(), f"ConnectTimeout={settings.connect_timeout}"]
        if identity:
            self._options += [f"IdentityFile={self._in_memory(identity)}", "IdentitiesOnly=yes"]
        if settings.host_keys or settings.known_hosts:
            self._options += [f"UserKnownHostsFile={self._in_memory(known_hosts)}", "GlobalKnownHostsFile=/dev/null"]
        if settings.host_keys:
            self._options.append("HostKeyAlias=device")

    def ping(self) -> bool:
        """Raises the reason if the host does not answer."""
        self.output("true", timeout=self._settings.connect_timeout)
        return True

    def grains(self) -> dict[str, Any]:
        from .grains import read_grains

        return read_grains(self)

    def close(self) -> None:
        self._files.close()

    def run(self, script: str, timeout: float | None, on_output: commands.OnOutput = None) -> commands.Finished:
        """The script's input stays open for as long as this process waits for it."""
        with self._session() as (argv, log):
            finished = commands.run(
                argv,
                env=self._environment,
                cwd=str(self._folder),
                stdin=_one_line(script),
                keep_stdin_open=True,
                timeout=timeout,
                on_output=on_output,
            )
            return finished if finished.cut_short else finished._replace(stderr=self._checked(finished, log))

    def output(self, script: str, timeout: float | None = None) -> str:
        """What a script prints. It must succeed."""
        return self._succeeded(self.run(script, timeout)).stdout

    def transfer(self, script: str, *, source: BufferedIOBase | None = None, sink: IO[bytes] | None = None) -> str:
        """Like `output`, for a script whose input or output is a file of any size."""
        with self._session() as (argv, log), _scratch() as stdout, _scratch() as stderr:
            pipes = {"stdin": subprocess.PIPE, "stdout": (sink or stdout).fileno(), "stderr": stderr.fileno()}
            with commands.start(argv, env=self._environment, cwd=str(self._folder), account=None, **pipes) as ssh:
                assert ssh.stdin
                with contextlib.suppress(BrokenPipeError), open(ssh.stdin.fileno(), "wb", closefd=False) as pipe:
                    pipe.write(os.fsencode(_one_line(script)))
                    if source:
                        shutil.copyfileobj(source, pipe)
            finished = commands.Finished(ssh.pid, ssh.returncode, _text_of(stdout), _text_of(stderr), None)
            self._checked(finished, log)
        return self._succeeded(finished).stdout

    def _succeeded(self, finished: commands.Finished) -> commands.Finished:
        if finished.cut_short or finished.retcode:
            reason = finished.cut_short or finished.stderr.strip() or f"The exit status was {finished.retcode}."
            raise TronaError(f"On {self.name}: {reason}")
        return finished

    def _checked(self, finished: commands.Finished, log: IO[bytes]) -> str:
        """The script's own error output. Raises if ssh failed, or the script called `fail`."""
        if finished.retcode != _SSH_FAILED and finished.retcode >= 0:
            return finished.stderr
        stderr, mark, message = finished.stderr.rpartition(_MARK)
        if not mark:
            raise self._failure(_text_of(log) or "the session ended early, so the command's outcome is not known")
        if message:
            raise TronaError(f"On {self.name}: {message} {stderr}".strip())
        return stderr

    def _failure(self, said: str) -> TronaError:
        if "HOST IDENTIFICATION HAS CHANGED" in said:
            return TronaError(
                f"The host key of {self.name} is not the one on record, so nothing was sent. Another host may be "
                "posing as it. If the key was replaced, put the new one in the pillar's proxy:host_key or known_hosts."
            )
        if "Host key verification failed" in said:
            return TronaError(
                f"The host key of {self.name} is not known, so nothing was sent. Put the line from its "
                "/etc/ssh/ssh_host_ed25519_key.pub in the pillar's proxy:host_key."
            )
        return TronaError(f"ssh to {self.name} failed: {' '.join(said.split()).removeprefix('ssh: ').rstrip('.')}.")

    @contextlib.contextmanager
    def _session(self) -> Iterator[tuple[list[str], IO[bytes]]]:
        """ssh's command line, and the file that gets its own messages."""
        if self._settings.control_persist and not self._is_connected():
            with locked_folder(self._folder, patience=10 * self._settings.connect_timeout):
                if not self._is_connected():
                    self._connect()
        with _scratch() as log:
            yield [*self._argv(log), _REMOTE_COMMAND], log

    def _argv(self, log: IO[bytes], *flags: str) -> list[str]:
        """The socket's path is relative, since a full one may be too long."""
        settings = self._settings
        options = [word for option in self._options for word in ("-o", option)]
        own = ["-F", "/dev/null", "-T", "-E", _path_of(log), "-S", self._control, *options, *flags]
        return ["ssh", *own, "-p", str(settings.port), "-l", settings.user, "--", settings.host]

    def _connect(self) -> None:
        """The shared connection has no mark of this job, whose timeout or cancellation would end it for all."""
        (self._folder / self._control).unlink(missing_ok=True)
        quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        seconds = 3 * self._settings.connect_timeout  # ssh's own limit does not cover logging in
        with _scratch() as log:
            argv = self._argv(log, "-M", "-N", "-f", "-o", f"ControlPersist={self._settings.control_persist}")
            try:
                done = subprocess.run(argv, env=self._environment, cwd=self._folder, timeout=seconds, **quiet)
            except FileNotFoundError:
                raise TronaError("The proxy's host has no ssh. Install OpenSSH's client there.") from None
            except subprocess.TimeoutExpired:
                raise self._failure(f"logging in took over {seconds} s") from None
            if done.returncode:
                raise self._failure(_text_of(log))

    def _is_connected(self) -> bool:
        folder = os.open(self._folder, os.O_PATH)
        try:
            with socket.socket(socket.AF_UNIX) as probe:
                return probe.connect_ex(f"/proc/self/fd/{folder}/{self._control}") == 0
        finally:
            os.close(folder)

    def _identity(self) -> bytes:
        if key := self._settings.private_key:
            return f"{key.strip()}\n".encode()
        return _read(self._settings.identity_file, "identity_file")

    def _known_hosts(self) -> bytes:
        lines = "".join(f"device {key}\n" for key in self._settings.host_keys)
        return lines.encode() or _read(self._settings.known_hosts, "known_hosts")

    def _in_memory(self, content: bytes) -> str:
        """A key from the pillar never reaches the disk, and ssh never expands the % or $ in a path from there."""
        file = self._files.enter_context(_scratch())
        os.fchmod(file.fileno(), 0o600)
        file.write(content)
        return _path_of(file)


def _one_line(script: str) -> str:
    return "; ".join([_PRELUDE, *filter(None, (line.strip(" ") for line in script.split("\n")))]) + "\n"


def _scratch() -> IO[bytes]:
    return open(nameless_file(), "w+b", buffering=0)


def _path_of(file: IO[bytes]) -> str:
    return f"/proc/{os.getpid()}/fd/{file.fileno()}"  # ssh closes the descriptors that it inherits


def _text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return os.fsdecode(file.read())


def _read(path: str | None, key: str) -> bytes:
    try:
        return Path(path).read_bytes() if path else b""
    except OSError as error:
        raise TronaError(f"Cannot read {path}, the pillar's proxy:{key}: {error.strerror}.") from None
