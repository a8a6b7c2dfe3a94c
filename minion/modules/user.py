"""Read, add and delete users."""

from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ..host.accounts import database
from ..host.accounts.users import WantedUser, creation_plan
from ..states import user as states


def info(context: Context, name: str) -> dict[str, Any]:
    """A user's ids, groups, home, shell and full name. Empty if there is no such user."""
    user = database.user_named(context, name)
    return database.describe_user(user, database.groups_of(context, user)) if user else {}


def list_users(context: Context) -> list[str]:
    """The names of all users."""
    return [user.pw_name for user in database.all_users(context)]


def list_groups(context: Context, name: str) -> list[str]:
    """The names of a user's groups, the primary one too."""
    return list(info(context, name).get("groups", ()))


@takes_fields_of(WantedUser)
def add(context: Context, wanted: WantedUser) -> bool:
    """Add a user, with the arguments of the state user.present.

    trona '*' user.add deploy shell=/bin/bash groups=adm,www-data
    """
    wanted.check()
    if database.user_named(context, wanted.name):
        raise TronaError(f"The user '{wanted.name}' exists already. The state user.present can change it.")
    return bool(creation_plan(context, wanted).carry_out())


def delete(context: Context, name: str, remove: bool = False, force: bool = False) -> bool:
    """Delete a user: with remove=True their home folder too, and with force=True even while they are logged in."""
    database.require_user(context, name)
    return bool(states.absent(context, name, remove, force).carry_out())
