"""The backup file: a zip of `manifest.json`, the two databases, and `pki/`. Each member has zip's own checksum."""

import contextlib
import shutil
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated

import msgspec
from msgspec import Meta

from ...common.channel import keyfiles
from ...common.database import StorageError, connect
from ...common.errors import ConfigError, TronaError
from ...common.jobs import ledger
from ...common.records import Record
from ..store import schema

FORMAT = 1
MANIFEST = "manifest.json"
PKI = "pki"
MASTER_KEY = f"{PKI}/master.pem"
DATABASES = {schema.FILE_NAME: schema.MIGRATIONS, ledger.FILE_NAME: ledger.MIGRATIONS}


class Manifest(Record):
    format: int
    version: str
    taken: Annotated[float, Meta(ge=0, lt=2**35)]
    files: list[str]


@contextlib.contextmanager
def opened(path: Path) -> Iterator["Archive"]:
    try:
        with _damage_named(path):
            file = zipfile.ZipFile(path)
    except OSError as error:
        raise TronaError(f"Cannot read the backup {path}: {error.strerror}.") from None
    with file:
        yield Archive(path, file)


class Archive:
    def __init__(self, path: Path, file: zipfile.ZipFile) -> None:
        self._path = path
        self._file = file
        with _damage_named(path):
            self.manifest = msgspec.json.decode(file.read(MANIFEST), type=Manifest)
        if self.manifest.format > FORMAT:
            raise self._too_new()

    def unpack(self, folder: Path) -> str:
        """Put the members in an empty private folder, and check them. Gives the master key's fingerprint."""
        with _damage_named(self._path):
            for name in dict.fromkeys([*self.manifest.files, schema.FILE_NAME, MASTER_KEY]):
                self._extract(name, folder)
            for name, migrations in DATABASES.items():
                if (folder / name).exists():
                    self._check_database(folder / name, len(migrations))
            return keyfiles.fingerprint(keyfiles.own_key(folder / PKI, "master").public_key().public_bytes_raw())

    def _extract(self, name: str, folder: Path) -> None:
        parts = PurePosixPath(name).parts
        if name not in DATABASES and not (len(parts) > 1 and parts[0] == PKI and ".." not in parts):
            raise ValueError(f"{name!r} has no place in it")
        (folder / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / name).touch(0o600)
        with self._file.open(name) as member, (folder / name).open("wb") as copy:
            shutil.copyfileobj(member, copy)

    def _check_database(self, path: Path, newest_format: int) -> None:
        with contextlib.closing(connect(path, read_only=True)) as db:
            [format_number] = db.execute("PRAGMA user_version").fetchone()
            if format_number > newest_format:
                raise self._too_new()
            if not format_number or db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                raise ValueError(f"{path.name} fails its integrity check")

    def _too_new(self) -> TronaError:
        return TronaError(f"{self._path} was made by a newer Trona ({self.manifest.version}). Upgrade this host.")


@contextlib.contextmanager
def _damage_named(path: Path) -> Iterator[None]:
    in_zip = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError)
    try:
        yield
    except (*in_zip, ValueError, msgspec.DecodeError, sqlite3.DatabaseError, StorageError, ConfigError) as fault:
        raise TronaError(f"{path} is damaged, or is not a Trona backup: {fault}. Use another copy.") from None
