"""Keep jobs and variables in users' crontabs."""

import dataclasses
import re
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ...common.states.plan import Plan, state
from ..host.accounts import cron_syntax
from ..host.accounts.cron_syntax import FIELDS
from ..host.accounts.crontab import IDENTIFIER_TAG, Crontab, Edit, Job, Variable, crontab_plan, plain_comment
from ..host.accounts.database import given_user, user_named


@dataclasses.dataclass
class _WantedJob:
    """The user and the times may be None only so that a blank one is seen, and not taken for its default."""

    name: str
    user: str | None = "root"
    minute: str | None = "*"
    hour: str | None = "*"
    daymonth: str | None = "*"
    month: str | None = "*"
    dayweek: str | None = "*"
    comment: str | None = None
    commented: bool = False
    identifier: str | bool | None = False
    special: str | None = None

    @property
    def times(self) -> dict[str, str]:
        return {field: getattr(self, field) or "" for field in FIELDS}

    def check(self) -> list[str]:
        """Raise for a fault, and give the warnings."""
        given_user(self.user)
        _check_one_line(name=self.name, identifier=self.identifier)
        if not self.name.strip():
            raise TronaError("The command is empty.")
        if IDENTIFIER_TAG in (self.comment or ""):
            raise TronaError(f"'comment' cannot hold {IDENTIFIER_TAG}. Use 'identifier'.")
        warnings = [] if self.commented else list(cron_syntax.check_command(self.name))
        if not self.special:
            return [*warnings, *cron_syntax.check_times(self.times)]
        cron_syntax.check_special(self.special)
        unused = [field for field, value in self.times.items() if value not in ("*", "")]
        return [*warnings, *(f"'{field}' is not used, since 'special' gives the time." for field in unused)]

    def claims(self) -> dict[str, object]:
        job = self.job(None)
        times = {} if self.special else self.times
        fields = {key: cron_syntax.plain_time(value) for key, value in times.items() if not cron_syntax.is_drawn(value)}
        fields |= {} if self.comment is None else {"comment": job.comment}
        kept = {"exists": True, "cmd": job.cmd, "commented": job.commented, "special": self.special or None, **fields}
        return {_entry(given_user(self.user), job): kept}

    def job(self, old: Job | None) -> Job:
        kept = dict(zip(FIELDS, old.times, strict=False)) if old else {}
        times = [cron_syntax.chosen_time(field, value, kept.get(field, "")) for field, value in self.times.items()]
        comment = old.comment if old and self.comment is None else plain_comment(self.comment or "")
        return _named_job(self.name, self.identifier)._replace(
            times=tuple([self.special] if self.special else times), comment=comment, commented=self.commented
        )


def _check_present(_: Context, given: dict[str, Any]) -> list[str]:
    if "special" in given and not given["special"] and not given.keys() & FIELDS:
        raise TronaError("'special' is blank and no other time is given, so the job would run every minute.")
    return _WantedJob(**given).check()


@state(check=_check_present, claims=lambda given: _WantedJob(**given).claims())
@takes_fields_of(_WantedJob)
def present(context: Context, wanted: _WantedJob) -> Plan:
    """Have the command `name` run at these times, or at a `special` one such as @daily.

    The job is known by its `identifier`, which is the command unless one is given. A time of `random`, or a
    range such as `0:30`, is drawn once and then kept.
    """
    wanted.check()
    user, named = given_user(wanted.user), _named_job(wanted.name, wanted.identifier)

    def edit(crontab: Crontab) -> str | None:
        if places := _places_for(context, crontab, wanted):
            crontab.put(places[0], wanted.job(crontab.jobs[places[0]]))
            crontab.remove(places[1:])
            return None
        remark = _remark_on_others(context, crontab, user, named)
        crontab.put(None, wanted.job(None))
        return remark

    return crontab_plan(context, user, named.cmd, edit)


def _places_for(context: Context, crontab: Crontab, wanted: _WantedJob) -> list[int]:
    """Give the place of the job to bring up to date, and then those of its doubles."""
    user, named, jobs = given_user(wanted.user), _named_job(wanted.name, wanted.identifier), crontab.jobs
    own = [at for at, job in jobs.items() if named.identifier and job.identifier == named.identifier]
    strays = _strays(context, crontab, user, named)
    # Only a state of a run knows that no other state keeps a job. A function takes over just one with no identifier.
    if _entry(user, named) not in context.claimed:
        strays = {at: job for at, job in strays.items() if not job.identifier}
    known_by_command = [at for at, job in strays.items() if job.identifier in (None, named.cmd)]
    on_time = [at for at, job in strays.items() if wanted.job(job).times == job.times]
    if not (found := own or on_time[:1] or known_by_command[:1]):
        return []
    times = (jobs[found[0]].times, wanted.job(jobs[found[0]]).times)
    return list(dict.fromkeys([*found, *(at for at in known_by_command if jobs[at].times in times)]))


def _absent_claims(given: dict[str, Any]) -> dict[str, object]:
    entry = _entry(given_user(given["user"]), _named_job(given["name"], given["identifier"]))
    return {entry: {} if given["special"] else {"exists": False}}


def _check_user(_: Context, given: dict[str, Any]) -> None:
    given_user(given.get("user", "root"))


@state(check=_check_user, claims=_absent_claims)
def absent(
    context: Context,
    name: str,
    user: str | None = "root",
    identifier: str | bool | None = False,
    special: str | None = None,
    **ignored: Any,
) -> Plan:
    """Remove a job. The times that cron.present takes are ignored."""
    owner, named = given_user(user), _named_job(name, identifier)

    def edit(crontab: Crontab) -> str | None:
        own = {at: job for at, job in crontab.jobs.items() if named.identifier and job.identifier == named.identifier}
        unnamed = {at: job for at, job in _strays(context, crontab, owner, named).items() if not job.identifier}
        crontab.remove([at for at, job in (own | unnamed).items() if not special or job.times == (special,)])
        return _remark_on_others(context, crontab, owner, named)

    return _removal(context, owner, named.cmd, edit)


def _check_variable(context: Context, given: dict[str, Any]) -> None:
    _check_user(context, given)
    _check_one_line(value=given.get("value"))
    if not re.fullmatch(r"[A-Za-z_][\w.-]*", given["name"]):
        raise TronaError(f"{given['name']!r} cannot be the name of a variable.")


def _variable_claim(given: dict[str, Any], value: str | None) -> dict[str, object]:
    return {f"the variable {given['name']} in the crontab of '{given['user']}'": value}


@state(check=_check_variable, claims=lambda given: _variable_claim(given, _written(given["value"])))
def env_present(context: Context, name: str, value: str | None = None, user: str | None = "root") -> Plan:
    """Set a variable for all the managed jobs."""

    def edit(crontab: Crontab) -> None:
        places = _places_of(crontab, name)
        # A job sees only the last setting above it.
        kept = next((at for at in places if at < min(crontab.jobs, default=len(crontab.entries))), None)
        crontab.remove([at for at in places if at != kept])
        crontab.put(kept, Variable(name, _written(value)))

    return crontab_plan(context, given_user(user), name, edit)


@state(check=_check_user, claims=lambda given: _variable_claim(given, None))
def env_absent(context: Context, name: str, user: str | None = "root") -> Plan:
    """Remove a variable."""
    return _removal(context, given_user(user), name, lambda crontab: crontab.remove(_places_of(crontab, name)))


def _check_one_line(**fields: object) -> None:
    for field, value in fields.items():
        if re.search("[\n\r\0]", str(value).strip()):
            raise TronaError(f"'{field}' must be one line, since a crontab would read the next as a job of its own.")


def _removal(context: Context, user: str, name: str, edit: Edit) -> Plan:
    if not user_named(context, user):
        return Plan(f"There is no user '{user}'")
    return crontab_plan(context, user, name, edit, is_removal=True)


def _places_of(crontab: Crontab, name: str) -> list[int]:
    return [at for at, variable in crontab.variables.items() if variable.name == name]


def _written(value: str | None) -> str:
    return (value or "").strip() or '""'


def _named_job(command: str, identifier: str | bool | None) -> Job:
    """Give a job with no times, for its identity."""
    command = command.strip()
    return Job((), command, command if identifier is False else str(identifier or "").strip() or None)


def _entry(user: str, job: Job) -> str:
    name = f"'{job.identifier}'" if job.identifier else f"'{job.cmd}', with no identifier,"
    return f"the cron job {name} of '{user}'"


def _strays(context: Context, crontab: Crontab, user: str, named: Job) -> dict[int, Job]:
    """Give the jobs that run the same command, and that no other state of this run keeps."""
    alike = {at: job for at, job in crontab.jobs.items() if job.cmd == named.cmd}
    return {
        at: job
        for at, job in alike.items()
        if job.identifier == named.identifier or _entry(user, job) not in context.claimed
    }


def _remark_on_others(context: Context, crontab: Crontab, user: str, named: Job) -> str | None:
    others = [job.identifier for job in _strays(context, crontab, user, named).values() if job.identifier]
    return f"The job with the identifier '{others[0]}' runs the same command, and stays" if others else None
