"""Watch this host, and send events. Changes last through restarts."""

from typing import Any

from ...common.errors import TronaError, UsageError
from ...common.scheduling.state import EVERY_ENTRY
from ..beacons.definitions import in_salts_form
from ..beacons.requests import ask_daemon, checked_definition
from ..beacons.settings import BUILT_IN
from ..beacons.users import users_beacons
from ..context import MinionContext
from ..host.named_entries import DONE


def list_(context: MinionContext, return_yaml: bool = False) -> Any:
    """Each beacon's config: from the config files, the pillar, and beacons.add."""
    listing = ask_daemon(context, "beacons")
    beacons = {name: in_salts_form(entry["definition"]) for name, entry in listing["entries"].items()}
    return _shown(beacons | ({} if listing["enabled"] else {"enabled": False}), return_yaml)


def status(context: MinionContext) -> dict[str, Any]:
    """Whether each beacon is running, why not, and how many of its events wait for the master."""
    return {name: entry["status"] for name, entry in ask_daemon(context, "beacons")["entries"].items()}


def list_available(context: MinionContext, return_yaml: bool = False) -> Any:
    """The beacon modules that this minion has."""
    users = (name.removesuffix(".beacon") for name in users_beacons(context).all() if name.endswith(".beacon"))
    return _shown(sorted({*BUILT_IN, *users}), return_yaml)


def add(context: MinionContext, name: str, beacon_data: Any, test: bool = False) -> dict[str, Any]:
    """Add a beacon, with the list that it would have in the config. With test=True, only check it.

    trona '*' beacons.add diskusage '[{/: 90%}, {interval: 60}]'
    """
    return _edit(context, "add", name, test, checked_definition(context, name, beacon_data))


def modify(context: MinionContext, name: str, beacon_data: Any, test: bool = False) -> dict[str, Any]:
    """Replace a beacon's config. One that is switched off stays so, unless the new config says otherwise."""
    found = ask_daemon(context, "beacons")["entries"].get(name, {}).get("definition", {})
    switch = {"enabled": False} if found.get("enabled") is False else {}
    return _edit(context, "modify", name, test, switch | checked_definition(context, name, beacon_data))


def delete(context: MinionContext, name: str, test: bool = False) -> dict[str, Any]:
    """Delete a beacon. One from the config or the pillar comes back only when it is edited there."""
    return _edit(context, "delete", name, test)


def enable(context: MinionContext, test: bool = False) -> dict[str, Any]:
    """Undo beacons.disable."""
    return _edit(context, "enable", None, test)


def disable(context: MinionContext, test: bool = False) -> dict[str, Any]:
    """Stop all beacons."""
    return _edit(context, "disable", None, test)


def enable_beacon(context: MinionContext, name: str, test: bool = False) -> dict[str, Any]:
    """Switch one beacon on."""
    return _edit(context, "enable", name, test)


def disable_beacon(context: MinionContext, name: str, test: bool = False) -> dict[str, Any]:
    """Switch one beacon off."""
    return _edit(context, "disable", name, test)


def save(context: MinionContext) -> dict[str, Any]:
    """For scripts written for Salt. Every change is saved as it is made."""
    ask_daemon(context, "beacons")
    return {"result": True, "comment": "The beacons are saved already."}


def _shown(value: Any, as_yaml: bool) -> Any:
    from ...common.yamlfile import dump

    return dump({"beacons": value}) if as_yaml else value


def _edit(
    context: MinionContext, action: str, name: str | None, test: bool, definition: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Without a name, it is about all of them."""
    if name == EVERY_ENTRY:
        raise UsageError("The beacon's name is empty.")
    edit = {"action": action, "name": name or EVERY_ENTRY, "settings": definition or {}, "test": test}
    ask_daemon(context, "edit_beacons", edit)
    subject, verb = (f"The beacon '{name}'", "is") if name else ("Beacons", "are")
    comment = f"{subject} {'would be' if test else verb} {DONE[action]}."
    if name and not test and (fault := status(context).get(name, {}).get("fault")):
        raise TronaError(f"{comment} It does not work yet, and will be tried again: {fault}")
    return {"result": True, "comment": comment, "changes": {name or "beacons": DONE[action]}}
