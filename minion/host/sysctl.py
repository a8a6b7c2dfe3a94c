"""Kernel parameters, in /proc/sys and in the files that set them at boot."""

import contextlib
import os
import re
from pathlib import Path
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Done, NotYetError, Plan
from .foresight import follow
from .root import HOST
from .setting_files import edit_step, matching, one_line, read_lines, with_line

_BOOT_FOLDERS = ("/etc/sysctl.d", "/run/sysctl.d", "/usr/local/lib/sysctl.d", "/usr/lib/sysctl.d")  # the first wins
_OLD_CONFIG = "/etc/sysctl.conf"  # systemd reads it only through a link, which Debian 13 lacks
_NUMBER = re.compile(r"-?(0[xX][0-9a-fA-F]+|0[0-7]*|[1-9][0-9]*)")  # as in C
_RANGES = re.compile(r"[1-9][0-9]{0,4}([,-][1-9][0-9]{0,4})+")


def default_config() -> str:
    """Salt's file, so that Trona takes over what Salt has set."""
    return "/etc/sysctl.d/99-salt.conf" if HOST.exists("/run/systemd/system") else _OLD_CONFIG


def path_of(name: str) -> str:
    matching(r"\w[\w-]*([./][\w:@+-]+)+", name, "the name of a kernel parameter, such as vm.swappiness")
    return os.path.join("/proc/sys", _with_slashes(name))


def setting_on(line: str) -> tuple[str, str]:
    """A name and its value. The name is empty for a line that sets nothing."""
    match = re.match(r"\s*-?([^\s#;=]+)\s*=\s*(.*?)\s*$", line, re.ASCII)
    return (match[1], match[2]) if match else ("", "")


def checked(name: str, value: int | str) -> tuple[str, str]:
    return path_of(name), one_line(str(value), f"The value of {name}")


def read(name: str) -> str:
    try:
        return Path(path_of(name)).read_text("utf-8", "surrogateescape").removesuffix("\n")
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        raise TronaError(f"The kernel has no parameter {name}. sysctl.show lists them.") from None
    except OSError as error:
        raise TronaError(f"Cannot read the kernel parameter {name}: {error.strerror}.") from None


def assignment(context: Context, name: str, value: int | str) -> Plan:
    path, text = checked(name, value)
    if not os.path.isfile(path):
        raise NotYetError(f"The kernel has no parameter {name}. Check its spelling, or load its module first.")
    before = context.foreseen.get(("sysctl", path), _held(name))
    if before is not None and _is_held(text, before):
        return Plan("")

    def assign() -> Done | None:
        try:
            Path(path).write_bytes(f"{text}\n".encode(errors="surrogateescape"))
        except OSError as error:
            raise TronaError(f"The kernel refused {name} = {text}: {error.strerror}.") from None
        if (after := _held(name)) is None or _is_held(text, after):
            return None
        return Done(changes={} if after == before else {name: after})  # the kernel has rounded or respelled it

    return Plan("", _changes(name, value), assign, provides={("sysctl", path): text})


def persistence(context: Context, name: str, value: int | str, config: str) -> Plan:
    text = checked(name, value)[1]

    def edit(lines: list[str]) -> tuple[list[str], dict[str, Any]]:
        own = _lines_for(name, lines)
        if own and _words(setting_on(own[-1])[1]) == _words(text):
            return lines, {}
        may_fail = "-" if own and own[-1].lstrip().startswith("-") else ""
        return with_line(lines, own.__contains__, f"{may_fail}{name} = {text}"), _changes(name, value)

    return edit_step(context, config, edit)


def boot_obstacle(context: Context, name: str, value: int | str, config: str) -> str | None:
    """Say why the line in `config` would not decide the value at boot. A file elsewhere has a reader of its own."""
    if not HOST.exists("/run/systemd/system") or not (
        config == _OLD_CONFIG or os.path.dirname(config) in _BOOT_FOLDERS
    ):
        return None
    for path in reversed(_boot_files(context, config)):
        if (real_path := follow(context, path)[0]) == follow(context, config)[0]:
            return None
        with contextlib.suppress(TronaError, OSError):  # a file is masked by a link to /dev/null
            if own := _lines_for(name, read_lines(context, path)):
                if _words(setting_on(own[-1])[1]) == _words(str(value)):
                    return None
                return f"{real_path} sets another value at boot. Remove it there, or give a later file as config."
    return f"systemd does not read {config} at boot. Give a .conf file in /etc/sysctl.d as config."


def _boot_files(context: Context, config: str) -> list[str]:
    """List the files that systemd-sysctl reads, in its order, which is that of their names in all the folders."""
    coming = [config, *(path for kind, path in context.foreseen if kind == "path")]
    files = {
        file: f"{folder}/{file}"
        for folder in reversed(_BOOT_FOLDERS)
        for file in (*HOST.names(folder), *(os.path.basename(one) for one in coming if os.path.dirname(one) == folder))
    }
    return [files[file] for file in sorted(files) if file.endswith(".conf")]


def _lines_for(name: str, lines: list[str]) -> list[str]:
    return [line for line in lines if _with_slashes(setting_on(line)[0]) == _with_slashes(name)]


def _with_slashes(name: str) -> str:
    """Where dots divide a name, a slash stands for a dot, as in net.ipv4.conf.eth0/100.forwarding."""
    return name if re.match(r"[\w-]+/", name) else name.translate(str.maketrans("./", "/."))


def _changes(name: str, value: int | str) -> dict[str, Any]:
    return {name: value if type(value) is int else str(value)}


def _held(name: str) -> str | None:
    """None for a parameter that can only be written, such as vm.drop_caches."""
    with contextlib.suppress(TronaError):
        return read(name)
    return None


def _is_held(text: str, held: str) -> bool:
    """Whether to write `text` would change nothing. The kernel respells numbers and lists of ports."""
    wanted, found = _words(text), _words(held)
    if wanted == found:
        return True
    if _RANGES.fullmatch(text) and _RANGES.fullmatch(held):
        return _members(text) == _members(held)
    if wanted and all(map(_NUMBER.fullmatch, wanted + found)):  # a shorter row sets only the first numbers
        return list(map(_number, wanted)) == list(map(_number, found[: len(wanted)]))
    return False


def _words(text: str) -> list[str]:
    return re.findall(r"\S+", text, re.ASCII)


def _number(word: str) -> int:
    return int(re.sub(r"^(-?)0(?=\d)", r"\g<1>0o", word), 0)


def _members(ranges: str) -> set[int]:
    bounds = (part.split("-") for part in ranges.split(","))
    return {number for ends in bounds for number in range(int(ends[0]), int(ends[-1]) + 1)}
