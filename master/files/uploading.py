"""Where trona-cp's files wait for their job: in a lone master's cache, or in a shared store."""

import asyncio

from ...common.database import Database
from ..requests import Upload
from ..store import uploads
from .blobs import KEEP_SECONDS, ContentGoneError
from .server import FileServer, check_read_size
from .upload_names import is_upload


class Uploads:
    def __init__(self, files: FileServer, shared_store: Database | None) -> None:
        self._files = files
        self._store = shared_store

    async def add(self, piece: Upload) -> None:
        if self._store:
            await self._store.write(uploads.add, piece.name, piece.offset, piece.data, piece.held + KEEP_SECONDS)
        else:
            await asyncio.to_thread(self._files.blobs.upload, piece.name, piece.offset, piece.data, piece.held)

    async def drop(self, names: list[str]) -> None:
        if self._store:
            await self._store.write(uploads.drop, names)
        else:
            await asyncio.to_thread(self._files.blobs.drop, names)

    async def read(self, parts: list[tuple[str, int, int]]) -> list[bytes]:
        """Parts of uploads, or of the file server's content."""
        check_read_size(parts)
        uploaded = [part for part in parts if is_upload(part[0])]
        if not (self._store and uploaded):
            return await self._files.read(parts)
        found = await self._store.read(lambda db: {part: uploads.read(db, *part) for part in uploaded})
        if any(len(data) < size for (_, _, size), data in found.items()):
            raise ContentGoneError
        others = [part for part in parts if part not in found]
        found |= zip(others, await self._files.read(others), strict=True)
        return [found[part] for part in parts]
