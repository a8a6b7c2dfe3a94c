"""A daemon's Unix socket, found from the config folder's path alone.

The socket is in the abstract namespace, so it needs no folder and never goes stale. It has no file
permissions either, so each side checks who the other is.
"""

import os
import socket
import sys
import zlib

DEFAULT_CONFIG_DIR = "/etc/trona"
LENGTH_BYTES = 4


def config_dir_from(given: str | os.PathLike[str] | None) -> str:
    return os.path.realpath(given or os.environ.get("TRONA_CONFIG_DIR") or DEFAULT_CONFIG_DIR)


def socket_address(role: str, config_dir: str, instance: str = "") -> bytes:
    path = os.fsencode(f"{config_dir}//{instance}" if instance else config_dir)
    return b"\0trona-%s-%08x-%s" % (role.encode(), zlib.crc32(path), path[-80:])


def peer_uid(connection: socket.socket) -> int:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return int.from_bytes(credentials[4:8], sys.byteorder)


def framed(packed: bytes) -> bytes:
    return len(packed).to_bytes(LENGTH_BYTES) + packed
