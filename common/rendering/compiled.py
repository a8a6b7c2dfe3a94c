"""Compiled templates, kept on disk because each job is a new process and compiling is most of a render."""

import contextlib
import functools
import hashlib
import marshal
import os
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from types import CodeType

import jinja2

from ..disk import make_private_folder, write_whole
from ..errors import TronaError
from ..limits import COMPILED_TEMPLATE_BYTES

_BLOCK = 4096  # the least that a file takes on disk


class CompiledTemplates:
    """Files are named by the hash of all that went into them and appear whole, so jobs need no lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._codes: dict[tuple[str, ...], CodeType] = {}
        self._room: int | None = None

    def get(self, inputs: tuple[str, ...], build: Callable[[], CodeType], *, keep: bool) -> CodeType:
        """Without `keep`, nothing is written."""
        if (code := self._codes.get(inputs)) is None:
            code = self._codes[inputs] = self._stored(inputs, build) if keep and self._is_usable else build()
        return code

    @functools.cached_property
    def _is_usable(self) -> bool:
        """What is read from the folder is run, so nobody else may be able to write there."""
        try:
            return make_private_folder(self._folder).stat().st_uid == os.geteuid()
        except TronaError:
            return False

    def _stored(self, inputs: tuple[str, ...], build: Callable[[], CodeType]) -> CodeType:
        name = hashlib.sha256("\0".join((_compiler_version(), *inputs)).encode()).hexdigest()
        with contextlib.suppress(OSError), open(f"{self._folder}/{name}", "rb", buffering=0) as file:
            stored = file.readall()
            if stored[:4] == _checksum(stored[4:]) and stored[4:]:  # a power cut may have damaged it
                code: CodeType = marshal.loads(stored[4:])
                return code
        code = build()
        with contextlib.suppress(OSError):
            packed = marshal.dumps(code)
            self._make_room(len(packed) + _BLOCK)
            write_whole(self._folder / name, _checksum(packed) + packed, durable=False)
        return code

    def _make_room(self, size: int) -> None:
        """When the folder is full, keep the half that was used last."""
        if self._room is None or self._room < size:
            files = sorted(
                (entry.stat().st_atime, entry.stat().st_size, entry.path) for entry in os.scandir(self._folder)
            )
            used = sum(length + _BLOCK for _, length, _ in files)
            if used + size > COMPILED_TEMPLATE_BYTES:
                while files and used > COMPILED_TEMPLATE_BYTES // 2:
                    _, length, path = files.pop(0)
                    Path(path).unlink(missing_ok=True)
                    used -= length + _BLOCK
            self._room = COMPILED_TEMPLATE_BYTES - used
        self._room -= size


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)


@functools.cache
def _compiler_version() -> str:
    own = hashlib.sha256(Path(__file__).with_name("syntax.py").read_bytes()).hexdigest()
    return f"{sys.version} {jinja2.__version__} {own}"
