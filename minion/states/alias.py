"""Keep mail aliases. After a change, newaliases runs if the host has it."""

from typing import Any

from ...common.functions.context import Context
from ...common.states.plan import Plan, combined, state
from ..host.mail_aliases import change_steps, joined, targets


def _check(_: Context, given: dict[str, Any]) -> None:
    joined(given["name"], given["target"])


@state(check=_check)
def present(context: Context, name: str, target: list[str]) -> Plan:
    """Send the mail for `name` to one target or several."""
    text = joined(name, target)
    steps = [] if targets(context).get(name) == text else change_steps(context, name, text)
    return combined(f"Alias {name}", f"set to {text}", *steps)


def absent(context: Context, name: str) -> Plan:
    """Remove an alias."""
    steps = change_steps(context, name, None) if name in targets(context) else []
    return combined(f"Alias {name}", "removed", *steps)
