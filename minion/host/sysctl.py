"""Kernel parameters, in /proc/sys and in the files that set them at boot."""

import os
import re
from pathlib import Path

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import NotYetError, Plan
from .root import HOST
from .setting_files import matching, one_line


def default_config() -> str:
    """Salt's file, so that Trona takes over what Salt has set."""
    return "/etc/sysctl.d/99-salt.conf" if HOST.exists("/run/systemd/system") else "/etc/sysctl.conf"


def path_of(name: str) -> str:
    """Where dots divide a name, a slash stands for a dot, as in net.ipv4.conf.eth0/100.forwarding."""
    matching(r"\w[\w-]*([./][\w:@+-]+)+", name, "the name of a kernel parameter, such as vm.swappiness")
    return os.path.join("/proc/sys", name if re.match(r"[\w-]+/", name) else name.translate(str.maketrans("./", "/.")))


def setting_on(line: str) -> tuple[str, str]:
    """A name and its value. The name is empty for a line that sets nothing."""
    match = re.match(r"\s*-?([^\s#;=]+)\s*=(.*)", line)
    return (match[1], match[2].strip()) if match else ("", "")


def checked(name: str, value: int | str) -> tuple[str, str]:
    return path_of(name), one_line(str(value), f"The value of {name}")


def assignment(context: Context, name: str, value: int | str) -> Plan:
    path, text = checked(name, value)
    if not os.path.isfile(path):
        raise NotYetError(f"The kernel has no parameter {name}. Check its spelling, or load its module first.")
    if context.foreseen.get(("sysctl", path), HOST.read(path)).split() == text.split():
        return Plan("")

    def assign() -> None:
        try:
            Path(path).write_bytes(f"{text}\n".encode())
        except OSError as error:
            raise TronaError(f"The kernel refused {name} = {text}: {error.strerror}.") from None

    return Plan("", {name: value}, assign, provides={("sysctl", path): text})
