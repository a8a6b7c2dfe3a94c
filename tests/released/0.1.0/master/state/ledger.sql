PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN TRANSACTION;
CREATE TABLE identity (id TEXT NOT NULL);
INSERT INTO "identity" VALUES('fdb1ae0140bdcfac5930b214c48cdc86');
CREATE TABLE jobs (
        jid TEXT PRIMARY KEY,
        job BLOB,
        process BLOB,  -- if it was started
        refusal BLOB,  -- if it was not
        closed REAL
    ) WITHOUT ROWID;
CREATE TABLE schedule (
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
    ) WITHOUT ROWID;
INSERT INTO "schedule" VALUES('roll call',1345371303,2.57649767351342487333e+09,1.79889767352166676525e+09,0,1,0,'20270102134753521793',1.79889767352178978924e+09,'ok',NULL,NULL);
CREATE TABLE schedule_changes (name TEXT PRIMARY KEY, change BLOB NOT NULL) WITHOUT ROWID
    ;
CREATE INDEX jobs_by_closed ON jobs (closed) WHERE closed IS NOT NULL;
COMMIT;
PRAGMA user_version = 1;
