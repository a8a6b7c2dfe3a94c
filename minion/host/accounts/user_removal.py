"""The plan that removes a user, and nothing of anyone else's.

`userdel --force` skips its checks of whose the home folder and the group are, and `--remove` descends into mounts. So
those checks are made here.
"""

import grp
import os
import pwd

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.states.plan import Done, Plan
from .. import tools
from ..files.paths import is_within
from ..foresight import find_group, find_user, look
from ..mounts import active_mounts
from . import database


def removal_plan(context: Context, user: pwd.struct_passwd, *, purge: bool, force: bool) -> Plan:
    name, home = user.pw_name, os.path.normpath(user.pw_dir)
    objection = _reason_to_keep_home(context, user, home) if purge else None
    removes_home = purge and not objection
    if removes_home and look(context, home):
        _refuse_mounts(context, home)
    own_group = find_group(context, name)
    is_shared = own_group is not None and bool(_others_in(context, own_group, name))
    changes, with_group = {name: "removed"}, {name: "removed", f"{name} group": "removed"}

    def remove() -> Done:
        finished = tools.ask("userdel", *tools.flags({"--remove": removes_home, "--force": force}), name)
        fault = tools.failure("userdel", finished) if finished.retcode else None
        if fault and find_user(context, name):  # it can also fail after the removal, on a file that has to stay
            raise fault
        if own_group and is_shared and not find_group(context, name):
            tools.output_of("groupadd", "--non-unique", f"--gid={own_group.gr_gid}", name)
        made = with_group if own_group and not find_group(context, name) else changes
        return Done(f"Removed user {name}, but {fault}", made, succeeded=False) if fault else Done(changes=made)

    provides = database.facts("user", user, None) | database.membership_facts(context, name, set())
    provides |= {("path", home): None} if removes_home else {}
    note = f". The folder {home} stays, since {objection}" if objection else ""
    plan = Plan(f"User {name} would be removed{note}", changes, remove, f"Removed user {name}{note}", provides)
    if own_group and own_group.gr_gid == user.pw_gid and not is_shared and database.has_user_groups(context):
        plan.changes, plan.provides = with_group, provides | database.facts("group", own_group, None)
    return plan


def _reason_to_keep_home(context: Context, user: pwd.struct_passwd, home: str) -> str | None:
    if not os.path.isabs(home):
        return "it is not an absolute path"
    if not (found := look(context, home)):
        return None
    if found.kind != "directory":
        return "it is a link" if found.kind == "link" else "it is not a folder"
    if found.uid != user.pw_uid or user.pw_uid == 0:  # a second name for root would own the whole system
        return "it belongs to another user"
    real_home = os.path.realpath(home)
    for other in database.all_users(context):
        if other.pw_name != user.pw_name and is_within(os.path.realpath(f"/{other.pw_dir.lstrip('/')}"), real_home):
            return f"it holds the home of '{other.pw_name}'"
    return None


def _refuse_mounts(context: Context, home: str) -> None:
    real_home = os.path.realpath(home)
    foreseen = {path: mount for (kind, path), mount in context.foreseen.items() if kind == "mount"}
    for path, mount in (active_mounts() | foreseen).items():
        if mount and is_within(path, real_home):
            raise TronaError(f"Something is mounted at {path}, and purging {home} would empty it. Unmount it first.")


def _others_in(context: Context, group: grp.struct_group, name: str) -> set[str]:
    primary = {user.pw_name for user in database.all_users(context) if user.pw_gid == group.gr_gid}
    return {*primary, *group.gr_mem} - {name}
