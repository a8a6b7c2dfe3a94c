"""A beacon's config, from Salt's list of one-key maps to checked records. No beacon's own code is imported."""

import functools
import os
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Meta

from ...common.config.model import Fault
from ...common.data.nested import merge
from ...common.errors import UsageError, suggestion
from ...common.functions.finding import modules_in
from ...common.messages import BEACON_NAME
from ..config import MinionConfig

T = TypeVar("T")
Seconds = Annotated[float, Meta(ge=0, le=10**8)]
MaskName = Literal[
    "access", "attrib", "close_nowrite", "close_write", "create", "delete", "delete_self", "modify", "move_self",
    "moved_from", "moved_to", "open", "dont_follow", "excl_unlink", "oneshot", "onlydir",
]  # fmt: skip
_ONLY_IN_SALT = """adb aix_account avahi_announce bonjour_announce btmp cert_info glxinfo haproxy journald log
    napalm network_info network_settings pkg proxy_example salt_monitor salt_proxy sensehat sh smartos_imgadm
    smartos_vmadm status swapusage telegram_bot_msg twilio_txt_msg watchdog wtmp"""


class _Options(msgspec.Struct, kw_only=True):
    """Unknown keys are refused, by `_convert`."""


class Shared(_Options):
    """What every beacon takes."""

    beacon_module: str = ""
    enabled: bool = True
    interval: Seconds = 0
    disable_during_state_run: bool = False
    run_once: bool = False
    beacon_timeout: Annotated[float, Meta(gt=0, le=10**8)] = 60


class WatchedPath(_Options):
    mask: Annotated[list[MaskName], Meta(min_length=1)] | MaskName = msgspec.field(
        default_factory=lambda: ["create", "delete", "modify"]
    )
    recurse: bool = False
    auto_add: bool = False
    exclude: list[str | dict[str, dict[Literal["regex"], bool]]] = []

    def exclusions(self) -> Iterator[tuple[str, bool]]:
        """Each pattern, and whether it is a regular expression."""
        for entry in self.exclude:
            patterns = {entry: {}} if isinstance(entry, str) else entry
            yield from ((pattern, options.get("regex", False)) for pattern, options in patterns.items())


class Inotify(NamedTuple):
    files: dict[str, WatchedPath]
    coalesce: bool


class _Inotify(_Options):
    files: Annotated[dict[str, Any], Meta(min_length=1)]
    coalesce: bool = False


class WatchedService(_Options):
    onchangeonly: bool = True  # it always is
    emitatstartup: bool = True
    delay: Seconds = 0
    is_running_state: bool | None = None
    uncleanshutdown: str = ""


class _Services(_Options):
    services: Annotated[dict[str, Any], Meta(min_length=1)]


class Load(_Options):
    averages: Annotated[dict[Literal["1m", "5m", "15m"], tuple[float, float]], Meta(min_length=1)]
    onchangeonly: bool = True  # it always is
    emitatstartup: bool = True


class _Memory(_Options):
    percent: Any


class _Processes(_Options):
    processes: Annotated[dict[str, Literal["running", "stopped"]], Meta(min_length=1)]


class Beacon(NamedTuple):
    name: str
    module: str
    shared: Shared
    options: Any  # a built-in's, checked; None for a user's


def parse(name: str, given: Any, config: MinionConfig) -> Beacon:
    if not re.match(BEACON_NAME, name) or name == "enabled":
        raise UsageError("a beacon's name has up to 100 letters, digits, dots, dashes and underscores")
    own = functools.reduce(merge, as_list(given), dict[Any, Any]())  # `files` or `services` may come twice
    shared = _convert({key: own.pop(key) for key in Shared.__struct_fields__ if key in own}, Shared)
    module = shared.beacon_module or name
    is_built_in = module in BUILT_IN and module not in users_modules(config)
    if is_built_in and (refusal := config.built_in_beacon_refusal(module)):
        raise UsageError(refusal)
    return Beacon(name, module, shared, BUILT_IN[module](own) if is_built_in else None)


def as_list(given: Any) -> list[dict[Any, Any]]:
    if isinstance(given, dict):
        return [{key: value} for key, value in given.items()]
    if not (isinstance(given, list) and all(isinstance(item, dict) for item in given)):
        raise UsageError("expected a list of maps, such as `- interval: 10`")
    return given


def users_modules(config: MinionConfig) -> set[str]:
    return {name for folder in config.beacon_paths for name in modules_in(folder)}


def config_faults(config: MinionConfig) -> Iterator[Fault]:
    """A name that is nobody's may be that of a module yet to be synced, which takes a running daemon."""
    known = {*BUILT_IN, *users_modules(config), *config.synced_names("beacons")}
    for name, given in config.beacons.items():
        try:
            if name == "enabled":
                _convert({name: given}, Shared)
            elif (module := parse(name, given, config).module) not in known:
                if module in _ONLY_IN_SALT.split():
                    raise UsageError(f"Trona lacks Salt's '{module}' beacon. Remove it, or add it to beacons_dirs")
                if hint := suggestion(module, BUILT_IN):
                    raise UsageError(f"there is no beacon '{module}'.{hint}")
        except UsageError as fault:
            yield ("beacons", name), str(fault)


def _convert(given: Any, kind: type[T], place: str = "") -> T:
    fields = getattr(kind, "__struct_fields__", ())
    for key in given if isinstance(given, Mapping) else ():
        if key not in fields:
            hint = suggestion(str(key), [*fields, *Shared.__struct_fields__])
            raise UsageError(f"{place}unknown key '{key}'.{hint}")
    try:
        return msgspec.convert({} if given is None else given, kind, strict=False)
    except msgspec.ValidationError as error:
        from ...common.config.loading import explain_type_fault  # it brings YAML, which no worker needs

        raise UsageError(place + explain_type_fault(error).replace("Object missing required field", "needs")) from None


def _percent(given: Any, place: str) -> float:
    if not (re.fullmatch(r"[0-9]+(\.[0-9]+)? ?%?", str(given)) and (percent := float(str(given).rstrip("%"))) <= 100):
        raise UsageError(f"{place}: '{given}' is not a percentage from 0% to 100%")
    return percent


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise UsageError(f"'{text}' is not a regular expression: {error}") from None


def _inotify(own: dict[Any, Any]) -> Inotify:
    given = _convert(own, _Inotify)
    files = {}
    for path, options in given.files.items():
        if not os.path.isabs(path) or "\0" in path:
            raise UsageError(f"'{path}' is not an absolute path")
        watched = files[os.path.normpath(path)] = _convert(options, WatchedPath, f"{path}: ")
        for pattern, is_regex in watched.exclusions():
            if is_regex:
                _pattern(pattern)
    return Inotify(files, given.coalesce)


def _service(own: dict[Any, Any]) -> dict[str, WatchedService]:
    services = _convert(own, _Services).services
    if pattern := next((name for name in services if re.search(r"[*?\[]", name)), None):
        raise UsageError(f"'{pattern}' is a glob. Name each service")
    return {name: _convert(options, WatchedService, f"{name}: ") for name, options in services.items()}


def _load(own: dict[Any, Any]) -> Load:
    load = _convert(own, Load)
    for period, (lowest, highest) in load.averages.items():
        if not lowest <= highest:
            raise UsageError(f"{period}: the lower bound comes first")
    return load


def _diskusage(own: dict[Any, Any]) -> dict[re.Pattern[str], float]:
    if not own:
        raise UsageError("needs a mount point and its threshold, such as `- /: 90%`")
    for key in own:
        if not re.search(r"[/^.*]", str(key)):
            raise UsageError(f"'{key}' is not a mount point.{suggestion(str(key), Shared.__struct_fields__)}")
    return {_pattern(re.sub(r"(?<=\w)/$", "", str(mount))): _percent(limit, mount) for mount, limit in own.items()}


BUILT_IN = {
    "diskusage": _diskusage,
    "inotify": _inotify,
    "load": _load,
    "memusage": lambda own: _percent(_convert(own, _Memory).percent, "percent"),
    "ps": lambda own: _convert(own, _Processes).processes,
    "service": _service,
}
