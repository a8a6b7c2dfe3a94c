"""The daemon's side of its Unix socket."""

import asyncio
import contextlib
import errno
import logging
import os
import socket
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from typing import Any

from .. import limits
from ..codec import pack, unpack_bounded
from ..errors import DeniedError, ProtocolError, TronaError, UsageError
from ..records import from_plain
from ..tasks import Tasks
from .address import LENGTH_BYTES, framed, peer_uid, socket_address

log = logging.getLogger(__name__)

_REQUEST_SECONDS = 30
_ACCEPT_RETRY_SECONDS = 0.1

# By call name: the request's type, and a function of the request and the caller's uid. That is a coroutine
# for one answer, or an asynchronous generator for many. Answers are plain data.
Calls = Mapping[str, tuple[type[Any], Callable[[Any, int], Any]]]
View = Callable[[Any], Any]  # gives the part of an answer that the caller may see


def unchanged(answer: Any) -> Any:
    return answer


def is_owner(uid: int) -> bool:
    return uid in (0, os.geteuid())


class Gate:
    """Lets in root and the daemon's own user, and lets them do anything."""

    def __init__(self, role: str) -> None:
        self._role = role

    @contextlib.asynccontextmanager
    async def admitted(self, uid: int, connection: socket.socket) -> AsyncIterator[int]:
        """Lasts for the call, and gives the size of the largest request to read."""
        if not is_owner(uid):
            raise DeniedError(f"Only root and the {self._role}'s own user may do this. Use sudo.")
        yield limits.MESSAGE_BYTES

    async def judge(self, name: str, request: Any, uid: int) -> View:
        return unchanged


class LocalServer:
    def __init__(self, role: str, config_dir: str, calls: Calls, gate: Gate | None = None, instance: str = "") -> None:
        self._gate = gate or Gate(role)
        self._role = role
        self._calls = calls
        self._loop = asyncio.get_running_loop()
        self._tasks = Tasks()
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        try:
            self._listener.bind(socket_address(role, config_dir, instance))
        except OSError as error:
            self._listener.close()
            if error.errno != errno.EADDRINUSE:
                raise
            raise TronaError(f"Another {role} is already running with the config folder {config_dir}.") from None
        self._listener.listen(socket.SOMAXCONN)

    def close(self) -> None:
        self._listener.close()

    async def serve(self) -> None:
        try:
            while True:
                try:
                    connection, _ = await self._loop.sock_accept(self._listener)
                except OSError as error:
                    log.warning("Cannot accept a local connection: %s", error)
                    await asyncio.sleep(_ACCEPT_RETRY_SECONDS)
                else:
                    self._tasks.start(self._serve_one(connection))
                    await asyncio.sleep(0)  # sock_accept does not yield while callers wait
        finally:
            self._listener.close()
            self._tasks.cancel()

    async def _serve_one(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(ConnectionError, TimeoutError):
            # The stay includes the last reply, or a caller who does not read could hold connections uncounted.
            async with contextlib.AsyncExitStack() as stay:
                try:
                    uid = peer_uid(connection)
                    size_limit = await stay.enter_async_context(self._gate.admitted(uid, connection))
                    await self._answer(connection, uid, size_limit)
                    last: list[Any] = ["end"]
                except TronaError as error:
                    last = ["error", error.exit_code, str(error)]
                except (ConnectionError, TimeoutError):
                    raise
                except Exception:
                    log.exception("Unexpected fault in a local call")
                    last = ["error", TronaError.exit_code, f"The {self._role} failed unexpectedly; see its log."]
                await self._send(connection, last)

    async def _answer(self, connection: socket.socket, uid: int, size_limit: int) -> None:
        name, request = await self._read_request(connection, size_limit)
        visible = await self._gate.judge(name, request, uid)
        answers = self._calls[name][1](request, uid)
        if not isinstance(answers, AsyncGenerator):
            await self._send(connection, ["item", visible(await answers)])
            return
        # The caller sends nothing more, so a readable socket means that it has left.
        task, descriptor = asyncio.current_task(), connection.fileno()
        assert task
        self._loop.add_reader(descriptor, task.cancel)
        del task  # its cancellation's traceback holds this frame, and that cycle would keep the last answer
        try:
            async with contextlib.aclosing(answers):
                async for answer in answers:
                    await self._send(connection, ["item", visible(answer)])
        finally:
            self._loop.remove_reader(descriptor)

    async def _read_request(self, connection: socket.socket, size_limit: int) -> tuple[str, Any]:
        async with asyncio.timeout(_REQUEST_SECONDS):
            packed = await receive_frame(connection, size_limit)
        try:
            match unpack_bounded(packed):
                case [str(name), body] if name in self._calls:
                    return name, from_plain(body, self._calls[name][0])
        except ProtocolError as error:
            raise UsageError(f"The request was refused: {error}.") from None
        raise UsageError(f"The {self._role} does not know this call. Restart it if Trona was upgraded.")

    async def _send(self, connection: socket.socket, reply: list[Any]) -> None:
        await self._loop.sock_sendall(connection, framed(pack(reply)))


async def receive_frame(connection: socket.socket, size_limit: int) -> bytearray:
    """One length-prefixed frame from a non-blocking socket. Raises ConnectionError at its end."""
    size = int.from_bytes(await _receive_exactly(connection, LENGTH_BYTES))
    if size > size_limit:
        raise UsageError(f"The message is {limits.in_mib(size)}; the limit is {limits.in_mib(size_limit)}.")
    return await _receive_exactly(connection, size)


async def _receive_exactly(connection: socket.socket, size: int) -> bytearray:
    buffer = bytearray(size)
    unfilled = memoryview(buffer)
    while unfilled:
        received = await asyncio.get_running_loop().sock_recv_into(connection, unfilled)
        if not received:
            raise ConnectionResetError
        unfilled = unfilled[received:]
    return buffer
