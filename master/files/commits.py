"""The files of a commit, taken into the blobs. Nothing is checked out, so a link cannot leave the repository."""

import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from ...common.errors import TronaError
from ...common.messages import READ_BYTES
from ...common.trees.tree import Entry
from ...common.trees.walking import folders_above, hidden_by
from .blobs import Blobs
from .remotes import Remote
from .scanning import Layer

T = TypeVar("T")

_LINK, _EXECUTABLE, _SUBMODULE = "120000", "100755", "160000"
_MOST_HOPS = 8
_LONGEST_LINK = 4096
IS_SUBMODULE = "it is a git submodule. Add its repository to gitfs_remotes"


class Commit(NamedTuple):
    repository: Path
    id: str
    remote: Remote


class _Object(NamedTuple):
    mode: str
    id: str
    size: int


class CommitReader:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._digests: dict[str, str] = {}  # by object id

    def layer(self, commit: Commit, ignored: Callable[[str], object]) -> Layer:
        git, remote = ["git", f"--git-dir={commit.repository}"], commit.remote
        objects, entries = _list(git, commit.id), {}

        def served_as(path: str) -> str | None:
            name = remote.mountpoint + path.removeprefix(remote.root)
            return (
                name if path.startswith(remote.root) and not any(map(ignored, (name, *folders_above(name)))) else None
            )

        with subprocess.Popen([*git, "cat-file", "--batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as batch:
            targets = {
                path: os.fsdecode(b"".join(_content(found, batch)))
                for path, found in objects.items()
                if found.mode == _LINK and found.size <= _LONGEST_LINK
            }
            files, withheld = _with_links_followed(objects, targets)
            for path, found in files.items():
                if name := served_as(path):
                    mode = 0o755 if found.mode == _EXECUTABLE else 0o644
                    entries[name] = Entry(self._digest(found, batch), found.size, mode)
        if key := hidden_by(withheld, remote.root):
            raise TronaError(f"The root {remote.root} of a gitfs remote is not served, since {withheld[key]}.")
        links, unserved = (
            {name: value for path, value in by_path.items() if (name := served_as(path))}
            for by_path in (targets, withheld)
        )
        return Layer(entries, links, unserved)

    def _digest(self, found: _Object, batch: subprocess.Popen[bytes]) -> str:
        digest = self._digests.get(found.id)
        if not (digest and self._blobs.has(digest, found.size)):
            digest = self._digests[found.id] = self._blobs.add(_content(found, batch))
        return digest


def _list(git: list[str], commit_id: str) -> dict[str, _Object]:
    listed = subprocess.run([*git, "ls-tree", "-r", "-l", "-z", commit_id], capture_output=True)
    if listed.returncode:
        raise TronaError(f"git cannot list {commit_id} on the master: {listed.stderr.decode(errors='replace').strip()}")
    objects = {}
    for line in os.fsdecode(listed.stdout).split("\0")[:-1]:
        fields, _, path = line.partition("\t")
        mode, _, object_id, size = fields.split()
        # git's own commands make no such names, but a tree can hold them.
        if not {"", ".", "..", ".git"} & set(path.split("/")):
            objects[path] = _Object(mode, object_id, 0 if mode == _SUBMODULE else int(size))
    return objects


def _with_links_followed(
    objects: dict[str, _Object], targets: dict[str, str]
) -> tuple[dict[str, _Object], dict[str, str]]:
    """The files by path, and the reason for each path that is not served.

    A link to a folder brings that folder's files, but not its links to folders, so there can be no loop.
    """
    files = {path: found for path, found in objects.items() if found.mode not in (_LINK, _SUBMODULE)}
    unserved = {f"{path}/": IS_SUBMODULE for path, found in objects.items() if found.mode == _SUBMODULE}
    folders = {folder for path in objects for folder in folders_above(path)}
    links = {path: _real_path(path, targets) for path, found in objects.items() if found.mode == _LINK}
    to_folders = {link: target for link, target in links.items() if target in folders}
    files |= {link: files[target] for link, target in links.items() if target in files}
    for link in links.keys() - files.keys() - to_folders.keys():
        unserved |= dict.fromkeys((link, f"{link}/"), "it is a link to nothing in its git repository")
    nested = unserved | {f"{link}/": "it is a link to a folder, within another such link" for link in to_folders}
    linked: dict[str, _Object] = {}
    for link, target in to_folders.items():
        linked |= _seen_through(link, target, files)
        unserved |= _seen_through(link, target, nested)
    return files | linked, unserved


def _seen_through(link: str, folder: str, by_path: dict[str, T]) -> dict[str, T]:
    return {link + path.removeprefix(folder): value for path, value in by_path.items() if path.startswith(f"{folder}/")}


def _real_path(path: str, targets: dict[str, str]) -> str | None:
    """Where a path leads through every link in it. None if that is out of the repository, or round in a loop."""
    reached: list[str] = []
    pending, hops = path.split("/"), 0
    while pending:
        step = pending.pop(0)
        if step == "..":
            if not reached:
                return None
            reached.pop()
        elif (target := targets.get("/".join([*reached, step]))) is not None:
            if target.startswith("/") or (hops := hops + 1) > _MOST_HOPS:
                return None
            pending[:0] = target.split("/")
        elif step not in ("", "."):
            reached.append(step)
    return "/".join(reached)


def _content(found: _Object, batch: subprocess.Popen[bytes]) -> Iterator[bytes]:
    """git answers with a line, the content and a line end."""
    assert batch.stdin and batch.stdout
    batch.stdin.write(f"{found.id}\n".encode())
    batch.stdin.flush()
    batch.stdout.readline()
    for offset in range(0, found.size, READ_BYTES):
        yield batch.stdout.read(min(READ_BYTES, found.size - offset))
    if batch.stdout.read(1) != b"\n":
        raise TronaError(f"git cannot read the object {found.id}. Remove gitfs from the master's cachedir.")
