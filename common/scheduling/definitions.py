"""A schedule as it stands: the configured entries, with the changes made at run time on top."""

from collections.abc import Mapping
from typing import Any

import msgspec

from ..codec import pack
from ..errors import UsageError, suggestion
from .entry import definitions_in
from .state import EVERY_ENTRY, Change


class Definitions:
    noun, module = "schedule entry", "schedule"

    def __init__(self, configured: Mapping[str, Any], changes: Mapping[str, Change]) -> None:
        self.configured = configured
        self._entries = self.entries_in(configured)
        self.changes = {name: live for name, change in changes.items() if (live := self._still_valid(name, change))}

    @staticmethod
    def entries_in(configured: Mapping[str, Any]) -> dict[str, Any]:
        return definitions_in(configured)

    @property
    def is_enabled(self) -> bool:
        changed = self.changes.get(EVERY_ENTRY, Change()).enabled
        return bool(self.configured.get("enabled", True)) if changed is None else changed

    def all(self) -> dict[str, dict[str, Any]]:
        merged = {}
        for name in {**self._entries, **self.changes}:
            change = self.changes.get(name, Change())
            if name != EVERY_ENTRY and not change.deleted:
                switch = {} if change.enabled is None else {"enabled": change.enabled}
                merged[name] = (change.definition or self._entries[name]) | switch
        return merged

    def get(self, name: str) -> dict[str, Any]:
        if name not in (entries := self.all()):
            raise UsageError(f"There is no {self.noun} '{name}'.{suggestion(name, entries)}")
        return entries[name]

    def edited(self, action: str, name: str, definition: dict[str, Any]) -> "Definitions":
        if action == "add":
            if name in self.all():
                raise UsageError(f"The {self.noun} '{name}' exists already. Change it with {self.module}.modify.")
        elif name != EVERY_ENTRY or action in ("modify", "delete"):
            self.get(name)
        if action in ("enable", "disable"):
            return self.with_enabled(name, action == "enable")
        return self.with_definition(name, None if action == "delete" else definition)

    def with_definition(self, name: str, definition: dict[str, Any] | None) -> "Definitions":
        """With the entry added or replaced, or deleted if there is no definition."""
        was_switched_off = self.changes.get(name, Change()).enabled is False
        enabled = False if was_switched_off and definition and definition.get("enabled") is False else None
        change = Change(enabled=enabled, definition=definition, deleted=definition is None, replaces=self._packed(name))
        return type(self)(self.configured, self.changes | {name: change})

    def with_enabled(self, name: str, enabled: bool) -> "Definitions":
        change = self.changes.get(name, Change(replaces=self._packed(name)))
        return type(self)(self.configured, self.changes | {name: msgspec.structs.replace(change, enabled=enabled)})

    def _still_valid(self, name: str, change: Change) -> Change | None:
        if name == EVERY_ENTRY:
            return None if change.enabled == self.configured.get("enabled", True) else change
        configured = self._entries.get(name)
        if change.replaces != self._packed(name):
            # An edit of the config wins, but does not switch on what an operator has switched off.
            change = Change(enabled=False if change.enabled is False else None, replaces=self._packed(name))
        if configured is None:
            return change if change.definition else None
        is_redundant = change.enabled in (None, configured.get("enabled", True))
        return None if is_redundant and not (change.definition or change.deleted) else change

    def _packed(self, name: str) -> bytes | None:
        return pack(self._entries[name]) if name in self._entries else None
