"""The master's files, as a job sees them: one manifest for each environment, and content cached by digest."""

import contextlib
import functools
import hashlib
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from ..codec import pack, unpack
from ..disk import TEMPORARY_PREFIX, finished_files, make_private_folder, write_whole
from ..errors import TronaError
from ..messages import READ_BYTES, READ_PARTS
from .manifest import EMPTY, Manifest
from .tree import Entry, TopRules, Tree, Trees, digest_of

_KEEP_SECONDS = 86400
_Part = tuple[str, int, int]
# Sends requests of one kind to the master, several at a time, and gives the answers in order.
AskMany = Callable[[str, list[dict[str, Any]]], Iterator[Any]]


class BlobCache:
    def __init__(self, cache_path: Path, ask: AskMany) -> None:
        self._path = cache_path / "blobs"
        self._ask = ask
        self._verified: set[str] = set()

    def path_of(self, entry: Entry) -> Path:
        self.fetch({entry.digest: entry})
        return self._path / entry.digest

    def fetch(self, wanted: Mapping[str, Entry]) -> None:
        """Get what is missing. The keys are the master's names for the content."""
        missing = {name: entry for name, entry in wanted.items() if not self._holds(entry)}
        try:
            if missing:
                self._download(missing)
        except OSError as error:
            raise TronaError(f"Cannot keep a file from the master in {self._path}: {error.strerror}.") from None

    def _download(self, missing: Mapping[str, Entry]) -> None:
        requests = [{"parts": parts} for parts in _requests(missing)]
        pieces = (piece for answer in self._ask("ReadBlobs", requests) for piece in answer)
        make_private_folder(self._path)
        for entry in missing.values():
            temporary = f"{self._path}/{TEMPORARY_PREFIX}{os.getpid()}"
            try:
                with open(temporary, "wb") as file:
                    _receive(entry, pieces, file)
                os.replace(temporary, f"{self._path}/{entry.digest}")
            except BaseException:
                Path(temporary).unlink(missing_ok=True)
                raise
            self._verified.add(entry.digest)

    def drop_unused(self, in_use: set[str]) -> None:
        with contextlib.suppress(OSError):
            for name in set(os.listdir(self._path)) - in_use:
                if (self._path / name).stat().st_atime < time.time() - 2 * _KEEP_SECONDS:
                    (self._path / name).unlink()

    def _holds(self, entry: Entry) -> bool:
        """The cache is written without fsync, so a job checks each file before it first trusts it."""
        if entry.digest not in self._verified:
            with contextlib.suppress(FileNotFoundError):
                if digest_of(f"{self._path}/{entry.digest}") == entry.digest:
                    self._verified.add(entry.digest)
        return entry.digest in self._verified and os.path.exists(f"{self._path}/{entry.digest}")


def _requests(wanted: Mapping[str, Entry]) -> Iterator[list[_Part]]:
    """Small files share a request, and a large one takes many."""
    parts: list[_Part] = []
    room = READ_BYTES
    for name, entry in wanted.items():
        for offset in range(0, entry.size, READ_BYTES):
            size = min(READ_BYTES, entry.size - offset)
            if size > room or len(parts) == READ_PARTS:
                yield parts
                parts, room = [], READ_BYTES
            parts.append((name, offset, size))
            room -= size
    if parts:
        yield parts


def _receive(entry: Entry, pieces: Iterator[bytes], file: BinaryIO) -> None:
    digest = hashlib.sha256()
    for _ in range(0, entry.size, READ_BYTES):
        digest.update(piece := next(pieces))
        file.write(piece)
    if digest.hexdigest() != entry.digest:
        raise TronaError("A file from the master does not match its digest. Run the job again.")


class ServedTree(Tree):
    def __init__(self, saltenv: str, manifest: Manifest, blobs: BlobCache) -> None:
        super().__init__(saltenv, manifest.files, manifest.folders)
        self.manifest, self.links, self.unserved = manifest, manifest.links, manifest.unserved
        self._blobs = blobs

    def entry(self, name: str) -> Entry:
        return Entry(*self.manifest.files[self.require(name)])

    def local_path(self, name: str) -> Path:
        return self._blobs.path_of(self.entry(name))

    def prefetch(self, names: Iterable[str], largest: float = float("inf")) -> None:
        entries = (self.entry(name) for name in names if name in self.names)
        self._blobs.fetch({entry.digest: entry for entry in entries if entry.size <= largest})


class ServedTrees(Trees):
    def __init__(self, cache_path: Path, ask: AskMany) -> None:
        self.blobs = BlobCache(cache_path, ask)
        self._manifests = cache_path / "manifests"
        self._ask = ask
        self._trees: dict[str, ServedTree] = {}

    @functools.cached_property
    def _overview(self) -> dict[str, Any]:
        return dict(*self._ask("ListEnvironments", [{}]))

    def environments(self) -> list[str]:
        return list(self._overview["environments"])

    def nodegroups(self) -> dict[str, str]:
        return dict(self._overview["nodegroups"])

    def top_rules(self) -> TopRules:
        sent = self._overview.get("top_rules", {})  # a master of 0.1.0 sends none
        return TopRules(**{name: sent[name] for name in TopRules._fields if name in sent})

    def get(self, saltenv: str) -> Tree:
        if saltenv not in self._trees:
            self._trees[saltenv] = ServedTree(saltenv, self._latest(saltenv), self.blobs)
            self.code_id = " ".join(f"{name}:{tree.manifest.id}" for name, tree in sorted(self._trees.items()))[:1000]
        return self._trees[saltenv]

    def _latest(self, saltenv: str) -> Manifest:
        path = self._manifests / hashlib.sha256(pack(saltenv)).hexdigest()
        known = _stored(path)
        [changes] = self._ask("GetManifest", [{"saltenv": saltenv, "known": known.id, "links": True}])
        latest = known.updated(changes)
        if latest.id != known.id:
            make_private_folder(self._manifests)
            with contextlib.suppress(OSError):  # it only shortens the next exchange
                write_whole(path, pack(latest), durable=False)
            stored = (_stored(self._manifests / name) for name in finished_files(self._manifests))
            self.blobs.drop_unused({entry[0] for manifest in stored for entry in manifest.files.values()})
        return latest


def _stored(path: Path) -> Manifest:
    try:
        return Manifest(*unpack(path.read_bytes()))
    except (OSError, TronaError, TypeError):
        return EMPTY
