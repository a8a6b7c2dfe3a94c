"""file.directory."""

from typing import Any, Literal, NamedTuple

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.functions.function import takes_fields_of
from ....common.rendering.blanks import is_shared_folder, refuse_short_path
from ....common.states.plan import Plan, state
from ...host.files.paths import absolute, removable, walk
from ...host.files.permissions import Permissions, parse_mode
from ...host.files.steps import Steps
from ...host.foresight import follow
from .arguments import WINDOWS, checks, claim
from .cleaning import clean
from .obstacles import clear


class Directory(NamedTuple):
    name: str
    user: str | None = None
    group: str | None = None
    mode: str | None = None
    dir_mode: str | None = None
    file_mode: str | None = None
    makedirs: bool = False
    recurse: list[Literal["user", "group", "mode", "ignore_files", "ignore_dirs", "silent"]] | None = None
    max_depth: int | None = None
    children_only: bool = False
    clean: bool = False
    exclude_pat: list[str] | None = None
    force: bool = False
    backupname: str | None = None
    allow_symlink: bool = True
    owner: str | None = None  # the older name of user


def _check(context: Context, given: dict[str, Any]) -> None:
    folder = Directory(**given)
    if {"ignore_files", "ignore_dirs"} <= set(folder.recurse or ()):
        raise TronaError("ignore_files and ignore_dirs exclude each other. Give only one.")
    if folder.recurse and absolute(folder.name) == "/":
        raise TronaError("recurse on the root folder would reach every file of the host.")
    if folder.clean:
        removable(folder.name)
        if folder.max_depth is not None:
            raise TronaError("clean and max_depth exclude each other. Give only one.")


def _claims(given: dict[str, Any]) -> dict[str, object]:
    if (folder := Directory(**given)).children_only:
        return {}
    mode = parse_mode(folder.dir_mode or folder.mode)
    return claim("folder", folder.name, mode=mode, user=folder.user or folder.owner, group=folder.group)


@state(
    lacks=f"follow_symlinks {WINDOWS}",
    moot="replace template",
    claims=_claims,
    check=checks(_check, modes="mode dir_mode file_mode"),
)
@takes_fields_of(Directory)
def directory(context: Context, folder: Directory) -> Plan:
    """Keep a folder, with its owner and mode. `recurse` and `clean` reach all that is in it, but through no link."""
    if folder.clean or folder.recurse:
        refuse_short_path(context, folder.name)
    path, steps = absolute(folder.name), Steps(context)
    mode = parse_mode(folder.dir_mode or folder.mode)
    permissions = Permissions.of(context, folder.user or folder.owner, folder.group, mode)
    real_path, found = follow(context, path) if folder.allow_symlink else (path, steps.look(path))
    changes: dict[str, Any] = {}
    if not found or found.kind != "directory":
        if obstacle := steps.look(path):
            changes |= clear(steps, path, obstacle, force=folder.force, backupname=folder.backupname)
        steps.need_parent(path, folder.makedirs, permissions)
        steps.make_folder(path, permissions)
        return steps.plan(f"Directory {path}", changes | {path: {"directory": "new"}}, "created")
    steps.confine_to(real_path)
    if not folder.children_only and (own := steps.adjust(real_path, found, permissions)):
        if is_shared_folder(path):  # elsewhere, a loop over "" and some subfolders is a usual way to make them all
            refuse_short_path(context, folder.name)
        changes |= {path: own, **own}
    removed = clean(steps, real_path, (), folder.exclude_pat) if folder.clean else []
    if below := _adjust_below(steps, real_path, folder, permissions, set(removed)):
        changes |= {"recursion": "Changes silenced"} if "silent" in (folder.recurse or ()) else below
    return steps.plan(f"Directory {path}", changes | ({"removed": removed} if removed else {}))


def _adjust_below(
    steps: Steps, root: str, folder: Directory, permissions: Permissions, removed: set[str]
) -> dict[str, dict[str, str]]:
    if not (asked := folder.recurse) or folder.max_depth == 0:
        return {}
    for_folders = permissions._replace(
        uid=permissions.uid if "user" in asked else None,
        gid=permissions.gid if "group" in asked else None,
        mode=permissions.mode if "mode" in asked else None,
    )
    # Files take the folders' mode, as in Salt, but not its setgid bit, which would make each a setgid program.
    file_mode = parse_mode(folder.file_mode) if folder.file_mode else permissions.mode and permissions.mode & 0o777
    for_files = for_folders.with_mode(file_mode if "mode" in asked else None)

    def enters(path: str) -> bool:
        return path not in removed and (folder.max_depth is None or path.count("/", len(root)) < folder.max_depth)

    changes = {}
    for path, info in walk(steps.context, root, enters):
        wanted, ignoring = (for_folders, "ignore_dirs") if info.kind == "directory" else (for_files, "ignore_files")
        if ignoring not in asked and path not in removed and (changed := steps.adjust(path, info, wanted)):
            changes[path] = changed
    return changes
