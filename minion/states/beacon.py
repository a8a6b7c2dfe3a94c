"""Keep beacons on this minion."""

from typing import Any

from ...common.data.spelling import plain
from ...common.states.plan import Plan
from ..beacons.requests import ask_daemon, checked_definition
from ..context import MinionContext
from ..host.named_entries import NamedEntries

_ENTRIES = NamedEntries("beacon", "beacons", ask_daemon)


def present(context: MinionContext, name: str, save: bool = True, **settings: Any) -> Plan:
    """Have a beacon with exactly these keys, which are those of the config's `beacons`. It is always saved."""
    wanted, found = (
        checked_definition(context, name, dict(sorted(plain(settings).items()))),
        _ENTRIES.definition(context, name),
    )
    if found is None:
        return _ENTRIES.plan(context, name, "add", wanted)
    wanted = {"enabled": found.get("enabled", True)} | wanted
    is_same = isinstance(found["config"], list) and _as_map(found["config"]) == _as_map(wanted["config"])
    if is_same and found.get("enabled", True) == wanted["enabled"]:
        return Plan(f"The beacon {name} is in the correct state")
    return _ENTRIES.plan(context, name, "modify", wanted)


def absent(context: MinionContext, name: str, save: bool = True) -> Plan:
    """Have no beacon of this name."""
    return _ENTRIES.absent(context, name)


def enabled(context: MinionContext, name: str) -> Plan:
    """Have a beacon switched on."""
    return _ENTRIES.switched(context, name, "enable")


def disabled(context: MinionContext, name: str) -> Plan:
    """Have a beacon switched off."""
    return _ENTRIES.switched(context, name, "disable")


def _as_map(config: list[Any]) -> dict[Any, Any]:
    return {key: value for item in config if isinstance(item, dict) for key, value in item.items()}
