"""Reading tar and zip files. Nothing here writes, and no member that it gives has a path that leads out."""

import contextlib
import functools
import gzip
import io
import lzma
import os
import posixpath
import shutil
import stat
import tarfile
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

from ....common.errors import TronaError
from ..foresight import Kind
from ..tools import ask, checked

Format = Literal["tar", "zip"]
_FAULTS = (
    *(tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error),
    *(EOFError, RuntimeError, KeyError, ValueError, OSError),
)
_CHUNK_BYTES = 1024 * 1024
_UTF_8_FLAG = 0x800
_MADE_ON_DOS, _MADE_ON_UNIX = 0, (3, 19)  # 19 is macOS
_LONGEST_LINK = 4096
_END_OF_XZ = b"YZ"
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
    def fromtarfile(cls, archive: tarfile.TarFile) -> "_WholeHeader":
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":  # the block of zeros that truly ends it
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
        self._file = file
        file.seek(0)
        with self.reading():
            self._reader = zipfile.ZipFile(file) if is_zip else tarfile.open(fileobj=file, tarinfo=_WholeHeader)  # noqa: SIM115
        self._entries: dict[str, Any] = {}

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except _FAULTS as error:
            if isinstance(error, OSError) and error.errno:  # the host's own; those of gzip and bz2 have no number
                raise
            reason = str(error).partition("\n")[0].rstrip(":")
            raise TronaError(f"{self._label} cannot be read as a whole tar or zip archive: {reason}.") from None

    @functools.cached_property
    def members(self) -> list[Member]:
        with self.reading():
            if isinstance(self._reader, zipfile.ZipFile):
                self._entries = {_name_of(entry): entry for entry in self._reader.infolist()}
                members = [self._zipped(name, entry) for name, entry in self._entries.items()]
            else:
                self._entries = {entry.name: entry for entry in self._reader}  # tarfile would search a list
                members = [_tarred(entry) for entry in self._reader]
                _read_trailer(self._reader, self._file)
        for member in members:
            if member.name.startswith("/") or ".." in member.name.split("/") or "\0" in member.name + member.target:
                raise TronaError(f"{self._label} holds {member.name!r}, which leads out of its folder.")
            if member.kind == "other":
                raise TronaError(f"{self._label} holds {member.name!r}, which is no file, folder or link.")
        return members

    def verify(self, members: Iterable[Member]) -> None:
        """Raise unless these can be extracted. A zip file has a checksum for each, and a tar file one at its end."""
        names = {member.name for member in members}
        with self.reading():
            for member in (each for each in self.members if each.kind == "file" and each.name in names):
                with self.open(member.name) as file:
                    if isinstance(self._reader, zipfile.ZipFile):
                        _read_to_end(file)

    def open(self, name: str) -> IO[bytes]:
        """A hard link gives the content of the member that it names, and never a file of the host."""
        if isinstance(self._reader, zipfile.ZipFile):
            return self._reader.open(self._entries[name], pwd=self._password)
        if not (file := self._reader.extractfile(self._entries[name])):
            raise TronaError(f"{self._label} holds {name!r} as a hard link to something that is no file.")
        return file

    def _zipped(self, name: str, entry: zipfile.ZipInfo) -> Member:
        mode, mtime = entry.external_attr >> 16, time.mktime((*entry.date_time, 0, 0, -1))
        if stat.S_ISLNK(mode):
            target = self.open(name).read(_LONGEST_LINK).decode(errors="surrogateescape")
            return Member(name, "link", None, mtime, target)
        return Member(name, "directory" if name.endswith("/") else "file", mode & 0o777 or None, mtime)


def _name_of(entry: zipfile.ZipInfo) -> str:
    """As unzip reads it. zipfile takes each name without the UTF-8 flag for code page 437, and Unix sets no flag."""
    if entry.create_system in _MADE_ON_UNIX and not entry.flag_bits & _UTF_8_FLAG:
        return os.fsdecode(entry.orig_filename.encode("cp437"))
    return entry.filename.replace("\\", "/") if entry.create_system == _MADE_ON_DOS else entry.filename


def _read_trailer(archive: tarfile.TarFile, file: IO[bytes]) -> None:
    """tarfile stops at the end of the members, which is before the checksum of the compression."""
    try:
        _read_to_end(archive.fileobj)
    except gzip.BadGzipFile as error:
        if not str(error).startswith("Not a gzipped file"):  # other data after a sound stream, such as a signature
            raise
    except EOFError:  # xz allows zeros after a stream, which lzma takes for the start of another
        file.seek(max(file.seek(0, os.SEEK_END) - _CHUNK_BYTES, 0))
        if not (isinstance(archive.fileobj, lzma.LZMAFile) and file.read().rstrip(b"\0").endswith(_END_OF_XZ)):
            raise


def _read_to_end(file: Any) -> None:
    while file.read(_CHUNK_BYTES):
        pass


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
