"""A backup is taken while jobs run, and a master that is restored from it keeps the promises."""

import contextlib
import json
import os
import shutil
import sqlite3
import stat
import tempfile
import threading
import time
import zipfile

import pytest
from fleet import Fleet, wait_until
from marks import Marked, outcome


def refused(fleet, *arguments, check=1):
    return fleet.command("trona-run", *arguments, check=check).stderr


def files_in(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


def test_minions_come_back_untouched_to_a_master_that_lost_everything(fleet, tmp_path):
    backup, master = tmp_path / "backup.zip", fleet.master
    queued, running, later = (Marked(tmp_path / name, gated=name != "queued") for name in ("queued", "run", "later"))
    fleet.start("away", "busy")
    (tmp_path / "elsewhere").mkdir()
    (master.pki / "more").symlink_to(tmp_path / "elsewhere")
    (master.pki / "more/key").write_text("kept")
    past = fleet.client.cmd_async("busy", "cmd.run", ["echo past"])
    fleet.wait_for_result(past, "busy")
    fleet.minions["away"].stop()
    fleet.wait_offline("away")
    queued_jid, running_jid = queued.publish(fleet, "away", queue=3600), running.publish(fleet, "busy")
    running.wait_started(fleet)
    assert fleet.runner("backup.create", backup) == str(backup)

    assert outcome(fleet.start("away"), queued_jid, "away") == "ok"
    later_jid = later.publish(fleet, "busy")
    later.wait_started(fleet)
    last_event = list(fleet.client.events(after=0, follow=False))[-1]["number"]
    master.kill()
    running.release()
    later.release()
    spool = fleet.minions["busy"].state / "spool"
    wait_until(lambda: {running_jid, later_jid} <= set(os.listdir(spool)), what="both results to be spooled")
    # Not even the minion's ledger stands between the queued job and a second run.
    fleet.minions["away"].stop()
    for folder in (master.state, master.pki, fleet.minions["away"].state):
        shutil.rmtree(folder)
    master.configure(auto_accept=False)

    assert fleet.runner("backup.restore", backup)["unfinished_jobs"] == [queued_jid, running_jid]
    fleet.start("away").wait_online("busy")
    wait_until(lambda: not os.listdir(spool), what="the spool to empty")
    new = fleet.client.publish("*", "cmd.run", ["true"], timeout=30)
    assert [result["outcome"] for result in new.results()] == ["ok", "ok"]
    assert new.jid > later_jid
    assert (queued.runs, running.runs, later.runs) == (1, 1, 1)
    assert outcome(fleet, queued_jid, "away") == "unknown"
    assert fleet.runner("jobs.lookup_jid", running_jid) == {"busy": "done"}
    assert fleet.runner("jobs.lookup_jid", past) == {"busy": "past"}
    assert next(fleet.client.events(after=last_event))["tag"] == "salt/event/restore"
    assert (master.pki / "more/key").read_text() == "kept"


def test_a_master_with_data_is_replaced_only_when_stopped_and_forced(fleet, tmp_path):
    backup, master = tmp_path / "backup.zip", fleet.master
    fleet.start("revoked").runner("backup.create", backup)
    fleet.minions["revoked"].stop()
    fleet.key("-d", "revoked", "-y", check=0)
    fleet.start("newer")
    assert "A master is running" in refused(fleet, "backup.restore", backup, "force=True")
    master.kill()
    tomorrow = int(time.time() + 86400) * 10**6
    with contextlib.closing(sqlite3.connect(master.state / "store.sqlite")) as db, db:
        db.execute("INSERT INTO counters VALUES ('jid', ?)", (tomorrow,))
    before = files_in(master.state, master.pki)
    assert "force=True" in refused(fleet, "backup.restore", backup, check=64)
    assert files_in(master.state, master.pki) == before

    report = fleet.runner("backup.restore", backup, "force=True")
    assert (report["accepted_again"], report["no_longer_accepted"]) == (["revoked"], ["newer"])
    assert {"store.sqlite", "ledger.sqlite", "pki"} <= set(os.listdir(report["set_aside"]))
    fleet.key("-d", "revoked", "-y", check=0)
    fleet.start().wait_online("newer")
    assert fleet.client.cmd_async("newer", "test.ping") > time.strftime("%Y%m%d%H%M%S", time.gmtime(tomorrow / 1e6))


def test_tokens_are_revoked_and_a_rotated_key_is_not_lost(fleet, tmp_path):
    fleet.start("m").key("--token", check=0)
    backup = fleet.runner("backup.create", tmp_path)
    fleet.key("--rotate-master-key", "-y", check=0)
    wait_until(lambda: not fleet.key("--master-keys", "--out=json").json["minions_behind"], what="the minion to move")
    fleet.master.stop()
    report = fleet.runner("backup.restore", backup, "force=True")
    assert any(f"copy {report['set_aside']}/pki back" in step for step in report["next_steps"])
    shutil.copytree(f"{report['set_aside']}/pki", fleet.master.pki, dirs_exist_ok=True)
    fleet.start().wait_online("m")
    assert fleet.key("--list-tokens", "--out=json", check=0).json == []


def test_a_rollout_does_not_go_on_from_where_the_backup_saw_it(fleet, tmp_path):
    marked = Marked(tmp_path / "step", gated=True)
    fleet.start("a", "b").trona("*", "-b", "1", "--async", "cmd.run", marked.command, check=0)
    jid = marked.wait_started(fleet)
    backup = fleet.runner("backup.create", tmp_path)
    marked.release()
    assert [outcome(fleet, jid, minion) for minion in "ab"] == ["ok", "ok"]
    fleet.master.stop()
    assert fleet.runner("backup.restore", backup, "force=True")["unfinished_jobs"] == [jid]
    fleet.start().wait_online("a", "b")
    fleet.trona("*", "-t", "30", "cmd.run", "true", check=0)
    assert (outcome(fleet, jid, "b"), marked.runs) == ("unknown", 2)


def test_a_run_of_the_masters_schedule_is_not_caught_up_twice(fleet, tmp_path):
    backup, made = tmp_path / "backup.zip", tmp_path / "made.zip"
    entry = {"function": "backup.create", "args": [str(made)], "cron": "0 0 1 1 *", "catch_up": True}
    fleet.master.configure(schedule={"yearly": entry})
    fleet.start().master.stop()
    with contextlib.closing(sqlite3.connect(fleet.master.state / "ledger.sqlite")) as db, db:
        db.execute("UPDATE schedule SET due = due - 366 * 86400")
    fleet.runner("backup.create", backup)
    fleet.start()
    wait_until(made.exists, what="the scheduled backup")
    fleet.master.stop()
    fleet.runner("backup.restore", backup, "force=True")
    status = fleet.start().client.master.call("schedule")["entries"]["yearly"]["status"]
    assert status["runs"] == 0
    assert int(status["next_run"][:4]) > time.localtime().tm_year


def test_a_backup_under_load_is_one_moment_in_one_private_file(shared, tmp_path):
    enough = threading.Event()

    def publish():
        while not enough.is_set():
            shared.client.cmd("*", "test.ping", timeout=30)

    (load := threading.Thread(target=publish)).start()
    try:
        name = shared.runner("backup.create", tmp_path)
        assert shared.runner("backup.create", name) == name
    finally:
        enough.set()
        load.join()
    [backup] = tmp_path.iterdir()
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert shared.runner("backup.verify", backup)["accepted_keys"] == 3
    with zipfile.ZipFile(backup) as members:
        store = members.extract("store.sqlite", tmp_path)
    with contextlib.closing(sqlite3.connect(store)) as db:
        jobs = db.execute("SELECT size, (SELECT count(*) FROM targets WHERE job = id) FROM jobs").fetchall()
    assert {size - rows for size, rows in jobs} == {0}


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("stopped"))) as fleet:
        fleet.start().master.stop()
        fleet.runner("backup.create", fleet.folder / "good.zip")
        yield fleet


def rewritten(change):
    def spoil(good, bad):
        with zipfile.ZipFile(good) as source, zipfile.ZipFile(bad, "w") as copy:
            members = {name: source.read(name) for name in source.namelist()}
            for name, data in (members | change(members)).items():
                if data is not None:
                    copy.writestr(name, data)

    return spoil


def with_a_stray_name(members):
    manifest = json.loads(members["manifest.json"])
    manifest["files"].append("pki/../../stray")
    return {"manifest.json": json.dumps(manifest), "pki/../../stray": "x"}


def with_a_flipped_byte(good, bad):
    data = bytearray(good.read_bytes())
    data[len(data) // 2] ^= 0xFF
    bad.write_bytes(data)


def patched_store(offset, data):
    return rewritten(
        lambda m: {"store.sqlite": m["store.sqlite"][:offset] + data + m["store.sqlite"][offset + len(data) :]}
    )


SPOILED = {
    "missing": (lambda good, bad: None, "Cannot read the backup"),
    "cut short": (lambda good, bad: bad.write_bytes(good.read_bytes()[:-200]), "is damaged"),
    "flipped": (with_a_flipped_byte, "is damaged"),
    "no key": (rewritten(lambda members: {"pki/master.pem": None}), "is damaged"),
    "bad store": (patched_store(3 * 4096, bytes(4096)), "is damaged"),
    "newer store": (patched_store(60, (99).to_bytes(4)), "newer Trona"),
    "stray name": (rewritten(with_a_stray_name), "has no place"),
}


@pytest.mark.parametrize("fault", SPOILED)
def test_a_bad_file_changes_nothing(stopped, tmp_path, fault):
    spoil, message = SPOILED[fault]
    spoil(stopped.folder / "good.zip", tmp_path / "bad.zip")
    before = files_in(stopped.master.folder)
    assert message in refused(stopped, "backup.restore", tmp_path / "bad.zip", "force=True")
    assert files_in(stopped.master.folder) == before


def test_a_backup_goes_only_where_it_does_no_harm(stopped, tmp_path):
    (other := tmp_path / "notes").write_text("mine")
    assert "is not a Trona backup" in refused(stopped, "backup.create", other, check=64)
    assert "inside pki_dir" in refused(stopped, "backup.create", stopped.master.pki, check=64)
    assert "The folder must exist" in refused(stopped, "backup.create", tmp_path / "no/such.zip")
    assert files_in(tmp_path) == {other: b"mine"}


def test_a_damaged_store_spoils_no_backup_and_can_be_replaced(fleet, tmp_path):
    backup = tmp_path / "backup.zip"
    fleet.start("m").master.stop()
    fleet.runner("backup.create", backup)
    good = backup.read_bytes()
    with contextlib.closing(sqlite3.connect(fleet.master.state / "store.sqlite")) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # or the log's copies of the pages would hide the damage
    with (fleet.master.state / "store.sqlite").open("r+b") as store:
        store.seek(2 * 4096)
        store.write(bytes(8 * 4096))
    assert "is damaged, so no backup" in refused(fleet, "backup.create", backup)
    assert backup.read_bytes() == good
    assert "accepted_again" not in fleet.runner("backup.restore", backup, "force=True")
    fleet.start().wait_online("m")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act for another user")
def test_root_restores_files_that_the_masters_user_owns(stopped):
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Fleet(folder)) as fleet:
        os.chmod(folder, 0o755)
        fleet.master.configure(user="nobody")
        fleet.runner("backup.restore", stopped.folder / "good.zip")
        fleet.runner("backup.create", folder)
        assert {path.owner() for path in files_in(fleet.master.state, fleet.master.pki)} == {"nobody"}
