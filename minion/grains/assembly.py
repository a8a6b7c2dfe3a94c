"""A host's grains from all their sources, and its id."""

import contextlib
import os
import threading
from pathlib import Path
from typing import Any

from ...common.codec import pack, unpack
from ...common.disk import is_absent, write_whole
from ...common.errors import ConfigError, TronaError
from ...common.messages import MINION_ID_RULE, is_minion_id
from ..config import MinionConfig

DNS_PATIENCE_SECONDS = 0.25


def assemble(config: MinionConfig, core: dict[str, Any], custom: dict[str, Any]) -> dict[str, Any]:
    return dict(sorted({**core, "master": config.master, **custom, "id": config.id}.items()))


def read_core(minion_id: str) -> dict[str, Any]:
    from . import core

    return core.collect() | {"server_id": core.server_id(minion_id)}


def resolve_names(config: MinionConfig) -> dict[str, Any]:
    """The grains that need DNS, however long that takes. They are kept, for a start when DNS is slow."""
    from . import core

    names = core.resolve_names()
    if names != remembered_names(config):
        with contextlib.suppress(OSError):
            write_whole(config.cache_path / "names", pack({os.uname().nodename: names}), durable=False)
    return names


def remembered_names(config: MinionConfig) -> dict[str, Any]:
    try:
        return dict(unpack((config.cache_path / "names").read_bytes()).get(os.uname().nodename, {}))
    except (OSError, TronaError):
        return {}


def names_without_delay(config: MinionConfig) -> dict[str, Any]:
    from . import core  # noqa: F401 - a fork would hang on the lock of an import that the thread had left half done

    names = remembered_names(config)
    resolver = threading.Thread(target=lambda: names.update(resolve_names(config)), daemon=True)
    resolver.start()
    resolver.join(DNS_PATIENCE_SECONDS)
    return dict(names)


def minion_id(config: MinionConfig, *, keep: bool = True) -> str:
    """The configured id, else the one in a `minion_id` file, else the host's name, which is then kept."""
    if config.id:
        return config.id
    given, kept = Path(config.config_dir, "minion_id"), config.state_path / "minion_id"
    try:
        if not is_absent(given):
            return _id_in(given)
    except OSError as error:
        raise ConfigError(f"Cannot read the minion's id in {given}: {error.strerror}.") from None
    with contextlib.suppress(OSError):  # a user who runs with --local cannot see the daemon's state
        return _id_in(kept)
    full_name = names_without_delay(config).get("fqdn", "localhost")
    name = os.uname().nodename if full_name.startswith("localhost") else full_name
    name = _checked(id_from_host_name(config, name), "The host's name")
    if keep:
        with contextlib.suppress(OSError):
            write_whole(kept, f"{name}\n".encode())
    return name


def id_from_host_name(config: MinionConfig, name: str) -> str:
    name, domain = name.lower() if config.minion_id_lowercase else name, config.minion_id_remove_domain
    if domain is True:
        name = name.partition(".")[0]
    elif domain and name.lower().endswith(f".{domain.lower()}"):
        name = name[: -len(domain) - 1]
    if config.append_domain and not name.endswith((".", f".{config.append_domain}")):
        name += f".{config.append_domain}"
    return name


def _id_in(path: Path) -> str:
    return _checked(path.read_text("utf-8-sig", "replace").strip(), str(path))


def _checked(name: str, source: str) -> str:
    if not is_minion_id(name):
        raise ConfigError(f"{source}: '{name}' cannot be the minion's id, which has {MINION_ID_RULE}. Set `id`.")
    return name
