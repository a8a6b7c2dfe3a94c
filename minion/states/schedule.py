"""Keep entries in this minion's schedule."""

from typing import Any

from ...common.functions.context import Context
from ...common.scheduling.requests import ask_daemon, checked_definition
from ...common.states.plan import NotYetError, Plan, state


def _check(context: Context, arguments: dict[str, Any]) -> None:
    settings = dict(arguments)
    checked_definition(context, settings.pop("name"), settings)


@state(check=_check)
def present(context: Context, name: str, **settings: Any) -> Plan:
    """Have an entry with exactly these keys, which are those of the config's `schedule`."""
    wanted, found = checked_definition(context, name, settings), _definition(context, name)
    if found is not None and {"enabled": True} | found == {"enabled": found.get("enabled", True)} | wanted:
        return Plan(f"The schedule entry {name} is in the correct state")
    if found and "enabled" in found:
        wanted = {"enabled": found["enabled"]} | wanted
    return _plan(context, name, "add" if found is None else "modify", wanted)


def absent(context: Context, name: str) -> Plan:
    """Have no entry of this name."""
    if _definition(context, name) is None:
        return Plan(f"There is no schedule entry {name}")
    return _plan(context, name, "delete", None)


def enabled(context: Context, name: str) -> Plan:
    """Have an entry switched on."""
    return _switched(context, name, "enable")


def disabled(context: Context, name: str) -> Plan:
    """Have an entry switched off."""
    return _switched(context, name, "disable")


def _switched(context: Context, name: str, action: str) -> Plan:
    if (found := _definition(context, name)) is None:
        raise NotYetError(f"There is no schedule entry '{name}'.")
    if found.get("enabled", True) == (action == "enable"):
        return Plan(f"The schedule entry {name} is {action}d")
    return _plan(context, name, action, found | {"enabled": action == "enable"})


def _definition(context: Context, name: str) -> dict[str, Any] | None:
    if ("schedule", name) in context.foreseen:
        foreseen: dict[str, Any] | None = context.foreseen["schedule", name]
        return foreseen
    entry = ask_daemon(context, "schedule")["entries"].get(name)
    return dict(entry["definition"]) if entry else None


def _plan(context: Context, name: str, action: str, after: dict[str, Any] | None) -> Plan:
    def act() -> None:
        ask_daemon(context, "edit_schedule", {"action": action, "name": name, "settings": after or {}})

    done = {"add": "added", "modify": "modified"}.get(action, f"{action}d")
    subject = f"The schedule entry {name}"
    return Plan(f"{subject} would be {done}", {name: done}, act, f"{subject} was {done}", {("schedule", name): after})
