"""Plans for what the daemon keeps by name and can switch on and off: beacons and schedule entries."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ...common.functions.context import Context
from ...common.states.plan import NotYetError, Plan

DONE = {"add": "added", "modify": "modified", "delete": "deleted", "enable": "enabled", "disable": "disabled"}


class NamedEntries(NamedTuple):
    noun: str
    call: str  # the daemon's call that lists them. That which changes them starts with `edit_`
    ask_daemon: Callable[..., Any]

    def definition(self, context: Context, name: str) -> dict[str, Any] | None:
        if (self.call, name) in context.foreseen:
            foreseen: dict[str, Any] | None = context.foreseen[self.call, name]
            return foreseen
        entry = self.ask_daemon(context, self.call)["entries"].get(name)
        return dict(entry["definition"]) if entry else None

    def absent(self, context: Context, name: str) -> Plan:
        if self.definition(context, name) is None:
            return Plan(f"There is no {self.noun} {name}")
        return self.plan(context, name, "delete", None)

    def switched(self, context: Context, name: str, action: str) -> Plan:
        if (found := self.definition(context, name)) is None:
            raise NotYetError(f"There is no {self.noun} '{name}'.")
        if found.get("enabled", True) == (action == "enable"):
            return Plan(f"The {self.noun} {name} is {DONE[action]}")
        return self.plan(context, name, action, found | {"enabled": action == "enable"})

    def plan(self, context: Context, name: str, action: str, after: dict[str, Any] | None) -> Plan:
        def act() -> None:
            self.ask_daemon(context, f"edit_{self.call}", {"action": action, "name": name, "settings": after or {}})

        subject, done = f"The {self.noun} {name}", DONE[action]
        return Plan(
            f"{subject} would be {done}", {name: done}, act, f"{subject} was {done}", {(self.call, name): after}
        )
