"""Package repositories: apt's sources with their keys, and dnf's .repo files."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

from ...common.errors import TronaError, closest
from ...common.functions.context import Context
from ...common.states.plan import Done, Plan, combined, state
from ..host.files.sources import Source as FileSource
from ..host.files.sources import check_sources
from ..host.foresight import content_of
from ..host.packages import apt_keys, apt_repositories, backend_of, dnf_repositories, ppas, repositories
from ..host.packages.apt import Apt
from ..host.packages.apt_sources import RELEASE_OPTIONS, Source
from ..host.packages.backend import Options
from ..host.packages.planning import NEW_LISTS
from ..host.root import HOST

_DNF_OPTIONS = """autorefresh baseurl enabled_metadata exclude failovermethod gpgautoimport gpgcakey gpgcheck gpgkey
    keeppackages metalink mirrorlist priority repo_gpgcheck sslcacert sslverify""".split()  # noqa: SIM905 - shorter


def _uses_apt(context: Context) -> bool:
    return isinstance(backend_of(context), Apt)


def _check_absent(context: Context, given: dict[str, Any]) -> None:
    if _uses_apt(context) and ppas.named(context, given["name"], given.get("ppa")):
        return
    (Source.named if _uses_apt(context) else dnf_repositories.checked_id)(given["name"])
    for keyid in filter(None, given.get("keyid") or ()):
        apt_keys.checked_id(keyid)


def _check_managed(context: Context, given: dict[str, Any]) -> None:
    _check_absent(context, given)
    own = inspect.signature(managed).parameters.keys() - {"context", "options"}
    for key in given.keys() - own - set(_DNF_OPTIONS):
        if meant := closest(key, [*own, *_DNF_OPTIONS]):
            raise TronaError(f"there is no argument '{key}'. Did you mean '{meant}'?")
        if _uses_apt(context):
            raise TronaError(f"there is no argument '{key}' for apt. Put a source's options in its name, in brackets.")
    if _uses_apt(context) and given.get("file") and not given.get("disabled"):
        apt_repositories.check_file_name(given["file"])
    for group in (("enabled", "disabled"), ("key_url", "key_text", "keyid")):
        if sum(given.get(key) not in (None, "", [], [""]) for key in group) > 1:
            raise TronaError(f"give only one of {', '.join(group)}.")
    if given.get("clean_file") and not given.get("file"):
        raise TronaError("clean_file needs `file`.")
    if any(given.get("keyid") or ()) and not given.get("keyserver"):
        raise TronaError("keyid needs `keyserver`.")
    if given.get("key_url"):
        check_sources(context, [FileSource(given["key_url"], skip_verify=True)])


def _claims_managed(given: dict[str, Any]) -> dict[str, object]:
    is_enabled = _is_enabled(given["enabled"], given["disabled"])
    if given["ppa"]:  # which of `ppa` and `name` counts depends on the system
        return {}
    if not Source.on(given["name"].strip()):
        own = inspect.signature(managed).parameters
        options = dnf_repositories.as_written({key: value for key, value in given.items() if key not in own})
        return {f"the repository {given['name']}": options | {"enabled": is_enabled is not False, "present": True}}
    source = _source(
        given["name"], given["dist"], given["comps"], given["architectures"], given["signedby"], is_enabled
    )
    if not apt_repositories.is_for_this_host(given["file"]):
        return {}
    claims: dict[str, object] = dict.fromkeys(_lists_of(source), not source.disabled)
    if given["clean_file"]:
        claims[f"the content of {given['file']}"] = source
    if not source.disabled:
        shared = {key: value for key, value in source.options.items() if key in RELEASE_OPTIONS}
        claims[f"the apt release {' '.join(source.release)}"] = shared
    return claims


def _claims_absent(given: dict[str, Any]) -> dict[str, object]:
    if given["ppa"] or given["file"]:
        return {}
    if source := Source.on(given["name"].strip()):
        return dict.fromkeys(_lists_of(source), False)
    return {f"the repository {given['name']}": {"present": False}}


def _lists_of(source: Source) -> list[str]:
    """Each component by itself, and without the login that a URI may hold."""
    scheme, (place, suite) = source.uri.partition(":")[0], source.release
    details = ", ".join([source.type, scheme, *source.architectures])
    return [f"the apt source {f'{place} {suite} {comp}'.strip()} ({details})" for comp in source.comps or [""]]


@state(
    lacks="ppa_auth copr comments consolidate allow_insecure_key trusted", check=_check_managed, claims=_claims_managed
)
def managed(
    context: Context,
    name: str,
    humanname: str | None = None,
    file: str | None = None,
    enabled: bool | None = None,
    disabled: bool | None = None,
    refresh: bool = True,
    refresh_db: bool = True,
    clean_file: bool = False,
    dist: str | None = None,
    comps: list[str] | None = None,
    architectures: list[str] | None = None,
    signedby: str | None = None,
    aptkey: bool = True,
    key_url: str | None = None,
    key_text: str | None = None,
    keyid: list[str] | None = None,
    keyserver: str | None = None,
    ppa: str | None = None,
    **options: str | list[str] | None,
) -> Plan:
    """Configure a repository.

    With apt, `name` is the source's line. Its key comes from key_url, key_text, or keyid and keyserver, and goes
    to the line's signed-by file. With dnf, `name` is its id, and any other argument, such as baseurl, is an option.
    On Ubuntu, `ppa` (as OWNER/NAME) stands for the source and its key.
    """
    is_enabled = _is_enabled(enabled, disabled)
    if not _uses_apt(context):
        written = dnf_repositories.as_written({"name": humanname, "enabled": is_enabled, **options})
        return _together(name, [dnf_repositories.section_plan(context, name, written, file)], "configured")
    if archive := ppas.named(context, name, ppa):
        return _ppa(context, name, archive, is_enabled is not False, refresh and refresh_db)
    source, keyids = _source(name, dist, comps, architectures, signedby, is_enabled), _keyids(keyid)
    trusts_own_key = bool(key_url or key_text or keyids) and not _keyring_of(source)
    if trusts_own_key and not aptkey:
        raise TronaError("With `aptkey: False` the source needs a file for its key, as in [signed-by=/path/key.gpg].")
    plans = _received_keys(context, source, keyserver or "", keyids) if keyids else []
    if key_url or key_text:
        key = FileSource(key_url).content(context).read() if key_url else (key_text or "").encode()
        path = _keyring_of(source) or apt_keys.trusted_path(f"{source.uri.rpartition('@')[2]} {source.dist}")
        plans.append(repositories.key_plan(context, path, apt_keys.in_form_for(path, key)))
    edit = apt_repositories.source_plan(
        context, name, source, file, clean_file=clean_file, trusts_own_key=trusts_own_key
    )
    if not (plan := _together(name, [*plans, edit], "configured")).action:
        return Plan(f"{plan.comment} in {edit.comment}")
    if not (refresh and refresh_db):
        return plan
    undo = repositories.restorer(context, [path for kind, path in plan.provides if kind == "path"])
    return _refreshing(context, name, plan, lambda: apt_repositories.in_force(context, source.overlaps), undo)


@state(lacks="ppa_auth copr keyid_ppa", check=_check_absent, claims=_claims_absent)
def absent(
    context: Context, name: str, file: str | None = None, keyid: list[str] | None = None, ppa: str | None = None
) -> Plan:
    """Remove a repository from every file, or from `file`. With keyid, apt also stops trusting that key."""
    if not _uses_apt(context):
        return _together(name, [dnf_repositories.removal_plan(context, name, file)], "removed")
    if archive := ppas.named(context, name, ppa):
        edit = ppas.removal(context, archive)
    else:
        edit = apt_repositories.removal_plan(context, name, Source.named(name), file)
    # Once the source has gone, the key may be back for another, such as the same repository's next suite.
    keys = _key_removals(context, _keyids(keyid)) if edit.action else []
    return _together(name, [edit, *keys], "removed")


def _is_enabled(enabled: bool | None, disabled: bool | None) -> bool | None:
    return enabled if disabled is None else not disabled


def _source(
    name: str,
    dist: str | None,
    comps: list[str] | None,
    architectures: list[str] | None,
    signedby: str | None,
    is_enabled: bool | None,
) -> Source:
    source = Source.named(name)
    source.dist, source.comps = dist or source.dist, _words(comps) or source.comps
    source.disabled = source.disabled if is_enabled is None else not is_enabled
    given = {"arch": ",".join(_words(architectures)), "signed-by": signedby}
    source.options |= {key: value for key, value in given.items() if value}
    if Source.on(str(source)) != source:
        raise TronaError(f"The arguments give {str(source)!r}, which is not one source.")
    if bool(source.comps) == source.dist.endswith("/"):
        raise TronaError(f"'{source}' needs either components after its suite, or a suite that ends in / and none.")
    return source


def _keyids(given: list[str] | None) -> list[str]:
    return [apt_keys.checked_id(keyid) for keyid in given or () if keyid]


def _words(given: list[str] | None) -> list[str]:
    return ",".join(given or ()).replace(",", " ").split()


def _keyring_of(source: Source) -> str | None:
    """signed-by may also hold fingerprints."""
    return next((part for part in source.options.get("signed-by", "").split(",") if part.startswith("/")), None)


def _received_keys(context: Context, source: Source, keyserver: str, keyids: list[str]) -> list[Plan]:
    keyring, plans = _keyring_of(source), []
    for path, ids in ({keyring: keyids} if keyring else {apt_keys.trusted_path(one): [one] for one in keyids}).items():
        if lacking := [one for one in ids if not apt_keys.holds(path, [one])]:
            keys = apt_keys.added_to(path, content_of(context, path), apt_keys.receive(context, keyserver, lacking))
            plans.append(repositories.key_plan(context, path, keys))
    return plans


def _key_removals(context: Context, keyids: list[str]) -> list[Plan]:
    own = {apt_keys.trusted_path(one): one for one in keyids}
    plans = [repositories.deletion(context, path, {"keyid": one}) for path, one in own.items()]
    for path in apt_keys.trusted_files() if HOST.which("gpg") else ():
        if path not in own and (held := [one for one in keyids if apt_keys.holds(path, [one])]):
            others, changes = apt_keys.without(path, held), {"keyid": ", ".join(held)}
            plan = repositories.key_plan(context, path, others) if others else repositories.deletion(context, path, {})
            plans.append(dataclasses.replace(plan, changes=changes))
    return plans


def _ppa(context: Context, name: str, archive: str, is_enabled: bool, refresh: bool) -> Plan:
    plan = _together(name, [(ppas.addition if is_enabled else ppas.removal)(context, archive)], "configured")
    if not (plan.action and refresh):
        return plan
    return _refreshing(
        context,
        name,
        plan,
        lambda: ppas.sources_of(context, archive),
        lambda: ppas.removal(context, archive).carry_out(),
    )


def _together(name: str, plans: list[Plan], outcome: str) -> Plan:
    plan = combined(f"Package repo '{name}'", outcome, *plans)
    return dataclasses.replace(plan, provides={**plan.provides, NEW_LISTS: True}) if plan.action else plan


def _refreshing(
    context: Context, name: str, plan: Plan, sources: Callable[[], list[Source]], undo: Callable[[], object]
) -> Plan:
    """Refresh after the plan, and undo it if apt cannot use its `sources`: one bad source fails every later refresh."""

    def act() -> Done:
        backend = backend_of(context)
        if not (done := (plan.action and plan.action()) or Done()).succeeded:
            return done
        backend.forget_refresh()
        try:
            trouble, succeeded = backend.refresh(Options()).failure, True
        except TronaError as error:
            trouble, succeeded = str(error), False
        if trouble and (own := sources()) and (fault := apt_repositories.fetch_fault(own)):
            undo()
            backend.forget_refresh()
            return Done(f"apt cannot use package repo '{name}', so the change was undone.\n{fault}", {}, False)
        return Done(f"{plan.done}, but another source fails.\n{trouble}", done.changes, succeeded) if trouble else done

    return dataclasses.replace(plan, action=act)
