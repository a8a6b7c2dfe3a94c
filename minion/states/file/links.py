"""file.symlink."""

import os
from typing import Any

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.rendering.blanks import refuse_short_path
from ....common.states.plan import Plan, state
from ...host.files.paths import absolute, is_within
from ...host.files.permissions import Permissions, parse_mode
from ...host.files.steps import Steps
from .arguments import WINDOWS, checks, claim
from .obstacles import clear, refuse_folder_by_slash


def _check_target(context: Context, given: dict[str, Any]) -> None:
    path, target = absolute(given["name"]), given["target"]
    if not target or "\0" in target or os.path.normpath(os.path.join(os.path.dirname(path), target)) == path:
        raise TronaError(f"The target {target!r} must be a path, and not the link's own.")


def _claims(given: dict[str, Any]) -> dict[str, object]:
    target, user = os.path.normpath(given["target"]), given["user"] or given["owner"]
    return claim("link", given["name"], target=target, user=user, group=given["group"])


@state(
    claims=_claims,
    lacks=f"atomic disallow_copy_and_unlink inherit_user_and_group follow_symlinks {WINDOWS}",
    check=checks(_check_target, modes="mode"),
)
def symlink(
    context: Context,
    name: str,
    target: str,
    force: bool = False,
    backupname: str | None = None,
    makedirs: bool = False,
    user: str | None = None,
    group: str | None = None,
    mode: str | None = None,
    owner: str | None = None,
) -> Plan:
    """Keep a symbolic link. Another link is replaced in one step. `mode` is for the folders that `makedirs` makes."""
    refuse_short_path(context, name)
    refuse_short_path(context, target)
    path, steps = absolute(name), Steps(context)
    permissions = Permissions.of(context, user or owner, group)
    found = steps.look(path)
    if found and found.kind == "link" and os.path.normpath(found.target) == os.path.normpath(target):
        steps.adjust(path, found, permissions)
        return steps.plan(f"Symlink {name}", {"ownership": f"{user or owner or found.uid}:{group or found.gid}"})
    changes = {}
    if found and found.kind != "link":
        if is_within(os.path.realpath(os.path.join(os.path.dirname(path), target)), os.path.realpath(path)):
            raise TronaError(f"The target {target} leads to {path} or into it, so the link would replace its target.")
        refuse_folder_by_slash(name, found)
        changes = clear(steps, path, found, force=force, backupname=backupname)
    steps.need_parent(path, makedirs, permissions.with_mode(parse_mode(mode)))
    steps.make_link(path, target, permissions)
    return steps.plan(f"Symlink {name} -> {target}", changes | {"new": name}, "created")
