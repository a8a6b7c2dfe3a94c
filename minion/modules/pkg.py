"""Query and change packages, with apt or dnf."""

import dataclasses
import fnmatch
from glob import has_magic
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ..host.packages import backend_of
from ..host.packages.backend import Backend, Changes, Options, Refresh, Transaction, Verb
from ..host.packages.requests import Installation, carry_out, hold_changes, incomplete_lists, removal
from ..host.packages.wanted import LATEST, Listed, check_upgrade_source, checked_name, named, package_files


@dataclasses.dataclass
class _Install(Options):
    name: str | None = None
    refresh: bool = False
    version: str | None = None
    pkgs: Listed | None = None
    sources: list[dict[str, str]] | None = None
    only_upgrade: bool = False
    update_holds: bool = False


def version(context: Context, *names: str) -> str | dict[str, str]:
    """The installed version of a package, or "". Several names, or a glob such as 'libc*', give a map."""
    backend = backend_of(context)
    installed, answers = backend.database.versions, dict[str, str]()
    for name in names:
        if has_magic(name):
            answers |= {package: installed[package] for package in sorted(fnmatch.filter(installed, name))}
        else:
            answers[name] = installed.get(backend.normalize(name), "")
    return answers if any(map(has_magic, names)) else _one_or_all(answers)


def list_pkgs(context: Context, versions_as_list: bool = False) -> dict[str, str | list[str]]:
    """The version of each installed package."""
    versions = backend_of(context).database.versions
    return {name: found.split(",") if versions_as_list else found for name, found in sorted(versions.items())}


def latest_version(
    context: Context, *names: str, refresh: bool = True, fromrepo: str | None = None
) -> str | dict[str, str]:
    """The version that an install or upgrade would bring, or "" if there is none. Several names give a map."""
    packages = {name: backend_of(context).normalize(checked_name(name)) for name in names}
    backend, options = backend_of(context), Options(fromrepo=fromrepo)
    if refresh:
        _complete(backend.refresh(options))
    candidates, installed = backend.candidates(list(packages.values()), options), backend.database.versions
    newer = {
        name: candidate
        for name, candidate in candidates.items()
        if name not in installed or backend.ordering.compare(candidate, backend.newest(installed[name].split(","))) > 0
    }
    return _one_or_all({name: newer.get(package, "") for name, package in packages.items()})


def list_upgrades(
    context: Context, refresh: bool = True, dist_upgrade: bool = True, fromrepo: str | None = None
) -> dict[str, str]:
    """The packages that an upgrade would bring, with their versions."""
    backend, options = backend_of(context), Options(fromrepo=fromrepo)
    if refresh:
        _complete(backend.refresh(options))
    outcome = backend.simulate(Transaction("upgrade", [], options, dist_upgrade))
    installed = backend.database.versions
    return {name: backend.newest(new.split(",")) for name, new in outcome.items() if new and new != installed.get(name)}


def version_cmp(context: Context, pkg1: str, pkg2: str, ignore_epoch: bool = False) -> int:
    """-1, 0 or 1, as the first version is older than the second, the same, or newer."""
    return backend_of(context).ordering.compare(pkg1, pkg2, ignore_epoch)


def refresh_db(
    context: Context,
    cache_valid_time: float = 0,
    fromrepo: str | None = None,
    enablerepo: list[str] | None = None,
    disablerepo: list[str] | None = None,
) -> dict[str, bool | None]:
    """Fetch the package lists, unless they are younger than cache_valid_time seconds. Fails if a repository is down.

    With apt, gives for each source True if it had news, None if it had none, and False if it was passed over.
    """
    backend, options = backend_of(context), Options(fromrepo=fromrepo, enablerepo=enablerepo, disablerepo=disablerepo)
    backend.forget_refresh()
    return _complete(backend.refresh(options, cache_valid_time)).sources


@takes_fields_of(_Install)
def install(context: Context, given: _Install) -> Changes:
    """Install or upgrade packages, and give the old and new version of each that changed.

    trona '*' pkg.install nginx version='1.22*'
    trona '*' pkg.install pkgs='[curl, {jq: ">=1.6"}]' refresh=True
    trona '*' pkg.install sources='[{tool: salt://tool.deb}]'
    """
    wanted = named(given.name, given.version, given.pkgs) if given.sources is None else {}
    backend = backend_of(context)
    backend.wait()
    upgrades = any(
        condition in ("", LATEST) and backend.normalize(name) in backend.database.versions
        for name, condition in wanted.items()
    )
    failure = backend.refresh(given, of_all=upgrades).failure if given.refresh else ""
    request = Installation(
        backend,
        {name: condition or LATEST for name, condition in wanted.items()},
        given,
        package_files(context, backend, given.sources or []),
        only_upgrade=given.only_upgrade,
        update_holds=given.update_holds,
    )
    return _commit(backend, request.transaction(backend.database.versions), failure if upgrades else "")


def remove(context: Context, name: str | None = None, pkgs: Listed | None = None) -> Changes:
    """Remove packages, and give the old version of each that went."""
    return _remove(backend_of(context), named(name, None, pkgs), "remove")


def purge(context: Context, name: str | None = None, pkgs: Listed | None = None) -> Changes:
    """Like pkg.remove, but with apt the config files go too."""
    return _remove(backend_of(context), named(name, None, pkgs), "purge")


def upgrade(context: Context, refresh: bool = True, dist_upgrade: bool = False, fromrepo: str | None = None) -> Changes:
    """Upgrade every package. With dist_upgrade, apt may also add and remove packages."""
    if fromrepo is not None:
        check_upgrade_source(fromrepo)
    backend, options = backend_of(context), Options(fromrepo=fromrepo)
    backend.wait()
    failure = backend.refresh(options).failure if refresh else ""
    return _commit(backend, Transaction("upgrade", [], options, dist_upgrade), failure)


def hold(context: Context, name: str | None = None, pkgs: Listed | None = None) -> dict[str, Any]:
    """Keep packages at their versions. dnf needs its versionlock plugin for this."""
    return _set_hold(backend_of(context), named(name, None, pkgs), True)


def unhold(context: Context, name: str | None = None, pkgs: Listed | None = None) -> dict[str, Any]:
    """Let held packages be upgraded again."""
    return _set_hold(backend_of(context), named(name, None, pkgs), False)


def _set_hold(backend: Backend, wanted: dict[str, str], is_held: bool) -> dict[str, Any]:
    names = [backend.normalize(name) for name in wanted]
    if due := [name for name in names if backend.is_held(name) != is_held]:
        backend.set_hold(due, is_held)
    changes, word = hold_changes(backend, due, is_held), "held" if is_held else "not held"
    return {
        name: {"name": name, "result": True, "changes": changes.get(name, {}), "comment": f"Package {name} is {word}."}
        for name in names
    }


def _complete(refresh: Refresh) -> Refresh:
    if refresh.failure:
        raise TronaError(incomplete_lists(refresh.failure))
    return refresh


def _remove(backend: Backend, wanted: dict[str, str], verb: Verb) -> Changes:
    backend.wait()
    return _commit(backend, removal(backend, wanted, backend.database.present(verb), verb))


def _commit(backend: Backend, transaction: Transaction | None, refresh_failure: str = "") -> Changes:
    changes, fault = carry_out(backend, transaction) if transaction else ({}, None)
    if refresh_failure and not fault:
        fault = TronaError(incomplete_lists(refresh_failure))
    if fault:
        raise TronaError(f"{fault}\nChanged all the same: {', '.join(changes)}." if changes else str(fault))
    return changes


def _one_or_all(answers: dict[str, str]) -> str | dict[str, str]:
    return answers if len(answers) > 1 else next(iter(answers.values()), "")
