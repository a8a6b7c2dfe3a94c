"""Keep a folder in step with another, by rsync."""

import os
import re
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Done, NotYetError, Plan, state
from ..host.files.paths import absolute, is_within, removable
from ..host.foresight import follow
from ..host.software.programs import Programs, require_values
from ..host.tools import failure, flags

_MARK = "changed:"
# The letters say what differs. With -vv or -ii, a file that is right is listed too, with spaces for letters.
_ITEM = re.compile(rf"(?m)^{_MARK}(?!\.. +\|)(\*deleting)?[^|\n]*\|(.*)")


def _check(_: Context, given: dict[str, Any]) -> None:
    require_values(source=given["source"])
    if given["source"].startswith("salt://"):
        raise TronaError("rsync cannot read salt://, and would take 'salt' for a host. Use file.recurse.")
    if given.get("excludefrom") == "" and given.get("delete"):
        raise TronaError("'excludefrom' is blank, so delete would spare nothing. Leave it out if that is meant.")


@state(check=_check)
def synchronized(
    context: Context,
    name: str,
    source: str,
    delete: bool = False,
    force: bool = False,
    update: bool = False,
    passwordfile: str | None = None,
    exclude: list[str] | None = None,
    excludefrom: str | None = None,
    prepare: bool = False,
    additional_opts: list[str] | None = None,
) -> Plan:
    """Copy `source` into the folder `name` with `rsync -az`. `prepare` creates that folder."""
    path, programs = removable(name) if delete else absolute(name), Programs(context, None)
    if not (prepare or force or follow(context, path)[1]):
        raise NotYetError(f"The folder {path} does not exist. Create it first, or set prepare: True.")
    filters = [f"--exclude={pattern}" for pattern in exclude or () if pattern]
    filters += flags({"--exclude-from": excludefrom or None})
    more = list(filter(None, map(_audible, additional_opts or ())))  # rsync takes an empty word for the current folder
    options = flags({"--delete": delete, "--force": force, "--update": update, "--password-file": passwordfile or None})
    _check(context, {"source": source})
    local_source = None if re.match("[^/]*:", source) else os.path.realpath(os.path.join("/", source))
    if (
        local_source
        and not filters
        and not any(re.match("--(exclude|filter|files|one-file)|-[fFx]", one) for one in more)
    ):
        _refuse_accident(local_source, os.path.realpath(path), deletes=delete and source.endswith(("/", "/.")))

    def transfer(*last: str) -> dict[str, Any]:
        words = [*options, *filters, *more, *last, f"--out-format={_MARK}%i|%n"]
        finished = programs.ask("rsync", "-az", *words, "--", source, f"{path}/")
        if finished.retcode:
            raise NotYetError(str(failure("rsync", finished)), ("path", os.path.normpath(source)))
        return _changes(finished.stdout)

    def act() -> Done:
        programs.output("mkdir", "-p", "--", path)
        return Done(changes=transfer())

    done = f"{path} was synchronized"
    touched = (other for kind, other in context.foreseen if kind == "path")
    if any(
        is_within(one, folder) or is_within(folder, one)
        for one in touched
        for folder in filter(None, (path, local_source))
    ):
        unknown = "the files, since earlier states change them."
        return Plan(f"{path} may be synchronized.", {"copied": source}, act, done, opaque=True, unknown=unknown)
    if not os.path.isdir(path):
        return Plan(f"{path} would be created.", {"copied": source}, act, done, opaque=True, unknown="the files.")
    if not (changes := transfer("--dry-run")):
        return Plan(f"{path} is in the correct state")
    return Plan(f"{path} would be synchronized", changes, act, done, opaque=True)


def _refuse_accident(source: str, path: str, *, deletes: bool) -> None:
    """These are what a blank variable in a path leaves. With a filter, either may be meant."""
    if source == "/":
        raise TronaError(
            "The source is the root folder, with /proc and the copy itself. Give an exclude if it is meant."
        )
    if deletes and source != path and is_within(source, path):
        raise TronaError(f"{path} holds the source, which delete would remove. Give an exclude for it.")


def _audible(option: str) -> str:
    """Without --quiet, under which a dry run would list nothing, and so nothing would be copied."""
    if re.fullmatch("--quiet|-q+", option) or not option.strip():
        return ""
    return re.sub(r"^(-[^-efBMT@q]*)q+", r"\1", option)


def _changes(output: str) -> dict[str, Any]:
    found: dict[str, list[str]] = {"copied": [], "deleted": []}
    for is_deleted, name in _ITEM.findall(output):
        found["deleted" if is_deleted else "copied"].append(name)
    return {key: "\n".join(sorted(names)) or "N/A" for key, names in found.items()} if any(found.values()) else {}
