"""What the `beacons` functions and the `beacon` states share: checking a config, and asking the daemon."""

from typing import Any

from ...common.errors import TronaError, UsageError
from ...common.local.caller import NotRunningError
from ..context import MinionContext
from .definitions import definition_of
from .settings import as_list, parse
from .users import UsersBeacon


def ask_daemon(context: MinionContext, call: str, body: object = None) -> Any:
    try:
        return context.daemon.call(call, body)
    except NotRunningError as fault:
        raise NotRunningError(f"Beacons can be read or changed only while the minion's daemon runs. {fault}") from None


def checked_definition(context: MinionContext, name: str, given: Any) -> dict[str, Any]:
    try:
        if (beacon := parse(name, given, context.config)).options is None:
            UsersBeacon(context, beacon, as_list(given))
    except TronaError as fault:
        raise UsageError(f"The beacon '{name}' is refused: {fault}") from None
    return definition_of(given)
