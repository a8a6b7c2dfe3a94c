"""Files that must appear whole, last, or stay private."""

import contextlib
import fcntl
import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from .errors import ConfigError, TronaError
from .limits import MIB

TEMPORARY_PREFIX = ".writing-"


def nameless_file() -> int:
    """The descriptor of a file in which a forked child hands something over. It needs no room on a disk."""
    if hasattr(os, "memfd_create"):  # a Python built for an old glibc lacks it, as a bundle's does
        return os.memfd_create("handover")
    return os.open("/dev/shm", os.O_TMPFILE | os.O_RDWR, 0o600)


def make_private_folder(path: Path) -> Path:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        check_not_shared(path)
        if path.stat().st_mode & 0o077:
            path.chmod(0o700)
        os.close(os.open(path, os.O_RDONLY))  # it may be private to someone else
    except OSError as error:
        raise ConfigError(
            f"Cannot use the folder {path}: {error.strerror}. Run as its owner, or set root_dir to a folder of yours."
        ) from None
    return path


def check_not_shared(folder: Path) -> None:
    """Raise if closing the folder to others could break the host, as with /tmp, /var/cache or /etc/trona."""
    mode = folder.stat().st_mode
    if mode & 0o077 and (mode & stat.S_ISVTX or (len(folder.resolve().parts) <= 3 and any(folder.iterdir()))):
        raise ConfigError(f"{folder} must be private, and others may need it. Name a folder inside it instead.")


def read_whole(path: str) -> bytes:
    """For a path that holds a jid or a pid. pathlib interns each part, and ever new ones grow a daemon's heap."""
    with open(path, "rb", buffering=0) as file:
        return file.read()


def write_whole(
    path: Path | str, data: bytes, *, mode: int = 0o600, durable: bool = True, replace: bool = True
) -> None:
    """Write `path` in one step. If `durable`, it survives a power cut. Without `replace`, it must be new."""
    folder, name = os.path.split(path)
    temporary = os.path.join(folder, f"{TEMPORARY_PREFIX}{os.getpid()}-{name}")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, mode), "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if replace:
            os.replace(temporary, path)
        else:
            os.link(temporary, path)
            os.unlink(temporary)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise
    if durable:
        sync_folder(Path(folder))


def is_disk_full(path: Path) -> bool:
    """Whether the disk on which `path` is, or would be made, has no room for a new database."""
    disk = os.statvfs(next(folder for folder in (path, *path.parents) if os.path.exists(folder)))
    lacks_inodes = disk.f_files > 0 and disk.f_favail == 0
    return lacks_inodes or (disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < MIB)


def sync_folder(path: Path) -> None:
    with _opened_folder(path) as folder:
        os.fsync(folder)


def is_absent(path: str | os.PathLike[str]) -> bool:
    """Whether nothing is at a path. Raises OSError if that cannot be told, or if a link on the way is broken."""
    try:
        os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        nearest = os.path.abspath(path)
        while not os.path.lexists(nearest):
            nearest = os.path.dirname(nearest)
        os.stat(nearest)
        return True
    return False


def finished_files(folder: Path) -> list[str]:
    """Names in `folder`, sorted, without those that are still being written."""
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except FileNotFoundError:
        return []


class FolderBusyError(TronaError):
    pass


@contextlib.contextmanager
def locked_folder(path: Path, *, patience: float) -> Iterator[None]:
    """Hold the folder against other processes. The kernel releases it however this one ends."""
    with _opened_folder(path) as folder:
        give_up = time.monotonic() + patience
        while not try_lock(folder):
            time.sleep(0.01)
            if time.monotonic() > give_up:
                raise FolderBusyError(
                    f"Another daemon is already running with the state folder {path}. Stop it, or set another root_dir."
                )
        yield


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextlib.contextmanager
def _opened_folder(path: Path) -> Iterator[int]:
    folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield folder
    finally:
        os.close(folder)
