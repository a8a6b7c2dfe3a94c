"""The kernel's modules. In their names, a dash and an underscore are the same."""

import os
import re
from typing import Any

from ...common.functions.context import Context
from ...common.states.plan import Plan
from . import tools
from .root import HOST
from .setting_files import edit_step, with_line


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


def listing_step(context: Context, path: str, names: list[str]) -> Plan:
    """List modules for boot. One that is commented out gets its line back."""

    def edit(lines: list[str]) -> tuple[list[str], dict[str, Any]]:
        listed = set(map(module_on, lines))
        new = [name for name in names if module_on(name) not in listed]
        for name in new:
            lines = with_line(lines, re.compile(rf"#\s*{name}\s*").fullmatch, name)
        return lines, dict.fromkeys(new, "loaded")

    return edit_step(context, path, edit)


def unlisting_step(context: Context, path: str, names: list[str], *, comment: bool) -> Plan:
    unwanted = {module_on(name): name for name in names}

    def edit(lines: list[str]) -> tuple[list[str], dict[str, Any]]:
        changes = {unwanted[module]: "removed" for module in map(module_on, lines) if module in unwanted}
        if comment:
            return [f"#{line}" if module_on(line) in unwanted else line for line in lines], changes
        return [line for line in lines if module_on(line) not in unwanted], changes

    return edit_step(context, path, edit)
