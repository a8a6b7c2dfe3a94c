"""Keep hosts' keys in a user's known_hosts file, or the system's."""

import re
from typing import Any, Literal, NamedTuple

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ...common.states.plan import NotYetError, Plan, state
from ..host.accounts.authorized_keys import given_key
from ..host.accounts.known_hosts import Entry, KnownHosts, host_name, scan
from ..host.foresight import find_user

HashType = Literal["md5", "sha1", "sha256", "sha512"] | None
_BARE_KEY = re.compile(r"(?:sk|ssh|ecdsa)-[\w@.-]+ [A-Za-z0-9+/=]+")  # also a placeholder, which Salt writes as it is


class Present(NamedTuple):
    name: str
    user: str | None = None
    fingerprint: str | None = None
    key: str | None = None
    port: int | None = None
    enc: str | None = None
    config: str | None = None
    hash_known_hosts: bool = True
    timeout: int = 5
    fingerprint_hash_type: HashType = None

    def given_entry(self) -> Entry | None:
        host = host_name(self.name, self.port)
        if self.key and self.enc and _BARE_KEY.fullmatch(f"{self.enc} {self.key}"):
            return Entry(host, self.enc, self.key)
        key = self.key and given_key(self.key, self.enc or "", "", None)
        return Entry(host, key.enc, key.blob) if key else None

    def accepts(self, entry: Entry) -> bool:
        if given := self.given_entry():
            return entry.key == given.key
        if not entry.is_usable:
            return False
        return entry.has_fingerprint(self.fingerprint) if self.fingerprint else (self.enc or "") in entry.enc

    def fetched(self) -> list[Entry]:
        """Only the key that the fingerprint vouches for: one true key says nothing of the others beside it."""
        if not (offered := scan(self.name, self.port, self.enc, self.timeout)):
            raise NotYetError(f"{host_name(self.name, self.port)} offered no {self.enc or 'host'} key.")
        if not (accepted := [entry for entry in offered if not self.fingerprint or self.accepts(entry)]):
            raise TronaError(f"No key that {self.name} offers has the fingerprint {self.fingerprint}.")
        return accepted


def _check(context: Context, given: dict[str, Any]) -> list[str]:
    wanted = Present(**given)
    if (entry := wanted.given_entry()) and not entry.is_usable:
        return [f"'{entry.key:.40}' is not a public SSH key, so ssh will skip its line."]
    if entry and wanted.fingerprint and not entry.has_fingerprint(wanted.fingerprint):
        raise TronaError(f"The key does not have the fingerprint {wanted.fingerprint}. Give only one of the two.")
    return []


@state(check=_check)
@takes_fields_of(Present)
def present(context: Context, wanted: Present) -> Plan:
    """Know a host by `key`, or by its key with this `fingerprint`. With neither, trust its first answer."""
    file, host = KnownHosts(context, wanted.user, wanted.config), host_name(wanted.name, wanted.port)
    known = file.entries(host)
    if any(map(wanted.accepts, known)):
        return Plan(f"{wanted.name} already exists in {file.path}")
    new = [given] if (given := wanted.given_entry()) else wanted.fetched()
    old = [entry for entry in known if entry.enc in {each.enc for each in new}]
    changes = {
        key: [entry.shown(wanted.fingerprint_hash_type) for entry in entries] or None
        for key, entries in (("old", old), ("new", new))
    }
    return file.plan(host, old, [entry.hashed() if wanted.hash_known_hosts else entry for entry in new], changes)


def absent(
    context: Context, name: str, user: str | None = None, config: str | None = None, port: int | None = None
) -> Plan:
    """Forget every key of a host."""
    if user and not find_user(context, user):
        return Plan(f"There is no user '{user}'")
    file, host = KnownHosts(context, user, config), host_name(name, port)
    if not (old := file.entries(host)):
        return Plan("Host is already absent")
    return file.plan(host, old, [], {"old": [entry.shown(None) for entry in old], "new": None})
