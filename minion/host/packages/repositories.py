"""Plans that add, change and remove the repositories of apt and dnf."""

import dataclasses
import glob
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.states.plan import Plan
from ..foresight import PathInfo, content_of, follow, look
from ..ini_file import IniFile
from ..writing import edit_plan, new_file_info, replace_file
from . import apt_sources
from .apt_sources import Source

_APT_MAIN_FILE = "/etc/apt/sources.list"
_APT_FOLDER = "/etc/apt/sources.list.d"
_DNF_FOLDER = "/etc/yum.repos.d"
_MIRROR_KEYS = ("baseurl", "mirrorlist", "metalink")


def source_plan(context: Context, name: str, wanted: Source, file: str | None, clean_file: bool) -> Plan:
    paths = [file] if file else _apt_files(context)
    found = {path: line[1] for path in paths if (line := apt_sources.find(_text(context, path), wanted))}
    path = min(found, key=lambda path: found[path].disabled, default=file or _APT_MAIN_FILE)
    plan = _edit(context, path, lambda text: str(wanted) if clean_file else apt_sources.with_source(text, wanted))
    differences = _differences(found[path].settings(), wanted.settings()) if path in found else {}
    return _reporting(plan, differences or {"repo": name})


def source_removals(context: Context, name: str, unwanted: Source, file: str | None) -> list[Plan]:
    paths = [file] if file else _apt_files(context)
    return [_removal(context, name, path, lambda text: apt_sources.without_source(text, unwanted)) for path in paths]


def section_plan(context: Context, name: str, options: dict[str, str], file: str | None) -> Plan:
    """Options that are not named stay, but for another way to find the mirrors."""
    holders = (path for path in _files(context, _DNF_FOLDER, ".repo") if name in _ini(context, path).sections)
    path = file or next(holders, f"{_DNF_FOLDER}/{name}.repo")
    ini = _ini(context, path)
    before, has_mirrors = ini.options(name), not options.keys().isdisjoint(_MIRROR_KEYS)
    if is_new := name not in ini.sections:
        if not has_mirrors:
            raise TronaError(f"The new repository '{name}' needs one of {', '.join(_MIRROR_KEYS)}.")
        ini.add_section(name)
        options = {"name": name} | options
    for key in _MIRROR_KEYS:
        if has_mirrors and key not in options:
            ini.remove_option(name, key)
    for key, value in options.items():
        ini.set_option(name, key, value)
    plan = _edit(context, path, lambda _: ini.text)
    return _reporting(plan, {"repo": name} if is_new else _differences(before, ini.options(name)))


def section_removals(context: Context, name: str, file: str | None) -> list[Plan]:
    def without(text: str) -> str:
        (ini := IniFile(text)).remove_section(name)
        return ini.text

    return [
        _removal(context, name, path, without) for path in ([file] if file else _files(context, _DNF_FOLDER, ".repo"))
    ]


def checked_id(name: str) -> str:
    if not re.fullmatch(r"\w[\w.:-]*", name, re.ASCII):
        raise TronaError(f"'{name}' is not a repository's id for dnf. Use letters, digits and _.:- only.")
    return name


def key_plan(context: Context, path: str, key: bytes) -> Plan:
    if (before := content_of(context, path)) == key:
        return Plan("")
    real_path, info = follow(context, path)[0], _readable_by_all()

    def write() -> None:
        if not os.path.isdir(folder := os.path.dirname(real_path)):
            os.mkdir(folder)
            os.chmod(folder, 0o755)
        replace_file(real_path, key, info)

    changes = {"key": {"old": path if before else "", "new": path}}
    return Plan("", changes, write, provides={("path", real_path): info._replace(content=key)})


def deletion(context: Context, path: str, changes: dict[str, Any]) -> Plan:
    if not look(context, path):
        return Plan("")
    return Plan("", changes, lambda: os.unlink(path), provides={("path", os.path.normpath(path)): None})


def _removal(context: Context, name: str, path: str, edit: Callable[[str], str]) -> Plan:
    """A file that is left empty goes too."""
    before = _text(context, path)
    if (after := edit(before)) != before and not after.strip() and path != _APT_MAIN_FILE:
        return deletion(context, path, {"repo": name})
    return _reporting(_edit(context, path, lambda _: after), {"repo": name})


def _edit(context: Context, path: str, edit: Callable[[str], str]) -> Plan:
    return edit_plan(context, path, edit, if_missing=_readable_by_all(), show_diff=False)


def _readable_by_all() -> PathInfo:
    return new_file_info(mode=0o644)  # apt checks signatures as a user of its own


def _reporting(plan: Plan, changes: dict[str, Any]) -> Plan:
    return dataclasses.replace(plan, changes=changes) if plan.action else plan


def _differences(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    changed = (key for key in before | after if before.get(key) != after.get(key))
    return {key: {"old": before.get(key), "new": after.get(key)} for key in changed}


def apt_texts(context: Context) -> list[str]:
    """Of every file of sources, in either of apt's formats."""
    return [_text(context, path) for path in (*_apt_files(context), *_files(context, _APT_FOLDER, ".sources"))]


def _apt_files(context: Context) -> list[str]:
    return [_APT_MAIN_FILE, *_files(context, _APT_FOLDER, ".list")]


def _files(context: Context, folder: str, suffix: str) -> Sequence[str]:
    foreseen = {path for kind, path in context.foreseen if kind == "path" and os.path.dirname(path) == folder}
    return sorted(path for path in {*glob.glob(f"{folder}/*"), *foreseen} if path.endswith(suffix))


def _text(context: Context, path: str) -> str:
    return (content_of(context, path) or b"").decode(errors="surrogateescape")


def _ini(context: Context, path: str) -> IniFile:
    return IniFile(_text(context, path), no_spaces=not _text(context, path))
