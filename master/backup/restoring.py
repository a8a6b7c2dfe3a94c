"""Putting a backup in place. Nothing of the master's is touched until the copy is checked and ready."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...common.database import StorageError, connect, transaction
from ...common.disk import (
    TEMPORARY_PREFIX,
    FolderBusyError,
    locked_folder,
    make_private_folder,
    sync_folder,
    write_whole,
)
from ...common.errors import TronaError, UsageError
from ...common.jobs import ledger
from ...common.service.run_as import make_users_folders
from ..config import MasterConfig
from ..keys.offline import as_owner
from ..store import counters, keys, opening, schema
from ..store.restoring import resume_from_backup
from . import archive
from .archive import DATABASES, MASTER_KEY, PKI, Archive
from .creating import read_keys

_FORCE = "Pass force=True to set it aside and restore. Nothing was changed."


class Contents(NamedTuple):
    taken: float
    version: str
    fingerprint: str
    accepted: dict[str, bytes]


class Replaced(NamedTuple):
    """What the store that makes way still tells."""

    accepted: dict[str, bytes]
    last_tick: int


class Restored(NamedTuple):
    contents: Contents
    unfinished_jobs: list[str]
    replaced: Replaced | None
    set_aside: Path | None = None
    had_another_key: bool = False


def verify(path: Path) -> Contents:
    with archive.opened(path) as backup:
        try:
            with tempfile.TemporaryDirectory() as scratch:
                return _unpack(backup, Path(scratch))
        except OSError as error:
            raise TronaError(f"Cannot unpack {path}: {error}. Set TMPDIR to a folder with room.") from None


def restore(config: MasterConfig, path: Path, *, force: bool) -> Restored:
    state = config.state_path
    with archive.opened(path) as backup:  # as the caller, since the master's user may not be able to read it
        try:
            make_users_folders(config)
            with (
                as_owner(config),
                locked_folder(make_private_folder(state), patience=1),
                tempfile.TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=state) as scratch,
            ):
                return (_restore_shared if config.store else _restore_files)(config, backup, Path(scratch), force)
        except FolderBusyError:
            raise TronaError(f"A master is running on {state}. Stop it first. Nothing was changed.") from None
        except (OSError, sqlite3.DatabaseError) as fault:
            raise TronaError(f"Cannot restore {path} to {state}: {fault}. Mend that, and restore again.") from None


def _restore_files(config: MasterConfig, backup: Archive, scratch: Path, force: bool) -> Restored:
    _check_no_files(config, force)
    restored = _put_keys(config, scratch, _prepare(backup, scratch, config.state_path))
    for name in reversed(DATABASES):  # the store last, so that one in place has its keys
        os.replace(scratch / name, config.state_path / name)
    sync_folder(config.state_path)
    return restored


def _restore_shared(config: MasterConfig, backup: Archive, scratch: Path, force: bool) -> Restored:
    """What the database held is set aside as a lone master's files."""
    engine, old = opening.open_postgres(config), scratch / "database"
    from ..store import copying

    with copying.taken_over(engine) as db:
        _check_no_files(config, force)
        if not copying.is_empty(db):
            if not force:
                raise UsageError(f"There is a master's data in the store ({engine.place}) already. {_FORCE}")
            copying.dump(db, make_private_folder(old))
        restored = _prepare(backup, scratch, old)
        copying.load(db, scratch)
        return _put_keys(config, scratch, restored, [old] if old.exists() else [])


def _check_no_files(config: MasterConfig, force: bool) -> None:
    old_files = _database_files(config)
    if (read_keys(make_private_folder(config.pki_path)) or old_files) and not force:
        place = config.state_path if old_files else config.pki_path
        raise UsageError(f"There is a master's data in {place} already. {_FORCE}")


def _database_files(config: MasterConfig) -> list[Path]:
    """With SQLite's side files, which must not meet the new database."""
    return [path for name in DATABASES for path in sorted(config.state_path.glob(f"{name}*"))]


def _prepare(backup: Archive, scratch: Path, old_folder: Path) -> Restored:
    contents = _unpack(backup, scratch)
    replaced = _read_replaced(old_folder / schema.FILE_NAME)
    with contextlib.closing(connect(scratch / schema.FILE_NAME, schema.MIGRATIONS)) as db, transaction(db):
        unfinished = resume_from_backup(db, contents.taken, replaced.last_tick if replaced else 0)
    _resume_schedule(scratch / ledger.FILE_NAME)
    return Restored(contents, unfinished, replaced)


def _put_keys(config: MasterConfig, scratch: Path, restored: Restored, also_aside: Sequence[Path] = ()) -> Restored:
    old_files, old_keys = [*_database_files(config), *also_aside], read_keys(config.pki_path)
    aside = _set_aside(config, old_files, old_keys) if old_files or old_keys else None
    _write_keys(config.pki_path, new_keys := read_keys(scratch / PKI))
    had_another_key = old_keys.get(MASTER_KEY) not in (None, new_keys[MASTER_KEY])
    return restored._replace(set_aside=aside, had_another_key=had_another_key)


def _unpack(backup: Archive, scratch: Path) -> Contents:
    fingerprint = backup.unpack(scratch)
    with contextlib.closing(connect(scratch / schema.FILE_NAME, schema.MIGRATIONS)) as db:
        return Contents(backup.manifest.taken, backup.manifest.version, fingerprint, keys.accepted(db))


def _read_replaced(store: Path) -> Replaced | None:
    """None if there is no store, or it is damaged, which may be why it is being replaced."""
    if store.exists():
        with contextlib.suppress(StorageError, sqlite3.Error), contextlib.closing(connect(store, read_only=True)) as db:
            return Replaced(keys.accepted(db), counters.get(db, "jid") or 0)
    return None


def _resume_schedule(path: Path) -> None:
    """Runs that were under way, or have come due since, may have happened. Those entries start afresh."""
    with contextlib.closing(connect(path, ledger.MIGRATIONS)) as db, transaction(db):
        db.execute("DELETE FROM jobs")
        db.execute("DELETE FROM schedule WHERE due <= ?", (time.time(),))


def _set_aside(config: MasterConfig, old_files: list[Path], old_keys: dict[str, bytes]) -> Path:
    state = config.state_path
    aside = Path(tempfile.mkdtemp(prefix=time.strftime("replaced-%Y%m%dT%H%M%SZ-", time.gmtime()), dir=state))
    _write_keys(aside / PKI, old_keys)  # copied, since pki_dir may be on another disk
    for path in old_files:
        shutil.move(path, aside)
    sync_folder(aside)
    for name in old_keys:
        (config.pki_path / Path(name).relative_to(PKI)).unlink()
    return aside


def _write_keys(folder: Path, files: dict[str, bytes]) -> None:
    for name, data in files.items():
        path = make_private_folder(folder) / Path(name).relative_to(PKI)
        make_private_folder(path.parent)
        write_whole(path, data)
