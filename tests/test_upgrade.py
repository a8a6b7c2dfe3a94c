"""What a released version left on disk opens whole.

`released/0.1.0` holds the key and state folders of a master and the minion web1, as that version wrote them. The
databases are SQL dumps, with the host's own grains taken out. The keys were made for this test alone.

Before they stopped, two commands had ended, web1 had sent an event and a mine value, and each daemon had run one
schedule entry. Then web1 stopped, a job that it was running spooled its result, and another was queued for it.
"""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest
from fleet import Fleet, wait_until
from trona.common.database import connect
from trona.common.jobs import ledger
from trona.common.local.caller import Caller
from trona.master.store import schema

RELEASED = Path(__file__).parent / "released/0.1.0"
PASSED, FAILED = "20270102134754379642", "20270102134754406774"
SPOOLED, QUEUED = "20270102134754765204", "20270102134755901976"
MASTER_SETTINGS = {
    "auto_accept": False,
    "keep_jobs_seconds": 0,
    "schedule": {"roll call": {"function": "manage.present", "days": 9000}},
}


def lay_out(daemon):
    shutil.copytree(RELEASED / daemon.role / "pki", daemon.pki)
    shutil.copytree(RELEASED / daemon.role / "state", daemon.state)
    for dump in daemon.state.glob("*.sql"):
        with contextlib.closing(sqlite3.connect(dump.with_suffix(".sqlite"))) as db:
            db.executescript(dump.read_text())


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("upgraded"), **MASTER_SETTINGS)) as fleet:
        lay_out(fleet.master)
        lay_out(fleet.add_minion("web1", grains={"role": "web"}))
        fleet.start()
        assert fleet.client.preview("role:web", "grain") == ["web1"]
        assert fleet.runner("cache.mine") == {"web1": {"test.version": "0.1.0"}}
        yield fleet.start("web1")


@pytest.mark.parametrize(("dump", "migrations"), [("store", schema.MIGRATIONS), ("ledger", ledger.MIGRATIONS)])
def test_the_released_script_has_not_changed(tmp_path, dump, migrations):
    tables = "SELECT name, sql FROM sqlite_master ORDER BY name"
    with (
        contextlib.closing(sqlite3.connect(":memory:")) as released,
        contextlib.closing(connect(tmp_path / "db", migrations[:1])) as today,
    ):
        released.executescript((RELEASED / f"master/state/{dump}.sql").read_text())
        assert today.execute(tables).fetchall() == released.execute(tables).fetchall()


def test_keys_keep_their_states(upgraded):
    keys = upgraded.key("-L", "--out=json", check=0).json
    assert (keys["minions"], keys["minions_pre"], keys["minions_rejected"]) == (["web1"], ["waiting"], ["unwanted"])


def test_the_history_is_there_and_goes_on(upgraded):
    assert upgraded.runner("jobs.lookup_jid", PASSED) == {"web1": "past"}
    assert list(upgraded.runner("jobs.list_jobs", "outcome=failed")) == [FAILED]
    assert [event["number"] for event in upgraded.client.events("myco/*", after=0, follow=False)] == [13]
    job = upgraded.client.publish("web1", "cmd.run", ["echo new"], timeout=30)
    assert job.jid > QUEUED
    assert [result["return"] for result in job.results()] == ["new"]


def test_the_spooled_result_arrives_and_the_queued_job_runs(upgraded):
    assert upgraded.wait_for_result(SPOOLED, "web1")["return"] == "spooled"
    assert upgraded.wait_for_result(QUEUED, "web1")["return"] == "queued"
    wait_until(lambda: not any((upgraded.minions["web1"].state / "spool").iterdir()), what="the spool to empty")


def test_schedules_keep_their_entries_and_do_not_run_again(upgraded):
    on_master = Caller("master", str(upgraded.master.folder)).call("schedule")["entries"]["roll call"]["status"]
    on_minion = Caller("minion", str(upgraded.minions["web1"].folder)).call("schedule")["entries"]["tidy"]["status"]
    assert (on_master["runs"], on_master["last_jid"]) == (1, "20270102134753521793")
    assert (on_minion["runs"], on_minion["last_jid"]) == (1, "20270102134754677347")


def test_a_backup_of_the_released_files_restores(fleet, tmp_path):
    """As one that is taken after the new code is installed, and before the master first starts on it."""
    fleet.master.configure(**MASTER_SETTINGS)
    lay_out(fleet.master)
    lay_out(fleet.add_minion("web1", grains={"role": "web"}))
    backup = fleet.runner("backup.create", tmp_path)
    assert fleet.runner("backup.restore", backup, "force=True")["unfinished_jobs"] == [SPOOLED, QUEUED]
    fleet.start("web1")
    wait_until(lambda: fleet.runner("jobs.lookup_jid", SPOOLED) == {"web1": "spooled"}, what="the spooled result")
