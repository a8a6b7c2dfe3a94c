"""Plans that add, change and remove the sections of dnf's .repo files."""

import re
from typing import Any

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.secrets import MASK
from ....common.states.plan import Plan
from ..edit_locks import locked_plan
from ..ini_file import IniFile
from ..writing import read_text
from .repositories import differences, files_in, rewriting

_FOLDER = "/etc/yum.repos.d"
_DNF5_OVERRIDES = "/etc/dnf/repos.override.d"
_MIRROR_KEYS = ("baseurl", "mirrorlist", "metalink")
_CHECKS = ("gpgcheck", "repo_gpgcheck", "sslverify")
_BOOLEANS = {"yes": "1", "true": "1", "on": "1", "no": "0", "false": "0", "off": "0"}


def checked_id(name: str) -> str:
    if not re.fullmatch(r"\w[\w.:-]*", name, re.ASCII):
        raise TronaError(f"'{name}' is not a repository's id for dnf. Use letters, digits and _.:- only.")
    return name


def as_written(options: dict[str, Any]) -> dict[str, str]:
    """A state's options as the file has them. A blank value does not turn a check off."""
    texts = {key: " ".join(value) if isinstance(value, list) else value for key, value in options.items()}
    return {
        key: _normal(key, str(text))
        for key, text in texts.items()
        if text is not None and (text != "" or key not in _CHECKS)
    }


def _normal(key: str, value: str) -> str:
    return value if key.endswith(("name", "password")) else _BOOLEANS.get(value.lower(), value)


def section_plan(context: Context, name: str, options: dict[str, str], file: str | None) -> Plan:
    """A repository is changed where dnf finds it, since dnf passes over a second one with its id."""

    def make_plan() -> Plan:
        files = _read(context, [*files_in(context, _FOLDER, ".repo"), *_given(file)])
        if holders := {path: ini for path, ini in files.items() if name in ini.sections}:
            changes = {key: pair for ini in holders.values() for key, pair in _update(ini, name, options).items()}
        else:
            holders, changes = _read(context, _given(file) or [f"{_FOLDER}/{name}.repo"]), {"repo": name}
            for ini in holders.values():
                _add(ini, name, options)
        overrides = _read(context, files_in(context, _DNF5_OVERRIDES, ".repo"))
        for ini in overrides.values():  # what `dnf5 config-manager setopt` has set goes before the repository's file
            changes |= _set(
                ini, name, {k: v for k, v in ({"enabled": "1"} | options).items() if k in ini.options(name)}
            )
        return rewriting(context, {path: ini.text for path, ini in (holders | overrides).items()}, changes)

    return locked_plan(context, _FOLDER, make_plan)


def removal_plan(context: Context, name: str, file: str | None) -> Plan:
    def make_plan() -> Plan:
        files = _read(context, _given(file) or files_in(context, _FOLDER, ".repo"))
        holders = {path: ini for path, ini in files.items() if name in ini.sections}
        for ini in holders.values():
            ini.remove_section(name)
        return rewriting(context, {path: ini.text for path, ini in holders.items()}, {"repo": name})

    return locked_plan(context, _FOLDER, make_plan)


def _given(file: str | None) -> list[str]:
    """dnf reads only .repo files. Any other is the file for apt, in a state that serves both families."""
    return [file] if file and file.endswith(".repo") else []


def _read(context: Context, paths: list[str]) -> dict[str, IniFile]:
    texts = {path: read_text(context, path) for path in paths}
    return {path: IniFile(text, no_spaces=not text) for path, text in texts.items()}


def _add(ini: IniFile, name: str, options: dict[str, str]) -> None:
    if not any(map(options.get, _MIRROR_KEYS)):
        raise TronaError(f"The new repository '{name}' needs one of {', '.join(_MIRROR_KEYS)}.")
    ini.add_section(name)
    _update(ini, name, {"name": name} | options)


def _update(ini: IniFile, name: str, options: dict[str, str]) -> dict[str, Any]:
    """Options that are not named stay, but for `enabled` and for another way to find the mirrors."""
    before = ini.options(name)
    has_mirrors = any(map(options.get, _MIRROR_KEYS))
    dropped = [key for key in _MIRROR_KEYS if not options.get(key) and (has_mirrors or key in options)]
    if dropped and not has_mirrors and not any(before.get(key) for key in _MIRROR_KEYS if key not in dropped):
        raise TronaError(f"`{dropped[0]}` is blank, which would leave the repository '{name}' with no address.")
    for key in dropped:
        ini.remove_option(name, key)
    enabling = {"enabled": "1"} if "enabled" in before else {}
    changes = _set(ini, name, {key: value for key, value in (enabling | options).items() if key not in dropped})
    return differences({key: before.get(key) for key in dropped}, {}) | changes


def _set(ini: IniFile, name: str, options: dict[str, str]) -> dict[str, Any]:
    before = ini.options(name)
    for key, value in options.items():
        if key not in before or _normal(key, before[key] or "") != value:
            ini.set_option(name, key, value)
    changes = differences(before, ini.options(name))
    return {key: dict.fromkeys(pair, MASK) if key.endswith("password") else pair for key, pair in changes.items()}
