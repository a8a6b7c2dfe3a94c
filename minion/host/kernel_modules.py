"""The kernel's modules. In their names, a dash and an underscore are the same."""

import os
from typing import Any

from . import tools
from .root import HOST


def boot_file() -> str:
    """Salt's file, so that Trona takes over what Salt has set."""
    return "/etc/modules-load.d/salt_managed.conf" if HOST.exists("/run/systemd/system") else "/etc/modules"


def module_on(line: str) -> str:
    """The name at the start of a line, as the kernel spells it. Empty for a comment."""
    return "".join(line.partition("#")[0].partition(";")[0].split()[:1]).replace("-", "_")


def loaded() -> dict[str, dict[str, Any]]:
    rows = (line.split() for line in tools.output_of("lsmod").splitlines()[1:])
    return {
        name: {"module": name, "size": size, "depcount": count, "deps": users[0].split(",") if users else []}
        for name, size, count, *users in rows
    }


def listed_in(index: str) -> set[str]:
    """The names in modules.builtin or modules.dep of the running kernel."""
    rows = HOST.rows(f"/lib/modules/{os.uname().release}/{index}")
    return {module_on(os.path.basename(row[0]).partition(".ko")[0]) for row in rows}
