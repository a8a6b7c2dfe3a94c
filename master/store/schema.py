"""The store's tables. A released script never changes: a new format is one more script."""

import contextlib
import sqlite3

FILE_NAME = "store.sqlite"

MIGRATIONS = [
    """
    CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;

    CREATE TABLE keys (
        minion TEXT NOT NULL,
        key BLOB NOT NULL,
        state TEXT NOT NULL,  -- accepted, pending, rejected or denied
        PRIMARY KEY (minion, key)
    ) WITHOUT ROWID;
    CREATE UNIQUE INDEX one_key_per_minion ON keys (minion) WHERE state <> 'denied';
    CREATE INDEX unaccepted_keys ON keys (state) WHERE state IN ('pending', 'denied');

    CREATE TABLE minions (
        minion TEXT PRIMARY KEY,
        online INTEGER NOT NULL,
        last_seen REAL NOT NULL,
        address TEXT NOT NULL,
        version TEXT NOT NULL,
        ledger TEXT NOT NULL
    ) WITHOUT ROWID;
    CREATE TABLE grains (minion TEXT PRIMARY KEY, grains BLOB NOT NULL);

    CREATE TABLE kinds (  -- each combination of what jobs are searched by, once
        id INTEGER PRIMARY KEY,
        minion TEXT NOT NULL,  -- with `outcome`, '' for published jobs, whose targets have their own
        fun TEXT NOT NULL,
        tgt TEXT NOT NULL,
        user TEXT NOT NULL,
        schedule TEXT NOT NULL,
        outcome TEXT NOT NULL,
        UNIQUE (minion, fun, tgt, user, schedule, outcome)
    );

    CREATE TABLE pins (minion TEXT PRIMARY KEY, pins BLOB NOT NULL);
    CREATE TABLE mine (
        name TEXT NOT NULL,
        minion TEXT NOT NULL,
        written REAL NOT NULL,
        allow_tgt TEXT,
        allow_tgt_type TEXT NOT NULL,
        value BLOB NOT NULL,
        PRIMARY KEY (minion, name)
    );

    CREATE TABLE sealed_jobs (job INTEGER PRIMARY KEY, sealed BLOB NOT NULL);  -- until every target has the job
    CREATE TABLE jobs (
        id INTEGER PRIMARY KEY,  -- when it began, in microseconds, so ids sort and expire by time; even if published
        jid TEXT NOT NULL,
        origin TEXT NOT NULL,  -- the minion that started it, or '' if it was published
        token TEXT,
        kind INTEGER NOT NULL,
        deadline REAL,
        size INTEGER NOT NULL,  -- how many targets
        spec BLOB NOT NULL
    );
    CREATE UNIQUE INDEX jobs_by_jid ON jobs (jid, origin);
    CREATE UNIQUE INDEX jobs_by_token ON jobs (token) WHERE token IS NOT NULL;
    CREATE INDEX jobs_by_kind ON jobs (kind);
    CREATE INDEX published_jobs ON jobs (id, kind) WHERE origin = '';

    CREATE TABLE targets (
        job INTEGER NOT NULL,
        minion TEXT NOT NULL,
        state TEXT NOT NULL,  -- queued, sent, running or done
        outcome TEXT,  -- until it is done, only 'unknown'
        due REAL,  -- when to name an outcome, if the minion has said no more
        returner_errors BLOB,
        PRIMARY KEY (job, minion)
    ) WITHOUT ROWID;
    CREATE INDEX open_targets ON targets (minion, job) WHERE state <> 'done';
    CREATE INDEX due_targets ON targets (due) WHERE due IS NOT NULL;
    CREATE INDEX targets_by_minion ON targets (minion, job) WHERE job % 2 = 0;
    CREATE INDEX targets_by_outcome ON targets (outcome, job) WHERE outcome IS NOT 'ok';

    CREATE TABLE events (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        time REAL NOT NULL,
        tag TEXT NOT NULL,
        job INTEGER,
        minion TEXT,  -- who sent it; with `job`, it is that target's result, which is stored nowhere else
        token TEXT,
        data BLOB NOT NULL
    );
    CREATE INDEX events_by_job ON events (job);
    CREATE UNIQUE INDEX events_by_token ON events (token) WHERE token IS NOT NULL
    """,
    """
    CREATE TABLE masters (  -- this and `announcements` stay empty on SQLite
        name TEXT PRIMARY KEY,
        label TEXT NOT NULL,
        version TEXT NOT NULL,
        seen REAL NOT NULL,
        clock_lead REAL NOT NULL,  -- over the database's clock
        term INTEGER NOT NULL  -- 0 unless it leads
    );
    CREATE TABLE departed_masters (label TEXT PRIMARY KEY, seen REAL NOT NULL);
    CREATE TABLE master_key (finger TEXT NOT NULL);  -- of the key that several masters share
    CREATE TABLE schedule (  -- this and `schedule_changes` are as in the ledger, where a lone master keeps them
        name TEXT PRIMARY KEY,
        timing_hash INTEGER NOT NULL,
        due REAL,
        since REAL NOT NULL,
        paused INTEGER NOT NULL,
        runs INTEGER NOT NULL DEFAULT 0,
        skips INTEGER NOT NULL DEFAULT 0,
        last_jid TEXT,
        last_run REAL,
        last_outcome TEXT,
        last_skip REAL,
        last_skip_reason TEXT
    );
    CREATE TABLE schedule_changes (name TEXT PRIMARY KEY, change BLOB NOT NULL);
    CREATE TABLE schedule_claims (  -- from before a run starts on a shared store until it has ended
        jid TEXT PRIMARY KEY,
        master TEXT NOT NULL,
        job BLOB NOT NULL
    );
    CREATE TABLE schedule_owed (name TEXT PRIMARY KEY);  -- entries whose run_on_start no master has claimed yet
    CREATE TABLE uploads (  -- trona-cp's files, in pieces, on a shared store
        name TEXT NOT NULL,
        start INTEGER NOT NULL,
        expires REAL NOT NULL,
        data BLOB NOT NULL,
        PRIMARY KEY (name, start)
    );
    CREATE TABLE announcements (  -- what each commit has changed, for the other masters
        number INTEGER PRIMARY KEY,
        master TEXT NOT NULL,
        time REAL NOT NULL,
        subjects BLOB NOT NULL
    );
    ALTER TABLE minions ADD master TEXT NOT NULL DEFAULT '';  -- which holds its session
    CREATE TABLE conditions (minion TEXT PRIMARY KEY, report BLOB NOT NULL);  -- of minions that have trouble
    CREATE TABLE clones (minion TEXT PRIMARY KEY, address TEXT NOT NULL, seen REAL NOT NULL);  -- the last one refused
    CREATE TABLE join_tokens (
        id TEXT PRIMARY KEY,
        hash BLOB NOT NULL UNIQUE,  -- of its secret
        ids TEXT NOT NULL,
        expires REAL NOT NULL,
        uses INTEGER NOT NULL,
        used INTEGER NOT NULL,
        master_finger TEXT NOT NULL,
        made_by TEXT NOT NULL
    );
    CREATE TABLE join_token_uses (token TEXT NOT NULL, key BLOB NOT NULL, PRIMARY KEY (token, key));
    CREATE TABLE master_trust (  -- the master's key that each minion was last known to trust, since a rotation
        minion TEXT NOT NULL,
        key BLOB NOT NULL,
        master_finger TEXT NOT NULL,
        can_follow INTEGER NOT NULL,
        PRIMARY KEY (minion, key)
    );
    ALTER TABLE jobs ADD cancelled TEXT;  -- why
    ALTER TABLE jobs ADD followed INTEGER NOT NULL DEFAULT 0;  -- somebody wants its commands' output as it comes
    ALTER TABLE targets ADD take_by REAL;  -- in a rollout, this target's deadline, once it has had its turn
    ALTER TABLE targets ADD away_until REAL;  -- it has said that it may be silent until then
    ALTER TABLE events ADD depth INTEGER;  -- of the reaction whose job sent it
    CREATE TABLE reactor_runners (  -- from the commit of a reaction until its result is stored
        event INTEGER NOT NULL,
        position INTEGER NOT NULL,
        jid TEXT,  -- once it has had its turn, which comes only once
        spec BLOB NOT NULL,
        sealed BLOB,
        PRIMARY KEY (event, position)
    );
    CREATE TABLE reactor_faults (  -- the latest of each kind
        file TEXT NOT NULL,
        kind TEXT NOT NULL,
        message TEXT NOT NULL,
        seen REAL NOT NULL,
        announced REAL NOT NULL,
        times INTEGER NOT NULL,
        PRIMARY KEY (file, kind)
    );
    CREATE TABLE rollouts (job INTEGER PRIMARY KEY, spec BLOB NOT NULL)
    """,
]


def table_names() -> list[str]:
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.executescript(";".join(MIGRATIONS))
        select = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        return [name for (name,) in db.execute(select)]
