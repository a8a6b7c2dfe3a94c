"""The plans that make a user, and that bring one up to date."""

import dataclasses
import grp
import os
import pwd
import re
from typing import Any

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.states.plan import Done, Fact, Plan, WholeList
from .. import tools
from ..files.operations import make_folder
from ..files.paths import ancestors
from ..foresight import UNCHOSEN_ID, PathInfo, find_group, find_user, look
from . import database, passwords
from .database import check_name, describe_user, facts, require_group
from .passwords import Shadow

_REDACTED = "XXX-REDACTED-XXX"
_AGES = {"min": "mindays", "max": "maxdays", "warn": "warndays", "inact": "inactdays", "expire": "expire"}
_GECOS = database.GECOS_FIELDS[:4]
_HASH = re.compile(r"[$!*_].*|x|[\w./]{13}")  # or one of the marks of an account that has no password


@dataclasses.dataclass
class WantedUser:
    """What is None stays as it is, or gets useradd's default."""

    name: str
    uid: int | None = None
    gid: int | str | None = None
    groups: list[str] | None = None
    home: str | None = None
    shell: str | None = None
    unique: bool = True
    system: bool = False
    fullname: str | None = None
    roomnumber: str | None = None
    workphone: str | None = None
    homephone: str | None = None
    _: dataclasses.KW_ONLY
    createhome: bool = True
    usergroup: bool | None = None
    optional_groups: list[str] | None = None
    remove_groups: bool = True
    allow_uid_change: bool = False
    allow_gid_change: bool = False
    password: str | None = dataclasses.field(default=None, repr=False)
    hash_password: bool = False
    enforce_password: bool = True
    empty_password: bool = False
    mindays: int | None = None
    maxdays: int | None = None
    warndays: int | None = None
    inactdays: int | None = None
    expire: int | None = None

    def __post_init__(self) -> None:
        self.gid = None if self.gid == "" else self.gid
        self.home, self.shell = self.home or None, self.shell or None

    @property
    def lists_every_group(self) -> bool:
        return self.remove_groups and self.groups is not None

    def check(self) -> None:
        check_name(self.name)
        forbidden = {"home": ":", "shell": ":", "password": "" if self.hash_password else ":"}
        for field, marks in (forbidden | dict.fromkeys(_GECOS, ":,")).items():
            if found := re.search(f"[{marks}\n\r\0]", getattr(self, field) or ""):
                raise TronaError(f"'{field}' cannot hold {found[0]!r}.")
        for field in ("home", "shell"):
            if not os.path.isabs(getattr(self, field) or "/"):
                raise TronaError(f"'{field}' must be an absolute path.")
        if self.uid is not None and self.uid < 0:
            raise TronaError("'uid' cannot be negative.")
        if self.password and self.password.isspace():
            raise TronaError("'password' is only white space. For a login without a password, set empty_password.")
        if not all(group.strip() for group in self.groups or ()):
            raise TronaError("'groups' holds a blank name. To take the user out of every group, write `groups: []`.")
        for argument in _AGES.values():
            if (getattr(self, argument) or 0) < -1:
                raise TronaError(f"'{argument}' must be a number of days, or -1 for none.")

    def warnings(self) -> list[str]:
        doubts = {
            "'password' is not used, since empty_password is set.": self.password and self.empty_password,
            "'password' is not a hash, so no password will match it. Clear text needs hash_password: True.": (
                self.password and not self.hash_password and not _HASH.fullmatch(self.password)
            ),
            "`expire: 0` changes nothing. Write 1 to expire the account, or -1 for never.": self.expire == 0,
        }
        return [warning for warning, applies in doubts.items() if applies]

    def claims(self) -> dict[str, object]:
        """What another state for the same user must agree with."""
        fields = {field: getattr(self, field) for field in ("uid", "home", "shell", *_GECOS)} | _ages(self)
        fields["gid" if str(self.gid).isdecimal() else "group"] = str(self.gid).lstrip("0") if self.gid else None
        if self.password and self.enforce_password and not self.empty_password:
            fields["password" if self.hash_password else "hash"] = self.password
        given = {field: value for field, value in fields.items() if value is not None}
        return {f"the user '{self.name}'": {"exists": True, **given}, **self._membership_claims()}

    def _membership_claims(self) -> dict[str, object]:
        required, optional = self.groups or [], self.optional_groups or []
        if any(str(group).isdecimal() for group in (self.gid, *required, *optional)):
            return {}  # which group a number stands for is not known before the run
        # A user is in their primary group whether or not it lists them.
        either: dict[object, object] = dict.fromkeys([self.name, self.gid, *optional], WholeList.EITHER)
        joined = [group for group in required if group not in either]
        groups = either | dict.fromkeys(joined, True)
        return {
            database.groups_entry(self.name): WholeList(groups) if self.lists_every_group else groups,
            **{database.members_entry(group): {self.name: True} for group in joined},
        }


def creation_plan(context: Context, wanted: WantedUser) -> Plan:
    name = wanted.name
    defaults = dict(re.findall(r"(\w+)=(.*)", tools.output_of("useradd", "--defaults")))
    primary, is_new_group = _primary_group(context, wanted, defaults["GROUP"])
    uid = UNCHOSEN_ID if wanted.uid is None else _free_uid(context, wanted)
    home, shell = wanted.home or os.path.join(defaults["HOME"], name), wanted.shell or defaults["SHELL"]
    user = pwd.struct_passwd((name, "x", uid, primary.gr_gid, _gecos(wanted, {}), home, shell))
    groups, shadow = _groups(context, wanted, set()), _shadow_fields(context, wanted, Shadow())
    if groups == {primary.gr_name}:  # as in Salt, it is listed as a member there only along with other groups
        groups = set()
    primary_flag = "--user-group" if is_new_group else f"--gid={primary.gr_name}"
    extras = {_AGES.get(field, "password"): value for field, value in _redacted(shadow).items()}
    extras |= {} if wanted.createhome else {"home": ""}

    def create() -> Done:
        tools.output_of("useradd", *_useradd_flags(wanted, user, groups), primary_flag, name)
        passwords.write_shadow(name, shadow)
        made = pwd.getpwnam(name)
        return Done(changes=describe_user(made, database.groups_of(context, made)) | extras)

    provides = facts("user", None, user) | database.membership_facts(context, name, groups)
    provides |= facts("group", None, primary) if is_new_group else {}
    provides |= _home_facts(context, wanted, user)
    provides |= {("shadow", name): Shadow()._replace(**shadow), ("crontab", name): ""}
    return Plan(
        f"User {name} would be added.",
        database.without_unchosen_ids(describe_user(user, sorted({*groups, primary.gr_name}))) | extras,
        create,
        done=f"New user {name} created",
        provides=provides,
        unknown="the ids that the system picks." * (UNCHOSEN_ID in (uid, primary.gr_gid)),
    )


def update_plan(context: Context, wanted: WantedUser, old: pwd.struct_passwd) -> Plan:
    name = wanted.name
    new = _updated_entry(context, wanted, old)
    old_groups = database.memberships(context, name)
    groups = _groups(context, wanted, old_groups)
    before, after = _described(context, old, old_groups), _described(context, new, groups)
    changes = {key: value for key, value in after.items() if value != before[key]}
    needs_shadow = bool(wanted.password or wanted.empty_password or _ages(wanted))
    old_shadow = passwords.read_shadow(context, name) if needs_shadow else Shadow()
    shadow = _shadow_fields(context, wanted, old_shadow, is_new=False)
    folders = _home_facts(context, wanted, new)
    flags = _usermod_flags(wanted, new, changes) + (_group_flags(old_groups, groups) if "groups" in changes else [])
    changes |= _redacted(shadow) | ({"home": new.pw_dir} if folders else {})
    if not changes:
        return Plan(f"User {name} is present and up to date")

    def update() -> None:
        if flags:
            tools.output_of("usermod", *flags, name)
        passwords.write_shadow(name, shadow)
        for (_, path), info in folders.items():
            make_folder(path, info)

    provides = facts("user", old, new) | database.membership_facts(context, name, groups) | folders
    provides |= {("shadow", name): old_shadow._replace(**shadow)} if shadow else {}
    unknown = "the id of its new group." * (changes.get("gid") == UNCHOSEN_ID)
    changes = database.without_unchosen_ids(changes)
    return Plan(f"User {name} would be updated.", changes, update, f"Updated user {name}", provides, unknown=unknown)


def _described(context: Context, user: pwd.struct_passwd, groups: set[str]) -> dict[str, Any]:
    primary = find_group(context, user.pw_gid)
    return describe_user(user, sorted(groups | {primary.gr_name} if primary else groups))


def _useradd_flags(wanted: WantedUser, user: pwd.struct_passwd, groups: set[str]) -> list[str]:
    return tools.flags(
        {
            "--uid": wanted.uid,
            "--non-unique": wanted.uid is not None and not wanted.unique,
            "--system": wanted.system,
            "--create-home" if wanted.createhome else "--no-create-home": True,
            "--home-dir": user.pw_dir,
            "--shell": wanted.shell,
            "--comment": user.pw_gecos,
            "--groups": ",".join(sorted(groups)) or None,
        }
    )


def _usermod_flags(wanted: WantedUser, user: pwd.struct_passwd, changes: dict[str, Any]) -> list[str]:
    return tools.flags(
        {
            **{f"--{key}": changes.get(key) for key in ("uid", "gid", "home", "shell")},
            "--non-unique": "uid" in changes and not wanted.unique,
            "--comment": user.pw_gecos if changes.keys() & _GECOS else None,
        }
    )


def _group_flags(old: set[str], new: set[str]) -> list[str]:
    """Only append where that will do, so that a group which another job has just added is not lost."""
    return tools.flags({"--append": old <= new, "--groups": ",".join(sorted(new - old if old <= new else new))})


def _updated_entry(context: Context, wanted: WantedUser, old: pwd.struct_passwd) -> pwd.struct_passwd:
    uid = old.pw_uid if wanted.uid in (None, old.pw_uid) else _free_uid(context, wanted)
    gid = old.pw_gid
    if wanted.gid is not None and str(wanted.gid) != str(gid):
        gid = require_group(context, wanted.gid).gr_gid
    elif wanted.gid is None and wanted.usergroup and (own := find_group(context, wanted.name)):
        gid = own.gr_gid
    for key, before, after in (("uid", old.pw_uid, uid), ("gid", old.pw_gid, gid)):
        if before != after and not getattr(wanted, f"allow_{key}_change"):
            raise TronaError(
                f"The {key} of '{wanted.name}' is {before}. Set allow_{key}_change: True to change it; "
                "files outside the home folder keep the old number."
            )
    gecos = _gecos(wanted, database.gecos_of(old))
    return pwd.struct_passwd((*old[:2], uid, gid, gecos, wanted.home or old.pw_dir, wanted.shell or old.pw_shell))


def _free_uid(context: Context, wanted: WantedUser) -> int:
    assert wanted.uid is not None
    if wanted.unique and (holder := find_user(context, wanted.uid)):
        raise TronaError(f"The uid {wanted.uid} belongs to '{holder.pw_name}'. Choose another, or set unique: False.")
    return wanted.uid


def _primary_group(context: Context, wanted: WantedUser, default: str) -> tuple[grp.struct_group, bool]:
    """A new user's, and whether useradd is to make it."""
    if wanted.gid is not None:
        return require_group(context, wanted.gid), False
    if not (database.has_user_groups(context) if wanted.usergroup is None else wanted.usergroup):
        return require_group(context, default), False
    own = find_group(context, wanted.name)
    return own or grp.struct_group((wanted.name, "x", UNCHOSEN_ID, [])), not own


def _groups(context: Context, wanted: WantedUser, current: set[str]) -> set[str]:
    optional = [group for name in wanted.optional_groups or () if (group := find_group(context, name))]
    named = {group.gr_name for group in (*optional, *(require_group(context, name) for name in wanted.groups or ()))}
    return named | (current & {wanted.name} if wanted.lists_every_group else current)


def _gecos(wanted: WantedUser, current: dict[str, str]) -> str:
    given = {field: value for field in _GECOS if (value := getattr(wanted, field)) is not None}
    return ",".join((current | given).get(field, "") for field in database.GECOS_FIELDS).rstrip(",")


def _ages(wanted: WantedUser) -> dict[str, Any]:
    """As in Salt, an `expire` of 0 counts as not given. shadow(5) gives it no one meaning."""
    ages = {field: getattr(wanted, argument) for field, argument in _AGES.items()} | {"expire": wanted.expire or None}
    return {field: days for field, days in ages.items() if days is not None}


def _shadow_fields(context: Context, wanted: WantedUser, current: Shadow, *, is_new: bool = True) -> dict[str, Any]:
    """Those to write. useradd gives a new user the site's ages, so there every given one is written."""
    fields = _ages(wanted)
    if wanted.empty_password:
        fields["passwd"] = ""
    elif wanted.password and (wanted.enforce_password or not current.has_password):
        fields["passwd"] = (
            passwords.hashed(wanted.password, current.passwd) if wanted.hash_password else wanted.password
        )
        context.secrets.add(fields["passwd"])
    return {field: value for field, value in fields.items() if is_new or value != getattr(current, field)}


def _redacted(shadow: dict[str, Any]) -> dict[str, Any]:
    return shadow | ({"passwd": _REDACTED} if shadow.get("passwd") else {})


def _new_home_mode(context: Context) -> int:
    mode, umask = (database.login_setting(context, name) for name in ("HOME_MODE", "UMASK"))
    try:
        return int(mode, 8) if mode else 0o777 & ~int(umask or "022", 8)
    except ValueError:
        raise TronaError("HOME_MODE and UMASK in /etc/login.defs must be octal, such as 0750.") from None


def _home_facts(context: Context, wanted: WantedUser, user: pwd.struct_passwd) -> dict[Fact, Any]:
    """The folders to make, the outermost first."""
    home = os.path.normpath(user.pw_dir)
    if not wanted.createhome or not os.path.isabs(home) or look(context, home):
        return {}
    above = [path for path in ancestors(home) if not look(context, path)]
    folders = dict.fromkeys(reversed(above), PathInfo("directory", 0, 0, 0o755))
    folders[home] = PathInfo("directory", user.pw_uid, user.pw_gid, _new_home_mode(context))
    return {("path", path): info for path, info in folders.items()}
