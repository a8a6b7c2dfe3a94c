"""Keep beacons on this minion."""

from typing import Any

from ...common.states.plan import NotYetError, Plan
from ..beacons.requests import DONE, ask_daemon, checked_definition
from ..context import MinionContext


def present(context: MinionContext, name: str, save: bool = True, **settings: Any) -> Plan:
    """Have a beacon with exactly these keys, which are those of the config's `beacons`. It is always saved."""
    wanted, found = checked_definition(context, name, dict(sorted(settings.items()))), _definition(context, name)
    if found is None:
        return _plan(context, name, "add", wanted)
    wanted = {"enabled": found.get("enabled", True)} | wanted
    is_same = isinstance(found["config"], list) and _as_map(found["config"]) == _as_map(wanted["config"])
    if is_same and found.get("enabled", True) == wanted["enabled"]:
        return Plan(f"The beacon {name} is in the correct state")
    return _plan(context, name, "modify", wanted)


def absent(context: MinionContext, name: str, save: bool = True) -> Plan:
    """Have no beacon of this name."""
    if _definition(context, name) is None:
        return Plan(f"There is no beacon {name}")
    return _plan(context, name, "delete", None)


def enabled(context: MinionContext, name: str) -> Plan:
    """Have a beacon switched on."""
    return _switched(context, name, "enable")


def disabled(context: MinionContext, name: str) -> Plan:
    """Have a beacon switched off."""
    return _switched(context, name, "disable")


def _as_map(config: list[Any]) -> dict[Any, Any]:
    return {key: value for item in config if isinstance(item, dict) for key, value in item.items()}


def _switched(context: MinionContext, name: str, action: str) -> Plan:
    if (found := _definition(context, name)) is None:
        raise NotYetError(f"There is no beacon '{name}'.")
    if found.get("enabled", True) == (action == "enable"):
        return Plan(f"The beacon {name} is {DONE[action]}")
    return _plan(context, name, action, found | {"enabled": action == "enable"})


def _definition(context: MinionContext, name: str) -> dict[str, Any] | None:
    if ("beacon", name) in context.foreseen:
        foreseen: dict[str, Any] | None = context.foreseen["beacon", name]
        return foreseen
    entry = ask_daemon(context, "beacons")["entries"].get(name)
    return dict(entry["definition"]) if entry else None


def _plan(context: MinionContext, name: str, action: str, after: dict[str, Any] | None) -> Plan:
    def act() -> None:
        ask_daemon(context, "edit_beacons", {"action": action, "name": name, "settings": after or {}})

    subject, done = f"The beacon {name}", DONE[action]
    return Plan(f"{subject} would be {done}", {name: done}, act, f"{subject} was {done}", {("beacon", name): after})
