"""Keep jobs and variables in users' crontabs."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ...common.states.plan import Plan, state
from ..host.accounts.cron_times import FIELDS, check_special, check_time, chosen_time
from ..host.accounts.crontab import IDENTIFIER_TAG, Crontab, Job, Variable, crontab_plan, plain_comment
from ..host.foresight import find_user


@dataclasses.dataclass
class _WantedJob:
    name: str
    user: str = "root"
    minute: str = "*"
    hour: str = "*"
    daymonth: str = "*"
    month: str = "*"
    dayweek: str = "*"
    comment: str | None = None
    commented: bool = False
    identifier: str | bool | None = False
    special: str | None = None

    def check(self) -> None:
        _check_one_line(name=self.name, identifier=self.identifier)
        if not self.name.strip():
            raise TronaError("The command is empty.")
        if IDENTIFIER_TAG in (self.comment or ""):
            raise TronaError(f"'comment' cannot hold {IDENTIFIER_TAG}. Use 'identifier'.")
        if self.special:
            check_special(self.special)
        for field in FIELDS:
            check_time(field, getattr(self, field))

    def job(self, old: Job | None) -> Job:
        kept = dict(zip(FIELDS, old.times, strict=False)) if old else {}
        times = [chosen_time(field, getattr(self, field), kept.get(field, "")) for field in FIELDS]
        comment = old.comment if old and self.comment is None else plain_comment(self.comment or "")
        identifier = _identifier(self.name, self.identifier)
        return Job(
            tuple([self.special] if self.special else times), self.name.strip(), identifier, comment, self.commented
        )


def _check_one_line(**fields: object) -> None:
    for field, value in fields.items():
        if re.search("[\n\r\0]", str(value).strip()):
            raise TronaError(f"'{field}' must be one line, since a crontab would read the next as a job of its own.")


def _check_variable(_: Context, given: dict[str, Any]) -> None:
    _check_one_line(value=given.get("value"))
    if not re.fullmatch(r"[A-Za-z_][\w.-]*", given["name"]):
        raise TronaError(f"{given['name']!r} cannot be the name of a variable.")


@state(check=lambda _, given: _WantedJob(**given).check())
@takes_fields_of(_WantedJob)
def present(context: Context, wanted: _WantedJob) -> Plan:
    """Have the command `name` run at these times, or at a `special` one such as @daily.

    The job is known by its `identifier`, which is the command unless one is given. A time of `random`, or a
    range such as `0:30`, is drawn once and then kept.
    """
    wanted.check()
    command = wanted.name.strip()

    def edit(crontab: Crontab) -> None:
        found = crontab.find_jobs(command, _identifier(command, wanted.identifier))
        at, old = next(iter(found.items()), (None, None))
        crontab.put(at, wanted.job(old))

    return crontab_plan(context, wanted.user, command, edit)


def absent(
    context: Context,
    name: str,
    user: str = "root",
    identifier: str | bool | None = False,
    special: str | None = None,
    **ignored: Any,
) -> Plan:
    """Remove a job. The times that cron.present takes are ignored."""

    def edit(crontab: Crontab) -> None:
        found = crontab.find_jobs(name.strip(), _identifier(name, identifier))
        crontab.remove([at for at, job in found.items() if not special or job.times == (special,)])

    return _removal(context, user, name.strip(), edit)


@state(check=_check_variable)
def env_present(context: Context, name: str, value: str | None = None, user: str = "root") -> Plan:
    """Set a variable for the managed jobs."""

    def edit(crontab: Crontab) -> None:
        at = max(_places_of(crontab, name), default=None)
        crontab.put(at, Variable(name, (value or "").strip() or '""'))

    return crontab_plan(context, user, name, edit)


def env_absent(context: Context, name: str, user: str = "root") -> Plan:
    """Remove a variable."""
    return _removal(context, user, name, lambda crontab: crontab.remove(_places_of(crontab, name)))


def _removal(context: Context, user: str, name: str, edit: Callable[[Crontab], None]) -> Plan:
    return crontab_plan(context, user, name, edit) if find_user(context, user) else Plan(f"There is no user '{user}'")


def _places_of(crontab: Crontab, name: str) -> list[int]:
    return [at for at, variable in crontab.variables.items() if variable.name == name]


def _identifier(command: str, given: str | bool | None) -> str | None:
    return command.strip() if given is False else str(given or "").strip() or None
