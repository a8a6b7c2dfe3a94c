"""Plans that add, change and remove apt's sources, and apt's own verdict on a change."""

import dataclasses
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.states.plan import Plan
from ..edit_locks import locked_plan
from ..tools import ask, failure
from ..writing import read_text
from . import source_edits
from .apt import date_lists, fetch_failure, in_turn
from .apt_sources import Source, SourceFile
from .repositories import differences, files_in, rewriting

_MAIN_FILE = "/etc/apt/sources.list"
_FOLDER = "/etc/apt/sources.list.d"
_FILE_NAME = re.compile(r"[\w:-][\w.:-]*\.(list|sources)", re.ASCII)


def check_file_name(file: str) -> None:
    if os.path.dirname(os.path.normpath(file)) == _FOLDER and not is_for_this_host(file):
        raise TronaError(f"apt would not read {file}. End its name in .list or .sources, after letters, digits and _.-")


def is_for_this_host(file: str | None) -> bool:
    """A file that this host's apt does not read, such as a chroot's, has nothing to do with the host's own."""
    return not file or _is_read_by_apt(os.path.normpath(file))


def source_plan(
    context: Context, name: str, wanted: Source, file: str | None, *, clean_file: bool, trusts_own_key: bool
) -> Plan:
    """A plan with no action has the file that holds the source as its comment."""
    home_path = os.path.normpath(file or _MAIN_FILE)

    def make_plan() -> Plan:
        files = _read(context, [*_paths(context), home_path] if is_for_this_host(file) else [home_path])
        before, home = _settings(files, wanted), files[home_path]
        if clean_file:
            home = files[home_path] = SourceFile(home_path, "")
        if wanted.disabled:
            source_edits.disable([*files.values()], wanted, home)
        else:
            source_edits.enable(
                [*files.values()], wanted, home, is_home_chosen=bool(file), trusts_own_key=trusts_own_key
            )
        texts = {path: one.text for path, one in files.items()}
        after = _settings({path: SourceFile(path, text) for path, text in texts.items()}, wanted)
        plan = _accepted(context, texts, (before and differences(before, after)) or {"repo": name})
        holders = source_edits.holders_of([*files.values()], wanted, disabled=wanted.disabled)
        return plan if plan.action else Plan(holders[0].file.path if holders else home_path)

    return locked_plan(context, _FOLDER, make_plan)


def removal_plan(context: Context, name: str, unwanted: Source, file: str | None) -> Plan:
    def make_plan() -> Plan:
        files = _read(context, [file] if file else _paths(context))
        source_edits.remove([*files.values()], unwanted)
        texts = {path: one.text for path, one in files.items()}
        return rewriting(context, texts, {"repo": name}, never_deleted=_MAIN_FILE)

    return locked_plan(context, _FOLDER, make_plan)


def in_force(context: Context, is_wanted: Callable[[Source], object]) -> list[Source]:
    found = source_edits.sources_in([*_read(context, _paths(context)).values()])
    return [source for _, _, source in found if not source.disabled and is_wanted(source)]


def fetch_fault(sources: list[Source]) -> str:
    """Why apt cannot fetch the lists of these sources, whatever is wrong with the others. Empty if it can."""
    file = SourceFile("only.sources" if any(one.has_inline_key for one in sources) else "only.list", "")
    for source in sources:
        file.add(source)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, file.path)).write_text(file.text, errors="surrogateescape")
        flags = [*_sources_at(str(path), os.devnull), "--no-list-cleanup", "-opkgCacheFile::Generate=false"]
        finished = in_turn("apt-get", "-qq", *flags, "update")
    date_lists(are_current=False)
    return str(failure("apt-get", finished)) if finished.retcode else fetch_failure(finished)


def _accepted(context: Context, texts: dict[str, str], changes: dict[str, Any]) -> Plan:
    """apt reads a copy of the new files first. Where it cannot read the old ones either, the change may be a repair."""
    plan = rewriting(context, texts, changes, never_deleted=_MAIN_FILE)
    if plan.action and (errors := _errors_in(texts)) and not _errors_in({p: read_text(context, p) for p in texts}):
        raise TronaError(f"apt would reject the change, so it was not made.\n{errors}")
    return plan


def _errors_in(texts: dict[str, str]) -> str:
    if not any(map(_is_read_by_apt, texts)):
        return ""
    with tempfile.TemporaryDirectory() as copy:
        os.makedirs(copy + _FOLDER)
        for path in filter(_is_read_by_apt, texts):
            Path(copy + path).write_text(texts[path], errors="surrogateescape")
        # Without lists or a status, apt has no cache to build, which would take seconds and replace the host's.
        empty = [f"-oDir::Cache={copy}", f"-oDir::State::Lists={copy}", f"-oDir::State::status={os.devnull}"]
        sources = _sources_at(copy + _MAIN_FILE, copy + _FOLDER)
        finished = ask("apt-get", *sources, *empty, "indextargets", "--no-release-info")
    return finished.stderr.replace(copy, "").strip() if finished.retcode else ""


def _sources_at(file: str, folder: str) -> list[str]:
    return [f"-oDir::Etc::SourceList={file}", f"-oDir::Etc::SourceParts={folder}"]


def _settings(files: dict[str, SourceFile], wanted: Source) -> dict[str, object]:
    """Of the sources that stand for `wanted`: those in force, or else those that are disabled."""
    for disabled in (False, True):
        if found := [one.source for one in source_edits.holders_of([*files.values()], wanted, disabled=disabled)]:
            comps = {comp for source in found for comp in source.comps if comp in wanted.comps}
            return dataclasses.replace(found[0], comps=[*comps]).settings()
    return {}


def _is_read_by_apt(path: str) -> bool:
    folder, name = os.path.split(path)
    return path == _MAIN_FILE or (folder == _FOLDER and bool(_FILE_NAME.fullmatch(name)))


def _paths(context: Context) -> list[str]:
    return [_MAIN_FILE, *filter(_is_read_by_apt, files_in(context, _FOLDER, ".list", ".sources"))]


def _read(context: Context, paths: list[str]) -> dict[str, SourceFile]:
    return {path: SourceFile(path, read_text(context, path)) for path in paths}
