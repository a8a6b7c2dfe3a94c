"""Keep local users, through useradd and its kin."""

from typing import Any

from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ...common.states.plan import Plan, state
from ..host.accounts import database
from ..host.accounts.user_removal import removal_plan
from ..host.accounts.users import WantedUser, creation_plan, update_plan
from ..host.foresight import find_user


def _check(_: Context, given: dict[str, Any]) -> list[str]:
    (wanted := WantedUser(**given)).check()
    return wanted.warnings()


@state(
    lacks="persist_home other loginclass date nologinit password_lock local "
    "win_homedrive win_profile win_logonscript win_description",
    check=_check,
    claims=lambda given: WantedUser(**given).claims(),
)
@takes_fields_of(WantedUser)
def present(context: Context, wanted: WantedUser) -> Plan:
    """Make a user, or bring one up to date. What is not given stays as it is.

    `groups` are the user's only groups, unless remove_groups=False. `password` is a hash, unless hash_password=True.
    """
    wanted.check()
    user = find_user(context, wanted.name)
    return update_plan(context, wanted, user) if user else creation_plan(context, wanted)


@state(
    lacks="local",
    check=lambda _, given: database.check_name(given["name"]),
    claims=lambda given: {f"the user '{given['name']}'": {"exists": False}},
)
def absent(context: Context, name: str, purge: bool = False, force: bool = False) -> Plan:
    """Remove a user: with force=True even while they are logged in.

    purge=True removes their home folder too, if they own it and it holds no other user's home.
    """
    database.check_name(name)
    if not (user := find_user(context, name)):
        return Plan(f"User {name} is not present")
    return removal_plan(context, user, purge=purge, force=force)
