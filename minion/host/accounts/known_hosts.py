"""The lines of a known_hosts file, as sshd(8) describes them, and asking a host for its keys."""

import base64
import hashlib
import hmac
import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.states.plan import Plan
from ..files.edits import lines_of
from ..files.paths import absolute
from ..tools import ask
from .authorized_keys import is_whole, keys_path, own_type, parse_key
from .database import require_user
from .private_files import private_edit_plan, read_private, with_lines_added

_HASHED = re.compile(r"\|1\|([A-Za-z0-9+/]{27}=)\|.*")


class Entry(NamedTuple):
    hostname: str  # one or more names, or a name's hash
    enc: str
    key: str

    @property
    def is_usable(self) -> bool:
        """ssh skips a line whose key is no key, or is of another type than it says."""
        key = parse_key(f"{self.enc} {self.key}")
        return key is not None and is_whole(key.blob) and own_type(key.blob) == self.enc

    def digest(self, algorithm: str) -> bytes:
        return hashlib.new(algorithm, base64.b64decode(self.key)).digest()

    def has_fingerprint(self, fingerprint: str) -> bool:
        """As ssh-keygen prints it, or in hex. Its length tells the kind of hash."""
        if fingerprint.startswith("SHA256:"):
            return fingerprint.rstrip("=") == "SHA256:" + base64.b64encode(self.digest("sha256")).decode().rstrip("=")
        digits = fingerprint.lower().removeprefix("md5:").replace(":", "")
        return digits in (self.digest(algorithm).hex() for algorithm in ("md5", "sha1", "sha256", "sha512"))

    def shown(self, hash_type: str | None) -> dict[str, str]:
        fingerprint = {"fingerprint": self.digest(hash_type or "sha256").hex(":")} if self.is_usable else {}
        return self._asdict() | fingerprint

    def is_of(self, host: str) -> bool:
        return any(_is_name_of(host, name) for name in self.hostname.split(","))

    def hashed(self) -> "Entry":
        return self._replace(hostname=_hashed(self.hostname, os.urandom(20)))


def host_name(name: str, port: int | None) -> str:
    if not re.fullmatch(r"[\w:\[][\w.:%\[\]-]*", name):
        raise TronaError(f"{name!r} is not the name or address of one host.")
    return name.lower() if port in (None, 22) else f"[{name.lower()}]:{port}"


def scan(name: str, port: int | None, enc: str | None, timeout: int) -> list[Entry]:
    """The keys that a host offers. Nothing vouches for them."""
    host, types = host_name(name, port), ["-t", enc] if enc else []
    output = ask("ssh-keyscan", "-T", str(timeout), "-p", str(port or 22), *types, "--", name).stdout
    offered = filter(None, map(_parsed, output.splitlines()))
    return sorted(entry._replace(hostname=host) for entry in offered if entry.is_usable)


class Change(NamedTuple):
    old: list[Entry]
    new: list[Entry]
    report: dict[str, Any]  # empty if there is nothing to do


class KnownHosts:
    def __init__(self, context: Context, user: str | None, config: str | None) -> None:
        self._context, self._user = context, require_user(context, user) if user else None
        if self._user:
            self.path = keys_path(self._user, config or ".ssh/known_hosts")
        else:
            self.path = absolute(config or "/etc/ssh/ssh_known_hosts")

    def entries(self, host: str) -> list[Entry]:
        return _entries_of(host, read_private(self._context, self._user, self.path))

    def plan(self, host: str, change: Callable[[list[Entry]], Change]) -> Plan:
        """`change` is given the host's entries. A line that names other hosts too stays for them."""

        def edit(text: str) -> tuple[str, dict[str, Any]]:
            old, new, changes = change(_entries_of(host, text))
            kept = [_without(host, line) if old and _parsed(line) in old else line for line in lines_of(text)]
            return with_lines_added(kept, [" ".join(entry) for entry in new]), changes

        return private_edit_plan(self._context, self._user, self.path, edit)


def _entries_of(host: str, text: str) -> list[Entry]:
    return [entry for line in text.split("\n") if (entry := _parsed(line)) and entry.is_of(host)]


def _without(host: str, line: str) -> str:
    names = line.split()[0]
    others = ",".join(name for name in names.split(",") if not _is_name_of(host, name))
    return line.replace(names, others, 1) if others else ""


def _parsed(line: str) -> Entry | None:
    """None for a comment, and for a line with a marker such as @revoked."""
    words = line.split()
    return Entry(*words[:3]) if len(words) >= 3 and not words[0].lstrip("\ufeff").startswith(("#", "@")) else None


def _is_name_of(host: str, name: str) -> bool:
    match = _HASHED.fullmatch(name)
    return name == _hashed(host, base64.b64decode(match[1])) if match else name.lower() == host


def _hashed(host: str, salt: bytes) -> str:
    return "|1|" + "|".join(
        base64.b64encode(part).decode() for part in (salt, hmac.digest(salt, host.encode(), "sha1"))
    )
