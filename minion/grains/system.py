"""Grains of the kernel, the init system, and the process that the minion runs in."""

import contextlib
import grp
import locale
import os
import pwd
import re
import sys
import time
from typing import Any

from ...common import SALT_VERSION, VERSION
from ..host.root import Root

INIT_PROGRAMS = {
    "supervisord": "supervisord",
    "dumb-init": "dumb-init",
    "tini": "tini",
    "runit": "runit",
    "my_init": "runit",
}


def system_grains(root: Root) -> dict[str, Any]:
    uname = os.uname()
    grains: dict[str, Any] = {
        "kernel": uname.sysname,
        "kernelrelease": uname.release,
        "kernelversion": uname.version,
        "kernelparams": _kernel_parameters(root.read("/proc/cmdline")),
        "nodename": uname.nodename,
        "cpuarch": uname.machine,
        "init": _init(root),
        "transactional": root.which("transactional-update") is not None,
        "ps": "ps -efHww",
    }
    if machine_id := root.read("/etc/machine-id") or root.read("/var/lib/dbus/machine-id"):
        grains["machine_id"] = machine_id
    return grains | _systemd(root) | _selinux(root) | own_versions() | _python() | _environment() | _account()


def _kernel_parameters(command_line: str) -> list[list[str | None]]:
    """`[name, value]` pairs. As in Salt, a value that itself holds `=` (`root=UUID=...`) is None."""
    words = re.findall(r'(?:[^\s"]|"[^"]*"?)+', command_line)
    parts = (word.replace('"', "").split("=") for word in words)
    return [[name, values[0] if len(values) == 1 else None] for name, *values in parts]


def _init(root: Root) -> str:
    if root.exists("/run/systemd/system"):
        return "systemd"
    words = root.read("/proc/1/cmdline").replace("\0", " ").split()
    if words and (words[0] == "init" or words[0].endswith("bin/init")):
        program = root.read_bytes(words[0] if "/" in words[0] else "/sbin/init").lower()
        return next((name for name in ("upstart", "sysvinit", "systemd") if name.encode() in program), "unknown")
    # The second word counts too, because a script comes after its interpreter.
    names = (os.path.basename(word) for word in words[:2])
    return next((INIT_PROGRAMS[name] for name in names if name in INIT_PROGRAMS), "unknown")


def _systemd(root: Root) -> dict[str, Any]:
    found = re.match(r"systemd (\S+).*\n(.*)", root.output("systemctl", "--version"))
    return {"systemd": {"version": found[1], "features": found[2]}} if found else {}


def _selinux(root: Root) -> dict[str, Any]:
    if not root.which("selinuxenabled"):
        return {}
    mode = {"1": "Enforcing", "0": "Permissive"}.get(root.read("/sys/fs/selinux/enforce"), "Disabled")
    return {"selinux": {"enabled": mode != "Disabled", "enforced": mode}}


def own_versions() -> dict[str, Any]:
    return {
        "tronaversion": VERSION,
        "saltversion": ".".join(map(str, SALT_VERSION)),
        "saltversioninfo": list(SALT_VERSION),
    }


def _python() -> dict[str, Any]:
    return {
        "pythonversion": list(sys.version_info),
        "pythonexecutable": sys.executable,
        "pythonpath": list(sys.path),
    }


def _environment() -> dict[str, Any]:
    path = os.environb.get(b"PATH", b"").decode(errors="replace").strip()
    try:
        language, encoding = locale.getlocale()
    except ValueError:  # a locale that the C library has and Python cannot name
        language = encoding = "unknown"
    return {
        "path": path,
        "systempath": path.split(os.pathsep),
        "shell": os.environ.get("SHELL", "/bin/sh"),
        "locale_info": {
            "defaultlanguage": language,
            "defaultencoding": encoding,
            "detectedencoding": sys.getfilesystemencoding(),
            "timezone": time.localtime().tm_zone,
        },
    }


def _account() -> dict[str, Any]:
    uid, gid = os.geteuid(), os.getegid()
    grains = {"uid": uid, "gid": gid, "username": str(uid), "groupname": str(gid)}
    # A container may run under ids that have no names.
    with contextlib.suppress(KeyError):
        grains["username"] = pwd.getpwuid(uid).pw_name
    with contextlib.suppress(KeyError):
        grains["groupname"] = grp.getgrgid(gid).gr_name
    return grains
