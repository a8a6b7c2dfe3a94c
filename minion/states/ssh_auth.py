"""Keep public keys in users' authorized_keys files."""

import dataclasses
from collections.abc import Callable
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ...common.states.plan import Plan, state
from ..host.accounts.authorized_keys import DEFAULT_FILE, Key, edited, given_key, keys_in, keys_path
from ..host.accounts.database import require_user
from ..host.accounts.private_files import private_edit_plan
from ..host.files.sources import Source, check_sources
from ..host.foresight import find_user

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

    def check(self, context: Context) -> None:
        if self.source.startswith("http://"):
            raise TronaError("Anyone on the way could replace keys that come over http://. Use https://.")
        if self.source:
            check_sources(context, [Source(self.source, skip_verify=True)])
        else:
            self.keys(context)

    def keys(self, context: Context) -> list[Key]:
        if not self.source:
            return [given_key(self.name, self.enc, self.comment, self.options)]
        text = Source(self.source, skip_verify=True).content(context).read().decode(errors="surrogateescape")
        if not (found := keys_in(text).values()):
            raise TronaError(f"{self.source} holds no public SSH key.")
        if self.options:
            return [given_key(key.blob, key.enc, key.comment, self.options) for key in found]
        return list(found)

    def plan(self, context: Context, wanted: list[Key], is_unwanted: Callable[[str], bool]) -> Plan:
        def edit(before: str) -> tuple[str, dict[str, Any]]:
            after, changes = edited(before, wanted, is_unwanted)
            return after, {self.name: max(changes.values())} if self.source and changes else changes  # Updated > New

        user = require_user(context, self.user)
        return private_edit_plan(context, user, keys_path(user, self.config), edit)


@state(lacks=_LACKS, check=lambda context, given: _Keys(**given).check(context))
@takes_fields_of(_Keys)
def present(context: Context, given: _Keys) -> Plan:
    """Let a key log in as `user`. `name` is the key or its whole line; with `source`, the keys come from that file."""
    return given.plan(context, given.keys(context), lambda blob: False)


@state(lacks=_LACKS, check=lambda context, given: _Keys(**given).check(context))
@takes_fields_of(_Keys)
def absent(context: Context, given: _Keys) -> Plan:
    """Remove a key, or each key of a `source`, whatever its options and comment."""
    if not find_user(context, given.user):
        return Plan(f"There is no user '{given.user}'")
    unwanted = {key.blob for key in given.keys(context)}
    return given.plan(context, [], lambda blob: blob in unwanted)


@state(lacks=f"{_LACKS} source")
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
    return _Keys(name, user, config=config).plan(context, wanted, lambda blob: True)
