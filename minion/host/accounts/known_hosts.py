"""The lines of a known_hosts file, as sshd(8) describes them, and asking a host for its keys."""

import base64
import hashlib
import hmac
import os
import re
from typing import Any, NamedTuple

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.states.plan import Plan
from ..files.paths import absolute
from ..foresight import content_of
from ..tools import ask
from ..writing import reported_edit_plan
from .authorized_keys import keys_path, parse_key
from .database import require_user
from .private_files import private_edit_plan, read_private

_HASHED = re.compile(r"\|1\|([A-Za-z0-9+/]{27}=)\|.*")


class Entry(NamedTuple):
    hostname: str  # one or more names, or a name's hash
    enc: str
    key: str

    @property
    def is_usable(self) -> bool:
        """ssh skips a line whose key is no key."""
        return parse_key(f"{self.enc} {self.key}") is not None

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


class KnownHosts:
    def __init__(self, context: Context, user: str | None, config: str | None) -> None:
        self._context, self._user = context, require_user(context, user) if user else None
        if self._user:
            self.path = keys_path(self._user, config or ".ssh/known_hosts")
        else:
            self.path = absolute(config or "/etc/ssh/ssh_known_hosts")

    def entries(self, host: str) -> list[Entry]:
        if self._user:
            text = read_private(self._context, self._user, self.path)
        else:
            text = (content_of(self._context, self.path) or b"").decode(errors="surrogateescape")
        found = filter(None, map(_parsed, text.split("\n")))
        return [entry for entry in found if any(_is_name_of(host, name) for name in entry.hostname.split(","))]

    def plan(self, host: str, old: list[Entry], new: list[Entry], changes: dict[str, Any]) -> Plan:
        """A line that names other hosts too stays for them."""

        def kept(line: str) -> str:
            if not (entry := _parsed(line)) or entry not in old:
                return line.removesuffix("\n") + "\n"
            others = ",".join(name for name in entry.hostname.split(",") if not _is_name_of(host, name))
            return others and line.replace(entry.hostname, others, 1).removesuffix("\n") + "\n"

        def edit(text: str) -> tuple[str, dict[str, Any]]:
            return "".join(
                [*map(kept, re.findall(r".*\n|.+", text)), *(" ".join(each) + "\n" for each in new)]
            ), changes

        if self._user:
            return private_edit_plan(self._context, self._user, self.path, edit)
        return reported_edit_plan(self._context, self.path, edit)


def _parsed(line: str) -> Entry | None:
    """None for a comment, and for a line with a marker such as @revoked."""
    words = line.split()
    return Entry(*words[:3]) if len(words) >= 3 and not words[0].startswith(("#", "@")) else None


def _is_name_of(host: str, name: str) -> bool:
    match = _HASHED.fullmatch(name)
    return name == _hashed(host, base64.b64decode(match[1])) if match else name.lower() == host


def _hashed(host: str, salt: bytes) -> str:
    return "|1|" + "|".join(
        base64.b64encode(part).decode() for part in (salt, hmac.digest(salt, host.encode(), "sha1"))
    )
