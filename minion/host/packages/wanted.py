"""The packages that a state or a function names."""

import re
import shutil
from pathlib import Path
from typing import Any

from ....common.disk import make_private_folder
from ....common.errors import TronaError
from ....common.functions.context import Context
from ..files.sources import Source, check_sources
from .backend import Backend, Target
from .versions import conditions_in

LATEST = "latest"
Listed = list[str | dict[str, str | None]]  # names, each alone or with its version

# A hyphen at the start would make it an option, and apt removes a package that has one at the end.
_NAME = re.compile(r"\w[\w+.:()-]*(?<!-)", re.ASCII)


def checked_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise TronaError(
            f"'{name}' is not a package's name. Give several in `pkgs`, and a version apart from the name."
        )
    return name


def named(name: str | None, version: str | None, pkgs: Listed | None) -> dict[str, str]:
    """The condition on each package's version, or "" for none. `pkgs` replaces `name` and `version`."""
    if pkgs is None and name is None:
        raise TronaError("Name a package, or give several in `pkgs`.")
    wanted: dict[str, str] = {}
    for entry in [{name or "": version}] if pkgs is None else pkgs:
        for package, condition in (entry if isinstance(entry, dict) else {entry: ""}).items():
            if condition:
                conditions_in(condition)
            wanted[checked_name(package)] = condition or wanted.get(package, "")
    return wanted


def check_upgrade_source(fromrepo: str | None) -> None:
    if not (fromrepo or "").strip():
        raise TronaError("`fromrepo` is blank. Leave it out to upgrade from every repository.")


def check_names(context: Context, arguments: dict[str, Any]) -> list[str]:
    """For the validators. Gives warnings."""
    if "pkgs" not in arguments and "sources" not in arguments:
        named(arguments["name"], arguments.get("version"), None)
    named(None, None, arguments.get("pkgs") or [])
    if arguments.get("pkgs") is not None and arguments.get("sources") is not None:
        raise TronaError("give `pkgs` or `sources`, not both.")
    for entry in arguments.get("sources") or ():
        for name, url in entry.items():
            checked_name(name)
            check_sources(context, [Source(url, skip_verify=True)])
    is_unused = arguments.get("version") and (arguments.get("pkgs") or arguments.get("sources"))
    return ["`version` is only for `name`. In `pkgs`, write each entry as `name: version`."] if is_unused else []


def package_files(context: Context, backend: Backend, sources: list[dict[str, str]]) -> list[Target]:
    targets = []
    for name, source in (pair for entry in sources for pair in entry.items()):
        file = _fetched(context, source, f"{checked_name(name)}{backend.suffix}")
        if (target := backend.inspect(file)).name != backend.normalize(name):
            raise TronaError(f"{source} holds the package '{target.name}'. Use that name in `sources`, not '{name}'.")
        targets.append(target)
    return targets


def _fetched(context: Context, url: str, file_name: str) -> Path:
    """A copy in the cache, since apt and dnf know a package file by its suffix."""
    (source := Source(url, skip_verify=True)).check()
    data = source.content(context).get()
    copy = make_private_folder(context.config.cache_path / "packages") / file_name
    if isinstance(data, bytes):
        copy.write_bytes(data)
    else:
        shutil.copyfile(data, copy)
    return copy
