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
from typing import ClassVar, Protocol

import jinja2

from ..disk import make_private_folder, write_whole
from ..errors import TronaError
from ..limits import COMPILED_TEMPLATE_BYTES

_BLOCK = 4096  # the least that a file takes on disk


class Seal(Protocol):
    salt: bytes  # in each file's name, which would otherwise confirm a guess at the source

    def close(self, data: bytes) -> bytes: ...

    def open(self, sealed: bytes) -> bytes | None: ...


class _Checksum:
    salt = b""

    def close(self, data: bytes) -> bytes:
        return zlib.crc32(data).to_bytes(4) + data

    def open(self, sealed: bytes) -> bytes | None:
        return sealed[4:] if self.close(sealed[4:]) == sealed else None


class CompiledTemplates:
    """Files are named by the hash of all that went into them and appear whole, so jobs need no lock."""

    seal: ClassVar[Seal | None] = None  # set by a fork server, for all its workers

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._codes: dict[tuple[str, ...], CodeType] = {}
        self._room: int | None = None

    def get(self, inputs: tuple[str, ...], build: Callable[[], CodeType], *, keep: bool) -> CodeType:
        """Without `keep`, the source may hold secrets: it is written only if there is a `seal`."""
        if (code := self._codes.get(inputs)) is None:
            seal = _Checksum() if keep else self.seal
            code = self._codes[inputs] = self._stored(inputs, build, seal) if seal and self._is_usable else build()
        return code

    @functools.cached_property
    def _is_usable(self) -> bool:
        """What is read from the folder is run, so nobody else may be able to write there."""
        try:
            return make_private_folder(self._folder).stat().st_uid == os.geteuid()
        except TronaError:
            return False

    def _stored(self, inputs: tuple[str, ...], build: Callable[[], CodeType], seal: Seal) -> CodeType:
        key = "\0".join((_compiler_version(), *inputs)).encode(errors="surrogatepass")
        name = hashlib.sha256(seal.salt + key).hexdigest()
        with contextlib.suppress(OSError), open(f"{self._folder}/{name}", "rb", buffering=0) as file:
            if packed := seal.open(file.readall()):  # a power cut may have damaged it
                code: CodeType = marshal.loads(packed)
                return code
        code = build()
        with contextlib.suppress(OSError):
            packed = seal.close(marshal.dumps(code))
            self._make_room(len(packed) + _BLOCK)
            write_whole(self._folder / name, packed, durable=False)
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


@functools.cache
def _compiler_version() -> str:
    own = hashlib.sha256(Path(__file__).with_name("syntax.py").read_bytes()).hexdigest()
    return f"{sys.version} {jinja2.__version__} {own}"
