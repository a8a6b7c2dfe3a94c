import asyncio

import pytest
from trona.common.database import Database, Sqlite, StorageError


def test_closing_commits_what_waits_and_refuses_a_later_write(tmp_path):
    def insert(db):
        db.execute("INSERT INTO notes VALUES (1)")

    async def close_while_writing():
        store = Database(Sqlite(tmp_path / "notes.sqlite", ["CREATE TABLE notes (note)"]))
        early = store.write_unhurried(insert)
        closing = asyncio.create_task(store.close())
        await asyncio.sleep(0)
        with pytest.raises(StorageError, match="stopping"):
            await store.write(insert)
        await asyncio.gather(closing, early)
        again = Database(Sqlite(tmp_path / "notes.sqlite", ["CREATE TABLE notes (note)"]))
        assert await again.read(lambda db: db.execute("SELECT count(*) FROM notes").fetchone()) == (1,)
        await again.close()

    asyncio.run(close_while_writing())
