"""Keep local groups, through groupadd and its kin."""

import grp
import pwd
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Done, Plan, state
from ..host.accounts import database, programs
from ..host.accounts.database import check_name, describe_group, facts
from ..host.foresight import UNCHOSEN_ID, find_group


def _check(_: Context, given: dict[str, Any]) -> None:
    check_name(given["name"])
    added, removed = given.get("addusers") or [], given.get("delusers") or []
    if given.get("members") is not None and (added or removed):
        raise TronaError("'members' is the whole list, so it cannot go with 'addusers' or 'delusers'.")
    if both := set(added) & set(removed):
        raise TronaError(f"'{min(both)}' is in both 'addusers' and 'delusers'.")


@state(lacks="non_unique local", check=_check)
def present(
    context: Context,
    name: str,
    gid: int | None = None,
    system: bool = False,
    addusers: list[str] | None = None,
    delusers: list[str] | None = None,
    members: list[str] | None = None,
) -> Plan:
    """Make a group, or bring one up to date. `members` is the whole list; `addusers` and `delusers` edit it."""
    check_name(name)
    old = find_group(context, name)
    old_gid, current = (old.gr_gid, old.gr_mem) if old else (UNCHOSEN_ID, [])
    is_renumbered = gid not in (None, old_gid)
    if gid is not None and is_renumbered and (holder := find_group(context, gid)):
        raise TronaError(f"The gid {gid} belongs to the group '{holder.gr_name}'. Choose another.")
    joining = [user for user in dict.fromkeys(members or addusers or ()) if user not in current]
    leaving = [user for user in current if (user in (delusers or ()) if members is None else user not in members)]
    for user in joining:
        check_name(user)
        database.require_user(context, user)
    if old and not (is_renumbered or joining or leaving):
        return Plan(f"Group {name} is present and up to date")

    def act() -> Done:
        if not old or is_renumbered:
            options = programs.flags({"--gid": gid, "--system": system and not old})
            programs.run("groupmod" if old else "groupadd", *options, name)
        for flag in (*(f"--add={user}" for user in joining), *(f"--delete={user}" for user in leaving)):
            programs.run("gpasswd", flag, name)
        return Done(changes=None if old else describe_group(grp.getgrnam(name)))

    staying = [user for user in current if user not in leaving]
    new = grp.struct_group((name, "x", old_gid if gid is None else gid, staying + joining))
    provides = facts("group", old, new)
    if not old:
        changes, unknown = database.without_unchosen_ids(describe_group(new)), "its gid." * (gid is None)
        return Plan(
            f"Group {name} would be added.", changes, act, f"New group {name} created", provides, unknown=unknown
        )
    for entry in _primary_users(context, old) if is_renumbered else ():  # groupmod moves them along
        provides |= facts("user", entry, pwd.struct_passwd((*entry[:3], gid, *entry[4:])))
    steps = ", ".join([f"gid {gid}"] * is_renumbered + [f"+{user}" for user in joining] + [f"-{u}" for u in leaving])
    changes = {"Final": "All changes applied successfully"}
    return Plan(f"Group {name} would be updated: {steps}", changes, act, f"Updated group {name}: {steps}", provides)


@state(lacks="local", check=_check)
def absent(context: Context, name: str) -> Plan:
    """Remove a group."""
    check_name(name)
    if not (group := find_group(context, name)):
        return Plan(f"Group {name} is not present")
    if users := _primary_users(context, group):
        raise TronaError(f"'{name}' is the primary group of '{users[0].pw_name}'. Remove or change that user first.")

    def remove() -> None:
        programs.run("groupdel", name)

    return Plan(
        f"Group {name} would be removed", {name: ""}, remove, f"Removed group {name}", facts("group", group, None)
    )


def _primary_users(context: Context, group: grp.struct_group) -> list[pwd.struct_passwd]:
    return [user for user in database.all_users(context) if user.pw_gid == group.gr_gid != UNCHOSEN_ID]
