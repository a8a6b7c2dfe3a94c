"""How apt's sources change when one is added, disabled or removed. The components of its neighbours always stay."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....common.errors import TronaError
from .apt_sources import RELEASE_OPTIONS, Entry, Source, SourceFile


class Found(NamedTuple):
    file: SourceFile
    entry: Entry
    source: Source


def sources_in(files: Sequence[SourceFile]) -> Iterator[Found]:
    return (Found(file, entry, source) for file in files for entry in file.entries for source in entry.sources)


def holders_of(files: Sequence[SourceFile], wanted: Source, *, disabled: bool = False) -> list[Found]:
    return [one for one in sources_in(files) if one.source.disabled == disabled and wanted.overlaps(one.source)]


def enable(
    files: Sequence[SourceFile], wanted: Source, home: SourceFile, *, is_home_chosen: bool, trusts_own_key: bool
) -> None:
    """Put `wanted` in force. What is there is changed where it is, and what is new goes to `home`.

    `trusts_own_key` says that the state brings a key for trusted.gpg.d, which apt would not use beside a signed-by.
    """
    holders = holders_of(files, wanted)
    peers = [one for one in sources_in(files) if not one.source.disabled and one.source.release == wanted.release]
    # What the state does not name is left to the release's other sources, since apt needs them all to agree.
    if any(one.source.type == wanted.type and not _is_within(one.source, wanted) for one in peers):
        inherited = RELEASE_OPTIONS
    else:
        inherited = frozenset(() if trusts_own_key and len(peers) == len(holders) else ["signed-by"])
    missing = [comp for comp in wanted.comps if not any(comp in one.source.comps for one in holders)]
    for holder in holders:
        _update(holder, wanted, inherited, files)
    if holders and not missing:
        return
    if own := next((one.source for one in holders_of(files, wanted) if _is_within(one.source, wanted)), None):
        own.comps += missing
        return
    shared = {key: value for one in peers for key, value in one.source.options.items() if key in inherited}
    new = dataclasses.replace(wanted, comps=missing, options=shared | wanted.options)
    for file, _, source in holders_of([home] if is_home_chosen else files, new, disabled=True):
        if _is_within(source, new) and (file.is_deb822 or not new.has_inline_key):
            own_key = {k: v for k, v in source.options.items() if k == "signed-by" and not (peers or trusts_own_key)}
            source.uri, source.comps, source.options, source.disabled = new.uri, missing, own_key | new.options, False
            return
    if not is_home_chosen and (holders or new.has_inline_key):
        home = next(one.file for one in [*holders, *peers] if one.file.is_deb822 or not new.has_inline_key)
    home.add(new)


def disable(files: Sequence[SourceFile], wanted: Source, home: SourceFile) -> None:
    for _, entry, source in _at_its_uri(holders_of(files, wanted), wanted):
        entry.split(source, wanted.comps).disabled = True
    if not _at_its_uri(holders_of(files, wanted, disabled=True), wanted):
        home.add(wanted)


def remove(files: Sequence[SourceFile], unwanted: Source) -> None:
    """A source that is disabled is a comment, and stays."""
    if not unwanted.comps and not holders_of(files, unwanted):
        alike = (one.source for one in sources_in(files) if one.source.release == unwanted.release)
        if comps := [comp for one in alike if one.type == unwanted.type and not one.disabled for comp in one.comps]:
            raise TronaError(f"Name the components to remove after the suite. It has: {' '.join(comps)}.")
    for _, entry, source in _at_its_uri(holders_of(files, unwanted), unwanted):
        entry.sources.remove(entry.split(source, unwanted.comps))


def _at_its_uri(found: list[Found], wanted: Source) -> list[Found]:
    """A tree may turn off the http form of a source and keep its https form."""
    return [one for one in found if one.source.has_uri_of(wanted)]


def _is_within(source: Source, wanted: Source) -> bool:
    return set(source.comps) <= set(wanted.comps)


def _update(holder: Found, wanted: Source, inherited: frozenset[str], files: Sequence[SourceFile]) -> None:
    """Give a source in force the URI and options of `wanted`, for the components that they share."""
    source = holder.source
    options = {key: value for key, value in source.options.items() if key in inherited} | wanted.options
    of_release = {key: value for key, value in options.items() if key in RELEASE_OPTIONS}
    if of_release != {key: value for key, value in source.options.items() if key in RELEASE_OPTIONS}:
        for _, _, peer in sources_in(files):
            if peer.release == wanted.release and not peer.disabled:
                peer.options = {k: v for k, v in peer.options.items() if k not in RELEASE_OPTIONS} | of_release
    # A source with other components as well may have more options than the state names.
    sufficient = options if _is_within(source, wanted) else source.options | options
    if dataclasses.replace(source, uri=wanted.uri, options=sufficient).settings() != source.settings():
        part = holder.entry.split(source, wanted.comps)
        part.uri, part.options = part.uri if part.has_uri_of(wanted) else wanted.uri, options
