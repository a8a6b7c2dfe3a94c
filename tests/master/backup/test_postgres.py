"""Moving a store to PostgreSQL, and backing it up there."""

import contextlib
import os

import pytest
from fleet import Fleet, wait_until
from test_upgrade import MASTER_SETTINGS, lay_out
from trona.master.store import masters

SCHEDULE = {"roll call": {"function": "manage.present", "days": 9000}}


def refusal(fleet, *words, code=1):
    ran = fleet.command("trona-run", *words, check=code)
    return ran.stdout + ran.stderr


def start_refusal(fleet):
    return fleet.command("trona-master", check=78, timeout=60).stderr


@pytest.fixture
def lone(tmp_path):
    with contextlib.closing(Fleet(tmp_path, store="", schedule=SCHEDULE)) as fleet:
        yield fleet


def test_a_moved_fleet_goes_on_with_its_history_queue_and_schedule(lone, postgres, tmp_path):
    lone.start("web1", "web2")
    old = lone.client.cmd_async("web1", "cmd.run", ["echo before"])
    lone.wait_for_result(old, "web1")
    lone.runner("schedule.disable_job", "roll call")
    lone.minions["web2"].stop()
    lone.wait_offline("web2")
    queued = lone.trona("--async", "--queue=1h", "web2", "cmd.run", f"echo x >> {tmp_path}/ran").stdout.split()[-1]
    assert "set `store`" in refusal(lone, "store.move", code=64)
    url, used = postgres.url(postgres.new_database()), postgres.url(postgres.new_database())
    lone.master.configure(store=url)
    assert "A master is running" in refusal(lone, "store.move")
    lone.master.stop()
    assert "trona-run store.move" in start_refusal(lone)
    lone.master.configure(store=used)
    lone.sql("INSERT INTO counters VALUES ('jid', 1)")
    assert "is not empty" in refusal(lone, "store.move")

    lone.master.configure(store=url, auto_accept=False)
    rows = lone.runner("store.move")["rows"]
    assert (rows["keys"], rows["schedule"], rows["schedule_changes"]) == (2, 1, 1)
    lone.master.configure(store="")
    assert "was moved to PostgreSQL" in start_refusal(lone)
    assert "was moved to PostgreSQL" in refusal(lone, "backup.create", tmp_path / "stale.zip", code=78)
    lone.master.configure(store=url)
    lone.start("web2").wait_online("web1")
    assert lone.wait_for_result(queued, "web2")["outcome"] == "ok" and (tmp_path / "ran").read_text() == "x\n"
    assert lone.runner("jobs.lookup_jid", old) == {"web1": "before"}
    assert lone.client.cmd("web*", "test.ping") == {"web1": True, "web2": True}
    assert lone.runner("schedule.list")["roll call"]["enabled"] is False


def test_a_rollout_waits_for_the_minions_of_a_moved_store(lone, postgres):
    lone.start("web1").master.stop()
    lone.minions["web1"].stop()
    lone.master.configure(store=postgres.url(postgres.new_database()))
    lone.runner("store.move")
    rollout = lone.start().client.publish("web1", "test.ping", batch=1)
    [(began,)] = lone.sql("SELECT seen FROM masters")
    wait_until(lambda: lone.sql("SELECT 1 FROM masters WHERE seen > ?", (began + 1.5,)), what="a clean-up")
    assert not lone.online()
    lone.start("web1")
    assert [result["outcome"] for result in rollout.results()] == ["ok"]
    lone.sql("UPDATE minions SET master = ''")
    with lone.store() as db:
        assert masters.clear_away(db, masters.GONE_SECONDS + 1) == ["web1"]


def test_a_released_store_moves_and_uses_no_event_number_again(lone, postgres):
    lay_out(lone.master)
    [(last,)] = lone.sql("SELECT max(number) FROM events")
    lone.sql("DELETE FROM events WHERE job IS NULL")
    lone.sql("UPDATE jobs SET token = id || char(0)")
    lone.master.configure(store=postgres.url(postgres.new_database()), **MASTER_SETTINGS)
    lone.runner("store.move")
    lay_out(lone.add_minion("web1"))
    lone.start("web1")
    assert lone.sql("SELECT min(number) FROM events WHERE job IS NULL")[0][0] > last
    assert lone.runner("cache.mine") == {"web1": {"test.version": "0.1.0"}}


def test_a_backup_restores_to_postgres_and_to_sqlite(lone, postgres, tmp_path):
    lone.start().runner("schedule.disable_job", "roll call")
    lone.master.stop()
    lone.master.configure(store=postgres.url(postgres.new_database()))
    lone.runner("store.move")
    lone.start("web1")
    kept = lone.client.cmd_async("web1", "cmd.run", ["echo kept"])
    lone.wait_for_result(kept, "web1")
    backup = lone.runner("backup.create", tmp_path / "backup.zip")
    lone.start("web2")
    [(last,)] = lone.sql("SELECT max(number) FROM events")
    with contextlib.closing(Fleet(tmp_path / "other", store=lone.master.settings["store"])) as other:
        assert "A master is running on the store" in refusal(other, "backup.restore", backup, "force=True")
        lone.master.stop()
        assert "force=True" in refusal(other, "backup.restore", backup, code=64)

    lone.master.configure(auto_accept=False)
    report = lone.runner("backup.restore", backup, "force=True")
    assert report["no_longer_accepted"] == ["web2"]
    assert "store.sqlite" in os.listdir(f"{report['set_aside']}/database")
    assert lone.sql("SELECT name FROM schedule_changes") == [("roll call",)]
    for store in (lone.master.settings["store"], ""):
        if not store:
            lone.master.configure(store="")
            lone.runner("backup.restore", backup, "force=True")
        lone.master.start()
        wait_until(lambda: lone.sql("SELECT 1 FROM events WHERE number > ? AND tag LIKE '%web1/start'", (last,)))
        assert lone.client.cmd("web1", "test.ping") == {"web1": True}
        assert lone.runner("jobs.lookup_jid", kept) == {"web1": "kept"}
        assert lone.runner("schedule.list")["roll call"]["enabled"] is False
        assert lone.sql("SELECT tag FROM events WHERE number > ? ORDER BY number", (last,))[0] == (
            "salt/event/restore",
        )
        lone.master.stop()
