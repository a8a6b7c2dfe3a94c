"""One version of an environment: every file's digest, size and mode."""

import hashlib
from typing import Any, NamedTuple

from ..codec import pack, unpack
from ..messages import READ_BYTES

# A name that is not served travels as a file with this digest and size, and the reason in place of its mode. So a
# minion that knows nothing of such names fails to fetch it, and does not take it for deleted.
_NO_DIGEST, _NO_SIZE = "0" * 64, 2 * READ_BYTES


class Manifest(NamedTuple):
    id: str
    files: dict[str, Any]  # each the fields of an Entry
    folders: list[str]
    links: dict[str, str] | None = None  # None if the master was not asked for them, or is too old to say
    unserved: dict[str, str] = {}

    @classmethod
    def of(
        cls, files: dict[str, Any], folders: set[str], links: dict[str, str], unserved: dict[str, str]
    ) -> "Manifest":
        content = (_sorted(files), sorted(folders), _sorted(links), _sorted(unserved))
        return cls(hashlib.sha256(pack(content)).hexdigest()[:32], *content)

    def changes_since(self, base: "Manifest", with_links: bool) -> bytes:
        entries, known = self._entries(), base._entries()
        changed = {name: entry for name, entry in entries.items() if known.get(name) != entry}
        gone = list(known.keys() - entries.keys())
        folders = None if self.folders == base.folders else self.folders
        return pack([base.id, self.id, changed, gone, folders, *[self.links] * with_links])

    def updated(self, changes: bytes) -> "Manifest":
        base_id, new_id, changed, gone, folders, *links = unpack(changes)
        base = self if base_id == self.id else EMPTY
        files = base._entries() | changed
        for name in gone:
            del files[name]
        unserved = {name: entry[2] for name, entry in files.items() if entry[0] == _NO_DIGEST}
        for name in unserved:
            del files[name]
        return Manifest(new_id, files, base.folders if folders is None else folders, next(iter(links), None), unserved)

    def _entries(self) -> dict[str, Any]:
        return self.files | {name: (_NO_DIGEST, _NO_SIZE, reason) for name, reason in self.unserved.items()}


def _sorted(by_name: dict[str, Any]) -> dict[str, Any]:
    return dict(sorted(by_name.items()))


EMPTY = Manifest("", {}, [])
