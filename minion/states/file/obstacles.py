"""Clearing a path of something of the wrong kind."""

import os

from ....common.errors import TronaError
from ...host.files.paths import absolute, is_within
from ...host.files.steps import Steps
from ...host.foresight import PathInfo

_KINDS = {"file": "File", "directory": "Directory", "link": "Symlink", "other": "Special file"}


def refuse_folder_by_slash(name: str, found: PathInfo) -> None:
    """A name that ends in a slash means "into this folder", or has lost its last step. Neither asks for its removal."""
    if name.endswith("/") and found.kind == "directory":
        raise TronaError(f"{name} is a folder, and would be replaced. If that is meant, drop the last slash.")


def clear(steps: Steps, path: str, found: PathInfo, *, force: bool, backupname: str | None) -> dict[str, str]:
    """Move it to `backupname`, or with `force` remove it. Gives the changes."""
    if not backupname:
        if not force:
            raise TronaError(f"A {_KINDS[found.kind].lower()} is in the way at {path}. Set force: True, or backupname.")
        steps.remove(path)
        return {"forced": f"{_KINDS[found.kind]} was forcibly replaced"}
    backup = absolute(os.path.join(os.path.dirname(path), os.path.expanduser(backupname)))
    if is_within(path, backup) or is_within(backup, path):
        raise TronaError(f"The backupname {backup} and {path} must not hold each other.")
    if steps.look(backup):
        if not force:
            raise TronaError(f"The backupname {backup} exists. Remove it, or set force: True.")
        steps.remove(backup)
    steps.move(path, backup, found)
    return {"backup": backup}
