"""Services, through systemctl."""

import os
import re
import time
from typing import NamedTuple

from ...common.errors import TronaError
from .tools import ask, failure, output_of

_NAME = re.compile(r"\w[\w:.@\\-]*", re.ASCII)
_KINDS = ("service", "socket", "target", "timer", "path", "mount", "automount", "swap", "device", "slice", "scope")
_PROPERTIES = "Id,LoadState,ActiveState,NeedDaemonReload,InvocationID"
_JOURNAL_LINES = 10
# What `systemctl is-enabled` counts as enabled. Only the first can be disabled.
_STARTS_AT_BOOT = ("enabled", "enabled-runtime", "static", "indirect", "generated", "transient", "alias")


class Unit(NamedTuple):
    name: str  # in full, and the unit's own if it was asked for by an alias
    file_state: str = ""  # as `systemctl is-enabled` has it; "" with no unit file
    activity: str = "inactive"
    is_loaded: bool = False
    is_stale: bool = False  # its files have changed since systemd read them
    invocation: str = ""  # new at each start

    @property
    def exists(self) -> bool:
        return self.is_loaded or bool(self.file_state) or not self.is_stopped

    @property
    def is_running(self) -> bool:
        return self.activity in ("active", "reloading", "refreshing")

    @property
    def is_stopped(self) -> bool:
        """One that waits to be restarted is neither this nor running."""
        return self.activity in ("inactive", "failed")

    @property
    def is_enabled(self) -> bool:
        return self.file_state in _STARTS_AT_BOOT


def full_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise TronaError(f"'{name}' is not the name of a service.")
    return name if "." in name and name.rpartition(".")[2] in _KINDS else f"{name}.service"


def look(name: str) -> Unit:
    name = full_name(name)
    if not os.path.isdir("/run/systemd/system"):
        raise TronaError(f"Cannot manage {name}: this host was not booted with systemd.")
    if "@." in name:  # a template has only a file
        return Unit(name, _file_state(name))
    lines = output_of("systemctl", "show", f"--property={_PROPERTIES}", "--", name).splitlines()
    shown = dict(line.partition("=")[::2] for line in lines)
    file_state, is_loaded = _file_state(shown["Id"]), shown["LoadState"] != "not-found"
    is_stale = shown["NeedDaemonReload"] == "yes" or (bool(file_state) and not is_loaded)
    return Unit(shown["Id"], file_state, shown["ActiveState"], is_loaded, is_stale, shown["InvocationID"])


def _file_state(name: str) -> str:
    return ask("systemctl", "is-enabled", "--", name).stdout.strip().removeprefix("not-found")


def mask_path(name: str, runtime: bool) -> str:
    return f"/{'run' if runtime else 'etc'}/systemd/system/{full_name(name)}"


def is_masked(name: str, runtime: bool) -> bool:
    return os.path.realpath(mask_path(name, runtime)) == os.devnull


def set_mask(name: str, mask: bool, runtime: bool) -> None:
    output_of("systemctl", "mask" if mask else "unmask", *["--runtime"] * runtime, "--", full_name(name))


def reload_units() -> None:
    output_of("systemctl", "daemon-reload")


def control(verb: str, name: str, *, no_block: bool = False) -> None:
    """Start, stop, enable and so on, as the unit's files now stand."""
    if (unit := look(name)).is_stale:
        reload_units()
    finished = ask("systemctl", "--no-ask-password", *["--no-block"] * no_block, verb, "--", unit.name)
    if finished.retcode:
        raise TronaError(f"{failure(f'systemctl {verb} {unit.name}', finished)}{_last_words(unit.name)}")


def confirm_running(name: str, seconds: float) -> None:
    """systemd calls a simple service started before its program has read its config, so look again in a while."""
    started = look(name)
    time.sleep(seconds)
    if not (unit := look(name)).is_running or unit.invocation != started.invocation:
        raise TronaError(f"Service {name} did not stay running.{_last_words(unit.name)}")


def _last_words(name: str) -> str:
    said = ask("journalctl", "--quiet", "--output=cat", f"--lines={_JOURNAL_LINES}", f"--unit={name}").stdout.strip()
    return f"\nThe end of its journal:\n{said}" if said else ""


def all_names() -> list[str]:
    """Of every unit file, and without `.service`."""
    listing = output_of("systemctl", "list-unit-files", "--no-legend", "--full")
    return sorted({line.split()[0].removesuffix(".service") for line in listing.splitlines() if line.strip()})
