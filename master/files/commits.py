"""The files of a commit, taken into the blobs. Nothing is checked out, so a link cannot leave the repository."""

import os
import posixpath
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ...common.errors import TronaError
from ...common.messages import READ_BYTES
from ...common.trees.tree import Entry
from .blobs import Blobs
from .remotes import Remote

_LINK, _EXECUTABLE = "120000", "100755"
_MOST_HOPS = 8
_LONGEST_LINK = 4096

Committed = tuple[dict[str, Entry], dict[str, str]]  # the files, and the targets of the links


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

    def entries(self, commit: Commit, ignored: Callable[[str], object]) -> Committed:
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
            for path, found in _with_links_followed(objects, targets).items():
                if name := served_as(path):
                    mode = 0o755 if found.mode == _EXECUTABLE else 0o644
                    entries[name] = Entry(self._digest(found, batch), found.size, mode)
        return entries, {name: target for path, target in targets.items() if (name := served_as(path))}

    def _digest(self, found: _Object, batch: subprocess.Popen[bytes]) -> str:
        digest = self._digests.get(found.id)
        if not (digest and self._blobs.has(digest, found.size)):
            digest = self._digests[found.id] = self._blobs.add(_content(found, batch))
        return digest


def folders_above(name: str) -> Iterator[str]:
    while name := name.rpartition("/")[0]:
        yield name


def _list(git: list[str], commit_id: str) -> dict[str, _Object]:
    listed = subprocess.run([*git, "ls-tree", "-r", "-l", "-z", commit_id], capture_output=True)
    if listed.returncode:
        raise TronaError(f"git cannot list {commit_id} on the master: {listed.stderr.decode(errors='replace').strip()}")
    objects = {}
    for line in os.fsdecode(listed.stdout).split("\0")[:-1]:
        fields, _, path = line.partition("\t")
        mode, kind, object_id, size = fields.split()
        # git's own commands make no such names, but a tree can hold them.
        if kind == "blob" and not {"", ".", "..", ".git"} & set(path.split("/")):
            objects[path] = _Object(mode, object_id, int(size))
    return objects


def _with_links_followed(objects: dict[str, _Object], targets: dict[str, str]) -> dict[str, _Object]:
    """A link to a folder brings that folder's files, but not its links, so there can be no loop."""
    files = {path: found for path, found in objects.items() if found.mode != _LINK}
    links = {path: posixpath.normpath(posixpath.join(posixpath.dirname(path), to)) for path, to in targets.items()}
    linked = {}
    for link, target in links.items():
        for _ in range(_MOST_HOPS):
            target = links.get(target, target)
        if target in files:
            linked[link] = files[target]
        else:
            below = (path for path in files if path.startswith(f"{target}/"))
            linked |= {link + path.removeprefix(target): files[path] for path in below}
    return files | linked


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
