"""Root's reading and writing of a file in folders that a user can change at any moment.

Only a link that no such user could have placed is followed, and that happens while planning. The file is then
reached folder by folder through descriptors, so a link that appears later ends the write and cannot redirect it.
"""

import contextlib
import os
import pwd
import stat
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.states.plan import NotYetError, Plan
from ..drafts import open_no_link
from ..files.paths import ancestors, is_within
from ..foresight import PathInfo, follow, look
from ..writing import replace_file

_MOST_LINKS = 40


def read_private(context: Context, user: pwd.struct_passwd, path: str) -> str:
    """Empty if there is no such file."""
    if not (info := look(context, path := _resolved(context, path))):
        return ""
    if info.content is not None:
        return info.content.decode(errors="surrogateescape")
    if info.kind != "file":
        raise TronaError(f"{path} is not a regular file.")
    if not os.path.lexists(path):
        raise NotYetError(f"The content of {path} is not known.", ("path", path))
    with _pinned(path, {}) as pinned, open(pinned, "rb", opener=open_no_link) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) or (status.st_nlink > 1 and status.st_uid != user.pw_uid):
            raise TronaError(f"{path} is a hard link to another user's file. Replace it with a file of its own.")
        return file.read().decode(errors="surrogateescape")


def private_edit_plan(
    context: Context, user: pwd.struct_passwd, path: str, edit: Callable[[str], tuple[str, dict[str, Any]]]
) -> Plan:
    """`edit` gives the new text and its changes. A new file is the user's, and so are new folders in their home."""
    text, changes = edit(read_private(context, user, path))
    if not changes:
        return Plan(f"{path} is in the correct state")
    is_at_home = is_within(os.path.normpath(path), os.path.normpath(user.pw_dir))
    if is_at_home and not follow(context, user.pw_dir)[1]:
        raise NotYetError(f"The home folder of '{user.pw_name}', {user.pw_dir}, does not exist.")
    real_path, content = _resolved(context, path), text.encode(errors="surrogateescape")
    info = look(context, real_path) or PathInfo("file", user.pw_uid, user.pw_gid, 0o600)
    owner = (user.pw_uid, user.pw_gid, 0o700) if is_at_home else (os.geteuid(), os.getegid(), 0o755)
    folders = {folder: PathInfo("directory", *owner) for folder in ancestors(real_path) if not look(context, folder)}

    def write() -> None:
        with _pinned(real_path, folders) as pinned:
            replace_file(pinned, content, info)

    provides = {("path", made): what for made, what in {**folders, real_path: info._replace(content=content)}.items()}
    return Plan(f"{path} would be changed", changes, write, f"{path} was changed", provides)


def _resolved(context: Context, path: str) -> str:
    real, pending, links = "/", list(PurePath(path).parts), 0
    while pending:
        step = os.path.normpath(os.path.join(real, pending.pop(0)))
        if not (info := look(context, step)) or info.kind != "link":
            real = step
            continue
        owners = {found.uid for above in (step, *ancestors(step)) if (found := look(context, above))}
        if not owners <= {0, os.geteuid()}:
            raise TronaError(f"{step} is a link that a user controls, so it is not followed. Name the real path.")
        if (links := links + 1) > _MOST_LINKS:
            raise TronaError(f"{path} is in a loop of links.")
        pending[:0] = PurePath(info.target).parts
    return real


@contextlib.contextmanager
def _pinned(path: str, new_folders: dict[str, PathInfo]) -> Iterator[str]:
    """A name for `path` whose folder cannot be exchanged."""
    with contextlib.ExitStack() as stack:
        pinned = "/"
        try:
            for folder in reversed(list(ancestors(path))):
                step = os.path.join(pinned, os.path.basename(folder))
                if info := new_folders.get(folder):
                    os.mkdir(step, 0o700)
                stack.callback(os.close, descriptor := os.open(step, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW))
                pinned = f"/proc/self/fd/{descriptor}"
                if info and not os.listdir(pinned):  # one that holds something is not the one just made
                    os.chown(pinned, info.uid, info.gid)
                    os.chmod(pinned, info.mode)
            yield os.path.join(pinned, os.path.basename(path))
        except OSError as error:
            raise TronaError(f"{path}: {error.strerror}.") from None
