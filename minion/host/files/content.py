"""What a file should hold. Large content is compared by its digest and copied as a stream."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ....common.data.hashing import digest, file_digest
from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.secrets import Secrets
from ....common.states.plan import NotYetError
from ....common.trees.tree import Tree
from ..foresight import PathInfo, follow
from ..writing import LARGEST_DIFF_BYTES, diff, without_old_secrets


class Checksum(NamedTuple):
    algorithm: str
    value: str

    def of(self, data: bytes | Path) -> str:
        return digest(self.algorithm, data) if isinstance(data, bytes) else file_digest(str(data), self.algorithm)


class Content(NamedTuple):
    get: Callable[[], bytes | Path]  # may fetch it
    size: int | None = None  # None until it is fetched
    checksum: Checksum | None = None  # if it is known without fetching
    mode: int | None = None  # of the source
    is_edit: bool = False  # it was made from what the file holds

    @classmethod
    def of(cls, data: bytes | Path, mode: int | None = None) -> "Content":
        return cls(lambda: data, _size(data), None, mode)

    @classmethod
    def in_tree(cls, tree: Tree, name: str) -> "Content":
        entry = tree.entry(name)
        return cls(lambda: tree.local_path(name), entry.size, Checksum("sha256", entry.digest), entry.mode)

    @classmethod
    def at(cls, context: Context, path: str) -> "Content":
        real_path, info = follow(context, path)
        if not info:
            raise NotYetError(f"The source {path} does not exist.")
        if info.kind != "file":
            raise TronaError(f"The source {path} is not a regular file.")
        return cls.of(info.data(real_path), info.mode)

    def read(self) -> bytes:
        return _read(self.get())

    def preview(self) -> bytes | None:
        """The bytes, if they are few and near."""
        return self.read() if self.size is not None and self.size <= LARGEST_DIFF_BYTES else None

    def is_in(self, path: str, info: PathInfo) -> bool:
        present = info.data(path)
        if isinstance(present, Path) and self.size is not None and self.size <= LARGEST_DIFF_BYTES:
            with present.open("rb") as file:
                present = file.read(self.size + 1)
        if self.size is not None and self.size != _size(present):
            return False
        if self.checksum:
            return self.checksum.of(present) == self.checksum.value
        if isinstance(data := self.get(), bytes):
            return data == _read(present)
        return file_digest(str(data)) == Checksum("sha256", "").of(present)

    def diff_from(self, path: str, info: PathInfo, secrets: Secrets) -> str:
        present = info.data(path)
        before, after = _size(present), _size(self.get()) if self.size is None else self.size
        if max(before, after) > LARGEST_DIFF_BYTES:
            return f"Replace {before:,} bytes with {after:,}"
        return without_old_secrets(diff(_read(present), self.read()), secrets)


def _size(data: bytes | Path) -> int:
    return len(data) if isinstance(data, bytes) else data.stat().st_size


def _read(data: bytes | Path) -> bytes:
    return data if isinstance(data, bytes) else data.read_bytes()
