"""Keep the host's time zone."""

from ...common.functions.context import Context
from ...common.states.plan import Plan, combined, state
from ..host import tools
from ..host.localisation import hardware_clock, zone_steps


@state(claims=lambda given: {"the time zone": given["name"]})
def system(context: Context, name: str, utc: bool = True) -> Plan:
    """Set the zone, such as Europe/Paris. With `utc`, the hardware clock keeps UTC; without, it is left as it is."""
    steps = zone_steps(context, name)
    if utc and hardware_clock() != "UTC":
        steps.append(tools.command_step({"utc": True}, "timedatectl", "set-local-rtc", "false"))
    return combined("The time zone", f"set to {name}", *steps)
