"""One version of an environment: every file's digest, size and mode."""

import hashlib
from typing import Any, NamedTuple

from ..codec import pack, unpack


class Manifest(NamedTuple):
    id: str
    files: dict[str, Any]  # each the fields of an Entry
    folders: list[str]
    links: dict[str, str] | None = None  # None if the master was not asked for them, or is too old to say

    @classmethod
    def of(cls, files: dict[str, Any], folders: set[str], links: dict[str, str]) -> "Manifest":
        content = (dict(sorted(files.items())), sorted(folders), dict(sorted(links.items())))
        return cls(hashlib.sha256(pack(content)).hexdigest()[:32], *content)

    def changes_since(self, base: "Manifest", with_links: bool) -> bytes:
        changed = {name: entry for name, entry in self.files.items() if base.files.get(name) != entry}
        gone = list(base.files.keys() - self.files.keys())
        folders = None if self.folders == base.folders else self.folders
        return pack([base.id, self.id, changed, gone, folders, *[self.links] * with_links])

    def updated(self, changes: bytes) -> "Manifest":
        base_id, new_id, changed, gone, folders, *links = unpack(changes)
        base = self if base_id == self.id else EMPTY
        files = base.files | changed
        for name in gone:
            del files[name]
        return Manifest(new_id, files, base.folders if folders is None else folders, *links)


EMPTY = Manifest("", {}, [])
