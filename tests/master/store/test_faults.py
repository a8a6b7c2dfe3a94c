"""Databases and text that the store cannot use."""

import sqlite3

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trona.common.errors import TronaError
from trona.master.store import counters, dialect, schema


def fault_of(url):
    from trona.master.store.postgres import Postgres

    with pytest.raises(TronaError) as caught:
        Postgres(url, "test", schema.MIGRATIONS)
    assert "secret" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("CREATE TABLE jobs (name text)", "another program's tables"),
        ("CREATE TABLE format (name text); GRANT ALL ON format TO {}", "another program's tables"),
        ("CREATE TABLE format (version text); GRANT ALL ON format TO {}", "another program's tables"),
        ("ALTER DATABASE {} OWNER TO admin", "the owner of the database"),
        ("ALTER ROLE {} PASSWORD 'other'", "password authentication failed"),
    ],
)
def test_an_unfit_database_is_named_with_its_fault(postgres, statement, said):
    name = postgres.new_database()
    postgres.query(statement.format(name), name)
    assert said in (fault := fault_of(postgres.url(name))) and name in fault


def test_a_database_must_be_in_utf8(postgres):
    postgres.query(f"DROP DATABASE {(name := postgres.new_database())}")
    postgres.query(f"CREATE DATABASE {name} OWNER {name} ENCODING LATIN1 TEMPLATE template0")
    assert "has the encoding LATIN1" in fault_of(postgres.url(name))


@pytest.mark.parametrize("password", ["a@secret", "a/secret", "secret%zz"])
def test_a_password_that_breaks_the_url_is_not_shown(postgres, password):
    assert "write @ as %40" in fault_of(f"postgresql://me:{password}@127.0.0.1:{postgres.port}/db")


def test_text_that_is_not_utf8_fails_its_own_write_for_good(new_engine):
    with new_engine() as engine:
        with pytest.raises(TronaError, match="not UTF-8") as caught, engine.writing() as db:
            counters.raise_to(db, "\udcff", 1)
        assert type(caught.value) is TronaError  # a storage error would be tried again
        with engine.writing() as db:
            assert counters.get(db, "other") is None


def test_a_glob_matches_on_postgres_what_it_does_on_sqlite(postgres):
    texts = ["a", "b", "c", "ab", "-", "]", "[", "^", "\\", ".", "é", "a\n", "[a"]
    sqlite = sqlite3.connect(":memory:")
    with postgres.psycopg.connect(postgres.url(postgres.new_database()), autocommit=True) as server:

        @settings(max_examples=500)
        @given(st.lists(st.sampled_from([*"abc*?[]^\\.é", "[a-c]", "[c-a]", "[^a]", "[]a]", "[a-]"]), max_size=4))
        def check(parts):
            glob = "".join(parts)
            found = server.execute(
                "SELECT t FROM unnest(%s::text[]) t WHERE t ~ %s", (texts, dialect.regex_for([glob]))
            )
            expected = [text for text in texts if sqlite.execute("SELECT ? GLOB ?", (text, glob)).fetchone()[0]]
            assert [text for (text,) in found] == expected

        check()
