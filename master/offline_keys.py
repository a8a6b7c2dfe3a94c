"""Key management while the master is not running, straight on its store."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from ..common.channel import keyfiles
from ..common.config.loading import load
from ..common.database import Connection, connect, transaction
from ..common.disk import FolderBusyError, locked_folder, make_private_folder
from ..common.errors import DeniedError, UnavailableError
from ..common.jobs.processes import user_name
from .config import MasterConfig
from .preseeding import Seeds
from .store import keys as key_store
from .store import schema


def listing(config_dir: str) -> dict[str, Any]:
    with _opened(config_dir) as (config, db):
        own = keyfiles.own_key(config.pki_path, "master").public_key().public_bytes_raw()
        seeds = Seeds(config.pki_path).read()
        with transaction(db):
            key_store.preseed(db, seeds.values())
        for path in seeds:
            path.unlink()
        return {"master": keyfiles.fingerprint(own), "minions": key_store.listing(db)}


def change(config_dir: str, action: str, keys: list[tuple[str, bytes]]) -> list[str]:
    with _opened(config_dir) as (_, db), transaction(db):
        return [minion for minion, _ in key_store.change(db, action, keys, user_name(os.geteuid()))]


@contextlib.contextmanager
def _opened(config_dir: str) -> Iterator[tuple[MasterConfig, Connection]]:
    config = load(MasterConfig, config_dir).config
    if not config.state_path.exists() and not any(os.path.exists(f"{config_dir}/{n}") for n in ("master", "master.d")):
        raise UnavailableError(
            f"No master is running with the config folder {config_dir}, and it holds no master config."
        )
    if (owner := make_private_folder(config.state_path).stat().st_uid) != os.geteuid():
        raise DeniedError(
            f"The master is not running. Start it, or run this as {user_name(owner)}, who owns its store."
        )
    try:
        with (
            locked_folder(config.state_path, patience=1),
            contextlib.closing(connect(config.state_path / schema.FILE_NAME, schema.MIGRATIONS)) as db,
        ):
            yield config, db
    except FolderBusyError:
        raise UnavailableError("The master is starting or stopping. Try again in a moment.") from None
