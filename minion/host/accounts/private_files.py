"""Root's reading and writing of a file in folders that a user can change at any moment.

Only a link that no such user could have placed is followed, and that happens while planning. The file is then
reached folder by folder through descriptors, so a link that appears later ends the write and cannot redirect it.
"""

import codecs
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
from ..edit_locks import ChangedMeanwhileError, locked_plan
from ..files.paths import ancestors, is_within
from ..foresight import PathInfo, follow, look
from ..writing import as_text, new_file_info, replace_file

_MOST_LINKS = 40

Edit = Callable[[str], tuple[str, dict[str, Any]]]  # gives the new text and its changes


def read_private(context: Context, user: pwd.struct_passwd | None, path: str) -> str:
    """Give the text of a user's file, or with None of the system's. It is empty if there is no such file."""
    return _text(context, user, _resolved(context, path))


def _text(context: Context, user: pwd.struct_passwd | None, real_path: str) -> str:
    """A BOM stays in the text, since OpenSSH takes it for a part of the first line."""
    content = _content(context, user, real_path)
    return ("\ufeff" if content.startswith(codecs.BOM_UTF8) else "") + as_text(content, real_path)


def _content(context: Context, user: pwd.struct_passwd | None, path: str) -> bytes:
    if not (info := look(context, path)):
        return b""
    if info.content is not None:
        return info.content
    if info.kind != "file":
        raise TronaError(f"{path} is not a regular file.")
    if not os.path.lexists(path):
        raise NotYetError(f"The content of {path} is not known.", ("path", path))
    with _pinned(path, {}) as pinned, open(pinned, "rb", opener=open_no_link) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) or (user and status.st_nlink > 1 and status.st_uid != user.pw_uid):
            raise TronaError(f"{path} is a hard link to another user's file. Replace it with a file of its own.")
        return file.read()


def private_edit_plan(context: Context, user: pwd.struct_passwd | None, path: str, edit: Edit) -> Plan:
    """A new file is the user's, and so are new folders in their home. With no user, all may read the new file."""
    real_path = _resolved(context, path)
    return locked_plan(context, real_path, lambda: _unlocked_plan(context, user, path, real_path, edit))


def _unlocked_plan(context: Context, user: pwd.struct_passwd | None, path: str, real_path: str, edit: Edit) -> Plan:
    text, changes = edit(before := _text(context, user, real_path))
    if not changes:
        return Plan(f"{path} is in the correct state")
    new_folder = PathInfo("directory", os.geteuid(), os.getegid(), 0o755)
    if user and is_within(os.path.normpath(path), os.path.normpath(user.pw_dir)):
        if not follow(context, user.pw_dir)[1]:
            raise NotYetError(f"The home folder of '{user.pw_name}', {user.pw_dir}, does not exist.")
        new_folder = PathInfo("directory", user.pw_uid, user.pw_gid, 0o700)
    new_file = PathInfo("file", user.pw_uid, user.pw_gid, 0o600) if user else new_file_info(mode=0o644)
    content = text.encode(errors="surrogateescape")
    info = look(context, real_path) or new_file
    folders = {folder: new_folder for folder in ancestors(real_path) if not look(context, folder)}

    def check_unchanged(draft: str) -> None:
        if _text(context, user, real_path) != before:  # ssh itself adds to known_hosts
            raise ChangedMeanwhileError(path)

    def write() -> None:
        with _pinned(real_path, folders) as pinned:
            replace_file(pinned, content, info, check_unchanged)

    provides = {("path", made): what for made, what in {**folders, real_path: info._replace(content=content)}.items()}
    return Plan(f"{path} would be changed", changes, write, f"{path} was changed", provides)


def with_lines_added(lines: list[str], added: list[str]) -> str:
    """Join the lines of a file, and end the added ones as its own lines end."""
    text = "".join(lines)
    end = "\r\n" if "\r\n" in text else "\n"
    gap = end if added and text and not text.endswith("\n") else ""
    return text + gap + "".join(line + end for line in added)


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
                    with contextlib.suppress(FileExistsError):  # another job has made it for another file
                        os.mkdir(step, 0o700)
                stack.callback(os.close, descriptor := os.open(step, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW))
                pinned = f"/proc/self/fd/{descriptor}"
                if info and not os.listdir(pinned):  # one that holds something is not the one just made
                    os.chown(pinned, info.uid, info.gid)
                    os.chmod(pinned, info.mode)
            yield os.path.join(pinned, os.path.basename(path))
        except OSError as error:
            raise TronaError(f"{path}: {error.strerror}.") from None
