"""One entry of a schedule, checked and ready to use."""

import math
import random
import re
import zlib
from collections.abc import Mapping
from datetime import tzinfo
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from ..codec import pack
from ..config.loading import explain_type_fault
from ..data.spelling import as_arguments, job_arguments, plain
from ..errors import ProtocolError, UsageError, suggestion
from ..jobs.model import Job, Name
from ..records import decode, encode
from ..returners.names import in_order
from .cron import parse_cron
from .moments import Moment, parse_moment
from .timing import Timing, Window, zone_named

Amount = Annotated[float, Meta(ge=0, le=10**9)]

# In `schedule:` itself, these are defaults for every entry and not the names of entries.
SHARED_KEYS = ("enabled", "splay", "skip_during_range", "timezone")
_SHORTEST_PERIOD = 0.1
_LATEST = 2.5e11  # near the year 9900: later due times overflow the calendar
_SALT_SPELLINGS = {"func": "function", "fun": "function"}
_SALT_ONLY = ("skip_function", "skip_explicit", "run_explicit", "run_after_skip_range", "dry_run")
# What Salt adds to the _schedule.conf that it saves, for work that Trona does in other ways.
_SALT_OWN_ENTRIES = ("__mine_interval", "__master_alive", "__master_failback", "__update_grains")
_UNIT_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400}
_LIMITING_KEYS = ("enabled", "after", "until", "range")
_NUMBER_KEYS = (*_UNIT_SECONDS, "splay", "maxrunning")
_TIMING_KEYS = (*_UNIT_SECONDS, "cron", "when", "once", "once_fmt", "after", "until", "timezone")


class _Splay(msgspec.Struct, forbid_unknown_fields=True):
    end: Amount
    start: Amount = 0


class _Range(msgspec.Struct, forbid_unknown_fields=True):
    start: str
    end: str
    invert: bool = False


class Spec(msgspec.Struct, kw_only=True):
    function: Name
    args: Any = []
    kwargs: dict[str, Any] = {}
    seconds: Amount = 0
    minutes: Amount = 0
    hours: Amount = 0
    days: Amount = 0
    cron: str | None = None
    when: str | list[str] = []
    once: str | None = None
    once_fmt: str | None = None
    timezone: str | None = None
    splay: Amount | _Splay = 0
    range: _Range | None = None
    skip_during_range: _Range | None = None
    after: str | None = None
    until: str | None = None
    run_on_start: bool | None = None  # unset, an interval runs at once only when it is new
    catch_up: bool = False
    enabled: bool = True
    maxrunning: Annotated[int, Meta(ge=1, le=10**6)] = 1
    return_job: bool | Literal["nocache"] = True
    metadata: Any = None
    returner: str | list[str] = []
    return_config: str = ""
    return_kwargs: dict[str, Any] = {}
    # Salt writes these into the files that it saves.
    jid_include: bool = True
    name: Any = None
    persist: bool = True
    run: bool = True

    @property
    def arg_list(self) -> list[Any]:
        return self.args if isinstance(self.args, list) else [self.args]


class Entry(NamedTuple):
    name: str
    spec: Spec
    timing: Timing
    windows: list[Window]
    splay: tuple[float, float]
    timing_hash: int  # while it stays the same, so does the due time

    def delay(self, seed: str) -> float:
        """Its splay on one host. All runs share it, so they keep their order and spacing however long it is."""
        return random.Random(f"{seed} {self.name}").uniform(*self.splay) if self.splay[1] else 0

    def kept_out(self, now: float) -> str | None:
        return next((window.reason for window in self.windows if not window.allows(now, self.timing.zone)), None)

    def job(self, jid: str, user: str) -> Job:
        spec = self.spec
        return Job(
            jid=jid,
            fun=spec.function,
            **job_arguments(spec.arg_list, spec.kwargs),
            user=user,
            metadata=spec.metadata,
            maxrunning=spec.maxrunning,
            ret=in_order(spec.returner),
            ret_config=spec.return_config,
            ret_kwargs=spec.return_kwargs,
            schedule=self.name,
            return_job=spec.return_job is True,
            local=True,
        )


def definitions_in(schedule: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: definition
        for name, definition in schedule.items()
        if name not in SHARED_KEYS and not name.startswith(_SALT_OWN_ENTRIES)
    }


def for_storage(definition: dict[str, Any]) -> dict[str, Any]:
    """Without spellings. An argument such as `1.10`, or a time such as `17:00`, which an SLS reads as 1020, is text."""
    return {key: plain(value) if key in _NUMBER_KEYS else as_arguments(value) for key, value in definition.items()}


def parse_entry(name: str, definition: Any, schedule: Mapping[str, Any]) -> Entry:
    """Raises UsageError, which does not repeat the entry's name."""
    if not (name.isprintable() and 0 < len(name) <= 255) or name in SHARED_KEYS:
        raise UsageError(f"an entry's name is printable text, other than {', '.join(SHARED_KEYS)}.")
    if not isinstance(definition, dict):
        raise UsageError("an entry is a map, with `function` and a time such as `minutes: 10`.")
    if blank := next((key for key in _LIMITING_KEYS if definition.get(key, key) in (None, "")), None):
        raise UsageError(f"'{blank}' is blank, and would hold back no run. Give it a value, or leave it out.")
    shared = {key: schedule[key] for key in SHARED_KEYS if key != "enabled" and schedule.get(key) is not None}
    own = {_SALT_SPELLINGS.get(key, str(key)): value for key, value in definition.items() if value is not None}
    spec = _spec(shared | {key: value for key, value in own.items() if not key.startswith("_")})
    zone = zone_named(spec.timezone)
    after, until = (parse_moment(text, zone) if text else None for text in (spec.after, spec.until))
    splay = (spec.splay.start, spec.splay.end) if isinstance(spec.splay, _Splay) else (0, spec.splay)
    if splay[0] > splay[1]:
        raise UsageError("splay's start is later than its end.")
    timing_hash = zlib.crc32(pack([getattr(spec, key) for key in _TIMING_KEYS]))
    entry = Entry(name, spec, _timing(spec, zone, after, until), _windows(spec, zone, after, until), splay, timing_hash)
    try:
        decode(encode(entry.job("0" * 20, "")), Job)
    except ProtocolError as fault:
        raise UsageError(f"it makes a {fault}.") from None
    return entry


def _spec(settings: dict[str, Any]) -> Spec:
    for key in settings.keys() - Spec.__struct_fields__:
        if key not in _SALT_ONLY:
            raise UsageError(f"there is no key '{key}'.{suggestion(key, Spec.__struct_fields__)}")
        if settings[key]:
            raise UsageError(f"Trona lacks Salt's key '{key}'. Remove it.")
    arguments = {key: settings[key] for key in ("args", "kwargs") if key in settings}
    try:
        spec = msgspec.convert(for_storage(settings) | arguments, Spec, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"{explain_type_fault(error)}.") from None
    if not re.fullmatch(r"[\w-]+\.\w+", spec.function):
        raise UsageError(f"'{spec.function}' is not a function's name, such as cmd.run.")
    return spec


def _timing(spec: Spec, zone: tzinfo, after: Moment | None, until: Moment | None) -> Timing:
    period = sum(getattr(spec, unit) * seconds for unit, seconds in _UNIT_SECONDS.items())
    given = {"an interval": period, "cron": spec.cron, "when": spec.when, "once": spec.once}
    if len(kinds := [kind for kind, value in given.items() if value]) > 1:
        raise UsageError(f"it has both {kinds[0]} and {kinds[1]}. Keep one.")
    if not kinds and not spec.run_on_start:
        raise UsageError("it never runs. Give it seconds, minutes, hours or days above zero, cron, when or once.")
    if period and not _SHORTEST_PERIOD <= period <= 10**9:
        raise UsageError(f"an interval is between {_SHORTEST_PERIOD} seconds and 30 years.")
    moments = [parse_moment(text, zone) for text in ([spec.when] if isinstance(spec.when, str) else spec.when)]
    if spec.once:
        moments.append(parse_moment(spec.once, zone, spec.once_fmt))
        if moments[0].instant is None:
            raise UsageError(f"once needs a date, and '{spec.once}' has none.")
    crons = [parse_cron(spec.cron)] if spec.cron else [each.as_cron() for each in moments if each.instant is None]
    not_before = after.instant if after and after.instant is not None else -math.inf
    ends = until.instant if until and until.instant is not None else math.inf
    if not_before >= ends:
        raise UsageError("`until` must be later than `after`.")
    instants = [each.instant for each in moments if each.instant is not None]
    if max([not_before, *instants]) > _LATEST:
        raise UsageError("its date is too far ahead. To keep it from running, set `enabled: false`.")
    return Timing(zone, period or None, crons, instants, not_before, ends)


def _windows(spec: Spec, zone: tzinfo, after: Moment | None, until: Moment | None) -> list[Window]:
    windows = []
    if after and until and after.kind == until.kind:
        windows.append(Window(after, until, True, f"it is not between {after.text} and {until.text}"))
    else:
        windows += [Window(after, None, True, f"it is not yet {after.text}")] if after else []
        windows += [Window(None, until, True, f"it is past {until.text}")] if until else []
    for key, bounds in {"range": spec.range, "skip_during_range": spec.skip_during_range}.items():
        if bounds:
            start, end = parse_moment(bounds.start, zone), parse_moment(bounds.end, zone)
            if start.kind != end.kind or start.position == end.position or (start.instant or 0) > (end.instant or 0):
                raise UsageError(f"{key} must run forward from one {start.kind} to another.")
            inside = (key == "range") != bounds.invert
            reason = f"it is {'outside' if inside else 'inside'} its {key}, {start.text} to {end.text}"
            windows.append(Window(start, end, inside, reason))
    return windows
