"""Reading tar and zip files. Nothing here writes, and no member that it gives has a path that leads out."""

import contextlib
import io
import lzma
import posixpath
import shutil
import stat
import tarfile
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Literal, NamedTuple

from ....common.errors import TronaError
from ..foresight import Kind
from ..tools import ask, checked

Format = Literal["tar", "zip"]
_FAULTS = (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, RuntimeError, KeyError)
_LONGEST_LINK = 4096
_ZSTD = b"\x28\xb5\x2f\xfd"


class Member(NamedTuple):
    name: str  # as it is in the archive
    kind: Kind
    mode: int | None
    mtime: float
    target: str = ""
    owners: tuple[str, str, int, int] | None = None  # user, group, uid, gid

    @property
    def listed(self) -> str:
        return self.name.rstrip("/") + "/" * (self.kind == "directory")


class _WholeHeader(tarfile.TarInfo):
    """tarfile takes a damaged or cut header for the archive's end, and would give the members before it as all."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> "_WholeHeader":
        try:
            return super().frombuf(buf, encoding, errors)
        except tarfile.HeaderError as error:
            if buf == bytes(tarfile.BLOCKSIZE):
                raise
            raise tarfile.ReadError(error) from None


class Archive:
    def __init__(self, label: str, data: bytes | Path, kind: Format | None, password: str | None = None) -> None:
        self._label, self._password = label, password.encode() if password else None
        file: IO[bytes] = io.BytesIO(data) if isinstance(data, bytes) else data.open("rb")
        magic = file.read(len(_ZSTD))
        is_zip = kind == "zip" if kind else magic.startswith(b"PK")
        if magic == _ZSTD:
            file = _unpacked_by_zstd(label, file)
        file.seek(0)
        with self.reading():
            self._reader = zipfile.ZipFile(file) if is_zip else tarfile.open(fileobj=file, tarinfo=_WholeHeader)  # noqa: SIM115
            self._entries: dict[str, tarfile.TarInfo] = {}

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except _FAULTS as error:
            reason = str(error).partition("\n")[0].rstrip(":")
            raise TronaError(f"{self._label} cannot be read as a whole tar or zip archive: {reason}.") from None

    def members(self) -> list[Member]:
        with self.reading():
            if isinstance(self._reader, zipfile.ZipFile):
                members = [self._zipped(entry) for entry in self._reader.infolist()]
            else:
                members = [_tarred(entry) for entry in self._reader]
        for member in members:
            if member.name.startswith("/") or ".." in member.name.split("/") or "\0" in member.name + member.target:
                raise TronaError(f"{self._label} holds {member.name!r}, which leads out of its folder.")
            if member.kind == "other":
                raise TronaError(f"{self._label} holds {member.name!r}, which is no file, folder or link.")
        return members

    def open(self, name: str) -> IO[bytes]:
        """A hard link gives the content of the member that it names, and never a file of the host."""
        if isinstance(self._reader, zipfile.ZipFile):
            return self._reader.open(name, pwd=self._password)
        self._entries = self._entries or {entry.name: entry for entry in self._reader}  # tarfile searches a list
        if not (file := self._reader.extractfile(self._entries[name])):
            raise TronaError(f"{self._label} holds {name!r} as a hard link to something that is no file.")
        return file

    def _zipped(self, entry: zipfile.ZipInfo) -> Member:
        mode, mtime = entry.external_attr >> 16, time.mktime((*entry.date_time, 0, 0, -1))
        if stat.S_ISLNK(mode):
            target = self.open(entry.filename).read(_LONGEST_LINK).decode(errors="surrogateescape")
            return Member(entry.filename, "link", None, mtime, target)
        return Member(entry.filename, "directory" if entry.is_dir() else "file", mode & 0o777 or None, mtime)


def _unpacked_by_zstd(label: str, packed: IO[bytes]) -> IO[bytes]:
    """Python reads zstd only from 3.14 on. The file that this gives has no name left."""
    with packed, tempfile.TemporaryDirectory(prefix="trona-") as folder:
        packed.seek(0)
        with open(f"{folder}/tar.zst", "wb") as copy:
            shutil.copyfileobj(packed, copy)
        checked(f"zstd, on {label},", ask("zstd", "--decompress", "--quiet", copy.name))
        return open(f"{folder}/tar", "rb")


def _tarred(entry: tarfile.TarInfo) -> Member:
    kind: Kind = "directory" if entry.isdir() else "link" if entry.issym() else "other" if entry.isdev() else "file"
    owners = entry.uname, entry.gname, entry.uid, entry.gid
    return Member(entry.name, kind, stat.S_IMODE(entry.mode), entry.mtime, entry.linkname * entry.issym(), owners)


def placed(members: list[Member], strip: int = 0) -> dict[str, Member]:
    """By their paths below the folder, with each folder before what it holds, even one that the archive leaves out."""
    places: dict[str, Member] = {}
    for member in members:
        steps = [step for step in member.name.split("/") if step][strip:]
        path = ""
        for step in (step for step in steps if step != "."):
            if path and places.setdefault(path, Member(path, "directory", None, 0)).kind != "directory":
                raise TronaError(f"The archive holds {member.name!r} below a link or a file.")
            path = posixpath.join(path, step)
        if path and places.setdefault(path, member).kind != member.kind:
            raise TronaError(f"The archive holds {member.name!r} twice, as things of different kinds.")
        if path:
            places[path] = member
    return places
