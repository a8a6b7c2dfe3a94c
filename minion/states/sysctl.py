"""Keep kernel parameters, now and at boot."""

from typing import Any

from ...common.functions.context import Context
from ...common.states.plan import Plan, combined, state
from ..host.setting_files import line_step, read_lines
from ..host.sysctl import assignment, checked, default_config, setting_on


def _check(_: Context, given: dict[str, Any]) -> None:
    checked(given["name"], given["value"])


@state(check=_check)
def present(context: Context, name: str, value: int | str, config: str | None = None) -> Plan:
    """Set a parameter, and write it to `config`. A value that the kernel refuses is not written."""
    steps, text, config = [assignment(context, name, value)], checked(name, value)[1], config or default_config()
    written = [held.split() for key, held in map(setting_on, read_lines(context, config)) if key == name]
    if written[-1:] != [text.split()]:
        line = f"{name} = {text}"
        steps.append(line_step(context, config, lambda old: setting_on(old)[0] == name, line, {name: value}))
    return combined(f"Sysctl {name}", f"set to {text}", *steps)
