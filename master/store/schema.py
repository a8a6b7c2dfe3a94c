"""The store's tables. A released script never changes: a new format is one more script."""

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

    CREATE TABLE jobs (
        id INTEGER PRIMARY KEY,  -- when it began, in microseconds, so that ids sort and expire by time
        jid TEXT NOT NULL,
        origin TEXT NOT NULL,  -- the minion that started it, or '' if it was published
        token TEXT,
        fun TEXT NOT NULL,
        tgt TEXT NOT NULL,
        user TEXT NOT NULL,
        schedule TEXT,
        deadline REAL,
        size INTEGER NOT NULL,  -- how many targets
        spec BLOB NOT NULL
    );
    CREATE UNIQUE INDEX jobs_by_jid ON jobs (jid, origin);
    CREATE UNIQUE INDEX jobs_by_token ON jobs (token) WHERE token IS NOT NULL;
    CREATE INDEX jobs_by_fun ON jobs (fun);
    CREATE INDEX jobs_by_tgt ON jobs (tgt);
    CREATE INDEX jobs_by_user ON jobs (user);
    CREATE INDEX jobs_by_schedule ON jobs (schedule) WHERE schedule IS NOT NULL;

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
    CREATE INDEX targets_by_minion ON targets (minion, job);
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
    """
]
