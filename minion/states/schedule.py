"""Keep entries in this minion's schedule."""

from typing import Any

from ...common.functions.context import Context
from ...common.scheduling.requests import ask_daemon, checked_definition
from ...common.states.plan import Plan, state
from ..host.named_entries import NamedEntries

_ENTRIES = NamedEntries("schedule entry", "schedule", ask_daemon)


def _check(context: Context, arguments: dict[str, Any]) -> None:
    settings = dict(arguments)
    checked_definition(context, settings.pop("name"), settings)


@state(check=_check)
def present(context: Context, name: str, **settings: Any) -> Plan:
    """Have an entry with exactly these keys, which are those of the config's `schedule`."""
    wanted, found = checked_definition(context, name, settings), _ENTRIES.definition(context, name)
    if found is not None and {"enabled": True} | found == {"enabled": found.get("enabled", True)} | wanted:
        return Plan(f"The schedule entry {name} is in the correct state")
    if found and "enabled" in found:
        wanted = {"enabled": found["enabled"]} | wanted
    return _ENTRIES.plan(context, name, "add" if found is None else "modify", wanted)


def absent(context: Context, name: str) -> Plan:
    """Have no entry of this name."""
    return _ENTRIES.absent(context, name)


def enabled(context: Context, name: str) -> Plan:
    """Have an entry switched on."""
    return _ENTRIES.switched(context, name, "enable")


def disabled(context: Context, name: str) -> Plan:
    """Have an entry switched off."""
    return _ENTRIES.switched(context, name, "disable")
