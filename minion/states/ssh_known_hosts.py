"""Keep hosts' keys in a user's known_hosts file, or the system's."""

import re
from typing import Any, Literal, NamedTuple

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ...common.states.plan import NotYetError, Plan, state
from ..host.accounts.authorized_keys import given_key, parse_key
from ..host.accounts.database import given_user, user_named
from ..host.accounts.known_hosts import Change, Entry, KnownHosts, host_name, scan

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
        bare = f"{self.enc} {self.key}"
        if self.key and _BARE_KEY.fullmatch(bare) and not parse_key(bare):
            return Entry(host, *bare.split())
        key = self.key and given_key(self.key, self.enc or "")
        return Entry(host, key.enc, key.blob) if key else None

    def accepts(self, entry: Entry) -> bool:
        if given := self.given_entry():
            return (entry.enc, entry.key) == (given.enc, given.key)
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


def _check_file(_: Context, given: dict[str, Any]) -> None:
    if "user" in given and not given.get("config"):  # without a user, the file is that of every user
        given_user(given["user"])


def _check(context: Context, given: dict[str, Any]) -> list[str]:
    _check_file(context, given)
    wanted = Present(**given)
    if (blank := given.keys() & {"key", "fingerprint"}) and not (wanted.key or wanted.fingerprint):
        raise TronaError(f"'{min(blank)}' is blank. To trust whatever key the host offers, leave the argument out.")
    if (entry := wanted.given_entry()) and not entry.is_usable:
        return [f"'{entry.key:.40}' is not a public SSH key, so ssh will skip its line."]
    if entry and wanted.fingerprint and not entry.has_fingerprint(wanted.fingerprint):
        raise TronaError(f"The key does not have the fingerprint {wanted.fingerprint}. Give only one of the two.")
    return []


def _entry(given: dict[str, Any]) -> str:
    whose = f" of '{given['user']}'" if given["user"] else ""
    return f"the key of {host_name(given['name'], given['port'])} in {given['config'] or 'known_hosts'}{whose}"


def _claims(given: dict[str, Any]) -> dict[str, object]:
    entry = Present(**given).given_entry()
    return {_entry(given): {"exists": True} | ({entry.enc: entry.key} if entry else {})}


@state(check=_check, claims=_claims)
@takes_fields_of(Present)
def present(context: Context, wanted: Present) -> Plan:
    """Know a host by `key`, or by its key with this `fingerprint`. With neither, trust its first answer."""
    file, host = KnownHosts(context, wanted.user, wanted.config), host_name(wanted.name, wanted.port)
    if any(map(wanted.accepts, file.entries(host))):
        return Plan(f"{wanted.name} already exists in {file.path}")
    new = [given] if (given := wanted.given_entry()) else wanted.fetched()
    written = [entry.hashed() if wanted.hash_known_hosts else entry for entry in new]

    def change(known: list[Entry]) -> Change:
        if any(map(wanted.accepts, known)):  # another job has added it meanwhile
            return Change([], [], {})
        old = [entry for entry in known if any(entry.enc == each.enc or entry.key == each.key for each in new)]
        report = {
            key: [entry.shown(wanted.fingerprint_hash_type) for entry in entries] or None
            for key, entries in (("old", old), ("new", new))
        }
        return Change(old, written, report)

    return file.plan(host, change)


@state(check=_check_file, claims=lambda given: {_entry(given): {"exists": False}})
def absent(
    context: Context, name: str, user: str | None = None, config: str | None = None, port: int | None = None
) -> Plan:
    """Forget every key of a host."""
    if user and not user_named(context, user):
        return Plan(f"There is no user '{user}'")

    def change(known: list[Entry]) -> Change:
        return Change(known, [], {"old": [entry.shown(None) for entry in known], "new": None} if known else {})

    plan = KnownHosts(context, user, config).plan(host_name(name, port), change)
    return plan if plan.action else Plan("Host is already absent")
