"""Sending a file to the master, which says at each step how much it holds. So a transfer resumes after any restart."""

import hashlib
import os

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.messages import READ_BYTES


def push(context: Context, path: str, name: str) -> None:
    """Of a file that grows, such as a log, send what it holds now."""
    with open(path, "rb") as file:
        size, digest = os.fstat(file.fileno()).st_size, hashlib.sha256()

        def piece_at(offset: int) -> bytes:
            wanted = min(READ_BYTES, size - offset)
            if len(data := os.pread(file.fileno(), wanted, offset)) < wanted:
                raise TronaError(f"{path} became shorter while it was being sent. Push it again.")
            return data

        for offset in range(0, size, READ_BYTES):
            digest.update(piece_at(offset))
        header = {"path": os.fsencode(name), "size": size, "digest": digest.hexdigest()}
        held = context.ask_master("PushFile", header)
        while held is not None:
            held = context.ask_master("PushFile", header | {"offset": held, "data": piece_at(held)})
