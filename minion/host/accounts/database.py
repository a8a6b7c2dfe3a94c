"""Reading users and groups, with a dry run's earlier plans laid over them."""

import grp
import os
import pwd
import re
from typing import Any

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.states.plan import Fact, NotYetError
from ..foresight import UNCHOSEN_ID, content_of, find_group, find_user

GECOS_FIELDS = ("fullname", "roomnumber", "workphone", "homephone", "other")


def check_name(name: str) -> None:
    if not re.fullmatch(r"(?![-+~]|\d+\Z)[^\s:,/\0]+", name):
        raise TronaError(f"{name!r} cannot be the name of a user or a group.")


def given_user(name: str | None) -> str:
    """A blank `user` is a value that a template failed to fill in. It must not come to mean root, or everyone."""
    if not name or name.isspace():
        raise TronaError("'user' is blank.")
    return name


def user_named(context: Context, name: str) -> pwd.struct_passwd | None:
    """Look a user up by name alone. Taking `007` for a uid would give one user's keys or jobs to another."""
    if not name.isdecimal():
        return find_user(context, name)
    try:
        return pwd.getpwnam(name)
    except KeyError:
        return None


def require_user(context: Context, name: str) -> pwd.struct_passwd:
    if not (user := user_named(context, name)):
        raise NotYetError(f"There is no user '{name}'.")
    return user


def require_group(context: Context, name: str | int) -> grp.struct_group:
    if not (group := find_group(context, name)):
        raise NotYetError(f"There is no group '{name}'.")
    return group


def all_users(context: Context) -> list[pwd.struct_passwd]:
    return _overlaid(context, "user", pwd.getpwall())


def all_groups(context: Context) -> list[grp.struct_group]:
    return _overlaid(context, "group", grp.getgrall())


def _overlaid(context: Context, kind: str, entries: list[Any]) -> list[Any]:
    foreseen = {name: entry for (its_kind, name), entry in context.foreseen.items() if its_kind == kind}
    by_name = {entry[0]: entry for entry in reversed(entries)} | foreseen
    return [entry for name, entry in sorted(by_name.items()) if entry and entry[0] == name]


def memberships(context: Context, user: str) -> set[str]:
    """The groups that list a user as a member."""
    return {group.gr_name for group in all_groups(context) if user in group.gr_mem}


def groups_of(context: Context, user: pwd.struct_passwd) -> list[str]:
    """The primary group too, and those of a directory service that does not list its groups."""
    gids = [user.pw_gid] if context.foreseen else os.getgrouplist(user.pw_name, user.pw_gid)
    groups = (find_group(context, gid) for gid in gids)
    return sorted(memberships(context, user.pw_name) | {group.gr_name for group in groups if group})


def describe_user(user: pwd.struct_passwd, groups: list[str]) -> dict[str, Any]:
    return {
        "name": user.pw_name,
        "passwd": "x",  # a host without shadow passwords has the hash here
        "uid": user.pw_uid,
        "gid": user.pw_gid,
        "groups": groups,
        "home": user.pw_dir,
        "shell": user.pw_shell,
        **gecos_of(user),
    }


def describe_group(group: grp.struct_group) -> dict[str, Any]:
    return {"name": group.gr_name, "passwd": "x", "gid": group.gr_gid, "members": group.gr_mem}


def without_unchosen_ids(description: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in description.items() if value != UNCHOSEN_ID}


def gecos_of(user: pwd.struct_passwd) -> dict[str, str]:
    return dict.fromkeys(GECOS_FIELDS, "") | dict(zip(GECOS_FIELDS, user.pw_gecos.split(",", 4), strict=False))


def login_setting(context: Context, name: str) -> str | None:
    text = os.fsdecode(content_of(context, "/etc/login.defs") or b"")
    values: list[str] = re.findall(rf'(?m)^[ \t]*{name}[ \t]+"?([^\s"]+)', text)
    return values[-1] if values else None


def groups_entry(user: str) -> str:
    """A membership is claimed under this entry and under `members_entry`, since either list may be given whole."""
    return f"the list of the groups of '{user}'"


def members_entry(group: str) -> str:
    return f"the list of the members of '{group}'"


def has_user_groups(context: Context) -> bool:
    """Whether useradd makes a group for each user, and userdel removes it."""
    return (login_setting(context, "USERGROUPS_ENAB") or "").lower() == "yes"


def facts(kind: str, old: tuple[Any, ...] | None, new: tuple[Any, ...] | None) -> dict[Fact, Any]:
    """What a plan provides when it replaces a user's or a group's entry: under its name, and under its id."""
    entries = [(entry, value) for entry, value in ((old, None), (new, new)) if entry]
    return {(kind, str(key)): value for entry, value in entries for key in (entry[0], entry[2]) if key != UNCHOSEN_ID}


def membership_facts(context: Context, user: str, wanted: set[str]) -> dict[Fact, Any]:
    provided: dict[Fact, Any] = {}
    for name in memberships(context, user) ^ wanted:
        group = require_group(context, name)
        members = [*group.gr_mem, user] if name in wanted else [member for member in group.gr_mem if member != user]
        provided |= facts("group", group, grp.struct_group((*group[:3], members)))
    return provided
