"""Read and set kernel parameters."""

import os

from ...common.functions.context import Context
from ..host import sysctl
from ..host.root import HOST
from ..host.setting_files import read_lines
from ..states import sysctl as states


def get(name: str) -> str:
    """A parameter's present value."""
    return sysctl.read(name)


def show(context: Context, config_file: str | None = None) -> dict[str, str]:
    """Every parameter that has a value, or those that `config_file` sets."""
    if config_file:
        return {name: value for name, value in map(sysctl.setting_on, read_lines(context, config_file)) if name}
    paths = sorted(f"{folder}/{name}" for folder, _, names in os.walk("/proc/sys") for name in names)
    dotted = str.maketrans("./", "/.")
    # Reading stat_refresh is an order to the kernel.
    values = {path: HOST.read(path) for path in paths if not path.endswith("/stat_refresh")}
    return {path.removeprefix("/proc/sys/").translate(dotted): value for path, value in values.items() if value}


def assign(context: Context, name: str, value: str) -> dict[str, str]:
    """Set a parameter until the next boot."""
    sysctl.assignment(context, name, value).carry_out()
    return {name: value}


def persist(context: Context, name: str, value: str, config: str | None = None) -> str:
    """Set a parameter, now and at boot."""
    return "Updated" if states.present(context, name, value, config).carry_out() else "Already set"


def default_config() -> str:
    """The file that sysctl.persist writes to."""
    return sysctl.default_config()
