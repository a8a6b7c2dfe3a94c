"""Keep kernel parameters, now and at boot."""

from typing import Any

from ...common.functions.context import Context
from ...common.states.plan import Plan, combined, state
from ..host.sysctl import assignment, checked, default_config, overriding_file, path_of, persistence


def _check(_: Context, given: dict[str, Any]) -> None:
    checked(given["name"], given["value"])


def _claims(given: dict[str, Any]) -> dict[str, object]:
    return {f"the kernel parameter {path_of(given['name'])}": str(given["value"]).split()}


@state(check=_check, claims=_claims)
def present(context: Context, name: str, value: int | str, config: str | None = None) -> Plan:
    """Set a parameter, and write it to `config`. A value that the kernel refuses is not written."""
    config = config or default_config()
    steps = assignment(context, name, value), persistence(context, name, value, config)
    plan = combined(f"Sysctl {name}", f"set to {checked(name, value)[1]}", *steps)
    if other := overriding_file(context, name, value, config):
        remark = f", but {other} sets another value at boot. Remove it there, or give that file as config."
        plan.comment, plan.done = plan.comment + remark, plan.done + remark
    return plan
