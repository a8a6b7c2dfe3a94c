"""Services, with systemd."""

import dataclasses
import time
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import NotYetError, Plan, state
from ..host import foresight, systemd
from ..host.systemd import Unit

_SETTLE_SECONDS = 0.5
_UNIT_FOLDERS = ("/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib")
_LACKED = "no_block unmask unmask_runtime timeout"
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


def _check_name(context: Context, arguments: dict[str, Any]) -> None:
    systemd.full_name(arguments["name"])


@state(lacks=_LACKED, check=_check_name)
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
    if not unit.is_running and unit.file_state.startswith("masked"):
        raise TronaError(f"Service {name} is masked. Put a service.unmasked state before this one.")

    def react() -> Plan:
        now = _look(context, name)
        renew = "restart" if not reload else "reload-or-restart" if force else "reload"
        # One that this state has just started has the change already.
        return _plan(name, now, ["start"] if not now.is_running else [renew] * unit.is_running, "", delay)

    verbs = ["start"] * (not unit.is_running) + _boot_verbs(unit, enable)
    return dataclasses.replace(
        _plan(name, unit, verbs, f"The service {name} is already running", delay), on_watch=react
    )


@state(lacks=_LACKED, check=_check_name)
def dead(
    context: Context, name: str, enable: bool | None = None, sig: str | None = None, init_delay: float | None = None
) -> Plan:
    """Stop a service, if there is one. `enable` says whether it starts at boot; init_delay waits after the stop."""
    if not (unit := _look(context, name)).exists:
        return _missing(context, name)

    def react() -> Plan:
        now = _look(context, name)
        return _plan(name, now, ["stop"] * (not now.is_stopped), "", init_delay or 0)

    verbs = ["stop"] * (not unit.is_stopped) + _boot_verbs(unit, enable)
    plan = _plan(name, unit, verbs, f"The service {name} is already dead", init_delay or 0)
    return dataclasses.replace(plan, on_watch=react)


@state(lacks=_LACKED, check=_check_name)
def enabled(context: Context, name: str) -> Plan:
    """Have a service start at boot, whether or not it is running now."""
    unit = _existing(context, name)
    return _plan(name, unit, _boot_verbs(unit, True), f"Service {name} is already enabled")


@state(lacks=_LACKED, check=_check_name)
def disabled(context: Context, name: str) -> Plan:
    """Keep a service, if there is one, from starting at boot."""
    if not (unit := _look(context, name)).exists:
        return _missing(context, name)
    return _plan(name, unit, _boot_verbs(unit, False), f"Service {name} is already disabled")


@state(check=_check_name)
def masked(context: Context, name: str, runtime: bool = False) -> Plan:
    """Keep a service from being started. With runtime, only until the next boot. One that is running goes on."""
    return _mask_plan(context, name, True, runtime)


@state(check=_check_name)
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


def _boot_verbs(unit: Unit, enable: bool | None) -> list[str]:
    if enable and (not unit.is_enabled or unit.file_state == "enabled-runtime"):
        return ["enable"]
    return ["disable"] if enable is False and unit.file_state == "enabled" else []


def _plan(name: str, unit: Unit, verbs: list[str], settled: str, delay: float = 0) -> Plan:
    if not verbs:
        return Plan(settled)

    def act() -> None:
        for verb in verbs:
            systemd.control(verb, name)
            if verb == "stop":
                time.sleep(delay)
            elif verb not in ("enable", "disable"):
                systemd.confirm_running(name, delay)

    told = " and ".join(_PARTICIPLES[verb] for verb in verbs)
    after = unit._replace(**{field: value for verb in verbs for field, value in _EFFECTS.get(verb, {}).items()})
    # Salt gives whether it is running after a stop, and True after anything else.
    changes = {name: verbs != ["stop"]}
    provides = {("service", unit.name): after}
    return Plan(f"Service {name} would be {told}", changes, act, f"Service {name} was {told}", provides)


def _mask_plan(context: Context, name: str, mask: bool, runtime: bool) -> Plan:
    key, fact = "runtime " * runtime + "masked", ("mask", systemd.mask_path(name, runtime))
    told = key if mask else key.replace("masked", "unmasked")
    if context.foreseen.get(fact, systemd.is_masked(name, runtime)) == mask:
        return Plan(f"Service {name} is already {told}")
    unit = _look(context, name)
    return Plan(
        f"Service {name} would be {told}",
        {key: {"old": not mask, "new": mask}},
        lambda: systemd.set_mask(name, mask, runtime),
        f"Service {name} was {told}",
        {fact: mask, ("service", unit.name): unit._replace(file_state="masked" if mask else "disabled")},
    )
