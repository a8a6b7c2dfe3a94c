"""Keep kernel parameters, now and at boot."""

from typing import Any

from ...common.functions.context import Context
from ...common.states.plan import Plan, combined, state
from ..host.sysctl import assignment, checked, default_config, path_of, persistence


def _check(_: Context, given: dict[str, Any]) -> None:
    checked(given["name"], given["value"])


def _claims(given: dict[str, Any]) -> dict[str, object]:
    return {f"the kernel parameter {path_of(given['name'])}": str(given["value"]).split()}


@state(check=_check, claims=_claims)
def present(context: Context, name: str, value: int | str, config: str | None = None) -> Plan:
    """Set a parameter, and write it to `config`. A value that the kernel refuses is not written."""
    steps = assignment(context, name, value), persistence(context, name, value, config or default_config())
    return combined(f"Sysctl {name}", f"set to {checked(name, value)[1]}", *steps)
