"""Users' beacons, with Salt's `validate`, `beacon` and `close`."""

import copy
from typing import Any

from ...common.errors import TronaError, UsageError, suggestion
from ...common.functions.registry import Registry
from ..context import MinionContext
from .report import Event
from .settings import BUILT_IN, Beacon

_NOT_PASSED_ON = ("enabled", "interval", "disable_during_state_run", "beacon_timeout")


def users_beacons(context: MinionContext) -> Registry:
    folders = [*context.config.folders(context.config.beacons_dirs), context.synced_path("beacons")]
    return context.registry_type(None, folders, context, kind="beacons")


class UsersBeacon:
    def __init__(self, context: MinionContext, beacon: Beacon, config: list[dict[Any, Any]]) -> None:
        """Raises UsageError if there is no such module, or it refuses the config."""
        self._context, self._module = context, beacon.module
        registry = users_beacons(context)
        self._functions = registry.module(beacon.module)
        if f"{beacon.module}.beacon" not in self._functions:
            hint = suggestion(beacon.module, {*BUILT_IN, *registry.module_names()} - {beacon.module})
            advice = hint or " Put a module with a `beacon` function in salt://_beacons, and run saltutil.sync_beacons."
            raise UsageError(f"There is no beacon '{beacon.module}'.{advice}")
        verdict = self._call("validate", config, default=True)
        is_valid, *reasons = verdict if isinstance(verdict, tuple | list) and verdict else (verdict,)
        if not is_valid:
            raise UsageError(f"{beacon.module}.validate refuses the config: {reasons[0] if reasons else verdict}")
        own = ({key: value for key, value in item.items() if key not in _NOT_PASSED_ON} for item in config)
        self._config = [*filter(None, own), {"_beacon_name": beacon.name}]

    def read(self) -> list[Event]:
        events = list(self._call("beacon", self._config) or ())
        if not all(isinstance(event, dict) for event in events):
            raise TronaError(f"{self._module}.beacon must return a list of maps.")
        return events

    def close(self) -> None:
        self._call("close", self._config)

    def _call(self, name: str, config: list[dict[Any, Any]], default: Any = None) -> Any:
        function = self._functions.get(f"{self._module}.{name}")
        return function.call(self._context, [copy.deepcopy(config)], {}) if function else default
