"""Keep kernel parameters, now and at boot."""

import dataclasses
from typing import Any

from ...common.functions.context import Context
from ...common.states.plan import Done, Plan, combined, state
from ..host.sysctl import assignment, boot_obstacle, checked, default_config, path_of, persistence


def _check(_: Context, given: dict[str, Any]) -> None:
    checked(given["name"], given["value"])


def _claims(given: dict[str, Any]) -> dict[str, object]:
    return {f"the kernel parameter {path_of(given['name'])}": str(given["value"]).split()}


@state(check=_check, claims=_claims)
def present(context: Context, name: str, value: int | str, config: str | None = None) -> Plan:
    """Set a parameter, and write it to `config`. A value that the kernel refuses is not written.

    It fails, after setting the value, if the next boot would not set it too.
    """
    config = config or default_config()
    steps = assignment(context, name, value), persistence(context, name, value, config)
    plan = combined(f"Sysctl {name}", f"set to {checked(name, value)[1]}", *steps)
    if not (obstacle := boot_obstacle(context, name, value, config)):
        return plan
    # The kernel still gets the value, or a host that has rebooted would keep the wrong one.
    return dataclasses.replace(
        plan,
        action=lambda: Done(f"{plan.done or plan.comment}, but {obstacle}", plan.carry_out(), succeeded=False),
        rehearsal=lambda: Done(f"{plan.comment}, but {obstacle}", plan.changes, succeeded=False),
    )
