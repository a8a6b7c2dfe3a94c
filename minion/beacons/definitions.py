"""The beacons as they stand: the configured ones, with the changes made at run time on top."""

from collections.abc import Mapping
from typing import Any

from ...common.errors import UsageError
from ...common.scheduling.definitions import Definitions
from .settings import as_list


class BeaconDefinitions(Definitions):
    noun, module = "beacon", "beacons"

    @staticmethod
    def entries_in(configured: Mapping[str, Any]) -> dict[str, Any]:
        return {name: definition_of(given) for name, given in configured.items() if name != "enabled"}


def definition_of(given: Any) -> dict[str, Any]:
    """The switch stands apart from the rest, as in a schedule's entry."""
    try:
        items = as_list(given)
    except UsageError:  # it is reported when the beacon is to start
        return {"config": given}
    switch = {key: on for item in items for key, on in item.items() if key == "enabled" and isinstance(on, bool)}
    rest = ({key: value for key, value in item.items() if key not in switch} for item in items)
    return {"config": list(filter(None, rest))} | switch


def in_salts_form(definition: Mapping[str, Any]) -> Any:
    config = definition["config"]
    is_switched = "enabled" in definition and isinstance(config, list)
    return [*config, {"enabled": definition["enabled"]}] if is_switched else config
