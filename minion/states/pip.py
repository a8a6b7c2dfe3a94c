"""Keep Python packages installed or removed."""

import dataclasses
import os
import re
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ...common.states.plan import Done, Plan, state
from ..host.software.pip import Installation, Pip, is_met, name_among, packages_listed_in, parsed
from ..host.software.programs import require_values

# Most of these are options that pip itself has dropped.
_LACKS = """use_wheel no_use_wheel repo mirrors build download download_cache no_install no_download install_options
    global_options allow_all_external allow_external allow_unverified process_dependency_links use_vt"""


@dataclasses.dataclass(kw_only=True)
class _Installed(Installation):
    name: str
    pip_bin: str | None = None  # the older name of bin_env

    def __post_init__(self) -> None:
        self.bin_env = self.bin_env or self.pip_bin or self.bin_env
        if self.pkgs is None and not (self.requirements or self.editable):
            self.pkgs = [self.name]


def _is_empty_list(context: Context, *keys: str) -> bool:
    """Whether the state has these lists with nothing in them, and no `name`. Its id then names no package."""
    written = context.state.state.args if context.state and context.state.state.module == "pip" else {}
    lists = [written[key] for key in keys if key in written]
    return bool(lists) and not any(lists) and "name" not in written


@state(lacks=_LACKS, check=lambda context, given: _Installed(**given).check(context))
@takes_fields_of(_Installed)
def installed(context: Context, wanted: _Installed) -> Plan:
    """Have the package `name`, or else `pkgs`, `requirements` or `editable`. `bin_env` says in which Python."""
    if _is_empty_list(context, "pkgs", "requirements", "editable") or not (asked := wanted.asked_for(context)):
        return Plan("No packages to install")
    pip = wanted.pip(context)
    before, is_forced = wanted.installed(pip), wanted.force_reinstall or wanted.ignore_installed
    if not (wanted.upgrade or is_forced) and all(is_met(text, before) for text in asked):
        return Plan("All specified packages are already installed")
    missing = [text for text in asked if is_forced or is_met(text, before) is False]

    def install() -> Done:
        fault = wanted.run(context, pip)
        after = wanted.installed(pip)
        new = {name for name in after if after[name] != before.get(name)}
        named = {name_among(text, after): parsed(text) for text in wanted.pkgs or ()}
        spelt = {name: requirement.name for name, requirement in named.items() if requirement}
        # A path or a URL does not say which package it is, so all that came with one is reported.
        reported = {*filter(None, named.keys() & new), *(new if None in named else ())}
        reported |= set(filter(None, named if is_forced else ()))
        packages = [f"{spelt.get(name, name)}=={after[name]}" for name in sorted(reported)]
        changes = _changes(wanted, packages, bool(new or is_forced))
        if not wanted.extra_args and (old := [t for t in asked if name_among(t, after) and is_met(t, after) is False]):
            fault = f"pip succeeded, but Python finds another version before it: {', '.join(old)} is not met."
        if fault:
            return Done(fault, changes, succeeded=False)
        return Done("All packages were successfully installed" if changes else "All packages are up-to-date", changes)

    changes = _changes(wanted, [text for text in missing if text in (wanted.pkgs or ())], bool(missing))
    return Plan("pip would be run.", changes, install, opaque=True, unknown="what pip chooses to install.")


def _changes(wanted: Installation, packages: list[str], has_changed: bool) -> dict[str, Any]:
    others = [key for key in ("requirements", "editable") if has_changed and getattr(wanted, key)]
    return dict.fromkeys(packages, "Installed") | dict.fromkeys(others, True)


def _check_removed(_: Context, given: dict[str, Any]) -> None:
    require_values(name=given["name"], requirements=given.get("requirements"))
    if not given.get("bin_env", "given"):
        raise TronaError("'bin_env' is blank. Leave it out to remove packages from Trona's own Python.")


@state(lacks="log proxy timeout use_vt", check=_check_removed)
def removed(
    context: Context,
    name: str,
    requirements: str | None = None,
    bin_env: str | None = None,
    user: str | None = None,
    cwd: str | None = None,
) -> Plan:
    """Do not have the package `name`, or those of `requirements`."""
    pip = Pip(context, bin_env, user, cwd=cwd)
    if requirements:
        url = requirements if "://" in requirements else os.path.join(cwd or "/", requirements)
        asked = list(map(_package_of, packages_listed_in(context, url)))
    elif _is_empty_list(context, "requirements"):
        asked = []
    else:
        asked = [_package_of(text) for text in ([name] if parsed(name) else re.split(r",(?!\s*[<>=!~])", name))]
    before = pip.installed()
    if not (
        found := {
            text: each for text in asked if is_met(text, before) is not False and (each := name_among(text, before))
        }
    ):
        return Plan("The package is not installed")

    def remove() -> None:
        pip.run("uninstall", "--yes", "--", *found.values())
        # pip passes over a package outside the environment, and another copy may lie behind the one that it removes.
        after = pip.installed()
        if left := [text for text in found if is_met(text, after) is not False and name_among(text, after)]:
            raise TronaError(f"{', '.join(left)} is still installed, in a place from which pip did not remove it.")

    listed = ", ".join(found)
    return Plan(f"{listed} would be removed", dict.fromkeys(found, "Removed"), remove, f"{listed} was removed")


def _package_of(text: str) -> str:
    if egg := re.search(r"[#&]egg=([\w.-]+)", text):
        return egg[1]
    if not parsed(text := text.strip()):
        raise TronaError(f"{text!r} does not name a package, so it cannot be removed. Give the package's name.")
    return text
