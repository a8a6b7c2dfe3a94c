"""Key management while the master is not running, straight on its store."""

import asyncio
import contextlib
import os
from collections.abc import Iterator
from typing import Any

from ...common.channel import keyfiles
from ...common.config.loading import load
from ...common.database import Database, Engine
from ...common.disk import FolderBusyError, locked_folder, make_private_folder
from ...common.errors import DeniedError, UnavailableError
from ...common.jobs.processes import user_name
from ...common.records import from_plain
from ..config import MasterConfig
from ..store import keys as key_store
from ..store.opening import open_engine
from .keyring import Keyring
from .preseeding import Seeds
from .trust_calls import TrustCalls


def listing(config_dir: str) -> dict[str, Any]:
    with _opened(config_dir) as (config, engine):
        own = keyfiles.own_key(config.pki_path, "master").public_key().public_bytes_raw()
        seeds = Seeds(config.pki_path).read()
        with engine.writing() as db:
            key_store.preseed(db, seeds.values())
            known = key_store.listing(db)
        for path in seeds:
            path.unlink()
        return {"master": keyfiles.fingerprint(own), "minions": known}


def change(config_dir: str, action: str, keys: list[tuple[str, bytes]]) -> list[str]:
    user = user_name(os.geteuid())
    with _opened(config_dir) as (_, engine), engine.writing() as db:
        return [minion for minion, _ in key_store.change(db, action, keys, user)]


def trust_call(config_dir: str, name: str, body: dict[str, Any]) -> Any:
    uid = os.geteuid()

    async def answer(config: MasterConfig) -> Any:
        store = Database(open_engine(config))
        try:
            kind, handler = TrustCalls(store, Keyring(config.pki_path)).table[name]
            return await handler(from_plain(body, kind), uid)
        finally:
            await store.close()

    with _locked(config_dir) as config:
        return asyncio.run(answer(config))


@contextlib.contextmanager
def _opened(config_dir: str) -> Iterator[tuple[MasterConfig, Engine]]:
    with (
        _locked(config_dir) as config,
        contextlib.closing(open_engine(config)) as engine,
    ):
        yield config, engine


@contextlib.contextmanager
def _locked(config_dir: str) -> Iterator[MasterConfig]:
    config = configured(config_dir)
    try:
        with as_owner(config), locked_folder(make_private_folder(config.state_path), patience=1):
            yield config
    except FolderBusyError:
        raise UnavailableError(
            f"A master holds {config.state_path}. It is starting or stopping, or its config folder is not {config_dir}."
        ) from None


def configured(config_dir: str) -> MasterConfig:
    """A mistyped folder would give the defaults, and with them another master's files."""
    config = load(MasterConfig, config_dir).config
    if not config.state_path.exists() and not any(os.path.exists(f"{config_dir}/{n}") for n in ("master", "master.d")):
        raise UnavailableError(
            f"No master is running with the config folder {config_dir}, and it holds no master config."
        )
    return config


@contextlib.contextmanager
def as_owner(config: MasterConfig) -> Iterator[None]:
    """Root acts as the master's user, or it would leave files that the master cannot read."""
    folder = next((path for path in (config.state_path, config.pki_path) if path.exists()), None)
    if folder is None or (owner := folder.stat()).st_uid == os.geteuid():
        yield
        return
    if os.geteuid() != 0:
        raise DeniedError(f"Only root and {user_name(owner.st_uid)}, who owns {folder}, may do this. Use sudo.")
    if not config.state_path.exists():
        os.chown(make_private_folder(config.state_path), owner.st_uid, owner.st_gid)
    group = os.getegid()
    os.setegid(owner.st_gid)
    os.seteuid(owner.st_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
