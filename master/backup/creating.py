"""Taking a backup. It only reads the master's files and store, so the master may be running or not."""

import contextlib
import os
import sqlite3
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ...common import VERSION
from ...common.database import connect
from ...common.disk import TEMPORARY_PREFIX, sync_folder
from ...common.errors import TronaError, UnavailableError, UsageError
from ..config import MasterConfig
from ..keys.offline import as_owner
from ..store import opening, schema
from . import archive
from .archive import DATABASES, MANIFEST, PKI, Manifest

_ATTEMPTS = 3


def create(config: MasterConfig, path: Path) -> Path:
    """The file that was written. In a folder, it is named for the time."""
    if os.path.isdir(path):
        path /= time.strftime("trona-%Y%m%dT%H%M%SZ.zip", time.gmtime())
    try:
        _check_places(config, path)
        # Beside the backup, so that the copy of a large store cannot fill the master's disk or /tmp.
        with tempfile.TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=path.parent) as scratch:
            os.replace(_write(config, Path(scratch)), path)
        sync_folder(path.parent)
    except (OSError, sqlite3.DatabaseError) as fault:
        raise TronaError(
            f"Cannot back up to {path}: {fault}. The folder must exist, with room for twice the store."
        ) from None
    return path


def read_keys(pki_path: Path) -> dict[str, bytes]:
    """Every file by its name in the archive. A link counts as what it leads to."""
    files = {}
    for path in _paths_under(pki_path):
        with contextlib.suppress(FileNotFoundError):  # the master removes a pre-seeded key once it has it
            if path.is_file() and not path.name.startswith(TEMPORARY_PREFIX):
                files[f"{PKI}/{path.relative_to(pki_path)}"] = path.read_bytes()
    return files


def _paths_under(folder: Path) -> Iterator[Path]:
    """Unlike `rglob`, this leaves out no folder for being a link, or for being unreadable."""
    for path in sorted(folder.iterdir()):
        yield from _paths_under(path) if path.is_dir() else [path]


def _check_places(config: MasterConfig, path: Path) -> None:
    with as_owner(config):
        if not config.store:
            opening.check_not_moved(config)
        store_files = [] if config.store else [config.state_path / schema.FILE_NAME]
        for needed in (*store_files, config.pki_path / "master.pem"):
            if not needed.exists():
                raise TronaError(f"There is no {needed} to back up. Name the master's config folder with -c.")
    if path.resolve().is_relative_to(config.pki_path.resolve()):
        raise UsageError(f"{path} is inside pki_dir, so each backup would hold the last. Choose another folder.")
    if os.path.lexists(path):
        try:
            with archive.opened(path):
                return
        except TronaError:
            raise UsageError(f"{path} exists, and is not a Trona backup. Remove it, or choose another name.") from None


def _write(config: MasterConfig, scratch: Path) -> Path:
    taken = time.time()
    keys, databases = _snapshot(config, scratch)
    manifest = Manifest(format=archive.FORMAT, version=VERSION, taken=taken, files=[*databases, *keys])
    (draft := scratch / "backup").touch(0o600)
    with draft.open("wb") as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as members:
            for name, data in {MANIFEST: msgspec.json.encode(manifest), **keys}.items():
                members.writestr(name, data)
            for name in databases:
                members.write(scratch / name, name)
        file.flush()
        os.fsync(file.fileno())
    return draft


def _snapshot(config: MasterConfig, scratch: Path) -> tuple[dict[str, bytes], list[str]]:
    """The keys, and the names of the databases that are now in `scratch`, as they were together."""
    databases = [name for name in DATABASES if config.store or (config.state_path / name).exists()]
    for _ in range(_ATTEMPTS):
        with as_owner(config):
            keys = read_keys(config.pki_path)
        if config.store:
            _copy_shared_store(config, scratch)
        else:
            for name in databases:
                _copy_database(config.state_path / name, scratch / name)
        with as_owner(config):
            if keys == read_keys(config.pki_path):
                return keys, databases
    raise UnavailableError(f"The files in {config.pki_path} kept changing during the backup. Try again.")


def _copy_shared_store(config: MasterConfig, scratch: Path) -> None:
    """From one snapshot, to the files that a lone master would have, so that either kind can restore them."""
    for earlier_attempt in list(scratch.iterdir()):
        earlier_attempt.unlink()
    with contextlib.ExitStack() as stack:
        with as_owner(config):  # the server may know its clients by their Unix user
            engine = stack.enter_context(contextlib.closing(opening.open_postgres(config)))
            db = stack.enter_context(engine.reading())
            opening.check_not_left_behind(config, db, engine.place)
        from ..store import copying

        copying.dump(db, scratch)


def _copy_database(source: Path, target: Path) -> None:
    """In one read transaction, which holds up no writer."""
    target.touch(0o600)
    with (
        contextlib.closing(connect(source, read_only=True)) as db,
        contextlib.closing(sqlite3.connect(target)) as copy,
    ):
        copy.execute("PRAGMA journal_mode = OFF")
        db.backup(copy)
        if not _is_sound(copy):  # or it would take the place of the last good backup
            raise TronaError(f"{source} is damaged, so no backup was written. Restore an earlier one.")


def _is_sound(db: sqlite3.Connection) -> bool:
    with contextlib.suppress(sqlite3.DatabaseError):
        return bool(db.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))
    return False
