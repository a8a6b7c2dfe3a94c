"""Whether something is at a path."""

import os
import time
from typing import Any

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.rendering.blanks import refuse_short_path
from ....common.states.plan import NotYetError, Plan, state
from ...host.files.content import Content
from ...host.files.paths import absolute, removable
from ...host.files.permissions import Permissions
from ...host.files.steps import Steps
from ...host.foresight import follow, look
from .arguments import checks


def _check_removable(context: Context, given: dict[str, Any]) -> None:
    removable(given["name"])


@state(check=_check_removable)
def absent(context: Context, name: str) -> Plan:
    """Remove a file, a link, or a folder with all that is in it. What a link leads to stays."""
    refuse_short_path(context, name)
    if not look(context, path := removable(name)):
        return Plan(f"{name} is not present")
    (steps := Steps(context)).remove(path)
    return steps.plan(name, {"removed": name}, "removed")


@state(check=checks())
def exists(context: Context, name: str) -> Plan:
    """Fail unless something is at this path."""
    if not follow(context, absolute(name))[1]:
        raise NotYetError(f"{name} does not exist.")
    return Plan(f"Path {name} exists")


@state(check=checks())
def missing(context: Context, name: str) -> Plan:
    """Fail if something is at this path."""
    if follow(context, absolute(name))[1]:
        raise TronaError(f"{name} exists.")
    return Plan(f"Path {name} is missing")


@state(check=checks())
def touch(
    context: Context, name: str, atime: float | None = None, mtime: float | None = None, makedirs: bool = False
) -> Plan:
    """Create an empty file, or set the times of one that exists. A time that is not given is now."""
    path, found = follow(context, absolute(name))
    steps = Steps(context)
    if not found:
        steps.need_parent(path, makedirs, Permissions())
        steps.write(path, Content.of(b""), steps.default("file", path))
    if not (found and _has_times(path, atime, mtime)):
        now = time.time()
        times = (now if atime is None else atime, now if mtime is None else mtime)
        steps.add("touch", path, lambda path: os.utime(path, times), steps.look(path))
    return steps.plan(name, {"touched" if found else "new": name}, "touched" if found else "created")


def _has_times(path: str, atime: float | None, mtime: float | None) -> bool:
    if (atime is None and mtime is None) or not os.path.exists(path):
        return False
    status = os.stat(path)
    return atime in (None, status.st_atime) and mtime in (None, status.st_mtime)
