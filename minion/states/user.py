"""Keep local users, through useradd and its kin."""

import os
import pwd

from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ...common.states.plan import Done, Plan, state
from ..host import tools
from ..host.accounts import database
from ..host.accounts.users import WantedUser, creation_plan, update_plan
from ..host.foresight import find_group, find_user


@state(
    lacks="persist_home other loginclass date nologinit password_lock local "
    "win_homedrive win_profile win_logonscript win_description",
    check=lambda _, given: WantedUser(**given).check(),
)
@takes_fields_of(WantedUser)
def present(context: Context, wanted: WantedUser) -> Plan:
    """Make a user, or bring one up to date. What is not given stays as it is.

    `groups` are the user's only groups, unless remove_groups=False. `password` is a hash, unless hash_password=True.
    """
    wanted.check()
    user = find_user(context, wanted.name)
    return update_plan(context, wanted, user) if user else creation_plan(context, wanted)


@state(lacks="local", check=lambda _, given: database.check_name(given["name"]))
def absent(context: Context, name: str, purge: bool = False, force: bool = False) -> Plan:
    """Remove a user: with purge=True their home folder too, and with force=True even while they are logged in."""
    database.check_name(name)
    if not (user := find_user(context, name)):
        return Plan(f"User {name} is not present")
    own_group = find_group(context, name)
    provides = database.facts("user", user, None) | database.membership_facts(context, name, set())
    provides |= {("path", os.path.normpath(user.pw_dir)): None} if purge else {}
    changes, with_group = {name: "removed"}, {name: "removed", f"{name} group": "removed"}

    def remove() -> Done:
        tools.output_of("userdel", *tools.flags({"--remove": purge, "--force": force}), name)
        return Done(changes=with_group if own_group and not find_group(context, name) else changes)

    plan = Plan(f"User {name} would be removed", changes, remove, f"Removed user {name}", provides)
    if _takes_group_along(context, user):
        plan.changes, plan.provides = with_group, provides | database.facts("group", own_group, None)
    return plan


def _takes_group_along(context: Context, user: pwd.struct_passwd) -> bool:
    """userdel's rule."""
    group = find_group(context, user.pw_name)
    if not group or group.gr_gid != user.pw_gid or not database.has_user_groups():
        return False
    sharers = {other.pw_name for other in database.all_users(context) if other.pw_gid == user.pw_gid}
    return {*sharers, *group.gr_mem} == {user.pw_name}
