"""Blocking calls to a daemon on this host. One connection carries one call."""

import contextlib
import os
import socket
import time
from collections.abc import Iterator
from typing import Any

from ..codec import pack, unpack
from ..errors import DeniedError, UnavailableError, error_for
from .address import LENGTH_BYTES, framed, peer_uid, socket_address

_RETRY_SECONDS = 0.05


class DaemonAwayError(UnavailableError):
    """The daemon is not running, or stopped during the call."""


class NotRunningError(DaemonAwayError):
    """Nothing was sent."""


class Caller:
    def __init__(self, role: str, config_dir: str, instance: str = "") -> None:
        self.role = role
        self.instance = instance
        self.config_dir = config_dir

    def call(self, name: str, body: object = None, *, patience: float = 0) -> Any:
        """The daemon's one answer. With `patience`, a call that is safe to repeat outlasts a restart."""
        return self.open(name, body, patience=patience)[0]

    def open(self, name: str, body: object = None, *, patience: float = 0) -> tuple[Any, Iterator[Any]]:
        """The first answer of a stream, and the rest."""
        give_up = time.monotonic() + patience
        while True:
            try:
                stream = self.stream(name, body)
                return next(stream), stream
            except DaemonAwayError:
                if time.monotonic() >= give_up:
                    raise
                time.sleep(_RETRY_SECONDS)

    def stream(self, name: str, body: object = None) -> Iterator[Any]:
        with self._connect() as connection, connection.makefile("rb") as replies:
            # A daemon that refuses the caller may close before reading; its reply says why.
            with contextlib.suppress(ConnectionError):
                connection.sendall(framed(pack([name, body or {}])), socket.MSG_NOSIGNAL)
            while True:
                match self._read(replies):
                    case ["item", item]:
                        yield item
                    case ["error", exit_code, message]:
                        raise error_for(exit_code, message)
                    case _:
                        return

    def _read(self, replies: Any) -> Any:
        with contextlib.suppress(ConnectionError):
            size = int.from_bytes(replies.read(LENGTH_BYTES))
            if size and len(packed := replies.read(size)) == size:
                return unpack(packed)
        raise DaemonAwayError(f"The {self.role} stopped before it had answered.")

    def _connect(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(socket_address(self.role, self.config_dir, self.instance))
        except OSError:
            connection.close()
            daemon = f"{self.role} {self.instance}".strip()
            raise NotRunningError(
                f"No {daemon} is running with the config folder {self.config_dir}. "
                f"Start trona-{self.role}, or name its folder with -c."
            ) from None
        uid = peer_uid(connection)
        if uid not in (0, os.geteuid()) and not self._may_listen(uid):
            connection.close()
            raise DeniedError(
                f"The {self.role}'s socket is held by uid {uid}, who is not root, you, the owner of "
                f"{self.config_dir} or its `user`. Nothing was sent."
            )
        return connection

    def _may_listen(self, uid: int) -> bool:
        paths = (self.config_dir, os.path.join(self.config_dir, self.role))
        if any(os.path.exists(path) and os.stat(path).st_uid == uid for path in paths):
            return True
        from .listener import is_named_by_config  # it may load YAML

        return is_named_by_config(uid, self.role, self.config_dir)
