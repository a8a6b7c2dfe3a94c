"""Read and edit users' authorized_keys files, and look up hosts' keys."""

import base64
import hashlib
import pwd
from typing import Any

from ...common.functions.context import Context
from ..host.accounts.authorized_keys import DEFAULT_FILE, keys_in, keys_path
from ..host.accounts.database import all_users, user_named
from ..host.accounts.known_hosts import KnownHosts, host_name, scan
from ..host.accounts.private_files import read_private
from ..states import ssh_auth as states
from ..states.ssh_known_hosts import HashType


def auth_keys(context: Context, user: str | None = None, config: str = DEFAULT_FILE) -> dict[str, Any]:
    """A user's keys, each with its type, comment, options and SHA-256. With no user, those of all who have any."""
    if user:
        return _keys_of(context, found, config) if (found := user_named(context, user)) else {}
    return {each.pw_name: keys for each in all_users(context) if (keys := _keys_of(context, each, config))}


def set_auth_key(
    context: Context,
    user: str,
    key: str,
    enc: str = "ssh-rsa",
    comment: str = "",
    options: list[str] | None = None,
    config: str = DEFAULT_FILE,
) -> str:
    """Add or change a key, and say which: `new`, `replace` or `no change`."""
    changes = states.present(context, key, user, enc, comment, options=options, config=config).carry_out()
    return "no change" if not changes else "new" if "New" in changes.values() else "replace"


def rm_auth_key(context: Context, user: str, key: str, config: str = DEFAULT_FILE) -> str:
    """Remove a key, and say `Key removed` or `Key not present`."""
    return "Key removed" if states.absent(context, key, user, config=config).carry_out() else "Key not present"


def get_known_host_entries(
    context: Context,
    user: str | None,
    hostname: str,
    config: str | None = None,
    port: int | None = None,
    fingerprint_hash_type: HashType = None,
) -> list[dict[str, str]] | None:
    """A host's keys in a user's known_hosts file."""
    entries = KnownHosts(context, user, config).entries(host_name(hostname, port))
    return [entry.shown(fingerprint_hash_type) for entry in entries] or None


def recv_known_host_entries(
    hostname: str,
    enc: str | None = None,
    port: int | None = None,
    hash_known_hosts: bool = True,
    timeout: int = 5,
    fingerprint_hash_type: HashType = None,
) -> list[dict[str, str]] | None:
    """The keys that a host offers, unchecked."""
    entries = scan(hostname, port, enc, timeout)
    return [(entry.hashed() if hash_known_hosts else entry).shown(fingerprint_hash_type) for entry in entries] or None


def _keys_of(context: Context, user: pwd.struct_passwd, config: str) -> dict[str, Any]:
    return {
        key.blob: {
            "enc": key.enc,
            "comment": key.comment,
            "options": key.options,
            "fingerprint": hashlib.sha256(base64.b64decode(key.blob)).digest().hex(":"),
        }
        for key in keys_in(read_private(context, user, keys_path(user, config)))
    }
