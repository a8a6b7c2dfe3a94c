"""`salt.utils.files`, `atomicfile`, `path` and `platform`."""

import contextlib
import fcntl
import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

from ..programs import which
from .exceptions import CommandNotFoundError


def is_linux() -> bool:
    return True


def is_other_platform() -> bool:
    """Trona starts only on Linux."""
    return False


def which_bin(exes: Iterable[str]) -> str | None:
    return next(filter(None, map(which, exes)), None)


def check_or_die(command: str) -> None:
    if not which(command):
        raise CommandNotFoundError(f"The program {command} is not installed.")


def fopen(name: Any, mode: str = "r", *args: Any, **options: Any) -> IO[Any]:
    """Text is UTF-8 under any locale."""
    if "b" not in mode and len(args) < 2:
        options.setdefault("encoding", "utf-8")
    return open(name, mode, *args, **options)


@contextlib.contextmanager
def flopen(name: Any, mode: str = "r", **options: Any) -> Iterator[IO[Any]]:
    """A file that is to be written is emptied only once it is locked."""
    with fopen(name, mode, opener=lambda path, flags: os.open(path, flags & ~os.O_TRUNC, 0o666), **options) as file:
        fcntl.flock(file, fcntl.LOCK_EX if file.writable() else fcntl.LOCK_SH)
        if "w" in mode:
            file.truncate()
        yield file


@contextlib.contextmanager
def atomic_open(filename: str, mode: str = "w") -> Iterator[IO[Any]]:
    """The file is replaced whole when the block ends well, and keeps its owner and mode."""
    if "w" not in mode:
        raise io.UnsupportedOperation(f"atomic_open only writes whole files, so it has no mode '{mode}'")
    temporary = mkstemp(dir=os.path.dirname(filename) or ".", prefix=".")
    try:
        with fopen(temporary, mode) as file:
            yield file
        with contextlib.suppress(FileNotFoundError):
            former = os.stat(filename)
            os.chown(temporary, former.st_uid, former.st_gid)
            shutil.copymode(filename, temporary)
        os.replace(temporary, filename)
    finally:
        remove(temporary)


def mkstemp(*args: Any, close_fd: bool = True, **options: Any) -> Any:
    descriptor, path = tempfile.mkstemp(*args, **options)
    if not close_fd:
        return descriptor, path
    os.close(descriptor)
    return path


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


def safe_rm(tgt: str) -> None:
    with contextlib.suppress(OSError):
        os.remove(tgt)


def rm_rf(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        os.remove(path)


@contextlib.contextmanager
def set_umask(mask: int | None) -> Iterator[None]:
    with contextlib.ExitStack() as restoring:
        if mask is not None:
            restoring.callback(os.umask, os.umask(mask))
        yield
