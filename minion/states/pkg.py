"""Packages, with apt or dnf."""

import dataclasses
from collections.abc import Callable
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ...common.states.plan import Done, Plan, state
from ..host.packages import backend_of
from ..host.packages.backend import Changes, Options, Target, Transaction, Verb
from ..host.packages.planning import Work, present
from ..host.packages.requests import Installation, hold_changes, removal
from ..host.packages.versions import exact_version, parts_of
from ..host.packages.wanted import LATEST, Listed, check_names, check_upgrade_source, named, package_files

_OF_BACKENDS = "debconf downloadonly force_yes force_conf_new disableexcludes setopt branch repo"
_ALREADY = "All specified packages are already"
_NONE_NAMED = "The list of packages is empty, so there is nothing to do."


@dataclasses.dataclass
class _Common(Options):
    name: str
    pkgs: Listed | None = None
    refresh: bool | None = True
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
    refresh: bool | None = None
    dist_upgrade: bool = False


@dataclasses.dataclass
class _Removed:
    name: str
    version: str | None = None
    pkgs: Listed | None = None
    ignore_epoch: bool | None = None


def _is_blank(context: Context, key: str) -> bool:
    """Whether the state has the argument with nothing in it, as an empty loop leaves it."""
    return bool(context.state and not context.state.state.args.get(key, True))


def _named(context: Context, name: str, version: str | None, pkgs: Listed | None) -> dict[str, str]:
    """A blank list names no package: the state's id, which is then only a label, does not take its place."""
    is_blank = pkgs is None and (_is_blank(context, "pkgs") or _is_blank(context, "sources"))
    return {} if is_blank and context.state and name == context.state.state.id else named(name, version, pkgs)


def _claimed(arguments: dict[str, Any]) -> dict[str, str]:
    return (
        named(arguments["name"], arguments.get("version"), arguments["pkgs"])
        if arguments.get("sources") is None
        else {}
    )


def _claims_presence(arguments: dict[str, Any]) -> dict[str, object]:
    claims: dict[str, object] = {}
    for name, condition in {} if arguments["only_upgrade"] else _claimed(arguments).items():
        version = condition not in ("", LATEST) and not arguments.get("allow_updates") and exact_version(condition)
        # Kernels are installed side by side.
        parts = parts_of(version) if version and not name.startswith("kernel") else ()
        given = {"installed": True, "hold": arguments.get("hold")} | {at: part or None for at, part in enumerate(parts)}
        claims[f"the package {name}"] = {key: value for key, value in given.items() if value is not None}
    return claims


def _claims_absence(arguments: dict[str, Any]) -> dict[str, object]:
    return {f"the package {name}": {"installed": False} for name, version in _claimed(arguments).items() if not version}


def _check_removal(context: Context, arguments: dict[str, Any]) -> None:
    if warnings := check_names(context, arguments):  # a version that is passed over would spare nothing
        raise TronaError(warnings[0])
    entries = arguments.get("pkgs")
    if entries is None and "version" in arguments:
        entries = [{arguments["name"]: arguments["version"]}]
    for name, version in (pair for entry in entries or () if isinstance(entry, dict) for pair in entry.items()):
        if not version or version == LATEST:
            raise TronaError(f"the version of {name} is {version or 'blank'}. Leave it out to remove any version.")


@state(
    lacks=f"skip_suggestions pkg_verify ignore_types verify_options normalize reinstall {_OF_BACKENDS}",
    check=check_names,
    claims=_claims_presence,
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
        _named(context, given.name, given.version, given.pkgs) if given.sources is None else {},
        given,
        package_files(context, backend, given.sources or []),
        ignore_epoch=given.ignore_epoch,
        allow_updates=given.allow_updates,
        only_upgrade=given.only_upgrade,
        resolve_capabilities=given.resolve_capabilities,
        update_holds=given.update_holds or given.hold is not None,
    )
    if not request.wanted:
        return Plan(_NONE_NAMED)
    settled = f"{_ALREADY} {'up-to-date' if request.follows_lists else 'installed'}."
    refresh, follows_lists = bool(given.refresh), request.follows_lists
    plan = Work(context, request.transaction, settled, given, refresh, given.cache_valid_time, follows_lists).plan()
    return plan if given.hold is None else _with_holds(context, plan, request, given.hold)


def _check_latest(context: Context, arguments: dict[str, Any]) -> list[str]:
    pinned = [
        name for name, version in named(None, None, arguments.get("pkgs") or []).items() if version not in ("", LATEST)
    ]
    return check_names(context, arguments) + [
        f"the version of {name} is ignored. Use pkg.installed." for name in pinned
    ]


@state(lacks=f"watch_flags {_OF_BACKENDS}", check=_check_latest, claims=_claims_presence)
@takes_fields_of(_Latest)
def latest(context: Context, given: _Latest) -> Plan:
    """Install a package, or those in `pkgs`, and upgrade it whenever the repositories have a newer version."""
    pkgs: Listed = [{name: LATEST} for name in _named(context, given.name, None, given.pkgs)]
    return installed(context, **vars(given) | {"pkgs": pkgs})


@state(lacks="normalize", check=_check_removal, claims=_claims_absence)
@takes_fields_of(_Removed)
def removed(context: Context, given: _Removed) -> Plan:
    """Remove a package, or those in `pkgs`. With `version`, only if the installed one meets that."""
    return _removal(context, given, "remove", shape=dict)


@state(lacks="normalize", check=_check_removal, claims=_claims_absence)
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

    return _removal(context, given, "purge", shape=in_two_groups if backend.keeps_leftovers else dict)


def _check_uptodate(context: Context, arguments: dict[str, Any]) -> None:
    if any(named(None, None, arguments.get("pkgs") or []).values()):
        raise TronaError("`pkgs` takes no versions here. Use pkg.installed for those.")
    if "fromrepo" in arguments:
        check_upgrade_source(arguments["fromrepo"])


@state(lacks=f"resolve_capabilities {_OF_BACKENDS}", check=_check_uptodate)
@takes_fields_of(_Uptodate)
def uptodate(context: Context, given: _Uptodate) -> Plan:
    """Upgrade every package, or those in `pkgs`. With dist_upgrade, apt may also add and remove packages."""
    backend = backend_of(context)
    names = [backend.normalize(name) for name in named(None, None, given.pkgs or [])]
    if not names and (given.pkgs is not None or _is_blank(context, "pkgs")):
        return Plan(_NONE_NAMED)

    def upgrade(packages: dict[str, str]) -> Transaction | None:
        targets = [Target(name) for name in names if name in packages and not backend.is_held(name)]
        return Transaction("upgrade", targets, given, given.dist_upgrade) if targets or not names else None

    settled = "System is already up-to-date."
    refresh = backend.lacks_lists() if given.refresh is None else given.refresh
    return Work(context, upgrade, settled, given, refresh, given.cache_valid_time, follows_lists=True).plan()


def _removal(context: Context, given: _Removed, verb: Verb, shape: Callable[[Changes], dict[str, Any]]) -> Plan:
    backend, wanted = backend_of(context), _named(context, given.name, given.version, given.pkgs)
    return Work(
        context,
        lambda packages: removal(backend, wanted, packages, verb, given.ignore_epoch),
        f"{_ALREADY} absent." if wanted else _NONE_NAMED,
        verb=verb,
        shape=shape,
    ).plan()


def _with_holds(context: Context, plan: Plan, request: Installation, hold: bool) -> Plan:
    backend = backend_of(context)

    def due(coming: Changes) -> list[str]:
        packages = present(context) | {name: pair["new"] for name, pair in coming.items()}
        names = (name for name in request.packages(packages) if name in packages)
        return [name for name in names if context.foreseen.get(("hold", name), backend.is_held(name)) != hold]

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
