"""Packages, with apt or dnf."""

import dataclasses
from collections.abc import Callable
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ...common.states.plan import Done, Plan, state
from ..host.packages import backend_of
from ..host.packages.backend import Changes, Options, Target, Transaction
from ..host.packages.planning import Work, present
from ..host.packages.requests import Installation, hold_changes, removal
from ..host.packages.wanted import LATEST, Listed, check_names, named, package_files

_OF_BACKENDS = "debconf downloadonly force_yes force_conf_new disableexcludes setopt branch repo"
_ALREADY = "All specified packages are already"


@dataclasses.dataclass
class _Common(Options):
    name: str
    pkgs: Listed | None = None
    refresh: bool = True
    cache_valid_time: float = 0


@dataclasses.dataclass
class _Latest(_Common):
    only_upgrade: bool = False
    resolve_capabilities: bool = False
    update_holds: bool = False


@dataclasses.dataclass
class _Installed(_Latest):
    version: str | None = None
    sources: list[dict[str, str]] | None = None
    allow_updates: bool = False
    ignore_epoch: bool | None = None
    hold: bool | None = None


@dataclasses.dataclass
class _Uptodate(_Common):
    refresh: bool = False
    dist_upgrade: bool = False


@dataclasses.dataclass
class _Removed:
    name: str
    version: str | None = None
    pkgs: Listed | None = None
    ignore_epoch: bool | None = None


@state(
    lacks=f"skip_suggestions pkg_verify ignore_types verify_options normalize reinstall {_OF_BACKENDS}",
    check=check_names,
)
@takes_fields_of(_Installed)
def installed(context: Context, given: _Installed) -> Plan:
    """Install a package, the packages in `pkgs`, or the package files in `sources`.

    version: such as 1.2-1, '1.2*', '>=1.2, <2' or latest. An entry of `pkgs` may be `name: version`.
    hold: whether the packages are kept from upgrades.
    """
    backend = backend_of(context)
    request = Installation(
        backend,
        named(given.name, given.version, given.pkgs) if given.sources is None else {},
        given,
        package_files(context, backend, given.sources or []),
        ignore_epoch=given.ignore_epoch,
        allow_updates=given.allow_updates,
        only_upgrade=given.only_upgrade,
        resolve_capabilities=given.resolve_capabilities,
        update_holds=given.update_holds or given.hold is not None,
    )
    settled = f"{_ALREADY} {'up-to-date' if request.follows_lists else 'installed'}."
    work = Work(context, request.transaction, settled, given.refresh, given.cache_valid_time, request.follows_lists)
    return work.plan() if given.hold is None else _with_holds(context, work.plan(), list(request.wanted), given.hold)


@state(lacks=f"watch_flags {_OF_BACKENDS}", check=check_names)
@takes_fields_of(_Latest)
def latest(context: Context, given: _Latest) -> Plan:
    """Install a package, or those in `pkgs`, and upgrade it whenever the repositories have a newer version."""
    pkgs: Listed = [{name: LATEST} for name in named(given.name, None, given.pkgs)]
    return installed(context, **vars(given) | {"pkgs": pkgs})


@state(lacks="normalize", check=check_names)
@takes_fields_of(_Removed)
def removed(context: Context, given: _Removed) -> Plan:
    """Remove a package, or those in `pkgs`. With `version`, only if the installed one meets that."""
    return _removal(context, given, purge=False, shape=dict)


@state(lacks="normalize", check=check_names)
@takes_fields_of(_Removed)
def purged(context: Context, given: _Removed) -> Plan:
    """Like pkg.removed, but with apt the package's config files go too."""
    backend = backend_of(context)
    leftovers = backend.database.leftovers

    def in_two_groups(changes: Changes) -> dict[str, Any]:
        groups: dict[str, Changes] = {"installed": {}, "removed": {}}
        for name, change in changes.items():
            groups["removed" if name in leftovers else "installed"][name] = change
        return groups if changes else {}

    return _removal(context, given, purge=True, shape=in_two_groups if backend.keeps_leftovers else dict)


def _check_uptodate(context: Context, arguments: dict[str, Any]) -> None:
    if any(named(None, None, arguments.get("pkgs") or []).values()):
        raise TronaError("`pkgs` takes no versions here. Use pkg.installed for those.")


@state(lacks=f"resolve_capabilities {_OF_BACKENDS}", check=_check_uptodate)
@takes_fields_of(_Uptodate)
def uptodate(context: Context, given: _Uptodate) -> Plan:
    """Upgrade every package, or those in `pkgs`. With dist_upgrade, apt may also add and remove packages."""
    backend = backend_of(context)
    names = [backend.normalize(name) for name in named(None, None, given.pkgs or [])]

    def upgrade(packages: dict[str, str]) -> Transaction | None:
        targets = [Target(name) for name in names if name in packages and name not in backend.database.held]
        return Transaction("upgrade", targets, given, given.dist_upgrade) if targets or not names else None

    settled = "System is already up-to-date."
    return Work(context, upgrade, settled, given.refresh, given.cache_valid_time, follows_lists=True).plan()


def _removal(context: Context, given: _Removed, purge: bool, shape: Callable[[Changes], dict[str, Any]]) -> Plan:
    backend, wanted = backend_of(context), named(given.name, given.version, given.pkgs)
    return Work(
        context,
        lambda packages: removal(backend, wanted, packages, purge, given.ignore_epoch),
        f"{_ALREADY} absent.",
        purge=purge,
        shape=shape,
    ).plan()


def _with_holds(context: Context, plan: Plan, names: list[str], hold: bool) -> Plan:
    backend = backend_of(context)

    def due(coming: Changes) -> list[str]:
        packages, held = present(context) | coming, backend.database.held
        return [n for n in names if n in packages and context.foreseen.get(("hold", n), n in held) != hold]

    def joined(changes: Changes, marked: list[str]) -> Changes:
        """Salt puts a hold on a second line, under the version."""
        marks = hold_changes(backend, marked, hold)
        return changes | {
            name: {
                side: "\n".join(filter(None, (changes.get(name, {}).get(side), word))) for side, word in mark.items()
            }
            for name, mark in marks.items()
        }

    def told(comment: str, marked: list[str], verb: str) -> str:
        return f"{comment} These {verb} {'held' if hold else 'released'}: {', '.join(marked)}." if marked else comment

    def act() -> Done:
        done = (plan.action and plan.action()) or Done(plan.comment, {})
        if not done.succeeded or not (marked := due({})):
            return done
        backend.set_hold(marked, hold)
        return Done(told(done.comment or "", marked, "were"), joined(done.changes or {}, marked))

    if not (expected := due(plan.changes)):
        return dataclasses.replace(plan, action=plan.action and act)
    return dataclasses.replace(
        plan,
        comment=told(plan.comment, expected, "would be"),
        changes=joined(plan.changes, expected),
        action=act,
        provides={**plan.provides, **{("hold", name): hold for name in expected}},
        rehearsal=None,
    )
