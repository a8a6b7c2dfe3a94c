"""file.copy and file.rename, from one path of the host to another."""

import os
from typing import Any

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.rendering.blanks import refuse_short_path
from ....common.states.plan import NotYetError, Plan, state
from ...host.files import copying
from ...host.files.paths import absolute, is_within, removable
from ...host.files.permissions import Permissions, enterable, parse_mode
from ...host.files.steps import Steps
from ...host.foresight import PathInfo, follow
from .arguments import checks
from .obstacles import refuse_folder_by_slash


def _check_source(context: Context, given: dict[str, Any]) -> None:
    absolute(given["source"])


@state(check=checks(_check_source, modes="mode dir_mode"))
def copy(
    context: Context,
    name: str,
    source: str,
    force: bool = False,
    makedirs: bool = False,
    preserve: bool = False,
    user: str | None = None,
    group: str | None = None,
    mode: str | None = None,
    dir_mode: str | None = None,
    subdir: bool = False,
) -> Plan:
    """Copy a file or folder of this host, unless the name exists. With `force`, also if its content differs."""
    refuse_short_path(context, source)
    path, steps = absolute(name), Steps(context)
    real_source, info = follow(context, absolute(source))
    if not info:
        raise NotYetError(f"The source {source} does not exist.")
    if subdir and (folder := follow(context, path)[1]) and folder.kind == "directory":
        path = os.path.join(path, os.path.basename(absolute(source)))
    if (found := steps.look(path)) and not force:
        return Plan(f"{path} exists and will not be overwritten")
    permissions = Permissions() if preserve else Permissions.of(context, user, group, parse_mode(mode))
    if found and copying.is_copy(context, real_source, path):
        return steps.plan(path, steps.adjust(path, found, permissions))
    if found and "directory" in (found.kind, info.kind):
        _check_replaceable(context, name if path == absolute(name) else path, found, source, info)
        steps.remove(path)
    folder_mode = parse_mode(dir_mode) or enterable(permissions.mode or info.mode)
    steps.need_parent(path, makedirs, permissions.with_mode(folder_mode))
    copying.copy(steps, real_source, info, path, None if preserve else permissions)
    return steps.plan(source, {path: source}, f"copied to {path}")


@state(check=checks(_check_source))
def rename(context: Context, name: str, source: str, force: bool = False, makedirs: bool = False) -> Plan:
    """Move `source` to the name, if it is still there. Only `force` replaces what has that name."""
    refuse_short_path(context, source)
    path, old_path, steps = absolute(name), removable(source), Steps(context)
    if not (info := steps.look(old_path)):
        return Plan(f"{source} has already been moved out of place")
    if (found := steps.look(path)) and not force:
        return Plan(f"{name} exists and will not be overwritten")
    copying.refuse_overlap(old_path, path)
    if found and found.kind != "link" and is_within(os.path.realpath(old_path), os.path.realpath(path)):
        raise TronaError(f"{source} is a link to {name} or into it, so it would replace what it leads to.")
    if found and (found.kind, info.kind) != ("file", "file"):
        _check_replaceable(context, name, found, source, info)
        steps.remove(path)
    steps.need_parent(path, makedirs, Permissions())
    steps.move(old_path, path, info)
    return steps.plan(source, {name: source}, f"moved to {name}")


def _check_replaceable(context: Context, name: str, found: PathInfo, source: str, info: PathInfo) -> None:
    refuse_short_path(context, name)
    if not (source.endswith("/") and info.kind == "directory"):  # with two slashes, the author writes folders so
        refuse_folder_by_slash(name, found)
