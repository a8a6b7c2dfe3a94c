"""Putting served files in their places on this host. Each appears whole, or not at all."""

import contextlib
import hashlib
import os
import shutil
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from ...common.codec import pack
from ...common.disk import make_private_folder
from ...common.errors import TronaError
from ...common.trees.tree import Entry, Tree, digest_of
from ..host.drafts import PRIVATE, draft_of, finish

_HOW_TO_MAKE = "Make it, or pass makedirs=True (to trona-cp, --chunked)."
_KEEP_SECONDS = 7 * 86400


@contextlib.contextmanager
def replacing(dest: str, *, makedirs: bool, new_mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file to fill, which then takes the place of `dest`, or of what it links to, with that one's owner and mode."""
    path = os.path.realpath(dest) if os.path.islink(dest) else dest
    folder = os.path.dirname(path) or "."
    try:
        if not os.path.isdir(folder):
            if not makedirs:
                raise TronaError(f"Cannot write {dest}: there is no folder {folder}. {_HOW_TO_MAKE}")
            os.makedirs(folder, exist_ok=True)
        old = os.stat(path) if os.path.exists(path) else None
        if old and not stat.S_ISREG(old.st_mode):
            raise TronaError(f"Cannot write {dest}: it is not a regular file.")
        with draft_of(path, PRIVATE if old else new_mode) as file:
            yield file
            if old:
                finish(file, old.st_uid, old.st_gid, stat.S_IMODE(old.st_mode), like=path)
                os.fsync(file.fileno())  # or a power cut could leave neither version
    except OSError as error:
        raise TronaError(f"Cannot write {dest}: {error.strerror}.") from None


def copy(source: Path, dest: str, *, makedirs: bool, new_mode: int = 0o666) -> None:
    with replacing(dest, makedirs=makedirs, new_mode=new_mode) as file, open(source, "rb") as content:
        shutil.copyfileobj(content, file)


def make_folder(path: str) -> None:
    try:
        os.makedirs(path, exist_ok=True)
    except OSError as error:
        raise TronaError(f"Cannot make the folder {path}: {error.strerror}.") from None


def entries_to_receive(files: dict[str, list[Any]], folders: list[str], dest: str) -> dict[str, Entry]:
    """publisher_acl may hold a caller of trona-cp to `dest`, and the rest is the caller's own word."""
    if any(os.path.isabs(name) or ".." in name.split("/") for name in (*files, *folders)):
        raise TronaError(f"A name to copy leads out of {dest}.")
    entries = {name: Entry(*fields) for name, (_, *fields) in files.items()}
    if any(entry.mode & ~0o777 for entry in entries.values()):
        raise TronaError("A copied file's mode has only the bits for reading, writing and running.")
    return entries


def is_one_file(files: dict[str, list[Any]], folders: list[str]) -> bool:
    """Whether trona-cp's destination may name the file itself, and not only a folder to put it in."""
    return len(files) == 1 and not folders and "/" not in next(iter(files))


def holds(dest: str, entry: Entry) -> bool:
    with contextlib.suppress(OSError):
        return os.path.isfile(dest) and os.path.getsize(dest) == entry.size and digest_of(dest) == entry.digest
    return False


def copy_from(tree: Tree, names: Mapping[str, str], *, makedirs: bool) -> list[str]:
    """`names` is by destination. All content is here before the first is written. Gives those that changed."""
    stale = {dest: name for dest, name in names.items() if not holds(dest, tree.entry(name))}
    tree.prefetch(stale.values())
    for dest, name in stale.items():
        copy(tree.local_path(name), dest, makedirs=makedirs)
    return list(stale)


def cache(cache_path: Path, tree: Tree, names: Sequence[str], folders: Sequence[str] = ()) -> list[str]:
    """Copies under their own names, in a folder that is named for their content, so that no later job changes them."""
    folder = cache_folder(cache_path, [(name, tree.entry(name).digest) for name in names])
    copy_from(tree, {f"{folder}/{name}": name for name in names}, makedirs=True)
    for name in folders:
        make_folder(f"{folder}/{name}")
    return [f"{folder}/{name}" for name in (*names, *folders)]


def cache_folder(cache_path: Path, content: object) -> Path:
    """Making a new one drops those that have not been asked for in a week."""
    versions = make_private_folder(cache_path / "files")
    folder = versions / hashlib.sha256(pack(content)).hexdigest()[:32]
    if not folder.exists():
        with contextlib.suppress(OSError):
            for old in versions.iterdir():
                if old.stat().st_mtime < time.time() - _KEEP_SECONDS:
                    shutil.rmtree(old)
    os.utime(make_private_folder(folder))
    return folder
