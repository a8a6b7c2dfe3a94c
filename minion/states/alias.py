"""Keep mail aliases. After a change, newaliases runs if the host has it."""

from typing import Any

from ...common.functions.context import Context
from ...common.states.plan import Plan, combined, state
from ..host.mail_aliases import change_step, joined


def _check(_: Context, given: dict[str, Any]) -> None:
    joined(given["name"], given["target"])


def _claims(given: dict[str, Any]) -> dict[str, object]:
    text = joined(given["name"], given["target"]) if "target" in given else None
    return {f"the alias {given['name'].lower()}": text}


@state(check=_check, claims=_claims)
def present(context: Context, name: str, target: list[str]) -> Plan:
    """Send the mail for `name` to one target or several."""
    text = joined(name, target)
    return combined(f"Alias {name}", f"set to {text}", change_step(context, name, text))


@state(claims=_claims)
def absent(context: Context, name: str) -> Plan:
    """Remove an alias."""
    return combined(f"Alias {name}", "removed", change_step(context, name, None))
