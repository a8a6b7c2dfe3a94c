"""Keep local groups, through groupadd and its kin."""

import grp
import pwd
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Done, Plan, WholeList, state
from ..host import tools
from ..host.accounts import database
from ..host.accounts.database import check_name, describe_group, facts
from ..host.foresight import UNCHOSEN_ID, find_group


def _check(_: Context, given: dict[str, Any]) -> None:
    check_name(given["name"])
    added, removed = _names(given.get("addusers")), _names(given.get("delusers"))
    if not all(user.strip() for user in given.get("members") or ()):
        raise TronaError("'members' holds a blank name. To empty the group, write `members: []`.")
    if (given.get("gid") or 0) < 0:
        raise TronaError("'gid' cannot be negative.")
    if given.get("members") is not None and (added or removed):
        raise TronaError("'members' is the whole list, so it cannot go with 'addusers' or 'delusers'.")
    if both := set(added) & set(removed):
        raise TronaError(f"'{min(both)}' is in both 'addusers' and 'delusers'.")


def _names(users: list[str] | None) -> list[str]:
    return [user for user in users or () if user.strip()]


def _claims(given: dict[str, Any]) -> dict[str, object]:
    name, gid, is_whole = given["name"], given["gid"], given["members"] is not None
    members: dict[Any, object] = dict.fromkeys(_names(given["members"] or given["addusers"]), True)
    members |= dict.fromkeys(_names(given["delusers"]), False)
    return {
        f"the group '{name}'": {"exists": True} | ({} if gid is None else {"gid": gid}),
        database.members_entry(name): WholeList(members) if is_whole else members,
        **{database.groups_entry(user): {name: is_member} for user, is_member in members.items()},
    }


@state(lacks="non_unique local", check=_check, claims=_claims)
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
    if gid is not None and gid != old_gid and (holder := find_group(context, gid)):
        raise TronaError(f"The gid {gid} belongs to the group '{holder.gr_name}'. Choose another.")
    joining = [user for user in dict.fromkeys(members or _names(addusers)) if user not in current]
    for user in joining:
        if not user.isdecimal():  # a directory service may have such a name
            check_name(user)
        database.require_user(context, user)
    staying = [user for user in current if (user not in (delusers or ()) if members is None else user in members)]
    new = grp.struct_group((name, "x", old_gid if gid is None else gid, staying + joining))
    return _update_plan(context, old, new) if old else _creation_plan(new, gid, system)


@state(lacks="local", check=_check, claims=lambda given: {f"the group '{given['name']}'": {"exists": False}})
def absent(context: Context, name: str) -> Plan:
    """Remove a group."""
    check_name(name)
    if not (group := find_group(context, name)):
        return Plan(f"Group {name} is not present")
    if users := _primary_users(context, group):
        raise TronaError(f"'{name}' is the primary group of '{users[0].pw_name}'. Remove or change that user first.")

    def remove() -> None:
        tools.output_of("groupdel", name)

    return Plan(
        f"Group {name} would be removed", {name: ""}, remove, f"Removed group {name}", facts("group", group, None)
    )


def _primary_users(context: Context, group: grp.struct_group) -> list[pwd.struct_passwd]:
    return [user for user in database.all_users(context) if user.pw_gid == group.gr_gid != UNCHOSEN_ID]


def _creation_plan(new: grp.struct_group, gid: int | None, system: bool) -> Plan:
    name = new.gr_name

    def create() -> Done:
        tools.output_of("groupadd", *tools.flags({"--gid": gid, "--system": system}), name)
        for user in new.gr_mem:
            tools.output_of("gpasswd", f"--add={user}", name)
        return Done(f"New group {name} created", describe_group(grp.getgrnam(name)))

    changes, unknown = database.without_unchosen_ids(describe_group(new)), "its gid." * (gid is None)
    return Plan(f"Group {name} would be added.", changes, create, provides=facts("group", None, new), unknown=unknown)


def _update_plan(context: Context, old: grp.struct_group, new: grp.struct_group) -> Plan:
    name, provides = new.gr_name, facts("group", old, new)
    steps = [("gpasswd", f"--add={user}") for user in new.gr_mem if user not in old.gr_mem]
    steps += [("gpasswd", f"--delete={user}") for user in old.gr_mem if user not in new.gr_mem]
    if new.gr_gid != old.gr_gid:
        steps.append(("groupmod", f"--gid={new.gr_gid}"))
        for user in _primary_users(context, old):  # groupmod moves them along
            provides |= facts("user", user, pwd.struct_passwd((*user[:3], new.gr_gid, *user[4:])))
    if not steps:
        return Plan(f"Group {name} is present and up to date")

    def update() -> None:
        for program, flag in steps:
            tools.output_of(program, flag, name)

    account = ", ".join(flag.removeprefix("--").replace("=", " ") for _, flag in steps)
    changes = {"Final": "All changes applied successfully"}
    return Plan(
        f"Group {name} would be updated: {account}", changes, update, f"Updated group {name}: {account}", provides
    )
