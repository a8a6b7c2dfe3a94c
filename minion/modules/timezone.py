"""Read and set the host's time zone."""

import time

from ...common.functions.context import Context
from ..host.localisation import current_zone, hardware_clock
from ..states import timezone as states


def get_zone(context: Context) -> str:
    """Its name, such as Europe/Paris."""
    return current_zone(context)


def get_zonecode() -> str:
    """Its present abbreviation, such as CET."""
    time.tzset()
    return time.strftime("%Z")


def get_offset() -> str:
    """Its present distance from UTC, such as +0100."""
    time.tzset()
    return time.strftime("%z")


def get_hwclock() -> str:
    """What the hardware clock keeps: UTC or localtime."""
    return hardware_clock()


def zone_compare(context: Context, timezone: str) -> bool:
    """Whether this is the host's zone."""
    return current_zone(context) == timezone


def set_zone(context: Context, timezone: str) -> bool:
    """Set the zone."""
    states.system(context, timezone, utc=False).carry_out()
    return True
