import contextlib

import pytest
from servers import shared_postgres
from trona.common.database import Sqlite
from trona.master.store import schema


@pytest.fixture(scope="module")
def new_engine(each_store, tmp_path_factory):
    def make():
        if each_store == "sqlite":
            return contextlib.closing(Sqlite(tmp_path_factory.mktemp("store") / "store", schema.MIGRATIONS))
        url = shared_postgres().url(shared_postgres().new_database())
        from trona.master.store.postgres import Postgres

        return contextlib.closing(Postgres(url, "test", schema.MIGRATIONS))

    return make


@pytest.fixture
def db(new_engine):
    with new_engine() as engine, engine.writing() as db:
        yield db
