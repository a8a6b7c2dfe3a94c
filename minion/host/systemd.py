"""Services, through systemctl."""

import collections
import contextlib
import glob
import os
import re
import shlex
import string
import time
from typing import NamedTuple

from ...common.errors import TronaError
from .commands import Account, run
from .root import HOST
from .tools import ask, failure, output_of

_NAME = re.compile(r"\w[\w:.@\\-]*", re.ASCII)
_KINDS = ("service", "socket", "target", "timer", "path", "mount", "automount", "swap", "device", "slice", "scope")
_JOURNAL_LINES = 10
_CHECK_SECONDS = 60
_TRONA_DAEMONS = ("trona-minion", "trona-master", "trona-proxy")
# The settings of [Install] from which `systemctl enable` makes links to the unit itself.
_LINKING = frozenset({"WantedBy", "RequiredBy", "UpheldBy", "Alias"})
# The file states that `systemctl enable` and `disable` cannot change, and those in which `disable` has work to do.
FIXED_STATES = ("static", "generated", "alias")
DISABLEABLE_STATES = ("enabled", "enabled-runtime", "indirect")
RUNNING_VERBS = ("start", "restart", "reload", "reload-or-restart")  # those after which the unit runs its settings


class Unit(NamedTuple):
    name: str  # in full, and the unit's own if it was asked for by an alias
    file_state: str = ""  # see `_file_state`
    activity: str = "inactive"
    is_loaded: bool = False
    is_stale: bool = False  # systemd knows that its files have changed, which it does not always
    invocation: str = ""  # new at each start
    file: str = ""

    @property
    def exists(self) -> bool:
        return self.is_loaded or bool(self.file_state) or not self.is_stopped

    @property
    def is_template(self) -> bool:
        return "@." in self.name

    @property
    def is_running(self) -> bool:
        return self.activity in ("active", "reloading", "refreshing")

    @property
    def is_stopped(self) -> bool:
        """One that waits to be restarted is neither this nor running."""
        return self.activity in ("inactive", "failed")

    @property
    def is_enabled(self) -> bool:
        """Whether `systemctl enable` has nothing left to do. A unit that is enabled only until the next boot is not."""
        return self.file_state in ("enabled", *FIXED_STATES)


def full_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise TronaError(f"'{name}' is not the name of a service.")
    return name if "." in name and name.rpartition(".")[2] in _KINDS else f"{name}.service"


def is_booted() -> bool:
    return os.path.isdir("/run/systemd/system")


def look(name: str) -> Unit:
    name = full_name(name)
    if not is_booted():
        raise TronaError(f"Cannot manage {name}: this host was not booted with systemd.")
    if (template := Unit(name)).is_template:  # it has only a file
        return template._replace(file_state=_file_state(name))
    shown = _properties(name, "Id", "LoadState", "ActiveState", "NeedDaemonReload", "InvocationID", "FragmentPath")
    file_state, is_loaded = _file_state(shown["Id"]), shown["LoadState"] != "not-found"
    is_stale = shown["NeedDaemonReload"] == "yes" or (bool(file_state) and not is_loaded)
    return Unit(
        shown["Id"], file_state, shown["ActiveState"], is_loaded, is_stale, shown["InvocationID"], shown["FragmentPath"]
    )


def _properties(name: str, *keys: str) -> dict[str, str]:
    lines = output_of("systemctl", "show", f"--property={','.join(keys)}", "--", name).splitlines()
    return dict.fromkeys(keys, "") | dict(line.partition("=")[::2] for line in lines)


def _file_state(name: str, askers: tuple[str, ...] = ()) -> str:
    """Give the word of `systemctl is-enabled`, "" if there is no unit file, or "bad" if systemctl cannot tell.

    Some words do not say whether `enable` and `disable` would change anything, so the unit's file decides: `linked`
    and `enabled-runtime` become `static` if there is nothing to enable, as with rc-local, which a generator links.
    `indirect` is kept for a unit that is enabled in part.
    """
    answer = ask("systemctl", "is-enabled", "--", name)
    state = answer.stdout.strip()
    if state == "not-found" or (not state and "No such file or directory" in answer.stderr):
        return ""
    if state == "indirect":
        return _indirect_state(name, askers)
    if state.startswith(("linked", "enabled-runtime")) and not _install_settings(name).keys() & {*_LINKING, "Also"}:
        return "static"
    if state == "enabled" and _has_only_its_alias(name):
        return "indirect"
    return state or "bad"


def _has_only_its_alias(name: str) -> bool:
    """The link of an `Alias=` is enough for systemctl to say `enabled`, though it starts nothing at boot."""
    if Unit(name).is_template or boot_link(name):
        return False
    with contextlib.suppress(TronaError):  # an init script has no unit file until systemd reloads
        return bool(_install_settings(name).keys() & _LINKING - {"Alias"})
    return False


def _indirect_state(name: str, askers: tuple[str, ...]) -> str:
    """systemd says `indirect` of a unit that has only `Also=`, and of one that is linked only under other names."""
    settings = _install_settings(name)
    if not settings.keys() & _LINKING:
        partners = (partner for partner in settings.get("Also", ()) if partner not in (name, *askers))
        states = {_file_state(partner, (name, *askers)) for partner in partners}
        states -= {"", "masked", "masked-runtime", *FIXED_STATES}
        return "indirect" if len(states) > 1 else states.pop() if states else "static"
    if Unit(name).is_template:  # the other names are its instances
        return "indirect" if "DefaultInstance" in settings else "enabled"
    return "disabled"


def _install_settings(name: str) -> dict[str, list[str]]:
    """Read the [Install] sections of a unit's file and its drop-ins."""
    stem = name.rpartition(".")[0]
    specifiers = {"%n": name, "%N": stem, "%p": stem.partition("@")[0], "%i": stem.partition("@")[2]}
    settings: dict[str, list[str]] = {}
    section = ""
    for line in output_of("systemctl", "cat", "--", name).replace("\\\n", " ").splitlines():
        key, is_setting, value = (part.strip() for part in line.partition("="))
        if key.startswith("["):
            section = key
        elif section == "[Install]" and is_setting:
            words = re.sub("%[nNpi]", lambda found: specifiers[found[0]], value).split()
            settings[key] = settings.get(key, []) + words if words else []  # an empty value clears the list
    return {key: words for key, words in settings.items() if words}


def require_known_state(unit: Unit) -> None:
    if unit.file_state == "bad":
        raise failure(f"systemctl is-enabled {unit.name}", ask("systemctl", "is-enabled", "--", unit.name))


def boot_link(name: str, folder: str = "/etc") -> str | None:
    """Find a link by which another unit starts this one. systemctl overlooks those in /usr, and any under a mask."""
    patterns = (f"{folder}/systemd/system/*.{kind}/{name}" for kind in ("wants", "requires", "upholds"))
    return next((link for pattern in patterns for link in glob.iglob(pattern)), None)


def mask_path(name: str, runtime: bool) -> str:
    return f"/{'run' if runtime else 'etc'}/systemd/system/{full_name(name)}"


def is_masked(name: str, runtime: bool) -> bool:
    """An empty file is a mask too."""
    path = mask_path(name, runtime)
    return os.path.realpath(path) == os.devnull or (os.path.isfile(path) and not os.path.getsize(path))


def set_mask(name: str, mask: bool, runtime: bool) -> None:
    output_of("systemctl", "mask" if mask else "unmask", *["--runtime"] if runtime else [], "--", full_name(name))


def reload_units() -> None:
    output_of("systemctl", "daemon-reload")


def control(verb: str, name: str, *, no_block: bool = False, is_reloaded: bool = False) -> None:
    """Start, stop, enable and so on, as the unit's files now stand.

    `is_reloaded` says that nothing has changed on the host since systemd last read its units.
    """
    # NeedDaemonReload misses a new drop-in folder, a new overriding file, a file with an old date and a generator's
    # input. So root, who is always allowed to, reloads before anything that runs the unit's settings.
    if (unit := look(name)).is_stale or (verb in RUNNING_VERBS and not is_reloaded and os.geteuid() == 0):
        reload_units()
        unit = look(name)
    if verb == "disable":
        return _disable(unit)
    if verb in RUNNING_VERBS and verb != "start" and unit.is_running:
        check_trona_config(unit.name, f"{unit.name} was left as it is")
    _systemctl(verb, unit.name, *["--no-block"] if no_block else [])
    if verb == "enable" and not (unit := look(name)).is_enabled:
        raise TronaError(f"{unit.name} is still {unit.file_state} after systemctl enable. Check its [Install] section.")
    return None


def _systemctl(verb: str, name: str, *flags: str) -> None:
    if (finished := ask("systemctl", "--no-ask-password", *flags, verb, "--", name)).retcode:
        raise TronaError(f"{failure(f'systemctl {verb} {name}', finished)}{_last_words(name)}")


def _disable(unit: Unit) -> None:
    """Remove the unit's links in /etc and in /run. If its own file is a link, systemctl removes that too: keep it."""
    target = os.readlink(unit.file) if os.path.islink(unit.file) else None
    for flags in ([], ["--runtime"]):
        _systemctl("disable", unit.name, *flags)
        if target and not os.path.lexists(unit.file):
            os.symlink(target, unit.file)
            reload_units()
        if (state := _file_state(unit.name)) not in DISABLEABLE_STATES:
            return
    raise TronaError(f"{unit.name} is still {state} after systemctl disable, as a generator links it. Mask it instead.")


def check_trona_config(name: str, consequence: str) -> None:
    """Raise if the unit runs one of Trona's daemons, and that would not start again: no job could then repair it.

    The check is the unit's own command with `--check-config`, as the unit's user.
    """
    shown = _properties(name, "ExecStart", "User", "Group", "Environment", "MainPID", "WorkingDirectory")
    command = re.search(r"path=(.*?) ; argv\[\]=\S+(.*?) ; ignore_errors=", shown["ExecStart"])
    if not command or os.path.basename(command[1]) not in _TRONA_DAEMONS or os.geteuid() != 0:
        return
    # The running process has what an EnvironmentFile sets.
    running = os.fsdecode(HOST.read_bytes(f"/proc/{shown['MainPID']}/environ")).split("\0")
    env = dict(entry.split("=", 1) for entry in (*running, *shlex.split(shown["Environment"])) if "=" in entry)
    variables = collections.defaultdict(str, env)
    argv = [command[1], *string.Template(command[2]).safe_substitute(variables).split(), "--check-config"]
    folder = shown["WorkingDirectory"] if os.path.isabs(shown["WorkingDirectory"]) else "/"
    account = Account.named(shown["User"], shown["Group"])
    if (checked := run(argv, env=env, cwd=folder, account=account, timeout=_CHECK_SECONDS)).retcode:
        raise TronaError(
            f"{consequence}, since {' '.join(argv)} fails, and the daemon would not start again. "
            f"Correct this before the next boot:\n{checked.cut_short or checked.stderr.strip()}"
        )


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
    """List every unit file and every loaded instance of a template, without `.service`."""
    files = output_of("systemctl", "list-unit-files", "--no-legend", "--full")
    instances = output_of("systemctl", "list-units", "--all", "--plain", "--no-legend", "--full", "--", "*@*")
    return sorted(
        {line.split()[0].removesuffix(".service") for line in (files + instances).splitlines() if line.strip()}
    )
