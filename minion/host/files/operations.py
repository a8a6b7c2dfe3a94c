"""Single changes to the file system. None follows a link at the end of its path."""

import contextlib
import errno
import os
import shutil
import stat
import subprocess
from collections.abc import Iterator

from ....common.errors import TronaError
from ..foresight import PathInfo
from .paths import is_within


@contextlib.contextmanager
def _held(path: str, flags: int) -> Iterator[str]:
    """A name for what is at `path` now, whatever another user puts there meanwhile."""
    descriptor = os.open(path, os.O_PATH | flags)
    try:
        yield f"/proc/self/fd/{descriptor}"
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def confined(path: str, root: str) -> Iterator[str]:
    """A name for `path` that stays below the real path `root`, even if a folder on the way turns into a link."""
    with _held(os.path.dirname(path), os.O_DIRECTORY) as folder:
        if not is_within(os.readlink(folder), root):
            raise TronaError(f"{path} now leads out of {root} through a link, so it was left alone.")
        yield f"{folder}/{os.path.basename(path)}"


def set_permissions(path: str, info: PathInfo) -> None:
    if info.kind == "link":
        os.lchown(path, info.uid, info.gid)
        return
    with _held(path, os.O_NOFOLLOW) as held:
        status = os.stat(held)
        if stat.S_ISLNK(status.st_mode):
            raise OSError(errno.ELOOP, "it has become a link")
        if (status.st_uid, status.st_gid) != (info.uid, info.gid):
            os.chmod(held, status.st_mode & info.mode)  # the new owners never have the old rights
            try:
                os.chown(held, info.uid, info.gid)
            except OSError:
                os.chmod(held, stat.S_IMODE(status.st_mode))
                raise
        os.chmod(held, info.mode)


def make_folder(path: str, info: PathInfo) -> None:
    try:
        os.mkdir(path, 0o700)
    except FileExistsError:  # a parallel state was quicker
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            raise
    set_permissions(path, info)


def make_link(path: str, info: PathInfo) -> None:
    """An old link or file is replaced in one step."""
    draft = os.path.join(os.path.dirname(path), f".trona-{os.urandom(6).hex()}")
    os.symlink(info.target, draft)
    try:
        set_permissions(draft, info)
        os.replace(draft, path)
    except OSError:
        os.unlink(draft)
        raise


def move(source: str, path: str) -> None:
    try:
        os.rename(source, path)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # shutil.move would drop the owners, and fill each copy under the default mode.
        moved = subprocess.run(["mv", "-fT", "--", source, path], capture_output=True)
        if moved.returncode:
            raise OSError(moved.stderr.decode(errors="replace").strip()) from None


def remove(path: str) -> None:
    if stat.S_ISDIR(os.lstat(path).st_mode):
        shutil.rmtree(path)
    else:
        os.unlink(path)
