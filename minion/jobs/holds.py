"""Holds: what an operator has stopped on this host, why, and until when. Every refusal is decided here.

They are files in the state folder, so they bind the daemon, its jobs and trona-call alike, with or without a master.
"""

import contextlib
import time
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from ...common.clock import format_time, parse_duration
from ...common.disk import locked_folder, make_private_folder, write_whole
from ...common.errors import NotStartedError, ProtocolError, TronaError, UsageError
from ...common.jobs.model import Job
from ...common.records import Record, decode, encode

HIGHSTATE = "highstate"
BLACKOUT = "minion_blackout"
SALTS_GRAIN = "state_runs_disabled"
# These lift a blackout, show it, or stop what was running when it began.
_OPEN_IN_BLACKOUT = (
    *("saltutil.refresh_pillar", "saltutil.refresh_grains", "state.list_holds", "state.list_disabled"),
    *("saltutil.running", "saltutil.find_job", "saltutil.term_job", "saltutil.kill_job"),
)
_LOCK_SECONDS = 30

Kind = Literal["state", "pillar", "grain"]  # the last two are blackouts


class Hold(Record):
    name: str
    kind: Kind = "state"
    reason: str = ""
    by: str = ""
    since: float | None = None
    until: float | None = None
    whitelist: list[str] = []

    @property
    def is_in_force(self) -> bool:
        return self.until is None or time.time() < self.until

    @property
    def remedy(self) -> str:
        if self.kind == "pillar":
            return f"take {BLACKOUT} out of the pillar and run saltutil.refresh_pillar"
        if self.kind == "grain":
            return f"take {BLACKOUT} out of the grains, as with `trona-call grains.delkey {BLACKOUT} force=True`"
        import shlex

        return f"run state.enable {shlex.quote(self.name)}"

    def describe(self) -> str:
        title = f"the hold '{self.name}'" if self.kind == "state" else f"the {BLACKOUT} {self.kind}"
        origin = (f", set by {self.by}" if self.by else "") + (f" at {format_time(self.since)}" if self.since else "")
        end = f"It ends at {format_time(self.until)}" if self.until else "It has no end"
        return f"{title}{origin}. Reason: {self.reason.rstrip('.') or 'none given'}. {end}. To lift it, {self.remedy}."

    def shown(self) -> dict[str, Any]:
        times = {"since": self.since and format_time(self.since), "until": self.until and format_time(self.until)}
        allowed = {} if self.kind == "state" else {"whitelist": self.whitelist}
        return {"name": self.name, "kind": self.kind, "reason": self.reason, "by": self.by, **times, **allowed}


def blackouts_in(values: Mapping[Any, Any], kind: Kind) -> list[Hold]:
    """The blackout that a pillar or the grains ask for, if they do. A fault in its form never lifts it."""
    if not (setting := values.get(BLACKOUT)):
        return []
    details = setting if isinstance(setting, dict) else {"reason": setting if isinstance(setting, str) else ""}
    reason, until = str(details.get("reason") or ""), None
    if details.get("until"):
        try:
            until = parse_end(str(details["until"]), must_be_dated=True)
        except UsageError as fault:
            reason = f"{reason} (`until` is ignored: {fault})".lstrip()
    whitelist = _names(values.get(f"{BLACKOUT}_whitelist"))
    return [Hold(BLACKOUT, kind, reason, str(details.get("by") or ""), until=until, whitelist=whitelist)]


def blackout_refusal(job: Job, from_pillar: list[Hold], grains: Mapping[str, Any]) -> str | None:
    """Why the job may not start. Each blackout has its own whitelist, and the job must be on all."""
    if job.fun in _OPEN_IN_BLACKOUT or _lifts_the_grain(job):
        return None
    for hold in (*from_pillar, *blackouts_in(grains, "grain")):
        if hold.is_in_force and not any(fnmatchcase(job.fun, allowed) for allowed in hold.whitelist):
            return f"Not started: {job.fun} is held by {hold.describe()}"
    return None


def _lifts_the_grain(job: Job) -> bool:
    """The grain is the host's own lock. Whoever runs trona-call there could as well edit the file."""
    return job.local and not job.schedule and job.fun == "grains.delkey" and job.arg[:1] == [BLACKOUT]


class StateHolds:
    """The holds that are in force as a state run begins."""

    def __init__(self, stored: Iterable[Hold], grains: Mapping[str, Any]) -> None:
        from_grain = [Hold(name, by=f"the grain {SALTS_GRAIN}") for name in _names(grains.get(SALTS_GRAIN))]
        self.all = [*stored, *from_grain]

    def covering(self, name: str) -> Hold | None:
        """`name` is `highstate`, an SLS or a state function. As in Salt, a hold does not say which it means."""
        return next((hold for hold in self.all if fnmatchcase(_plain_sls(name), _plain_sls(hold.name))), None)

    def check_highstate(self) -> None:
        if hold := self.covering(HIGHSTATE):
            raise NotStartedError(f"Not started: the highstate is held by {hold.describe()}")

    def check_sls(self, sls: str, asked_by: str) -> None:
        if hold := self.covering(sls):
            subject = f"the SLS '{sls}'" + (f", which {asked_by} names," if asked_by else "")
            way_round = f" To apply the rest, pass exclude={sls}." if asked_by else ""
            raise NotStartedError(f"Not started: {subject} is held by {hold.describe()}{way_round}")

    def function_refusal(self, function: str) -> str | None:
        hold = self.covering(function)
        return f"Not run: {function} is held by {hold.describe()}" if hold else None


class HoldFiles:
    def __init__(self, state_path: Path) -> None:
        self._state_path = state_path

    def states(self) -> list[Hold]:
        try:
            return [hold for hold in self._read("states") if hold.is_in_force]
        except ProtocolError:
            raise TronaError(
                f"The holds in {self._path('states')} cannot be read. Delete the file, and set them again."
            ) from None

    @contextlib.contextmanager
    def editing_states(self) -> Iterator[dict[str, Hold]]:
        with locked_folder(self._made_folder(), patience=_LOCK_SECONDS):
            holds = {hold.name: hold for hold in self.states()}
            yield holds
            self._write("states", list(holds.values()))

    def blackouts(self) -> list[Hold]:
        """As of the last pillar that the daemon had."""
        try:
            return self._read("blackout")
        except ProtocolError:
            return [Hold(BLACKOUT, "pillar", f"not known, since {self._path('blackout')} is damaged")]

    def keep_blackouts(self, holds: list[Hold]) -> None:
        if holds != self.blackouts():
            self._write("blackout", holds)

    def _path(self, name: str) -> str:
        return f"{self._state_path}/holds/{name}"

    def _made_folder(self) -> Path:
        return make_private_folder(make_private_folder(self._state_path) / "holds")

    def _read(self, name: str) -> list[Hold]:
        try:
            with open(self._path(name), "rb") as file:
                return decode(file.read(), list[Hold])
        except (FileNotFoundError, NotADirectoryError, PermissionError):  # any user may run trona-call --local
            return []

    def _write(self, name: str, holds: list[Hold]) -> None:
        if holds:
            write_whole(self._made_folder() / name, encode(holds))
        else:  # which a full disk allows too
            Path(self._path(name)).unlink(missing_ok=True)


def parse_end(text: str, *, must_be_dated: bool = False) -> float:
    """A length of time from now, a date, or the next `17:00` or `Monday 9:00`, in the host's time zone."""
    from ...common.scheduling.moments import parse_moment
    from ...common.scheduling.timing import zone_named

    zone, now = zone_named(None), time.time()
    with contextlib.suppress(UsageError):
        if not must_be_dated:
            return now + parse_duration(text)
    with contextlib.suppress(UsageError):
        moment = parse_moment(text.replace(" UTC", "Z"), zone)
        if end := moment.instant or (not must_be_dated and moment.as_cron().next_after(now, zone)):
            return end
    forms = "" if must_be_dated else "a length such as 90m or 2d, a time such as 17:00 or Monday 9:00, or "
    raise UsageError(f"'{text}' is not {forms}a date such as 2027-01-31 17:00.")


def _plain_sls(name: str) -> str:
    return name.replace("/", ".").removesuffix(".init")


def _names(setting: Any) -> list[str]:
    return [str(name) for name in setting] if isinstance(setting, list) else [str(setting)] if setting else []
