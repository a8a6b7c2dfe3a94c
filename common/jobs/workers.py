"""The daemon's side of the fork server. While jobs follow each other, one worker is kept forked ahead."""

import asyncio
import contextlib
import signal
import socket
import subprocess
import sys
from typing import Any

from .. import limits
from ..codec import pack, unpack
from ..errors import TronaError
from ..local.address import framed
from ..local.server import receive_frame
from ..records import decode
from .processes import ProcessId, describe_exit

_EXIT_REPORT_SECONDS = 1
_SPARE_SECONDS = 1.5  # it saves a job 2 ms, which is not worth 2 MB on a host that is idle
_STARTING_AT_ONCE = 32  # a burst of jobs must not overflow the server's socket


class WorkerError(TronaError):
    pass


class Worker:
    """A process that waits for one task. Closing it before that makes it exit."""

    def __init__(self, connection: socket.socket, process: ProcessId, exited: asyncio.Future[int]) -> None:
        self.process = process
        self._connection = connection
        self._exited = exited

    async def begin(self, task: str, *args: Any) -> None:
        with contextlib.suppress(ConnectionError):  # the next `receive` reports it
            await asyncio.get_running_loop().sock_sendall(self._connection, framed(pack([task, *args])))

    async def receive(self) -> Any:
        """The next value that the task yields. Raises ConnectionError once the process has ended."""
        return unpack(await receive_frame(self._connection, limits.MESSAGE_BYTES))

    async def call(self, task: str, *args: Any, seconds: float | None = None) -> Any:
        """The first value that the task yields. Past `seconds`, the worker is ended."""
        await self.begin(task, *args)
        try:
            async with asyncio.timeout(seconds):
                return await self.receive()
        except ConnectionError:
            raise WorkerError(f"The process for '{task}' {await self.how_it_ended()}.") from None
        except TimeoutError:
            await asyncio.to_thread(self.process.tree().end)
            raise WorkerError(f"The process for '{task}' was ended after {seconds:g} s.") from None
        except asyncio.CancelledError:
            if seconds:  # nobody is left to enforce the limit
                self.process.tree().send(signal.SIGKILL)
            raise

    async def how_it_ended(self) -> str:
        await asyncio.wait([self._exited], timeout=_EXIT_REPORT_SECONDS)
        return describe_exit(self._exited.result()) if self._exited.done() else "ended"

    def close(self) -> None:
        self._connection.close()


class Workers:
    def __init__(self, tasks_module: str) -> None:
        self._tasks_module = tasks_module
        self._loop = asyncio.get_running_loop()
        self._exits: dict[int, asyncio.Future[int]] = {}
        self._starting = asyncio.Semaphore(_STARTING_AT_ONCE)
        self._server: subprocess.Popen[bytes] | None = None
        self._control: socket.socket | None = None
        self._spare: socket.socket | None = None

    async def take(self) -> Worker:
        """Raises WorkerError or OSError if the host has no room for another process."""
        async with self._starting:
            for _ in range(3):  # the spare, or the server itself, may have been killed
                connection, self._spare = self._spare, None
                with contextlib.suppress(ConnectionError):
                    if worker := await self._greet(connection or self._fork()):
                        return worker
        raise WorkerError("No process could be started for it. Check the host's memory and process limits.")

    def prepare_spare(self) -> None:
        if not self._spare:
            with contextlib.suppress(OSError):
                self._spare = self._fork()
                self._loop.call_later(_SPARE_SECONDS, self._drop_spare, self._spare)

    def _drop_spare(self, spare: socket.socket) -> None:
        if spare is self._spare:
            spare.close()
            self._spare = None

    async def call(self, task: str, *args: Any, seconds: float | None = None) -> Any:
        """`Worker.call`, in a worker of its own."""
        with contextlib.closing(await self.take()) as worker:
            self.prepare_spare()
            return await worker.call(task, *args, seconds=seconds)

    def close(self) -> None:
        """Running workers carry on."""
        if self._spare:
            self._spare.close()
        if self._control and self._server:
            self._loop.remove_reader(self._control)
            self._control.close()
            self._server.kill()
            self._server.wait()
        self._spare = self._control = self._server = None
        self._exits.clear()

    async def _greet(self, connection: socket.socket) -> Worker | None:
        with contextlib.ExitStack() as unless_alive:
            unless_alive.enter_context(connection)
            process = decode(bytes(await receive_frame(connection, limits.KIB)), ProcessId)
            if not process.is_alive():
                return None
            unless_alive.pop_all()
        self._exits[process.pid] = self._loop.create_future()
        return Worker(connection, process, self._exits[process.pid])

    def _fork(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                socket.send_fds(self._control or self._start_server(), [b"f"], [theirs.fileno()])
            except OSError as error:
                ours.close()
                if isinstance(error, ConnectionError):
                    self.close()
                raise
        ours.setblocking(False)
        return ours

    def _start_server(self) -> socket.socket:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._server = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-Xutf8",
                    "-m",
                    f"{__package__}.forkserver",
                    str(theirs.fileno()),
                    self._tasks_module,
                ],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        ours.setblocking(False)
        self._loop.add_reader(ours, self._read_exit, ours)
        self._control = ours
        return ours

    def _read_exit(self, control: socket.socket) -> None:
        report = b""
        with contextlib.suppress(ConnectionError):
            report = control.recv(64)
        if not report:
            self.close()
            return
        pid, status = unpack(report)
        if exited := self._exits.pop(pid, None):
            exited.set_result(status)
