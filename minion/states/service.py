"""Services, with systemd."""

import dataclasses
import re
import time
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import NotYetError, Plan, state
from ..host import foresight, systemd
from ..host.systemd import Unit

_SETTLE_SECONDS = 0.5
_RELOADED = "the last action for which systemd had read its units"
_UNIT_FOLDERS = ("/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib")
_LACKED = "no_block unmask unmask_runtime timeout"
_OF_RUNNING = "enable sig init_delay reload force full_restart"  # formulas choose the function, and keep these
_PARTICIPLES = {
    "start": "started",
    "stop": "stopped",
    "restart": "restarted",
    "reload": "reloaded",
    "reload-or-restart": "reloaded or restarted",
    "enable": "enabled",
    "disable": "disabled",
}
_EFFECTS: dict[str, dict[str, Any]] = {
    "start": {"activity": "active"},
    "stop": {"activity": "inactive"},
    "enable": {"file_state": "enabled"},
    "disable": {"file_state": "disabled"},
}


def _check(context: Context, arguments: dict[str, Any]) -> None:
    systemd.full_name(arguments["name"])
    if (arguments.get("init_delay") or 0) < 0:
        raise TronaError("'init_delay' cannot be negative.")


def _boot_claim(name: str, enable: bool | None) -> dict[str, object]:
    """Only starting at boot is claimed: a tree may well stop or mask a service, change it, and start it again."""
    return {} if enable is None else {f"whether {systemd.full_name(name)} starts at boot": enable}


def _start_entry(name: str) -> str:
    """By this entry, `dead` knows that the run starts the service too, so that its stop is half of a restart."""
    return f"the start of {systemd.full_name(name)}"


def _running_claims(given: dict[str, Any]) -> dict[str, object]:
    return {_start_entry(given["name"]): True} | _boot_claim(given["name"], given["enable"])


@state(lacks=_LACKED, check=_check, claims=_running_claims)
def running(
    context: Context,
    name: str,
    enable: bool | None = None,
    sig: str | None = None,
    init_delay: float | None = None,
    reload: bool = False,
    force: bool = False,
    full_restart: bool = False,
) -> Plan:
    """Start a service, and restart it when a watched state changes.

    enable: whether it starts at boot.
    reload: reload in place of that restart; with force, restart it if it cannot reload.
    init_delay: seconds after a start at which it must still be running. Default: 0.5.
    As in Salt, `sig` and `full_restart` make no difference with systemd.
    """
    unit, delay = _existing(context, name), _SETTLE_SECONDS if init_delay is None else init_delay
    _refuse_template(unit)
    if not unit.is_running and unit.file_state.startswith("masked"):
        raise TronaError(f"Service {name} is masked. Put a service.unmasked state before this one.")

    def react() -> Plan:
        now = _look(context, name)
        renew = "restart" if not reload else "reload-or-restart" if force else "reload"
        # One that this state has just started has the change already.
        verbs = ["start"] if not now.is_running else [renew] if unit.is_running else []
        return _plan(context, name, now, verbs, "", delay)

    verbs = ([] if unit.is_running else ["start"]) + _boot_verbs(unit, enable)
    return dataclasses.replace(
        _plan(context, name, unit, verbs, f"The service {name} is already running", delay), on_watch=react
    )


@state(lacks=_LACKED, check=_check)
def dead(
    context: Context, name: str, enable: bool | None = None, sig: str | None = None, init_delay: float | None = None
) -> Plan:
    """Stop a service, if there is one. `enable` says whether it starts at boot; init_delay waits after the stop."""
    if not (unit := _look(context, name)).exists:
        return _missing(context, name)
    _refuse_template(unit)

    def react() -> Plan:
        now = _look(context, name)
        return _plan(context, name, now, [] if now.is_stopped else ["stop"], "", init_delay or 0)

    verbs = ([] if unit.is_stopped else ["stop"]) + _boot_verbs(unit, enable)
    plan = _plan(context, name, unit, verbs, f"The service {name} is already dead", init_delay or 0)
    return dataclasses.replace(plan, on_watch=react)


@state(lacks=_LACKED, moot=_OF_RUNNING, check=_check, claims=lambda given: _boot_claim(given["name"], True))
def enabled(context: Context, name: str) -> Plan:
    """Have a service start at boot, whether or not it is running now."""
    unit = _existing(context, name)

    def react() -> Plan:
        raise TronaError(
            f"A watched state has changed, but service.enabled does not restart {name}. Use service.running."
        )

    plan = _plan(context, name, unit, _boot_verbs(unit, True), _settled(name, unit, "enabled"))
    return plan if plan.action else dataclasses.replace(plan, on_watch=react)


@state(lacks=_LACKED, check=_check, claims=lambda given: _boot_claim(given["name"], False))
def disabled(context: Context, name: str) -> Plan:
    """Keep a service, if there is one, from starting at boot."""
    if not (unit := _look(context, name)).exists:
        return _missing(context, name)
    if (verbs := _boot_verbs(unit, False)) and name.endswith("@"):
        raise TronaError(f"'{name}' names no instance. To disable every instance, write {unit.name}.")
    return _plan(context, name, unit, verbs, _settled(name, unit, "disabled"))


@state(check=_check)
def masked(context: Context, name: str, runtime: bool = False) -> Plan:
    """Keep a service from being started. With runtime, only until the next boot. One that is running goes on."""
    return _mask_plan(context, name, True, runtime)


@state(check=_check)
def unmasked(context: Context, name: str, runtime: bool = False) -> Plan:
    """Undo service.masked."""
    return _mask_plan(context, name, False, runtime)


def _look(context: Context, name: str) -> Unit:
    unit = systemd.look(name)
    if not unit.exists and context.foreseen and _has_foreseen_file(context, unit.name):
        unit = unit._replace(file_state="disabled")
    foreseen: Unit = context.foreseen.get(("service", unit.name), unit)
    return foreseen


def _has_foreseen_file(context: Context, name: str) -> bool:
    template = f"{name.partition('@')[0]}@.{name.rpartition('.')[2]}" if "@" in name else name
    paths = (f"{folder}/systemd/system/{file}" for folder in _UNIT_FOLDERS for file in (name, template))
    return any(foresight.look(context, path) for path in paths)


def _existing(context: Context, name: str) -> Unit:
    if not (unit := _look(context, name)).exists:
        raise NotYetError(f"The named service {name} is not available.")
    return unit


def _missing(context: Context, name: str) -> Plan:
    comment = f"The named service {name} is not available."
    if any(kind == "package" and version for (kind, _), version in context.foreseen.items()):
        raise NotYetError(comment)  # a package may bring it, and start it
    return Plan(comment)


def _refuse_template(unit: Unit) -> None:
    if unit.is_template:
        raise TronaError(f"{unit.name} is a template, and only its instances run. Put an instance's name after the @.")


def _boot_verbs(unit: Unit, enable: bool | None) -> list[str]:
    if enable is None:
        return []
    systemd.require_known_state(unit)
    if not enable:
        if unit.file_state == "disabled" and (link := _packaged_link(unit)):
            raise TronaError(f"{link} starts {unit.name} at boot, and disabling it leaves that link. Mask it instead.")
        return ["disable"] if unit.file_state in systemd.DISABLEABLE_STATES else []
    if unit.file_state in ("masked", "masked-runtime", "transient"):
        raise TronaError(f"{unit.name} is {unit.file_state}, so it cannot be enabled.")
    return [] if unit.is_enabled else ["enable"]


def _packaged_link(unit: Unit) -> str | None:
    """Find a package's own link from one of the targets that every boot reaches."""
    link = systemd.boot_link(unit.name, "/usr/lib") or systemd.boot_link(unit.name, "/lib")
    return link if link and re.search(r"/(sysinit|basic|sockets|timers|multi-user)\.target\.", link) else None


def _settled(name: str, unit: Unit, wanted: str) -> str:
    if unit.file_state in systemd.FIXED_STATES:
        return f"Service {name} is {unit.file_state}: it starts when another unit needs it, and cannot be {wanted}"
    return f"Service {name} is already {wanted}"


def _plan(context: Context, name: str, unit: Unit, verbs: list[str], settled: str, delay: float = 0) -> Plan:
    if not verbs:
        return Plan(settled)

    def act() -> None:
        # Any other kind of action may have changed a unit, but a row of starts and restarts needs only one reload.
        is_reloaded = context.cache.get(_RELOADED) == context.actions - 1
        for verb in verbs:
            if verb == "stop" and _start_entry(name) in context.claimed:
                systemd.check_trona_config(unit.name, f"{unit.name} was not stopped")
            systemd.control(verb, name, is_reloaded=is_reloaded)
            if verb == "stop":
                time.sleep(delay)
            elif verb in systemd.RUNNING_VERBS:
                context.cache[_RELOADED] = context.actions
                systemd.confirm_running(name, delay)

    told = " and ".join(_PARTICIPLES[verb] for verb in verbs)
    after = unit._replace(**{field: value for verb in verbs for field, value in _EFFECTS.get(verb, {}).items()})
    # Salt gives whether it is running after a stop, and True after anything else.
    changes = {name: verbs != ["stop"]}
    provides = {("service", unit.name): after}
    return Plan(f"Service {name} would be {told}", changes, act, f"Service {name} was {told}", provides)


def _mask_plan(context: Context, name: str, mask: bool, runtime: bool) -> Plan:
    path = systemd.mask_path(name, runtime)
    key, fact = "runtime masked" if runtime else "masked", ("mask", path)
    told = key if mask else key.replace("masked", "unmasked")
    if context.foreseen.get(fact, systemd.is_masked(name, runtime)) == mask:
        if not mask and not runtime and (unit := _look(context, name)).file_state == "masked":
            raise TronaError(f"Service {name} is masked by {unit.file or 'another file'}, which unmasking it leaves.")
        return Plan(f"Service {name} is already {told}")
    if mask and (found := foresight.look(context, path)) and found.kind == "file":
        raise TronaError(f"{path} is the unit's own file, and a mask would take its place. Remove it first.")
    # A mask is on the name that is given, even if that is an alias.
    unit = _look(context, name)._replace(name=systemd.full_name(name))
    file_state = "masked" if mask else "enabled" if systemd.boot_link(unit.name) else "disabled"
    return Plan(
        f"Service {name} would be {told}",
        {key: {"old": not mask, "new": mask}},
        lambda: systemd.set_mask(name, mask, runtime),
        f"Service {name} was {told}",
        {fact: mask, ("service", unit.name): unit._replace(file_state=file_state)},
    )
