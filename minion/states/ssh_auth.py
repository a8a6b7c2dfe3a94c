"""Keep public keys in users' authorized_keys files."""

import dataclasses
import os
import re
from collections.abc import Callable
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ...common.states.plan import Plan, WholeList, state
from ..host.accounts.authorized_keys import DEFAULT_FILE, Key, edited, given_key, is_whole, keys_path, parse_key
from ..host.accounts.database import given_user, require_user, user_named
from ..host.accounts.private_files import private_edit_plan
from ..host.files.sources import Source, check_sources
from ..host.writing import as_text

_LACKS = "fingerprint_hash_type"


@dataclasses.dataclass
class _Keys:
    name: str
    user: str
    enc: str = "ssh-rsa"
    comment: str = ""
    source: str = ""
    options: list[str] | None = None
    config: str = DEFAULT_FILE

    def check(self, context: Context) -> list[str]:
        given_user(self.user)
        if self.source.startswith("http://"):
            raise TronaError("Anyone on the way could replace keys that come over http://. Use https://.")
        if not self.source:
            return self.own_key().doubts
        check_sources(context, [Source(self.source, skip_verify=True)])
        return []

    def claims(self, is_present: bool) -> dict[str, object]:
        if self.source:  # it is not read before the run
            return {}
        key = self.own_key()
        return {_entry(self.user, self.config): {key.blob: is_present and {key.line}}}

    def own_key(self) -> Key:
        return given_key(self.name, self.enc, self.comment, self.options)

    def keys(self, context: Context) -> list[Key]:
        if not self.source:
            return [self.own_key()]
        text = as_text(Source(self.source, skip_verify=True).content(context).read(), self.source)
        found = []
        for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
            if key := parse_key(line):
                found.append(given_key(key.blob, key.enc, key.comment, self.options) if self.options else key)
            elif "AAAA" in line and not line.lstrip().startswith("#"):  # every key begins so
                raise TronaError(f"Line {number} of {self.source} is a damaged key. Copy the line of the .pub file.")
        if not found:
            raise TronaError(f"{self.source} holds no public SSH key.")
        return found

    def plan(self, context: Context, wanted: list[Key], is_unwanted: Callable[[str], bool]) -> Plan:
        def edit(before: str) -> tuple[str, dict[str, Any]]:
            after, changes = edited(before, wanted, is_unwanted)
            return after, {self.name: max(changes.values())} if self.source and changes else changes  # Updated > New

        user = require_user(context, self.user)
        return private_edit_plan(context, user, keys_path(user, self.config), edit)


def _entry(user: str, config: str) -> str:
    return f"a key of '{user}' in {os.path.normpath(config).removeprefix('%h/')}"


@state(
    lacks=_LACKS,
    check=lambda context, given: _Keys(**given).check(context),
    claims=lambda given: _Keys(**given).claims(is_present=True),
)
@takes_fields_of(_Keys)
def present(context: Context, given: _Keys) -> Plan:
    """Let a key log in as `user`. `name` is the key or its whole line; with `source`, the keys come from that file."""
    return given.plan(context, given.keys(context), lambda blob: False)


def _without_options(given: dict[str, Any]) -> _Keys:
    """Options that sshd cannot read must not keep a key from being removed."""
    return dataclasses.replace(_Keys(**given), options=None)


@state(
    lacks=_LACKS,
    check=lambda context, given: _without_options(given).check(context),
    claims=lambda given: _without_options(given).claims(is_present=False),
)
@takes_fields_of(_Keys)
def absent(context: Context, given: _Keys) -> Plan:
    """Remove a key, or each key of a `source`, whatever its options and comment."""
    if not user_named(context, given_user(given.user)):
        return Plan(f"There is no user '{given.user}'")
    unwanted = {key.blob for key in _without_options(vars(given)).keys(context)}
    return given.plan(context, [], lambda blob: blob in unwanted)


def _managed_keys(given: dict[str, Any]) -> list[Key]:
    shared = {argument: given[argument] for argument in ("enc", "comment", "options") if argument in given}
    return [given_key(key, **shared) for key in given["ssh_keys"]]


def _check_managed(_: Context, given: dict[str, Any]) -> list[str]:
    given_user(given["user"])
    return [doubt for key in _managed_keys(given) for doubt in key.doubts]


def _managed_claims(given: dict[str, Any]) -> dict[str, object]:
    lines: dict[str, set[str]] = {}
    for key in _managed_keys(given):
        lines.setdefault(key.blob, set()).add(key.line)
    return {_entry(given["user"], given["config"]): WholeList(lines.items())}


@state(lacks=f"{_LACKS} source", check=_check_managed, claims=_managed_claims)
def manage(
    context: Context,
    name: str,
    ssh_keys: list[str],
    user: str,
    enc: str = "ssh-rsa",
    comment: str = "",
    options: list[str] | None = None,
    config: str = DEFAULT_FILE,
) -> Plan:
    """Let these keys log in as `user`, and remove every other."""
    wanted = [given_key(key, enc, comment, options) for key in ssh_keys]
    broken = next((key for key in wanted if not is_whole(key.blob)), None)

    def is_unwanted(blob: str) -> bool:
        if broken and is_whole(blob):  # it may stand for this very key, as the `None` of a missing pillar value does
            raise TronaError(f"'{broken.blob:.40}' is not a whole public SSH key, so no working key was removed.")
        return True

    return _Keys(name, user, config=config).plan(context, wanted, is_unwanted)
