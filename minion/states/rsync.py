"""Keep a folder in step with another, by rsync."""

import os
from typing import Any

from ...common.functions.context import Context
from ...common.states.plan import Done, NotYetError, Plan, state
from ..host.files.paths import absolute, removable
from ..host.foresight import follow
from ..host.software.programs import Programs, require_values
from ..host.tools import failure, flags

_MARK = "changed:"


@state(check=lambda context, given: require_values(source=given["source"]))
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
    options = flags({"--delete": delete, "--force": force, "--update": update})
    options += flags({"--password-file": passwordfile, "--exclude-from": excludefrom})
    options += [*(f"--exclude={pattern}" for pattern in exclude or ()), *(additional_opts or ())]

    def transfer(*more: str) -> dict[str, Any]:
        finished = programs.ask("rsync", "-az", *options, *more, f"--out-format={_MARK}%o %n", "--", source, f"{path}/")
        if finished.retcode:
            raise NotYetError(str(failure("rsync", finished)), ("path", os.path.normpath(source)))
        return _changes(finished.stdout)

    def act() -> Done:
        programs.output("mkdir", "-p", "--", path)
        return Done(changes=transfer())

    done = f"{path} was synchronized"
    if not os.path.isdir(path):
        return Plan(f"{path} would be created.", {"copied": source}, act, done, opaque=True, unknown="the files.")
    if not (changes := transfer("--dry-run")):
        return Plan(f"{path} is in the correct state")
    return Plan(f"{path} would be synchronized", changes, act, done, opaque=True)


def _changes(output: str) -> dict[str, Any]:
    found: dict[str, list[str]] = {"copied": [], "deleted": []}
    for operation, _, name in (line.partition(" ") for line in output.splitlines() if line.startswith(_MARK)):
        found["deleted" if operation == f"{_MARK}del." else "copied"].append(name)
    return {key: "\n".join(sorted(names)) or "N/A" for key, names in found.items()} if any(found.values()) else {}
