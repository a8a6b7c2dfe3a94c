"""A file is written as a draft beside its place, so that it appears whole or not at all."""

import contextlib
import errno
import os
import shutil
from collections.abc import Callable, Iterator
from typing import BinaryIO

from .attributes import copy_extended_attributes

PRIVATE = 0o600


@contextlib.contextmanager
def draft_of(
    path: str, mode: int = PRIVATE, check: Callable[[str], None] | None = None, *, keep_inode: bool = False
) -> Iterator[BinaryIO]:
    """A file to fill, which then takes the place of `path`. `check` is given its path first, and may raise to stop.

    With `keep_inode`, it is copied into the old file instead.
    """
    ending = os.path.splitext(path)[1][:20]  # a program that checks the draft may go by it
    draft = os.path.join(os.path.dirname(path), f".trona-{os.urandom(8).hex()}{ending}")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with open(descriptor, "wb") as file:
            yield file
        if check:
            check(draft)
        (_write_through if keep_inode else _put_in_place)(draft, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise


def finish(draft: BinaryIO, uid: int, gid: int, mode: int, *, like: str) -> None:
    """Give a filled draft its owner, the extended attributes of `like`, and only then its mode."""
    draft.flush()
    os.fchown(draft.fileno(), uid, gid)
    copy_extended_attributes(like, draft.fileno())
    os.fchmod(draft.fileno(), mode)


def _put_in_place(draft: str, path: str) -> None:
    try:
        os.replace(draft, path)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        _write_through(draft, path)  # it is mounted by itself, as /etc/hosts is in a container


def _write_through(draft: str, path: str) -> None:
    with open(draft, "rb", opener=open_no_link) as source, open(path, "r+b", opener=open_no_link) as target:
        status = os.fstat(source.fileno())
        os.fchown(target.fileno(), status.st_uid, status.st_gid)
        os.fchmod(target.fileno(), status.st_mode)
        shutil.copyfileobj(source, target)
        target.truncate()
        os.fsync(target.fileno())
    os.unlink(draft)


def open_no_link(path: str, flags: int) -> int:
    """An opener for a folder that another user can write to: it follows no link, and waits for no pipe."""
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
