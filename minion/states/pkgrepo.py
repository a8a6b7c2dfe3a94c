"""Package repositories: apt's one-line sources with their keys, and dnf's .repo files."""

import inspect
from typing import Any

from ...common.errors import TronaError, closest
from ...common.functions.context import Context
from ...common.states.plan import Done, Plan, state
from ..host.files.sources import Source as FileSource
from ..host.files.sources import check_sources
from ..host.packages import apt_keys, backend_of, ppas, repositories
from ..host.packages.apt import Apt
from ..host.packages.apt_sources import Source
from ..host.packages.planning import NEW_LISTS

_NEAR_MISS = 0.85
_DNF_OPTIONS = """autorefresh baseurl enabled_metadata exclude failovermethod gpgautoimport gpgcheck gpgkey keeppackages
    metalink mirrorlist priority repo_gpgcheck sslcacert sslverify""".split()  # noqa: SIM905 - shorter than a list


def _uses_apt(context: Context) -> bool:
    return isinstance(backend_of(context), Apt)


def _check_absent(context: Context, given: dict[str, Any]) -> None:
    if _uses_apt(context) and ppas.named(context, given["name"], given.get("ppa")):
        return
    (Source.named if _uses_apt(context) else repositories.checked_id)(given["name"])
    for keyid in given.get("keyid") or ():
        apt_keys.checked_id(keyid)


def _check_managed(context: Context, given: dict[str, Any]) -> None:
    _check_absent(context, given)
    own = inspect.signature(managed).parameters.keys() - {"context", "options"}
    for key in given.keys() - own - set(_DNF_OPTIONS):
        if meant := closest(key, [*own, *_DNF_OPTIONS], _NEAR_MISS):
            raise TronaError(f"there is no argument '{key}'. Did you mean '{meant}'?")
        if _uses_apt(context):
            raise TronaError(f"there is no argument '{key}' for apt. Put a source's options in its name, in brackets.")
    for group in (("enabled", "disabled"), ("key_url", "key_text", "keyid")):
        if sum(given.get(key) is not None for key in group) > 1:
            raise TronaError(f"give only one of {', '.join(group)}.")
    if given.get("clean_file") and not given.get("file"):
        raise TronaError("clean_file needs `file`.")
    if given.get("keyid") and not given.get("keyserver"):
        raise TronaError("keyid needs `keyserver`.")
    if given.get("key_url"):
        check_sources(context, [FileSource(given["key_url"], skip_verify=True)])


@state(lacks="ppa_auth copr comments consolidate allow_insecure_key trusted", check=_check_managed)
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
    **options: Any,
) -> Plan:
    """Configure a repository.

    With apt, `name` is the source's line. Its key comes from key_url, key_text, or keyid and keyserver, and goes
    to the line's signed-by file. With dnf, `name` is its id, and any other argument, such as baseurl, is an option.
    On Ubuntu, `ppa` (as OWNER/NAME) stands for the source and its key.
    """
    is_enabled = enabled if disabled is None else not disabled
    if not _uses_apt(context):
        given = {"name": humanname, "enabled": is_enabled, **options}
        written = {key: _as_option(value) for key, value in given.items() if value is not None}
        return _together(context, name, [repositories.section_plan(context, name, written, file)], "configured")
    if archive := ppas.named(context, name, ppa):
        plan = ppas.removal(context, archive) if is_enabled is False else ppas.addition(context, archive)
        return _together(context, name, [plan], "configured", refresh and refresh_db)
    source = _source(name, dist, comps, architectures, signedby)
    source.disabled = source.disabled if is_enabled is None else not is_enabled
    if (key_url or key_text or keyid) and not aptkey and not _keyring_of(source):
        raise TronaError("With `aptkey: False` the source needs a file for its key, as in [signed-by=/path/key.gpg].")
    plans = _received_keys(context, source, keyserver or "", keyid) if keyid else []
    if key_url or key_text:
        key = FileSource(key_url).content(context).read() if key_url else (key_text or "").encode()
        path = _keyring_of(source) or apt_keys.trusted_path(f"{source.uri.rpartition('@')[2]} {source.dist}")
        plans.append(repositories.key_plan(context, path, apt_keys.in_form_for(path, key)))
    plans.append(repositories.source_plan(context, name, source, file, clean_file))
    return _together(context, name, plans, "configured", refresh and refresh_db)


@state(lacks="ppa_auth copr keyid_ppa", check=_check_absent)
def absent(
    context: Context, name: str, file: str | None = None, keyid: list[str] | None = None, ppa: str | None = None
) -> Plan:
    """Remove a repository from every file, or from `file`. keyid also removes a key that pkgrepo.managed fetched."""
    if not _uses_apt(context):
        return _together(context, name, repositories.section_removals(context, name, file), "removed")
    if archive := ppas.named(context, name, ppa):
        return _together(context, name, [ppas.removal(context, archive)], "removed")
    plans = repositories.source_removals(context, name, Source.named(name), file)
    for one in map(apt_keys.checked_id, keyid or ()):
        plans.append(repositories.deletion(context, apt_keys.trusted_path(one), {"keyid": one}))
    return _together(context, name, plans, "removed")


def _source(
    name: str, dist: str | None, comps: list[str] | None, architectures: list[str] | None, signedby: str | None
) -> Source:
    source = Source.named(name)
    source.dist, source.comps = dist or source.dist, _words(comps) or source.comps
    given = {"arch": ",".join(_words(architectures)), "signed-by": signedby}
    source.options |= {key: value for key, value in given.items() if value}
    if Source.on(str(source)) != source:
        raise TronaError(f"The arguments give {str(source)!r}, which is not one source.")
    return source


def _words(given: list[str] | None) -> list[str]:
    return ",".join(given or ()).replace(",", " ").split()


def _as_option(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(str, value))
    return str(int(value) if isinstance(value, bool) else value)


def _keyring_of(source: Source) -> str | None:
    """signed-by may also hold fingerprints."""
    return next((part for part in source.options.get("signed-by", "").split(",") if part.startswith("/")), None)


def _received_keys(context: Context, source: Source, keyserver: str, keyids: list[str]) -> list[Plan]:
    keyids, keyring = list(map(apt_keys.checked_id, keyids)), _keyring_of(source)
    files = {keyring: keyids} if keyring else {apt_keys.trusted_path(keyid): [keyid] for keyid in keyids}
    return [
        repositories.key_plan(context, path, apt_keys.in_form_for(path, apt_keys.receive(context, keyserver, ids)))
        for path, ids in files.items()
        if not apt_keys.holds(path, ids)
    ]


def _together(context: Context, name: str, plans: list[Plan], told: str, refresh: bool = False) -> Plan:
    if not (actions := [plan.action for plan in plans if plan.action]):
        return Plan(f"Package repo '{name}' is already {told}")
    changes = {key: value for plan in plans for key, value in plan.changes.items()}
    provides = {fact: value for plan in plans for fact, value in plan.provides.items()} | {NEW_LISTS: True}

    def act() -> Done | None:
        for action in actions:
            action()
        try:
            if refresh:
                backend_of(context).forget_refresh()
                backend_of(context).refresh()
        except TronaError as fault:
            return Done(f"Package repo '{name}' was {told}, but {fault}", changes, succeeded=False)
        return None

    return Plan(f"Package repo '{name}' would be {told}", changes, act, f"Package repo '{name}' was {told}", provides)
